import type { Difference } from '../../drivers/contract/drift.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { BALANCERS_FIELD } from '../../plan/balancers.ts';
import { fieldsOf } from '../../plan/drift.ts';
import { isInterruption, StepFailure } from '../machine/errors.ts';
import { amend } from '../machine/intents.ts';
import { readAgain, settleMachine } from '../machine/settle.ts';
import { obtainOwnAddresses } from './addresses.ts';
import {
  checkCredential,
  checkStillWanted,
  type ModifyContext,
  type StepResult,
} from './context.ts';
import { createMachine } from './create.ts';
import { checkQuotaFor, checkUpdate } from './downtime.ts';
import { drainFirst } from './drain.ts';
import { finishExisting } from './finish.ts';
import { restartToHeal } from './heal.ts';
import { checkStillOurs, driftOf, findPlanned, shownDifferences } from './modify.ts';
import { noteReaddressed } from './moves.ts';
import { withholdStopped } from './ready.ts';
import { resolveSettings } from './references.ts';
import { start, startAfterFailure, startIfOwed, stopForUpdate } from './restart.ts';

/** Changes the fields that the plan showed, and no others, on the machine that it saw. */
export async function updateMachine(planned: ModifyContext): Promise<StepResult> {
  const { lock } = planned;
  const { report } = lock;
  if (await cameToNothing(planned)) return createMachine(planned);
  let found = await findPlanned(planned);
  // A machine that is on its way back to its old hardware gets there first.
  if (lock.record.restart?.failedStart) found = await startIfOwed(lock, found);

  let context: ModifyContext;
  let machine: Machine;
  try {
    context = await resolveSettings(planned, 'It was not updated.');
    machine = await noteReaddressed(context, await applyChanges(context, found));
  } catch (error) {
    if (!isInterruption(error)) await startAfterFailure(lock, found);
    throw error;
  }
  machine = await startIfOwed(lock, machine);
  if (context.modification.fields.includes(BALANCERS_FIELD)) {
    machine = await (await import('./update-balancers.ts')).updateBalancers(context, machine);
  }

  const changes = report.progress.attempted;
  if (changes) {
    await checkUpdated(context, machine);
    const { name, location } = machine;
    report.emit('machine.updated', { name, location, changes });
    report.note(`Updated ${changes.join(', ')}.`);
    report.updated(changes);
  }
  return finishExisting(context, machine);
}

/** A plan compares a machine that is still being made, and the request for that may yet fail. */
async function cameToNothing(context: ModifyContext): Promise<boolean> {
  if (context.lock.record.intent?.purpose !== 'make') return false;
  checkCredential(context);
  const { found } = await settleMachine(context.lock);
  return found === undefined;
}

async function applyChanges(context: ModifyContext, found: Machine): Promise<Machine> {
  const { lock, spec } = context;
  if (context.modification.heals) return restartToHeal(context, found);
  const differences = await shownDifferences(context, found);
  if (differences.length === 0) return found;

  await checkStillWanted(context);
  checkStillOurs(context, found);
  checkAnnounced(context, differences);
  const fields = differences.map(({ field }) => field);
  const mustStop = differences.some(({ remedy }) => remedy === 'restart');
  const downtime = { kind: 'update', spec, machine: found, fields } as const;
  await checkUpdate(lock.driver, downtime);
  if (mustStop) await checkQuotaFor(lock.driver, downtime);
  const addresses = await obtainOwnAddresses(context);
  const drift = driftOf(lock);
  const canGoBack = mustStop && drift.restoreHardware !== undefined;
  const hardware = canGoBack
    ? await drift.hardwareOf?.({ spec, machine: found }, fields)
    : undefined;
  await checkStillWanted(context);
  const machine = mustStop
    ? await stopForUpdate(context, await drainFirst(context, found, 'restart'), hardware)
    : found;

  // The pin goes with the request, since a crash could leave the change made and the old key pinned.
  if (differences.some(({ renewsHostKeys }) => renewsHostKeys)) lock.record.hostKey = undefined;
  lock.report.working('updating');
  lock.report.attempting(fields);
  await amend(lock, machine, `update ${fields.join(', ')}`, (write) =>
    drift.update({ spec, machine, fields, addresses }, write),
  );
  return readAgain(lock, machine);
}

/** The operator agreed to no more disruption than the plan showed. */
function checkAnnounced({ modification }: ModifyContext, differences: Difference[]): void {
  const graver = differences.filter(
    ({ remedy }) => remedy === 'replace' || (remedy === 'restart' && !modification.mayRestart),
  );
  if (graver.length === 0) return;
  const message = `Updating ${fieldsOf(graver)} now takes more than the plan showed, so it was left alone. Plan again.`;
  throw new StepFailure({ kind: 'conflict', message });
}

async function checkUpdated(context: ModifyContext, machine: Machine): Promise<void> {
  const remaining = await shownDifferences(context, machine);
  if (remaining.length === 0) return;
  const message = `The cloud accepted the update, but it still differs in ${fieldsOf(remaining)}.`;
  throw new StepFailure({ kind: 'conflict', message });
}

/** Starts a machine that the cloud has stopped, unless a person has stopped it since. */
export async function startPreempted(context: ModifyContext): Promise<StepResult> {
  const { lock } = context;
  const machine = await startIfOwed(lock, await findPlanned(context));
  if (machine.state === 'running') return finishExisting(context, machine);

  if ((await driftOf(lock).wasPreempted?.(machine)) === false) {
    lock.report.note('Someone has stopped it on purpose, so it was left stopped.');
    return finishExisting(context, machine);
  }
  await checkStillWanted(context);
  checkStillOurs(context, machine);
  await withholdStopped(context, machine);
  return finishExisting(context, await start(lock, machine));
}
