/** Settles what a new run does to the others. The caller holds NAMES_LEASE until the run is stored. */
import { RefusedError } from '../../base/refused.ts';
import { coversAll, coversMap } from '../../base/scope.ts';
import { someTargets } from '../../base/wording.ts';
import { machineKey, type Plan } from '../../plan/plan.ts';
import type { RecordWrite, Store } from '../../store/backend.ts';
import { desiredStates } from '../../store/records/ledger.ts';
import { nameOwners } from '../../store/records/owners.ts';
import type { RunSummary } from '../../store/records/run-state.ts';
import { activeRuns, loadOrders, runSummaries } from '../../store/records/runs.ts';
import { supersedeSignal } from '../run/signals.ts';
import { isMistaken, type SubmitOptions } from './submit.ts';

const keysOf = (actions: Plan['actions']) => actions.map(({ target }) => machineKey(target));

/** The newest run wins only within its scope, so a name stays with the stranger who took it first. */
export async function refuseIfNamesTaken(store: Store, plan: Plan): Promise<void> {
  const { scope, plannedAfter = '' } = plan;
  if (!scope?.maps) return;
  const actions = plan.actions.filter((action) => !isMistaken(action));
  const owners = await nameOwners.getMany(store, keysOf(actions));
  const taken = actions.filter((_, index) => {
    const owner = owners[index];
    return owner && owner.run > plannedAfter && !coversMap(scope, owner.mapId);
  });
  if (taken.length === 0) return;
  const names = someTargets(taken);
  throw new RefusedError(
    'state',
    `A run outside the scope took ${names} while this one was being planned. Nothing was changed. Send the request again.`,
  );
}

/** Gives the keys of the machines that another run has asked for since a run that yields was planned. */
export async function findOvertaken(store: Store, plan: Plan, { yieldsAfter }: SubmitOptions) {
  if (!yieldsAfter) return undefined;
  const keys = keysOf(plan.actions);
  const desired = await desiredStates.getMany(store, keys);
  return new Set(keys.filter((key, index) => desired[index]?.run !== yieldsAfter.get(key)?.run));
}

/**
 * Returns the writes that tell the unfinished runs of a whole map that this run has taken their
 * place. They belong in the commit that stores the run.
 */
export async function supersede(store: Store, run: RunSummary, plan: Plan): Promise<RecordWrite[]> {
  if (!plan.isWholeMap) return [];
  const writes: RecordWrite[] = [];
  for (const older of await runSummaries.getMany(store, await activeRuns.keys(store))) {
    if (older && (await isOfSameMap(store, older, run, plan))) {
      writes.push(supersedeSignal(older.id, run.id));
    }
  }
  return writes;
}

/** Without an id, a file's name is not enough: two teams that share a store may both use it. */
async function isOfSameMap(store: Store, older: RunSummary, run: RunSummary, plan: Plan) {
  if (older.mapId !== undefined) return older.mapId === run.mapId;
  if (older.subject !== run.subject || !coversAll(plan.scope, older.maps)) return false;
  const keys = new Set(keysOf(plan.actions));
  return (await loadOrders(store, older.id)).some(({ target }) => keys.has(machineKey(target)));
}
