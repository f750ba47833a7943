import type { Difference } from '../../drivers/contract/drift.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { fieldsOf } from '../../plan/drift.ts';
import { obtainOwnAddresses } from './addresses.ts';
import { createMachine, finishExisting } from './create.ts';
import { checkQuotaFor, checkUpdate } from './downtime.ts';
import { checkCredential, checkStillWanted, type MendJob } from './job.ts';
import { amend, checkStillOurs, driftOf, findPlanned, shownDifferences } from './mend.ts';
import { resolveSettings } from './references.ts';
import { startAfterFailure, startIfOwed, stopForChange } from './restart.ts';
import { readAgain, settleMachine } from '../machine/settle.ts';
import { isInterruption, StepFailure } from '../machine/stops.ts';

/** Mends the fields that the plan showed, and no others, on the machine that it saw. */
export async function updateMachine(planned: MendJob): Promise<void> {
  const { custody } = planned;
  const { report } = custody;
  if (await cameToNothing(planned)) return createMachine(planned);
  let found = await findPlanned(planned);
  // A machine that is on its way back to its old hardware gets there first.
  if (custody.record.restart?.failedStart) found = await startIfOwed(custody, found);

  let job: MendJob;
  let machine: Machine;
  try {
    job = await resolveSettings(planned, 'It was not updated.');
    machine = await applyChanges(job, found);
  } catch (error) {
    if (!isInterruption(error)) await startAfterFailure(custody, found);
    throw error;
  }
  machine = await startIfOwed(custody, machine);

  const changes = report.progress.attempted;
  if (changes) {
    await checkMended(job, machine);
    const { name, location } = machine;
    report.emit('machine.updated', { name, location, changes });
    report.note(`Updated ${changes.join(', ')}.`);
    report.mended(changes);
  }
  return finishExisting(job, machine);
}

/** A plan compares a machine that is still being made, and the request for that may yet fail. */
async function cameToNothing(job: MendJob): Promise<boolean> {
  if (job.custody.record.intent?.purpose !== 'make') return false;
  checkCredential(job);
  const { found } = await settleMachine(job.custody);
  return found === undefined;
}

async function applyChanges(job: MendJob, found: Machine): Promise<Machine> {
  const { custody, spec } = job;
  const differences = await shownDifferences(job, found);
  if (differences.length === 0) return found;

  await checkStillWanted(job);
  checkStillOurs(job, found);
  checkAnnounced(job, differences);
  const fields = differences.map(({ field }) => field);
  const mustStop = differences.some(({ remedy }) => remedy === 'restart');
  const downtime = { kind: 'update', spec, machine: found, fields } as const;
  await checkUpdate(custody.driver, downtime);
  if (mustStop) await checkQuotaFor(custody.driver, downtime);
  const addresses = await obtainOwnAddresses(job);
  const drift = driftOf(custody);
  const canGoBack = mustStop && drift.restoreHardware !== undefined;
  const hardware = canGoBack
    ? await drift.hardwareOf?.({ spec, machine: found }, fields)
    : undefined;
  await checkStillWanted(job);
  const machine = mustStop ? await stopForChange(custody, found, hardware) : found;

  // The pin goes with the request, since a crash could leave the change made and the old key pinned.
  if (differences.some(({ renewsHostKeys }) => renewsHostKeys)) custody.record.hostKey = undefined;
  custody.report.working('updating');
  custody.report.attempting(fields);
  await amend(custody, machine, 'update', (write) =>
    drift.update({ spec, machine, fields, addresses }, write),
  );
  return readAgain(custody, machine);
}

/** The operator agreed to no more disruption than the plan showed. */
function checkAnnounced({ mend }: MendJob, differences: Difference[]): void {
  const graver = differences.filter(
    ({ remedy }) => remedy === 'replace' || (remedy === 'restart' && !mend.mayRestart),
  );
  if (graver.length === 0) return;
  const message = `Mending ${fieldsOf(graver)} now takes more than the plan showed, so it was left alone. Plan again.`;
  throw new StepFailure({ kind: 'conflict', message });
}

async function checkMended(job: MendJob, machine: Machine): Promise<void> {
  const remaining = await shownDifferences(job, machine);
  if (remaining.length === 0) return;
  const message = `The cloud accepted the update, but it still differs in ${fieldsOf(remaining)}.`;
  throw new StepFailure({ kind: 'conflict', message });
}
