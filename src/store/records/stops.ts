import { Table } from './table.ts';

/** An operator has stopped the machine. A stored format. */
export interface Stop {
  /** The incarnation that was stopped. */
  machine: string;
  at: number;
}

/**
 * The stops, by machine key. While a machine exists, its stop is changed only under its lease.
 * Nothing automatic undoes a stop.
 */
export const stops = new Table<Stop>('stops');
