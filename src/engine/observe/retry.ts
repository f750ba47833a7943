import { RefusedError } from '../../base/refused.ts';
import { gathered, type Remark } from '../../base/wording.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import type { Wanted } from '../../plan/create.ts';
import type { DestroyTarget } from '../../plan/destroy.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { machineKey, type Action } from '../../plan/plan.ts';
import { isFutureMachine, type Stakes } from '../../plan/stakes.ts';
import type { Store } from '../../store/backend.ts';
import { isRestoredRun } from '../../store/records/identity.ts';
import { desiredStates } from '../../store/records/ledger.ts';
import { hasSucceeded, type StoredRun, type RunSummary } from '../../store/records/run-state.ts';
import { loadOrders, runSummaries, type MachineOrder } from '../../store/records/runs.ts';
import type { ProtectedSpec } from '../../store/records/sealer.ts';

export interface UnfinishedWork {
  action: StoredRun['action'];
  selection: Wanted;
  toDestroy: DestroyTarget[];
  /**
   * These are the parts that the run's destroys were to lose and keep, by machine key and
   * incarnation.
   */
  stakes: Map<string, Stakes>;
  warnings: string[];
}

/**
 * Finds what a finished run was asked for and did not achieve, less what a later run has overruled.
 */
export async function unfinishedWork(
  store: Store,
  run: StoredRun,
  reveal: (spec: ProtectedSpec) => MachineSpec,
): Promise<UnfinishedWork> {
  if (run.finishedAt === undefined) {
    throw new RefusedError('request', `Run ${run.id} has not finished.`);
  }
  const succeeded = new Set(run.machines.filter(hasSucceeded).map(({ id }) => id));
  const orders = await loadOrders(store, run.id);
  const failed = orders.filter(({ id }) => !succeeded.has(id));
  if (failed.length === 0) throw new RefusedError('request', `Nothing failed in run ${run.id}.`);
  // What to restart or destroy is decided by a plan that someone has seen, not by an old one.
  if (run.mends) {
    throw new RefusedError(
      'request',
      `Run ${run.id} was to change machines that exist, which a retry does not do. ` +
        'Send the same request again: it goes on where this run stopped.',
    );
  }

  if (await isRestoredRun(store, run.id)) {
    throw new RefusedError(
      'state',
      `Run ${run.id} was restored from a backup, so a retry could undo later work that the store ` +
        'does not know of. Plan again, and start a new run.',
    );
  }
  await checkNotRetried(store, run.id);
  const { open, warnings } = await withoutOverruled(store, failed);
  if (open.length === 0) {
    throw new RefusedError(
      'state',
      `Nothing is left to retry in run ${run.id}. ${warnings.join(' ')}`,
    );
  }

  const retried = new Set(open);
  const specs = open.flatMap(({ spec }) => (spec ? reveal(spec) : []));
  const required = new Set(
    specs.flatMap(({ requires, references, deployment }) => [
      ...requires,
      ...((deployment && references?.deploy) ?? []),
    ]),
  );
  const prerequisites = orders
    .filter((order) => order.goal === 'create' && !retried.has(order) && required.has(order.id))
    .map(({ target }) => target);
  checkRequirementsKnown(required, orders);

  const toDestroy = open.flatMap(({ target, found, destroy }): DestroyTarget[] => {
    if (!destroy) return [];
    // An order of format 1 does not say which map id the machine may bear.
    const { onlyAt: location, options, mapId = run.mapId } = destroy;
    const seen = found?.id ?? null;
    return [{ target, location, options, mapId, seen, reason: `Run ${run.id} left it.` }];
  });
  const stakes = new Map<string, Stakes>();
  for (const { target, destroy, found, stakes: listed } of open) {
    if (!destroy || !found || !listed || listed.loses.some(isFutureMachine)) continue;
    stakes.set(`${machineKey(target)}/${found.id}`, listed);
  }
  return { action: run.action, selection: { specs, prerequisites }, toDestroy, stakes, warnings };
}

/** Nobody reviews the plan of a retry, so a machine may lose only what the first order listed. */
export function limitToFirstStakes(action: Action, { stakes }: UnfinishedWork): Action {
  if (action.kind !== 'destroy' || !action.found) return action;
  const first = stakes.get(`${machineKey(action.target)}/${incarnationOf(action.found)}`);
  return first ? { ...action, stakes: first } : action;
}

async function checkNotRetried(store: Store, runId: string): Promise<void> {
  const retry = successfulRetries(await runSummaries.all(store)).get(runId);
  if (retry === undefined) return;
  throw new RefusedError('state', `Run ${runId} has been retried: run ${retry} finished its work.`);
}

/** The newest run wins, and a retry speaks for an old one. */
async function withoutOverruled(store: Store, orders: MachineOrder[]) {
  const latest = await desiredStates.getMany(
    store,
    orders.map(({ target }) => machineKey(target)),
  );
  const open: MachineOrder[] = [];
  const remarks: Remark[] = [];
  for (const [index, order] of orders.entries()) {
    const desired = latest[index];
    if (!desired || desired.goal === order.wish || desired.run === order.yields?.after)
      open.push(order);
    else
      remarks.push([order.target.name, `Left alone, because run ${desired.run} wants otherwise.`]);
  }
  return { open, warnings: gathered(remarks) };
}

/** A run of part of a map does not store the machines that the part requires. */
function checkRequirementsKnown(required: Set<string>, orders: MachineOrder[]): void {
  const names = new Set(orders.map(({ target }) => target.name));
  const unknown = [...required].find((name) => !names.has(name));
  if (unknown === undefined) return;
  throw new RefusedError(
    'request',
    `A machine depends on ${unknown}, which was not part of the run. Start a new run of the map.`,
  );
}

/** Gives the id of the run whose work a retry takes up. */
export const retriedBy = (run: RunSummary | undefined): string | undefined =>
  run?.retryOf ?? /^retry of (\S+)$/.exec(run?.subject ?? '')?.[1];

/**
 * A run, its retries and theirs are all after the same work, which is done once one succeeds. The
 * result gives the id of that retry for each run that did not succeed itself.
 */
export function successfulRetries(summaries: Map<string, RunSummary>): Map<string, string> {
  const firstOf = (id: string): string => {
    const retried = retriedBy(summaries.get(id));
    return retried === undefined ? id : firstOf(retried);
  };
  const runs = [...summaries.values()];
  const succeeded = runs.filter(({ status }) => status === 'succeeded');
  const byFirst = new Map(succeeded.map(({ id }) => [firstOf(id), id]));

  const retries = new Map<string, string>();
  for (const { id, status } of runs) {
    const retry = byFirst.get(firstOf(id));
    if (retry !== undefined && status !== 'succeeded') retries.set(id, retry);
  }
  return retries;
}
