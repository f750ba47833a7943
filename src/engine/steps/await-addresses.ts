import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { Backoff } from '../../base/time.ts';
import type { CreateContext } from './context.ts';
import { StepFailure } from '../machine/stops.ts';

const DEFAULT_TIMEOUT_SECONDS = 300;

const isAwaited = ({ state, unknownAddresses }: Machine): boolean =>
  state === 'running' && unknownAddresses?.mayArrive === true;

/**
 * Some clouds learn a machine's addresses from the machine, once it has booted. Resolves to the
 * latest reading, whose addresses are still unknown if the time ran out or the run was cancelled.
 */
export async function awaitAddresses(context: CreateContext, machine: Machine): Promise<Machine> {
  if (!isAwaited(machine)) return machine;
  const { lock, spec, signals } = context;
  lock.report.working('waiting for its address');
  await lock.saveProgress();

  const limitMs = (spec.addressTimeout ?? DEFAULT_TIMEOUT_SECONDS) * 1000;
  const backoff = new Backoff({ firstMs: 250, longestMs: 2000, limitMs });
  let latest = machine;
  while (isAwaited(latest) && !signals.isCancelled && (await backoff.pause())) {
    latest = await readAgain(context, latest);
  }
  return latest;
}

export function warnOfUnknownAddresses({ lock }: CreateContext, machine: Machine): void {
  const { unknownAddresses, publicIps, privateIps } = machine;
  if (!unknownAddresses) return;
  const which = publicIps.length + privateIps.length > 0 ? 'Some of its' : 'Its';
  lock.report.warn(`${which} addresses are unknown. ${unknownAddresses.reason}`);
}

/** A read that fails tells nothing new. */
async function readAgain({ lock }: CreateContext, machine: Machine): Promise<Machine> {
  const { name, location, incarnation, image } = machine;
  const found = await lock.driver.find({ name, location, incarnation }).catch((error: unknown) => {
    if (error instanceof DriverError) return machine;
    throw error;
  });
  if (!found || incarnationOf(found) !== incarnationOf(machine)) {
    const message = 'Someone deleted or replaced it while it was starting.';
    throw new StepFailure({ kind: 'conflict', message });
  }
  return found.unreachable ? machine : { ...found, image: found.image ?? image };
}
