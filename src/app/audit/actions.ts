/** Keeps the record of an action or a function, and tells of it as of a run. */
import { messageOf } from '../../base/errors.ts';
import { RefusedError } from '../../base/refused.ts';
import type { Configuration } from '../../config/configuration.ts';
import type { MachineReport, Origin } from '../../engine/index.ts';
import { redact } from '../../events/serializer.ts';
import type { Failure } from '../../plan/plan.ts';
import type { Backend } from '../../store/backend.ts';
import {
  actionsOf,
  actionWrites,
  lastPowerActions,
  loadAction,
  type StoredAction,
} from '../../store/records/actions.ts';
import { timeOfId } from '../../store/records/audit.ts';
import { trimAudit } from '../../store/records/retention.ts';
import { hasEnded, type MachineProgress } from '../../store/records/run-state.ts';
import { runLease } from '../../store/records/runs.ts';
import type { Recorded, ShownRun } from '../api/run.ts';
import { showSwitch } from './switches.ts';

const CHANGES = { start: 'started', stop: 'stopped', reboot: 'rebooted', call: 'called' };

const KILLED: Failure = {
  kind: 'outcome-unknown',
  message: 'Its process ended before it did. "cloudctl audit" shows what it had sent.',
};

/** `why` tells of this many of a machine's latest actions. The audit trail has them all. */
const MOST_TOLD = 100;

export interface ActionRequest extends Pick<
  StoredAction,
  'kind' | 'subject' | 'profile' | 'incarnation'
> {
  origin: Origin;
  report: MachineReport;
}

/** Stores the action before `work` can publish its id, and again with how it has ended. */
export async function recordAction<Outcome extends { result: unknown } | { failure: Failure }>(
  { store, leases }: Backend,
  { main }: Configuration,
  { origin, report, ...described }: ActionRequest,
  work: () => Promise<Outcome>,
): Promise<Outcome> {
  const { caller, mapId, machine, mentions = [], withheld = [] } = origin;
  const { runId: id, target } = report;
  const named = [...new Set([machine ?? [], mentions].flat())];
  const writesFor = (news: Partial<MachineProgress>) => {
    const { notes, warnings, failure } = { ...report.progress, ...news };
    const said = redact({ notes, warnings, failure }, withheld);
    const progress = { ...report.progress, startedAt: timeOfId(id), ...news, ...said };
    const action = { ...described, id, requestedBy: caller, mapId, target, progress };
    return actionWrites(action, named.length > 0 ? named : [target.provider]);
  };

  const lease = await leases.acquire(runLease(id));
  const end = async (failure?: Failure) => {
    const ending: Partial<MachineProgress> = failure
      ? {
          status: 'failed',
          failure: { ...failure, message: report.redact(failure.message) },
        }
      : { status: 'existing', changes: [CHANGES[described.kind]] };
    const writes = writesFor({ ...ending, activity: undefined, endedAt: Date.now() });
    await store.commit({ writes, releases: lease && [lease] });
    // Old entries can wait for the next action or run.
    await trimAudit(store, main).catch(() => undefined);
  };

  let outcome: Outcome;
  try {
    await store.commit({ writes: writesFor({ status: 'working' }) });
    outcome = await work();
  } catch (error) {
    const kind = error instanceof RefusedError ? 'invalid' : 'internal';
    await end({ kind, message: messageOf(error) }).catch(() => undefined);
    throw error;
  }
  await end('failure' in outcome ? outcome.failure : undefined);
  return outcome;
}

/** Gives whatever has that run id and is no run: an action, a function, a pause or a resume. */
export async function showAction(
  backend: Backend,
  id: string,
): Promise<Recorded<ShownRun> | undefined> {
  const action = await loadAction(backend.store, id);
  return action ? asRun(await asItStands(backend, action)) : showSwitch(backend.store, id);
}

/** Gives the latest actions that concern that name, oldest first. */
export async function latestActionsOf(backend: Backend, name: string) {
  const table = actionsOf(name);
  const ids = (await table.keys(backend.store)).sort().slice(-MOST_TOLD);
  const actions = (await table.getMany(backend.store, ids)).filter((one) => one !== undefined);
  return Promise.all(actions.map(async (action) => asRun(await asItStands(backend, action))));
}

/** Gives the last start, stop or reboot of each machine that has had one lately. */
export async function readLastPowerActions(backend: Backend): Promise<StoredAction[]> {
  const actions = await lastPowerActions.all(backend.store);
  return Promise.all([...actions.values()].map((action) => asItStands(backend, action)));
}

/** Nobody takes an action over, so one whose process is gone has ended. */
async function asItStands({ store, leases }: Backend, action: StoredAction): Promise<StoredAction> {
  const { id, target, progress } = action;
  if (hasEnded(progress)) return action;
  const [isLive] = await leases.held([runLease(id)]);
  if (isLive) return action;
  // It may have ended, and so let go of its lease, in the meantime.
  const latest = await actionsOf(target.name).get(store, id);
  if (latest && hasEnded(latest.progress)) return latest;
  const endedAt = progress.startedAt;
  return { ...action, progress: { ...progress, status: 'failed', failure: KILLED, endedAt } };
}

function asRun({ kind, target, profile, progress, ...summary }: StoredAction): Recorded<ShownRun> {
  const { status, endedAt } = progress;
  const ending = status === 'failed' ? 'failed' : 'succeeded';
  return {
    ...summary,
    action: kind,
    maps: [summary.mapId ?? null],
    status: hasEnded(progress) ? ending : 'running',
    abandoned: false,
    parallel: false,
    createdAt: timeOfId(summary.id),
    finishedAt: endedAt,
    machineCount: 1,
    counts: hasEnded(progress) ? { [status]: 1 } : undefined,
    machines: [{ id: target.name, target, profile, goal: kind, ...progress }],
    playbooks: [],
  };
}
