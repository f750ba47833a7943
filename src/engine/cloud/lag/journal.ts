import { ageOf } from '../../../base/clock.ts';
import type { Backend } from '../../../store/backend.ts';
import type { ExpiringTable } from '../../../store/records/expiring.ts';
import type { Recent } from '../../../store/records/recent.ts';

/** One table of recent writes. It gives only the entries that a read begun at `since` may have missed. */
export class Journal<Entry extends Recent> {
  readonly lagMs: number;
  private readonly backend: Backend;
  private readonly table: ExpiringTable<Entry[]>;
  private hasSwept = false;

  constructor(backend: Backend, table: ExpiringTable<Entry[]>, lagMs: number) {
    this.backend = backend;
    this.table = table;
    this.lagMs = lagMs;
  }

  async get(key: string, since: number): Promise<Entry[]> {
    return this.within(await this.table.get(this.backend.store, key), since);
  }

  async all(since: number): Promise<Map<string, Entry[]>> {
    const records = [...(await this.table.all(this.backend.store))];
    return new Map(records.map(([key, entries]) => [key, this.within(entries, since)]));
  }

  /** Stores what `change` makes of the entry with that id. It removes one for which it gives nothing. */
  async put(
    key: string,
    id: string,
    change: (entry?: Entry) => Omit<Entry, 'id' | 'at'> | undefined,
  ): Promise<void> {
    if (!this.hasSwept) {
      this.hasSwept = true;
      await this.table.sweep(this.backend);
    }
    await this.table.update(this.backend, key, (stored) => {
      const at = Date.now();
      const entries = this.within(stored, at);
      const changed = change(entries.find((one) => one.id === id));
      const others = entries.filter((one) => one.id !== id);
      return changed ? [...others, { ...changed, id, at } as Entry] : others;
    });
  }

  /** Leaves out whatever every read begun at `since` is sure to show. */
  within<Timed extends { at: number }>(timed: Timed[] = [], since: number): Timed[] {
    const readingMs = Math.max(0, Date.now() - since);
    return timed.filter(({ at }) => ageOf(at) - readingMs < this.lagMs);
  }
}
