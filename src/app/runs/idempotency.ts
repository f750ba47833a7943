import { createHash, createHmac } from 'node:crypto';
import { RefusedError } from '../../base/refused.ts';
import type { Backend } from '../../store/backend.ts';
import type { Alongside } from '../../engine/index.ts';
import { sleep } from '../../base/time.ts';
import { ExpiringTable } from '../../store/records/expiring.ts';

const KEPT_MS = 24 * 60 * 60 * 1000;
const POLL_MS = 100;
const LONGEST_WAIT_MS = 60_000;

export const idempotencyKeys = new ExpiringTable<{ run: string; fingerprint: string }>(
  'idempotency',
  KEPT_MS,
);

export interface KeyedRequest {
  caller: string;
  key: string;
  /** This plain data says what is asked for. */
  request: unknown;
}

/**
 * Resolves to the id of the run that this key started, and calls `start` only if there is none.
 * The key is stored in the run's own commit, so no crash can leave one without the other.
 */
export async function startOnce(
  { store, leases }: Backend,
  { caller, key, request }: KeyedRequest,
  start: (alongside: Alongside) => Promise<string>,
): Promise<string> {
  const id = createHash('sha256').update(`${caller}\n${key}`).digest('hex');
  // A body may hold a weak secret, which a plain hash would give away to guessing.
  const fingerprint = createHmac('sha256', key).update(JSON.stringify(request)).digest('hex');

  const deadline = performance.now() + LONGEST_WAIT_MS;
  while (performance.now() < deadline) {
    const lease = await leases.acquire(idempotencyKeys.leaseOf(id));
    try {
      const earlier = await idempotencyKeys.get(store, id);
      if (earlier?.fingerprint === fingerprint) return earlier.run;
      if (earlier)
        throw new RefusedError('request', 'This Idempotency-Key was used for another request.');
      if (lease) {
        return await start((run) => ({
          guards: [lease],
          writes: [idempotencyKeys.put(id, { run, fingerprint })],
        }));
      }
    } finally {
      if (lease) leases.release(lease).catch(() => undefined);
    }
    await sleep(POLL_MS);
  }
  throw new RefusedError(
    'state',
    'A request with this Idempotency-Key is still being planned. Ask again.',
  );
}
