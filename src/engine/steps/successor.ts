/** Destroying a successor that has never served, so that the old machine can have its name again. */
import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { GONE } from '../../store/records/ledger.ts';
import type { MachineLock } from '../machine/lock.ts';
import { carryOutWithRetries } from '../machine/intents.ts';
import type { CreateContext } from './context.ts';
import { readAgain } from '../machine/settle.ts';
import { RUN_CANCELLED, StepCancelled } from '../machine/stops.ts';

/** Undefined once it has destroyed a half-made successor. No request for the name may be open. */
export async function withoutHalfMade(lock: MachineLock, machine: Machine | undefined) {
  // One that is running may have been put to use, and lacks at most the last call of its create.
  if (!machine?.isSuccessor || !machine.unfinished || machine.state !== 'stopped') return machine;
  await destroySuccessor(lock, machine);
  return undefined;
}

/** Throws once it has destroyed a successor that this step has just made, if the run is cancelled. */
export async function undoIfCancelled(context: CreateContext, successor: Machine): Promise<void> {
  const { lock, signals } = context;
  if (!signals.isCancelled || !lock.record.replacing?.wayBack) return;
  try {
    if (await wouldTakeOlderDisk(context, successor)) return;
    await destroySuccessor(lock, successor);
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    lock.report.warn(`The new machine could not be destroyed, and stays. ${error.message}`);
    await readAgain(lock, successor);
    return;
  }
  throw new StepCancelled(RUN_CANCELLED);
}

async function destroySuccessor(lock: MachineLock, successor: Machine): Promise<void> {
  const { record, report, driver } = lock;
  const { name, location, incarnation } = successor;
  report.working('destroying the new machine');
  await carryOutWithRetries(lock, {
    holder: record,
    purpose: 'remove',
    request: GONE,
    location,
    beforeNewRequest: () => undefined,
    attempt: (write) => driver.destroy({ name, location, incarnation }, write),
  });
  record.known = undefined;
  report.note('The new machine was destroyed, to put the old one back.', { location });
}

/** The files can give a machine a disk that exists, and have that deleted with it. */
async function wouldTakeOlderDisk(
  { lock, spec }: CreateContext,
  machine: Machine,
): Promise<boolean> {
  const { driver } = lock;
  if (!driver.resources) return false;
  const made = driver.resources.disksOf(spec, machine.location).map(({ name }) => name);
  const parts = (await driver.partsOf?.(machine)) ?? [];
  return parts.some(
    ({ kind, name, goesWithMachine }) =>
      goesWithMachine && (kind === 'boot_disk' || kind === 'volume') && !made.includes(name),
  );
}
