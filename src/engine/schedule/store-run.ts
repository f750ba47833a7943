/** Stores runs one at a time, so that each knows of all those before it. */
import { someTargets } from '../../base/wording.ts';
import { isRefusedByScope } from '../../plan/blocked.ts';
import type { Plan } from '../../plan/plan.ts';
import { awaitLease } from '../../store/await-lease.ts';
import type { Backend, Change, Lease, RecordWrite } from '../../store/backend.ts';
import { auditWrites, newAuditEntry } from '../../store/records/audit.ts';
import { NAMES_LEASE } from '../../store/records/owners.ts';
import type { RunSummary } from '../../store/records/run-state.ts';
import { nextRunId, runLease } from '../../store/records/runs.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { findOvertaken, refuseIfNamesTaken, supersede } from './rivals.ts';
import { changeFor, outOfServiceAmong, type SubmitOptions } from './submit.ts';

/** An entry of the audit trail can be found by this many names. */
const MOST_MENTIONS = 100;

/** A caller adds these guards and writes to the commit that stores a run. */
export type Alongside = (runId: string) => Pick<Change, 'guards' | 'writes'>;

interface NewRun {
  plan: Plan;
  request: SubmitOptions;
  clouds: Clouds;
  alongside?: Alongside;
}

/** Resolves to the stored run and to its lease, which the caller then holds. */
export async function storeRun(
  { store, leases }: Backend,
  { plan, request, clouds, alongside }: NewRun,
): Promise<{ summary: RunSummary; lease: Lease }> {
  const turn = await awaitLease(leases, NAMES_LEASE);
  let lease: Lease | undefined;
  try {
    const [runId, outOfService, overtaken] = await Promise.all([
      nextRunId(store),
      outOfServiceAmong(store, plan),
      findOvertaken(store, plan, request),
      refuseIfNamesTaken(store, plan),
    ]);
    const { sealer, lookups, pkiDir, configuration, isEmulated } = clouds;
    const { summary, change } = changeFor({
      runId,
      plan,
      request,
      sealer,
      configuration,
      lookups,
      pkiDir,
      isEmulated,
      outOfService,
      overtaken,
    });
    const superseding = request.yieldsAfter ? [] : await supersede(store, summary, plan);

    // The lease comes first, or a worker would take the run for an abandoned one.
    lease = await leases.acquire(runLease(runId));
    if (!lease) throw new Error(`The id ${runId} is taken.`);
    const added = alongside?.(runId) ?? {};
    await store.commit({
      ...change,
      writes: [
        ...(change.writes ?? []),
        ...superseding,
        ...recordRefusals(summary, plan),
        ...(added.writes ?? []),
      ],
      guards: [lease, turn, ...(added.guards ?? [])],
      releases: [turn],
    });
    return { summary, lease };
  } catch (error) {
    for (const held of [turn, lease]) if (held) leases.release(held).catch(() => undefined);
    throw error;
  }
}

/** A run that reaches for what is a stranger's writes nothing for it, so no write would tell of that. */
function recordRefusals(
  { id, requestedBy }: RunSummary,
  { actions, action, mapId }: Plan,
): RecordWrite[] {
  const refused = actions.filter(isRefusedByScope);
  const [first] = refused;
  if (!first) return [];
  return auditWrites(
    newAuditEntry({
      kind: 'refusal',
      caller: requestedBy,
      operation: action,
      detail: someTargets(refused),
      outcome: 'refused',
      error: { kind: first.failure.kind, message: first.failure.message },
      run: id,
      mapId,
      mentions: refused.slice(0, MOST_MENTIONS).map(({ target }) => target.name),
    }),
  );
}
