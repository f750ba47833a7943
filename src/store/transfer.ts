/** How a whole store is copied out and filled. Neither knows the names of its tables. */
import { RefusedError } from '../base/refused.ts';
import type { Backend } from './backend.ts';

/** A page holds at most this many records or events, so that the store is never busy with one for long. */
export const PAGE_SIZE = 1000;

/** A record without bytes has been deleted. */
export type RawRecord = [table: string, key: string, bytes: Uint8Array | null];
export type RawEvent = [id: string, tag: string, body: Uint8Array];

/** Applied in order to an empty store, a snapshot's pages give the store as it was at one moment. */
export type Page = { records: RawRecord[] } | { drop: string } | { events: RawEvent[] };

/** A store that is filled beside an empty one, out of everybody's sight, and then takes its place. */
export interface Staging {
  backend: Backend;
  /** Moves everything into the empty store in one step, or rejects and moves nothing. */
  publish(): Promise<void>;
  /** Removes what is left of the staged store. It never rejects. */
  close(): Promise<void>;
}

export interface Transfer {
  /** Tells whether the store has no record and no event. It makes no store where there is none. */
  isEmpty(): Promise<boolean>;
  /** Gives every record and then every event, while other processes go on writing. */
  snapshot(): AsyncIterable<Page>;
  /** Clears away what a killed restore has left. A restore that is still going on fails. */
  stage(): Promise<Staging>;
  close(): void;
}

export function notEmptyError(): RefusedError {
  return new RefusedError(
    'state',
    'The store is not empty, and a restore overwrites nothing. Name an unused --state-dir or ' +
      'Redis database, and start no daemon or worker on it until the restore has ended.',
  );
}

export function overtakenError(): RefusedError {
  return new RefusedError('state', 'Another restore into this store has begun, so this one ends.');
}
