import type { StoredEvent, EventDraft } from '../events/event.ts';
import { hastened } from './haste.ts';

/** The exclusive right to one key, for as long as the holder's process keeps its heartbeat. */
export interface Lease {
  key: string;
  token: string;
}

/** A silent process loses its leases after this long. */
export const LEASE_TTL_MS = hastened(6000);

/** After an outage or a step of the clock, every holder gets this long to send a heartbeat. */
export const LEASE_GRACE_MS = 2500;

export interface Leases {
  /**
   * Returns undefined if the key is held, even by this process. A lease whose holder has been
   * silent for LEASE_TTL_MS is taken from it. Renewal is one heartbeat a process, however many it
   * holds.
   */
  acquire(key: string): Promise<Lease | undefined>;
  /** Does nothing if the lease has passed to someone else. */
  release(lease: Lease): Promise<void>;
  /** Tells for each key whether a live process holds it. */
  held(keys: string[]): Promise<boolean[]>;
}

export interface RecordWrite {
  table: string;
  key: string;
  /** The record, as plain data. A write without a value deletes the record. */
  value: unknown;
}

/** A change is applied whole or not at all, once, and in the order in which one process commits. */
export interface Change {
  /** The change is refused with LeaseLostError unless all of these are still ours. */
  guards?: Lease[];
  /** Tables to empty, before `writes`. */
  drops?: string[];
  writes?: RecordWrite[];
  events?: EventDraft[];
  /** Leases to give up once the rest is applied. */
  releases?: Lease[];
}

export type Unsubscribe = () => void;

/** Named tables of plain records. A read sees every commit that has resolved, in any process. */
export interface Store {
  get(table: string, key: string): Promise<unknown>;
  getMany(table: string, keys: string[]): Promise<unknown[]>;
  /** Returns the table's records in no particular order. */
  entries(table: string): Promise<[key: string, value: unknown][]>;
  keys(table: string): Promise<string[]>;
  /** Resolves once the change is durable. Commits made close together share a round trip. */
  commit(change: Change): Promise<void>;
  /**
   * A hint that a record was written, so that readers need not poll quickly. Hints may be lost,
   * and the embedded store gives none for other processes' writes.
   */
  watch(table: string, listener: (key: string, value: unknown) => void): Promise<Unsubscribe>;
}

export interface EventPage {
  events: StoredEvent[];
  /** Retention has removed events that came after the cursor. */
  gap: boolean;
}

export interface EventLog {
  /**
   * Events after the id, oldest first; from the oldest one kept when `after` is undefined.
   * Rejects with BadCursorError for a string that cannot be an id of this log.
   */
  read(after: string | undefined, limit: number): Promise<EventPage>;
  /** A cursor from which only events appended later are read. */
  end(): Promise<string>;
  /**
   * Returns a cursor from which the newest `count` events are read, or undefined if there are no
   * older ones.
   */
  beforeNewest(count: number): Promise<string | undefined>;
  /** Resolves when there may be events after the id, from any process, or on abort. */
  waitBeyond(after: string, signal: AbortSignal): Promise<void>;
  /** Removes the oldest events beyond that count. */
  trim(keep: number): Promise<void>;
}

/** One step of one machine. It holds only ids: the rest is in the store. */
export interface Task {
  machine: string;
  step: string;
}

export interface Consumer {
  /** Takes no more tasks, and resolves once those in hand have ended. */
  close(): Promise<void>;
}

/** The tasks of one run. A task is delivered at least once. */
export interface TaskQueue {
  /** Adding a task that is already waiting or active does nothing. An ended one runs again. */
  add(tasks: Task[]): Promise<void>;
  /**
   * Runs every task as it comes, with no limit of its own. A task whose handler rejects is
   * delivered again after a second, and one whose process died within ten.
   */
  consume(handler: (task: Task) => Promise<void>): Promise<Consumer>;
  /** Deletes the queue and whatever is in it. */
  remove(): Promise<void>;
  close(): Promise<void>;
}

export interface Backend {
  /** This is true if another process can take this backend's tasks. */
  readonly sharesTasks: boolean;
  readonly store: Store;
  readonly leases: Leases;
  readonly events: EventLog;
  queue(runId: string): Promise<TaskQueue>;
  /** Settings of the backend that put its records at risk. */
  warnings(): Promise<string[]>;
  /** Ends the heartbeat, which frees every lease of this process. */
  close(): Promise<void>;
}
