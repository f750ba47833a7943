import { Backoff } from '../../base/time.ts';
import type { Backend, RecordWrite, Store } from '../backend.ts';
import { LeaseLostError } from '../errors.ts';
import { Table } from './table.ts';

/** A table whose records count as absent after a time. */
export class ExpiringTable<Value> {
  private readonly table: Table<{ value: Value; expiresAt: number }>;
  private readonly lifetimeMs: number;

  constructor(name: string, lifetimeMs: number) {
    this.table = new Table(name);
    this.lifetimeMs = lifetimeMs;
  }

  async get(store: Store, key: string): Promise<Value | undefined> {
    const record = await this.table.get(store, key);
    return record && record.expiresAt > Date.now() ? record.value : undefined;
  }

  async all(store: Store): Promise<Map<string, Value>> {
    const records = [...(await this.table.all(store))];
    const live = records.filter(([, { expiresAt }]) => expiresAt > Date.now());
    return new Map(live.map(([key, { value }]) => [key, value]));
  }

  /**
   * Changes a record under its lease, so that no change of another process is lost. A process that
   * stalls for longer than the lease lasts calls `change` again.
   */
  async update(
    { store, leases }: Backend,
    key: string,
    change: (value: Value | undefined) => Value,
  ): Promise<void> {
    const backoff = new Backoff({ firstMs: 10, longestMs: 500, limitMs: Infinity });
    for (; ; await backoff.pause()) {
      const lease = await leases.acquire(this.leaseOf(key));
      if (!lease) continue;
      try {
        const writes = [this.put(key, change(await this.get(store, key)))];
        await store.commit({ guards: [lease], writes, releases: [lease] });
        return;
      } catch (error) {
        await leases.release(lease).catch(() => undefined);
        if (!(error instanceof LeaseLostError)) throw error;
      }
    }
  }

  put(key: string, value: Value): RecordWrite {
    return this.table.put(key, { value, expiresAt: Date.now() + this.lifetimeMs });
  }

  /** `sweep` spares a record that is written anew under this lease. */
  leaseOf(key: string): string {
    return `${this.table.name}/${key}`;
  }

  async sweep({ store, leases }: Backend): Promise<void> {
    const records = [...(await this.table.all(store))];
    const expired = records.filter(([, { expiresAt }]) => expiresAt <= Date.now());
    const remove = async (key: string) => {
      const lease = await leases.acquire(this.leaseOf(key));
      if (!lease) return;
      const writes = (await this.get(store, key)) === undefined ? [this.table.delete(key)] : [];
      await store.commit({ guards: [lease], writes, releases: [lease] }).catch((error: unknown) => {
        // The next sweep removes the record, unless the lease's new holder has written it anew.
        if (!(error instanceof LeaseLostError)) throw error;
      });
    };
    await Promise.all(expired.map(([key]) => remove(key)));
  }
}
