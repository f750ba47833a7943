/**
 * What a replacement leaves to be done once its destroy is under way. Any run of the map may be the
 * one that gets there, so an ordinary create calls these too. They do nothing for any other machine.
 */
import type { Machine } from '../../drivers/driver.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { hasSucceeded, type StepName } from '../run.ts';
import { factSheetsOf } from '../store/runs.ts';
import { awaitAddressesLetGo } from './addresses.ts';
import type { Custody } from './custody.ts';
import type { CreateJob, Job } from './job.ts';

/** Calls the replacement off, if this is the machine that it was to destroy. */
export function sparePredecessor({ record }: Custody, machine: Machine): void {
  if (record.replacing?.machine === incarnationOf(machine)) record.replacing = undefined;
}

export function announcePredecessorGone({ custody, order }: CreateJob): void {
  const { record, report } = custody;
  if (!record.replacing) return;
  record.known = undefined;
  record.restart = undefined;
  if (order.isReferredTo) custody.saveAlso(factSheetsOf(report.runId).delete(order.id));
  report.gone('deleted');
  report.emit('machine.creating', report.identity);
  report.replaced();
}

/** Safe to repeat for as long as no machine has the name. */
export async function clearPredecessor(job: CreateJob): Promise<void> {
  const { record, report } = job.custody;
  if (!record.replacing) return;
  report.replaced();
  record.hostKey = undefined;
  record.deployed = undefined;
  if (record.minionKey || record.replacing.key) {
    const { removePredecessorKey } = await import('../deploying/accepted-keys.ts');
    await removePredecessorKey(job, (await job.kit.open()).desk);
  }
  await awaitAddressesLetGo(job);
}

/** For a machine that this run has made, or is to deploy. */
export function reportIfSuccessor({ record, report }: Custody, machine: Machine): void {
  if (record.replacing && record.replacing.machine !== incarnationOf(machine)) report.replaced();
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
