/** Keeps the runs and the back-off of passes from outliving what the files or a person asked for. */
import type { Store } from '../../store/backend.ts';
import type { Selection } from '../../config/model/selection.ts';
import type { ReconcileSettings } from '../../config/main/reconcile.ts';
import { machineKey } from '../../plan/plan.ts';
import { hexDigestOf } from '../../base/digest.ts';
import { cancelSignal } from '../../engine/index.ts';
import { desiredStates, GONE, type DesiredState } from '../../store/records/ledger.ts';
import { activeRuns } from '../../store/records/runs.ts';
import type { Sealer } from '../../store/records/sealer.ts';
import type { MapRecord } from './records.ts';

/** This is enough to notice a change, and too little to confirm a guess at a value. */
const DIGEST_LENGTH = 6;

type Repairs = MapRecord['repairs'];

/** Gives a digest of what the files ask of the machine with that key. */
export type WantedOf = (key: string) => string;

export function digestOf(value: unknown): string {
  return hexDigestOf(value, DIGEST_LENGTH);
}

/** Neither a secret nor the number of a line takes part. */
export function wantedBy(
  { specs, playbooks }: Selection,
  map: ReconcileSettings,
  sealer: Sealer,
): WantedOf {
  const played = playbooks?.filter(({ perBatch }) => perBatch).map(({ name }) => name);
  const terms = [map.replace, map.batch, map.window, map.heal, played].filter(Boolean);
  const byKey = new Map(specs.map((spec) => [machineKey(spec), spec]));
  return (key) => {
    const spec = byKey.get(key);
    if (!spec) return digestOf([GONE, map.prune, ...terms]);
    return digestOf([{ ...sealer.protect(spec).body, at: undefined }, map.update, ...terms]);
  };
}

/** A teardown asks the same of every machine, and so outdates every other attempt. */
export const TORN_DOWN: WantedOf = () => digestOf(GONE);

/** Cancels the attempts at what is no longer wanted, and forgets those that have ended. */
export async function withdrawOutdated(store: Store, repairs: Repairs, wantedOf: WantedOf) {
  const current: Repairs = {};
  const outdated: Repairs = {};
  for (const [key, repair] of Object.entries(repairs)) {
    const isOutdated = repair.wanted !== wantedOf(key);
    if (isOutdated) outdated[key] = repair;
    if (!isOutdated || repair.endedAt === undefined) current[key] = repair;
  }
  await cancelRuns(store, runsUnderWay(outdated));
  return current;
}

export function runsUnderWay(repairs: Repairs): string[] {
  const open = Object.values(repairs).filter(({ endedAt }) => endedAt === undefined);
  return [...new Set(open.map(({ run }) => run))];
}

/** Tells whether a run of those repairs has ended, in whichever process, since a pass last looked. */
export async function hasRunEnded(store: Store, repairs: Repairs): Promise<boolean> {
  const ids = runsUnderWay(repairs);
  return ids.length > 0 && (await activeRuns.getMany(store, ids)).includes(undefined);
}

export async function cancelRuns(store: Store, ids: string[]): Promise<void> {
  for (const id of ids) {
    if (await activeRuns.get(store, id)) await store.commit({ writes: [cancelSignal(id)] });
  }
}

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

/** Tells whether a person's run is working on one of those machines, or has since `earlier` was read. */
export async function hasRival(store: Store, keys: string[], earlier: Map<string, DesiredState>) {
  const active = new Set(await activeRuns.keys(store));
  const now = await desiredStatesOf(store, keys);
  return [...now].some(([key, { run }]) => active.has(run) || run !== earlier.get(key)?.run);
}
