import { randomUUID } from 'node:crypto';
import type { Backend } from '../../store/backend.ts';
import { Table } from '../../store/records/table.ts';

/**
 * This table lists the long-lived workers that have announced themselves. Each holds a lease while
 * it lives.
 */
const workers = new Table<true>('workers');
const workerLease = (id: string): string => `worker/${id}`;

export async function countLiveWorkers({ store, leases }: Backend): Promise<number> {
  const ids = await workers.keys(store);
  return (await leases.held(ids.map(workerLease))).filter(Boolean).length;
}

export const hasLiveWorkers = async (backend: Backend) => (await countLiveWorkers(backend)) > 0;

/** Tells commands that this process takes their tasks. */
export class Presence {
  private readonly backend: Backend;
  private readonly id = randomUUID();

  constructor(backend: Backend) {
    this.backend = backend;
  }

  /**
   * Announces this worker. A repeat restores the entry after a pause or a loss of data, and clears
   * dead ones.
   */
  async announce(): Promise<void> {
    const { store, leases } = this.backend;
    await leases.acquire(workerLease(this.id));
    const ids = await workers.keys(store);
    const held = await leases.held(ids.map(workerLease));

    const writes = ids.filter((_, index) => !held[index]).map((id) => workers.delete(id));
    if (!ids.includes(this.id)) writes.push(workers.put(this.id, true));
    if (writes.length > 0) await store.commit({ writes });
  }

  withdraw(): Promise<void> {
    return this.backend.store.commit({ writes: [workers.delete(this.id)] });
  }
}
