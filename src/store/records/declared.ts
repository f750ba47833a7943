/** These stored records tell every process of the maps that a front end has declared. No pass starts from them. */
import type { Window } from '../../config/main/window.ts';
import type { Target } from '../../plan/plan.ts';
import { Table } from './table.ts';

/** This is the latest declaration that any process has seen, without its map. */
export interface DeclaredRecord {
  group: string;
  mapId: string;
  caller: string;
  uid: string;
  generation: number;
  isSuspended: boolean;
  isTornDown: boolean;
  interval: number;
  window?: Window;
  declaredAt: number;
  /** The record is deleted as soon as the map's lease is free. */
  isWithdrawn?: boolean;
}

/** A declared map wants these of the machines that bear its id. */
export interface Claim {
  name: string;
  /** Until the map has been read without errors, it may want any of them. */
  machines?: (Target & { profile?: string })[];
}

/** Declarations are kept by the map's name. */
export const declaredRecords = new Table<DeclaredRecord>('declared');
/** Claims are kept by the map's id. */
export const claims = new Table<Claim>('declared-claims');
