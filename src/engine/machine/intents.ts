import { randomUUID } from 'node:crypto';
import { steadyTimeOf } from '../../base/clock.ts';
import { Backoff, sleep } from '../../base/time.ts';
import {
  LATE_ARRIVAL_MS,
  type CleanUp,
  type Driver,
  type MachineRef,
  type Write,
} from '../../drivers/contract/driver.ts';
import { DriverError, isFailure } from '../../drivers/contract/errors.ts';
import { auditKeyOf, type AuditEntry } from '../../store/records/audit.ts';
import type { OpenIntent } from '../../store/records/ledger.ts';
import { StepFailure } from './errors.ts';
import type { MachineLock } from './lock.ts';
import type { WriteSummary } from './trail.ts';

export interface WritePlan<T> extends Pick<OpenIntent, 'purpose' | 'request' | 'location'> {
  /** The audit trail says this of the write. */
  what: WriteSummary;
  /** The record that keeps the intent. One that is already open there is sent again. */
  holder: { intent?: OpenIntent };
  /** Runs just before a new request is stored and sent. It may throw to send nothing. */
  beforeNewRequest(id: string): Promise<void> | void;
  attempt(write: Write): Promise<T>;
}

/** Whoever waits for a lagging read to catch up asks again this often. */
export const LAG_POLL_MS = 2000;

/** For this long after a request was sent, a cloud that shows no trace of it may yet do so. */
export function doubtMsOf({
  lateArrivalMs = LATE_ARRIVAL_MS,
  readLagMs = 0,
}: Pick<Driver, 'lateArrivalMs' | 'readLagMs'>): number {
  return lateArrivalMs + readLagMs;
}

/** Pauses for as long as a read may lag, and so not at all on a cloud whose reads are fresh. */
export function lagBackoff({ driver }: MachineLock): Backoff {
  return new Backoff({ firstMs: 250, longestMs: LAG_POLL_MS, limitMs: driver.readLagMs ?? 0 });
}

export function retryBackoff({ timeouts }: MachineLock): Backoff {
  return new Backoff({ firstMs: 250, longestMs: 10_000, limitMs: timeouts.retryMs });
}

/**
 * Stores a write's intent, sends it, and resends the same request until the outcome is known.
 * Success closes the intent. After a definite failure, which is thrown, the caller closes it once
 * it has looked at what the failure left. If the outcome stays unknown, the intent stays open.
 *
 * Every write to a cloud passes here, and so enters the audit trail in the commit of its intent.
 */
export async function carryOut<T>(lock: MachineLock, plan: WritePlan<T>): Promise<T> {
  const { trail } = lock;
  const begin = () => trail.begin(plan.what, plan.location);
  // A driver may see an open request to its end without sending it again.
  let entry: AuditEntry | undefined = plan.holder.intent && begin();
  const saveIntent = async (intent: OpenIntent) => {
    const begun = entry ?? begin();
    plan.holder.intent = { ...intent, audit: auditKeyOf(begun) };
    await lock.save();
    entry = begun;
  };
  try {
    const result = await sendUntilKnown(lock, plan, saveIntent);
    if (entry) trail.succeeded(entry);
    return result;
  } catch (error) {
    if (entry) trail.failed(entry, error, { isOpen: plan.holder.intent !== undefined });
    throw error;
  }
}

type SaveIntent = (intent: OpenIntent) => Promise<void>;

async function sendUntilKnown<T>(
  lock: MachineLock,
  plan: WritePlan<T>,
  saveIntent: SaveIntent,
): Promise<T> {
  const { holder, location } = plan;
  const { retryMs, operationMs } = lock.timeouts;
  const beganAt = performance.now();
  let backoff = retryBackoff(lock);
  const lastSentAt = () => holder.intent && steadyTimeOf(holder.intent.sentAt);
  let unansweredAt = lastSentAt() ?? -Infinity;

  for (;;) {
    const startedAt = performance.now();
    try {
      const result = await plan.attempt(writeFor(lock, plan, saveIntent));
      holder.intent = undefined;
      return result;
    } catch (error) {
      if (!(error instanceof DriverError)) throw error;
      const isKnown = error.definite || !holder.intent;
      const mayPass = isFailure(error, 'transient', 'throttled') && !error.details.overdue;

      // The pacer holds the next call back for as long as a limit lasts.
      if (error.kind === 'throttled' && mayPass) {
        if (isKnown) holder.intent = undefined;
        lock.report.note(error.message, { location, failure: error.kind });
        continue;
      }
      const lateUntil = unansweredAt + doubtMsOf(lock.driver);
      if (error.details.unlessLate && startedAt < lateUntil) {
        const isLagging = Boolean(lock.driver.readLagMs);
        await sleep(Math.min(lateUntil - performance.now(), isLagging ? LAG_POLL_MS : Infinity));
        continue;
      }
      if (isKnown) throw error;

      unansweredAt = performance.now();
      // A write of many calls can work for long between two faults, which are then not one outage.
      if (startedAt - beganAt < operationMs) {
        if (unansweredAt - startedAt > retryMs) backoff = retryBackoff(lock);
        else backoff.discount((lastSentAt() ?? startedAt) - startedAt);
      }
      lock.report.note(error.message, { location, failure: 'outcome-unknown' });
      if (!mayPass || !(await backoff.pause())) throw outcomeUnknown(error);
    }
  }
}

