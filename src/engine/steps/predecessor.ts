/**
 * What a replacement leaves to be done once its destroy is under way. Any run of the map may be the
 * one that gets there, so an ordinary create calls these too. They do nothing for any other machine.
 */
import type { Machine } from '../../drivers/contract/driver.ts';
import { isSamePart } from '../../drivers/contract/parts.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { factSheetsOf } from '../../store/records/runs.ts';
import { carryOutWithRetries } from '../machine/intents.ts';
import type { MachineLock } from '../machine/lock.ts';
import { readAgain } from '../machine/settle.ts';
import { awaitAddressesLetGo } from './addresses.ts';
import type { SpecContext, StepContext } from './context.ts';
import { removeReplacedKey } from './keys.ts';

export const RESTORED = 'restored';

/**
 * Tells whether this is the machine that the replacement is to destroy, under its old id or a new
 * one.
 */
export function isPredecessor({ record: { replacing } }: MachineLock, machine: Machine): boolean {
  if (replacing?.machine === incarnationOf(machine)) return true;
  return replacing?.wayBack !== undefined && machine.isLeaving === true;
}

/** Calls off a replacement of this machine, from whichever store. No request for it may be open. */
export async function sparePredecessor(lock: MachineLock, found: Machine): Promise<Machine> {
  const { record } = lock;
  const isOld = isPredecessor(lock, found);
  if (isOld) await recogniseUnderNewId(lock, found);
  const machine = await reinstate(lock, found);
  if (isOld) {
    const own = record.replacing?.wayBack?.kept ?? [];
    record.kept = record.kept?.filter((kept) => !own.some((one) => isSamePart(one, kept)));
    record.replacing = undefined;
  }
  if (!machine.isSuccessor) record.kept = undefined;
  return machine;
}

/**
 * A machine that is put back under a new id has the old one's disks, and so its minion key. The pin
 * of its host key lapses, since a system makes new host keys when it finds its id changed.
 */
async function recogniseUnderNewId(lock: MachineLock, machine: Machine): Promise<void> {
  const { record, driver } = lock;
  const { replacing, minionKey } = record;
  const id = incarnationOf(machine);
  if (!replacing || replacing.machine === id) return;

  if (replacing.wayBack?.wasRunning === false) {
    await carryOutWithRetries(lock, {
      what: 'stop',
      holder: {},
      purpose: 'power',
      request: 'stop',
      location: machine.location,
      beforeNewRequest: () => undefined,
      attempt: (write) => driver.power(machine, 'stop', write),
    });
  }
  if (replacing.wayBack?.wasRunning) record.restart = { machine: id };
  if (minionKey?.machine === replacing.machine) minionKey.machine = id;
  if (record.deployed === replacing.machine) record.deployed = id;
  if (record.installed?.machine === replacing.machine) record.installed.machine = id;
  replacing.machine = id;
  reportRestored(lock, machine);
}

export function reportRestored({ report }: MachineLock, { name, location }: Machine): void {
  if (report.progress.changes?.includes(RESTORED)) return;
  report.emit('machine.restored', { name, location });
  report.note('The old machine was put back.', { location });
  report.changed([RESTORED]);
}

/** The intent is stored, because a late request would undo the next attempt to keep its disks. */
export async function reinstate(lock: MachineLock, machine: Machine): Promise<Machine> {
  const { record, driver } = lock;
  if (!machine.isLeaving || record.intent) return machine;
  await carryOutWithRetries(lock, {
    what: 'mark reinstated',
    holder: record,
    purpose: 'mark',
    request: 'reinstate',
    location: machine.location,
    beforeNewRequest: () => undefined,
    attempt: async (write) => driver.wayBack?.reinstate?.(machine, write),
  });
  return readAgain(lock, machine);
}

export function announcePredecessorGone({ lock, order }: SpecContext): void {
  const { record, report } = lock;
  if (!record.replacing) return;
  record.known = undefined;
  record.restart = undefined;
  if (order.isReferredTo) lock.saveAlso(factSheetsOf(report.runId).delete(order.id));
  report.gone(record.replacing.wayBack ? 'set aside' : 'deleted');
  report.emit('machine.creating', report.identity);
  if (!record.replacing.wayBack) report.replaced();
}

/**
 * Withdraws the old machine's keys and waits for its addresses. It is safe to repeat while no
 * machine has the name.
 */
export async function clearPredecessor(context: SpecContext): Promise<void> {
  const { replacing } = context.lock.record;
  if (!replacing) return;
  if (!replacing.wayBack) await distrustPredecessor(context);
  await awaitAddressesLetGo(context);
}

/** The old machine's keys stay trusted for as long as it may be put back, which ends here. */
export async function closeWayBack(context: SpecContext, machine: Machine): Promise<void> {
  const { replacing } = context.lock.record;
  if (!replacing?.wayBack || !machine.managed || isPredecessor(context.lock, machine)) return;
  await distrustPredecessor(context);
  replacing.wayBack = undefined;
}

async function distrustPredecessor(context: SpecContext): Promise<void> {
  const { record, report } = context.lock;
  report.replaced();
  record.hostKey = undefined;
  record.deployed = undefined;
  await removeReplacedKey(context);
}

/**
 * Reports a replacement if the machine, which this run has made or is to deploy, is a successor.
 */
export function reportIfSuccessor({ record, report }: MachineLock, machine: Machine): void {
  const isOnRecord = record.replacing && record.replacing.machine !== incarnationOf(machine);
  if (isOnRecord || machine.isSuccessor) report.replaced();
}

/** Forgets the replacement or the move once its machine has succeeded. An adoption succeeds whether or not the machine has been deployed. */
export function closeReplacement({ lock: { record }, order }: StepContext): void {
  if (order.mend?.kind === 'adopt') return;
  record.replacing = undefined;
  record.vacatedFor = undefined;
}

/** Warns if a failed or cancelled replacement has left no machine under the name. */
export function warnOfOutage({ lock: { record, report } }: StepContext): void {
  if (!report.progress.replaced || record.known) return;
  report.warn('The old machine has been destroyed. The next run of its map creates the new one.');
}
