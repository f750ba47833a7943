import pLimit, { type LimitFunction } from 'p-limit';
import type { Lease, Leases } from '../../store/backend.ts';
import { Backoff } from '../../base/time.ts';

/** Limits that every process of a store shares: each place under one is a lease. */
export class Slots {
  private readonly leases?: Leases;
  /** Waiting in line here keeps all but a few from polling the leases. */
  private readonly lines = new Map<string, LimitFunction>();

  constructor(leases: Leases | undefined) {
    this.leases = leases;
  }

  run<T>(key: string, size: number, work: () => Promise<T>): Promise<T> {
    const line = this.lines.get(key) ?? pLimit(size);
    this.lines.set(key, line);
    const { leases } = this;
    if (!leases) return line(work);

    return line(async () => {
      const lease = await takeSlot(leases, key, size);
      try {
        return await work();
      } finally {
        await leases.release(lease);
      }
    });
  }
}

async function takeSlot(leases: Leases, key: string, size: number): Promise<Lease> {
  const backoff = new Backoff({ firstMs: 50, longestMs: 500, limitMs: Infinity });
  for (;;) {
    for (let slot = 0; slot < size; slot++) {
      const lease = await leases.acquire(`slot/${key}/${slot}`);
      if (lease) return lease;
    }
    await backoff.pause();
  }
}
