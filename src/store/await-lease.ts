import { sleep } from '../base/time.ts';
import type { Lease, Leases } from './backend.ts';

const POLL_MS = 25;

/** Waits its turn for a lease that every holder keeps only for a read and a commit. */
export async function awaitLease(leases: Leases, key: string): Promise<Lease> {
  for (;;) {
    const lease = await leases.acquire(key);
    if (lease) return lease;
    await sleep(POLL_MS);
  }
}
