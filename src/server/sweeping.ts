import { reviews } from '../app/review/digest.ts';
import { idempotencyKeys } from '../app/runs/idempotency.ts';
import { lastPowerActions } from '../store/records/actions.ts';
import { trimAudit } from '../store/records/retention.ts';
import type { ServerContext } from './context.ts';

const SWEEP_MS = 10 * 60 * 1000;

/**
 * Removes expired idempotency keys, reviewed plans, last actions and audit entries from the store. A
 * worker sweeps too, since that is how its `audit_days` comes to count.
 */
export async function startSweeping({ runtime, log }: Pick<ServerContext, 'runtime' | 'log'>) {
  const sweep = () =>
    Promise.all([
      ...[idempotencyKeys, reviews, lastPowerActions].map((table) => table.sweep(runtime.backend)),
      trimAudit(runtime.backend.store, runtime.configuration.main),
    ]).catch((err: unknown) => log.warn({ err }, 'Expired records stay until the next sweep.'));
  await sweep();
  const timer = setInterval(() => void sweep(), SWEEP_MS);
  return { stop: async () => clearInterval(timer) };
}
