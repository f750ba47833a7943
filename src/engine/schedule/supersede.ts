/** Finds the unfinished runs that a new run of a whole map takes the place of. */
import { machineKey, type Plan } from '../../plan/plan.ts';
import type { RecordWrite, Store } from '../../store/backend.ts';
import type { RunSummary } from '../../store/records/run-state.ts';
import { activeRuns, loadOrders, runSummaries } from '../../store/records/runs.ts';
import { supersedeSignal } from '../run/signals.ts';

/** The writes that tell the older runs of the map. They belong in the commit that stores the run. */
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
async function isOfSameMap(store: Store, older: RunSummary, run: RunSummary, { actions }: Plan) {
  if (older.mapId !== undefined) return older.mapId === run.mapId;
  if (older.subject !== run.subject) return false;
  const keys = new Set(actions.map(({ target }) => machineKey(target)));
  return (await loadOrders(store, older.id)).some(({ target }) => keys.has(machineKey(target)));
}
