import type { BackgroundService } from '../context.ts';
import { idempotencyKeys } from '../../app/runs/idempotency.ts';
import { reviews } from '../../app/runs/reviews.ts';

const SWEEP_MS = 10 * 60 * 1000;

/** Removes expired idempotency keys and reviewed plans from the store. */
export const startSweeper: BackgroundService = async ({ engine, log }) => {
  const sweep = () =>
    Promise.all([idempotencyKeys, reviews].map((table) => table.sweep(engine.backend))).catch(
      (err: unknown) => log.warn({ err }, 'Expired records stay until the next sweep.'),
    );
  await sweep();
  const timer = setInterval(() => void sweep(), SWEEP_MS);
  return { stop: async () => clearInterval(timer) };
};
