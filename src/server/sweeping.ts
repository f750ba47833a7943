import { sweepDeclared } from '../app/reconcile/declared/records.ts';
import { reviews } from '../app/review/digest.ts';
import { idempotencyKeys } from '../app/runs/idempotency.ts';
import { forgetSpentNames } from '../app/scope/names.ts';
import { lastPowerActions } from '../store/records/actions.ts';
import { trimAudit } from '../store/records/retention.ts';
import type { ServerContext } from './context.ts';

const SWEEP_MS = 10 * 60 * 1000;
const FORGET_NAMES_MS = 6 * 60 * 60 * 1000;

/**
 * Removes expired idempotency keys, reviewed plans, last actions, declarations and audit entries from
 * the store. A worker sweeps too, since that is how its `audit_days` comes to count.
 */
export async function startSweeping({ runtime, log }: Pick<ServerContext, 'runtime' | 'log'>) {
  const sweep = () =>
    Promise.all([
      ...[idempotencyKeys, reviews, lastPowerActions].map((table) => table.sweep(runtime.backend)),
      sweepDeclared(runtime.backend),
      trimAudit(runtime.backend.store, runtime.configuration.main),
    ]).catch((err: unknown) => log.warn({ err }, 'Expired records stay until the next sweep.'));
  await sweep();
  const timer = setInterval(() => void sweep(), SWEEP_MS);
  return { stop: async () => clearInterval(timer) };
}

/** This reads the clouds, so it is rare, and a start does not wait for it. */
export async function startForgettingNames({ runtime, log }: ServerContext) {
  const forget = () =>
    forgetSpentNames(runtime).catch((err: unknown) =>
      log.warn({ err }, 'The owners of unused names stay until the next sweep.'),
    );
  void forget();
  const timer = setInterval(() => void forget(), FORGET_NAMES_MS);
  return { stop: async () => clearInterval(timer) };
}
