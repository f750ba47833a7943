import { Table } from './table.ts';

/** An operator has stopped the machine. A stored format. */
export interface Stop {
  /** The incarnation that was stopped. */
  machine: string;
  at: number;
}

/**
 * By machine key. While the machine exists, it is changed only under the machine's lease. Nothing
 * automatic undoes a stop.
 */
export const stops = new Table<Stop>('stops');