/**
 * Does what `carryOut` does, for a write whose failure leaves nothing behind. A passing fault that
 * is definite is retried under a new request.
 */
export async function carryOutWithRetries<T>(lock: MachineLock, plan: WritePlan<T>): Promise<T> {
  const backoff = retryBackoff(lock);
  for (;;) {
    try {
      return await carryOut(lock, plan);
    } catch (error) {
      if (!(error instanceof DriverError)) throw error;
      plan.holder.intent = undefined;
      lock.report.note(error.message, { location: plan.location, failure: error.kind });
      if (error.kind !== 'transient' || !(await backoff.pause())) throw error;
    }
  }
}

/** Sends a write that is safe to repeat, and leaves nothing that would need settling. */
export function amend(
  lock: MachineLock,
  { location }: MachineRef,
  what: WriteSummary,
  attempt: (write: Write) => Promise<void>,
): Promise<void> {
  const plan = { what, request: what, location, attempt, beforeNewRequest: () => undefined };
  return carryOutWithRetries(lock, { ...plan, holder: {}, purpose: 'mark' });
}

/** Gives a driver its way to record the writes that it makes outside any intent. */
export function cleanUpUnder(lock: MachineLock, location: string): CleanUp {
  const { trail } = lock;
  return async (what, work) => {
    let entry: AuditEntry | undefined;
    const record = async () => {
      if (entry) return;
      const begun = trail.begin(`clean-up ${what}`, location);
      await lock.saveTrail();
      entry = begun;
    };
    try {
      const result = await work({ record, repeated: false });
      if (entry) trail.succeeded(entry);
      return result;
    } catch (error) {
      if (entry) trail.failed(entry, error, { isOpen: true });
      throw error;
    }
  };
}

function writeFor<T>(lock: MachineLock, plan: WritePlan<T>, saveIntent: SaveIntent): Write {
  const { holder, purpose, request, location } = plan;
  const id = holder.intent?.id ?? randomUUID();
  return {
    id,
    checkpoint: holder.intent?.checkpoint,
    repeated: holder.intent !== undefined,
    warn: (message) => lock.report.warn(message),
    cleanUp: cleanUpUnder(lock, location),
    async record(checkpoint = holder.intent?.checkpoint) {
      if (!holder.intent) await plan.beforeNewRequest(id);
      const sentAt = Date.now();
      const openedAt = holder.intent?.openedAt ?? sentAt;
      await saveIntent({ id, purpose, request, location, openedAt, sentAt, checkpoint });
    },
  };
}

function outcomeUnknown(error: DriverError): StepFailure {
  const message =
    `${error.message} The cloud may still carry the request out. ` +
    'Run the same command again to settle it.';
  return new StepFailure({ kind: 'outcome-unknown', message }, error);
}

/** Reads until the thing is gone or the cloud has finished with it. */
export async function whenSettled<T>(
  lock: MachineLock,
  read: () => Promise<T | undefined>,
  isChanging: (thing: T) => boolean,
): Promise<T | undefined> {
  const { operationMs } = lock.timeouts;
  const backoff = new Backoff({ firstMs: 250, longestMs: 2000, limitMs: operationMs });
  for (;;) {
    const thing = await read();
    if (thing === undefined || !isChanging(thing)) return thing;
    if (!(await backoff.pause())) {
      const message = `The cloud was still working on it after operation_timeout (${operationMs / 1000} s).`;
      throw new StepFailure({ kind: 'outcome-unknown', message });
    }
  }
}
