import type { Store } from '../../store/backend.ts';
import { auditWrites, newAuditEntry, type AuditEntry } from '../../store/records/audit.ts';

export type Refusal = Pick<
  AuditEntry,
  'caller' | 'detail' | 'error' | 'address' | 'run' | 'machine' | 'mentions'
>;

const HOUR_MS = 60 * 60 * 1000;
const COUNTS_SAVED_MS = 5000;

/** In one hour, each token gets this many entries, and all requests without one get this many together. */
const MOST_ENTRIES = { token: 100, strangers: 10 };

const OTHERS: Refusal = { detail: 'other requests, too many to list' };

/**
 * Records refused requests at a bounded cost, since anybody can make one. A refusal that repeats
 * within the hour only raises the count of its entry, and one entry counts all beyond the limit.
 */
export class Refusals {
  private readonly store: Store;
  private readonly onError: (error: unknown) => void;
  /** It holds this hour's entries by their caller, and then by what they say. */
  private readonly recent = new Map<string | undefined, Map<string, AuditEntry>>();
  private readonly unsaved = new Set<AuditEntry>();
  private hour = 0;
  private timer?: NodeJS.Timeout;

  constructor(store: Store, onError: (error: unknown) => void) {
    this.store = store;
    this.onError = onError;
  }

  /** Resolves once a new entry is stored, while a count follows within seconds. It never rejects. */
  async record(refusal: Refusal): Promise<void> {
    const { caller } = refusal;
    const entries = this.entriesOf(caller);
    const most = caller === undefined ? MOST_ENTRIES.strangers : MOST_ENTRIES.token;
    const hasRoom = entries.size < most || entries.has(JSON.stringify(refusal));
    const told = hasRoom ? refusal : { ...OTHERS, caller };
    const key = JSON.stringify(told);

    const earlier = entries.get(key);
    const entry =
      earlier ??
      newAuditEntry({ kind: 'refusal', operation: 'request', outcome: 'refused', ...told });
    entry.count = (entry.count ?? 0) + 1;
    entries.set(key, entry);
    this.unsaved.add(entry);
    if (!earlier) return this.save();
    entry.endedAt = Date.now();
    this.timer ??= setTimeout(() => void this.save(), COUNTS_SAVED_MS).unref();
  }

  /** Stores the counts that are still in memory. It never rejects. */
  async save(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    const entries = [...this.unsaved];
    this.unsaved.clear();
    if (entries.length === 0) return;
    await this.store.commit({ writes: entries.flatMap(auditWrites) }).catch(this.onError);
  }

  private entriesOf(caller: string | undefined): Map<string, AuditEntry> {
    const hour = Math.floor(Date.now() / HOUR_MS);
    if (hour !== this.hour) this.recent.clear();
    this.hour = hour;
    const entries = this.recent.get(caller) ?? new Map<string, AuditEntry>();
    this.recent.set(caller, entries);
    return entries;
  }
}
