import { randomUUID } from 'node:crypto';
import type { Store } from '../backend.ts';
import { Table } from './table.ts';

const identity = new Table<string>('identity');
const KEY = 'store';

/**
 * Tells two stores apart where their addresses cannot: one Redis has many names, and one path is on
 * many hosts. Returns undefined for a store that no daemon has used.
 */
export function storeIdOf(store: Store): Promise<string | undefined> {
  return identity.get(store, KEY);
}

export async function ensureStoreId(store: Store): Promise<void> {
  if (await storeIdOf(store)) return;
  await store.commit({ writes: [identity.put(KEY, randomUUID())] });
}
