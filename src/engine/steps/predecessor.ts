/**
 * What a replacement leaves to be done once its destroy is under way. Any run of the map may be the
 * one that gets there, so an ordinary create calls these too. They do nothing for any other machine.
 */
import type { Machine } from '../../drivers/contract/driver.ts';
import { isSamePart } from '../../drivers/contract/parts.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { hasSucceeded, type StepName } from '../../store/records/run-state.ts';
import { factSheetsOf } from '../../store/records/runs.ts';
import { awaitAddressesLetGo } from './addresses.ts';
import type { Custody } from '../machine/custody.ts';
import { carryOutWithRetries } from '../machine/intents.ts';
import type { CreateJob, Job } from './job.ts';
import { readAgain } from '../machine/settle.ts';

export const RESTORED = 'restored';

/** Whether this is the machine that the replacement is to destroy, under its old id or a new one. */
export function isPredecessor({ record: { replacing } }: Custody, machine: Machine): boolean {
  if (replacing?.machine === incarnationOf(machine)) return true;
  return replacing?.wayBack !== undefined && machine.isLeaving === true;
}

/** Calls off a replacement of this machine, from whichever store. No request for it may be open. */
export async function sparePredecessor(custody: Custody, found: Machine): Promise<Machine> {
  const { record } = custody;
  const isOld = isPredecessor(custody, found);
  if (isOld) await recogniseUnderNewId(custody, found);
  const machine = await reinstate(custody, found);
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
async function recogniseUnderNewId(custody: Custody, machine: Machine): Promise<void> {
  const { record, driver } = custody;
  const { replacing, minionKey } = record;
  const id = incarnationOf(machine);
  if (!replacing || replacing.machine === id) return;

  if (replacing.wayBack?.wasRunning === false) {
    await carryOutWithRetries(custody, {
      holder: {},
      purpose: 'power',
      request: 'stop',
      location: machine.location,
      beforeNewRequest: () => undefined,
      attempt: (write) => driver.power(machine, 'stop', write),
    });
  }
  if (minionKey?.machine === replacing.machine) minionKey.machine = id;
  if (record.deployed === replacing.machine) record.deployed = id;
  replacing.machine = id;
  reportRestored(custody, machine);
}

export function reportRestored({ report }: Custody, { name, location }: Machine): void {
  if (report.progress.changes?.includes(RESTORED)) return;
  report.emit('machine.restored', { name, location });
  report.note('The old machine was put back.', { location });
  report.changed([RESTORED]);
}

/** The intent is stored, because a late request would undo the next attempt to keep its disks. */
export async function reinstate(custody: Custody, machine: Machine): Promise<Machine> {
  const { record, driver } = custody;
  if (!machine.isLeaving || record.intent) return machine;
  await carryOutWithRetries(custody, {
    holder: record,
    purpose: 'mark',
    request: 'reinstate',
    location: machine.location,
    beforeNewRequest: () => undefined,
    attempt: async (write) => driver.wayBack?.reinstate?.(machine, write),
  });
  return readAgain(custody, machine);
}

export function announcePredecessorGone({ custody, order }: CreateJob): void {
  const { record, report } = custody;
  if (!record.replacing) return;
  record.known = undefined;
  record.restart = undefined;
  if (order.isReferredTo) custody.saveAlso(factSheetsOf(report.runId).delete(order.id));
  report.gone(record.replacing.wayBack ? 'set aside' : 'deleted');
  report.emit('machine.creating', report.identity);
  if (!record.replacing.wayBack) report.replaced();
}

/** Safe to repeat for as long as no machine has the name. */
export async function clearPredecessor(job: CreateJob): Promise<void> {
  const { replacing } = job.custody.record;
  if (!replacing) return;
  if (!replacing.wayBack) await distrustPredecessor(job);
  await awaitAddressesLetGo(job);
}

/** The old machine's keys stay trusted for as long as it may be put back, which ends here. */
export async function closeWayBack(job: CreateJob, machine: Machine): Promise<void> {
  const { replacing } = job.custody.record;
  if (!replacing?.wayBack || !machine.managed || isPredecessor(job.custody, machine)) return;
  await distrustPredecessor(job);
  replacing.wayBack = undefined;
}

async function distrustPredecessor(job: CreateJob): Promise<void> {
  const { record, report } = job.custody;
  report.replaced();
  record.hostKey = undefined;
  record.deployed = undefined;
  if (record.minionKey || record.replacing?.key) {
    const { removePredecessorKey } = await import('./deploy/accepted-keys.ts');
    await removePredecessorKey(job, (await job.kit.open()).desk);
  }
}

/** For a machine that this run has made, or is to deploy. */
export function reportIfSuccessor({ record, report }: Custody, machine: Machine): void {
  const isOnRecord = record.replacing && record.replacing.machine !== incarnationOf(machine);
  if (isOnRecord || machine.isSuccessor) report.replaced();
}

/** After any step. An adoption succeeds whether or not the machine has been deployed. */
export function closeReplacement({ custody: { record, report }, order }: Job): void {
  if (hasSucceeded(report.progress) && order.mend?.kind !== 'adopt') record.replacing = undefined;
}

/** After a step that has failed or been cancelled. */
export function warnOfOutage({ custody: { record, report } }: Job, step: StepName): void {
  if (step !== 'instance' || !report.progress.replaced || record.known) return;
  report.warn('The old machine has been destroyed. The next run of its map creates the new one.');
}
