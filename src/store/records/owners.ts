import { Table } from './table.ts';

/**
 * Gives, by machine key, the id of the map that last had or asked for a machine of that name. The
 * marks on addresses and disks name only their machine, so the record outlives the machine.
 */
export const nameOwners = new Table<string>('name-owners');
