/** Tells whether a person's run has come in the way of a pass. */
import type { Store } from '../../store/backend.ts';
import { desiredStates, type DesiredState } from '../../store/records/ledger.ts';
import { activeRuns } from '../../store/records/runs.ts';

export async function desiredStatesOf(
  store: Store,
  keys: string[],
): Promise<Map<string, DesiredState>> {
  const found = await desiredStates.getMany(store, keys);
  const desired = new Map<string, DesiredState>();
  for (const [index, key] of keys.entries()) {
    if (found[index]) desired.set(key, found[index]);
  }
  return desired;
}

/** Tells whether a run is working on one of those machines, or has since `earlier` was read. */
export async function hasRival(store: Store, keys: string[], earlier: Map<string, DesiredState>) {
  const active = new Set(await activeRuns.keys(store));
  const now = await desiredStatesOf(store, keys);
  return [...now].some(([key, { run }]) => active.has(run) || run !== earlier.get(key)?.run);
}
