/**
 * How the audit trail is stored. These records are a stored format. Each day has a table of its own,
 * so that a reader opens only the days that it asks for, and a day that is too old goes in one step.
 */
import { randomBytes } from 'node:crypto';
import type { RecordWrite, Store } from '../backend.ts';
import { Table } from './table.ts';

/** A write is `unknown` from just before it is sent until its end is stored. */
export const AUDIT_OUTCOMES = ['succeeded', 'failed', 'unknown', 'refused'] as const;
export const AUDIT_KINDS = ['write', 'token', 'control', 'refusal'] as const;

export interface AuditEntry {
  /** Ids sort by age. */
  id: string;
  /** Both times are in milliseconds since 1970. */
  at: number;
  endedAt?: number;
  kind: (typeof AUDIT_KINDS)[number];
  /** The caller is absent for a request that had no valid token. */
  caller?: string;
  /** The operation is one word, such as `stop`, and the detail says what it concerned. */
  operation: string;
  detail?: string;
  outcome: (typeof AUDIT_OUTCOMES)[number];
  error?: { kind: string; message: string };
  run?: string;
  machine?: string;
  /** The arguments of a function name these, any of which may be a machine. */
  mentions?: string[];
  mapId?: string;
  provider?: string;
  account?: string;
  location?: string;
  /** A refused request came from this address. */
  address?: string;
  /** The entry stands for this many refusals, of which the last was at `endedAt`. */
  count?: number;
}

/** The days that have entries, as `2027-01-31` in UTC. */
export const auditDays = new Table<true>('audit');
export const auditEntriesOf = (day: string) => new Table<AuditEntry>(`audit/${day}`);
/** For each `audit_days` that has been used on the store, this is the last day that it applies to. */
export const auditTerms = new Table<string>('audit-terms');

export const dayOf = (time: number): string => new Date(time).toISOString().slice(0, 10);

/** Every id of that time or later sorts after this text, and every earlier one before it. */
export const idFloorOf = (time: number): string => time.toString(36).padStart(8, '0');

/** The id of an entry, like that of a run, begins with its time. */
export const timeOfId = (id: string): number => Number.parseInt(id.slice(0, 8), 36);

export const isRunId = (text: string): boolean => /^[\da-z]{8}-[\da-f]{6}$/.test(text);

let sequence = 0;

/** The entries that one process makes within a millisecond keep their order. */
export function newAuditEntry(fields: Omit<AuditEntry, 'id' | 'at'>): AuditEntry {
  const at = Date.now();
  const nth = (sequence++ % 36 ** 5).toString(36).padStart(5, '0');
  return { id: `${idFloorOf(at)}-${nth}${randomBytes(3).toString('hex')}`, at, ...fields };
}

/** The key of an entry about one machine alone has its name, so that a search need not read the others. */
export function auditKeyOf({ id, machine, mentions = [] }: AuditEntry): string {
  return machine === undefined || mentions.length > 0 ? id : `${id}/${machine}`;
}

export function splitAuditKey(key: string): { id: string; machine?: string } {
  const slash = key.indexOf('/');
  return slash === -1 ? { id: key } : { id: key.slice(0, slash), machine: key.slice(slash + 1) };
}

/** Stores the entry, or a later state of it. */
export function auditWrites(entry: AuditEntry): RecordWrite[] {
  const day = dayOf(entry.at);
  return [auditDays.put(day, true), auditEntriesOf(day).put(auditKeyOf(entry), entry)];
}

export function loadAuditEntry(store: Store, key: string): Promise<AuditEntry | undefined> {
  return auditEntriesOf(dayOf(timeOfId(key))).get(store, key);
}
