import type { Store } from '../backend.ts';
import { Table } from './table.ts';

/** This run was the last to have or to ask for a machine of the name. It is a stored format. */
export interface NameOwner {
  run: string;
  /** The machine bore this map id, or was to bear it. */
  mapId?: string;
}

/**
 * Holds the owners by machine key. The marks on addresses and disks name only their machine, so a
 * record outlives the machine.
 */
export const nameOwners = new Table<NameOwner>('name-owners');

/** Whoever changes an owner holds this lease, so no two runs can each find one name free. */
export const NAMES_LEASE = 'names';

/** Gives the id of the map that last had the name. */
export const mapOfName = async (store: Store, key: string): Promise<string | undefined> =>
  (await nameOwners.get(store, key))?.mapId;
