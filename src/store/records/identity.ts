import { randomUUID } from 'node:crypto';
import type { Store } from '../backend.ts';
import { runSummaries } from './runs.ts';
import { Table } from './table.ts';

const identity = new Table<string>('identity');
const KEY = 'store';
const LINEAGE_KEY = 'lineage';
const RESTORED_KEY = 'restored';

/**
 * Tells two stores apart where their addresses cannot: one Redis has many names, and one path is on
 * many hosts. Returns undefined for a store that no daemon has used.
 */
export function storeIdOf(store: Store): Promise<string | undefined> {
  return identity.get(store, KEY);
}

export async function ensureStoreId(store: Store): Promise<void> {
  if (!(await storeIdOf(store))) await store.commit({ writes: [identity.put(KEY, randomUUID())] });
}

/**
 * Notes the newest run that came from the backup. The store also gets an id of its own, because the
 * store that it is a copy of may still exist.
 */
export async function markRestored(store: Store): Promise<void> {
  const newestRun = (await runSummaries.keys(store)).sort().at(-1) ?? '';
  await store.commit({
    writes: [identity.put(KEY, randomUUID()), identity.put(RESTORED_KEY, newestRun)],
  });
}

/** Tells whether the run came from a backup, so that the store may lack runs that followed it. */
export async function isRestoredRun(store: Store, runId: string): Promise<boolean> {
  return runId <= ((await identity.get(store, RESTORED_KEY)) ?? '');
}

/** Gives the id that a store shares with its backups, and with the stores restored from them. */
export async function ensureLineage(store: Store): Promise<string> {
  const known = await identity.get(store, LINEAGE_KEY);
  if (known) return known;
  const lineage = randomUUID();
  await store.commit({ writes: [identity.put(LINEAGE_KEY, lineage)] });
  return lineage;
}
