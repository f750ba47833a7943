import type { MachineSpec } from '../../config/model/spec.ts';
import type { Driver, Machine, Resource } from '../../drivers/contract/driver.ts';
import { DriverError, isFailure } from '../../drivers/contract/errors.ts';
import { isNamedAfter } from '../../plan/create.ts';
import { fieldsOf } from '../../plan/drift.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { GONE, SET_ASIDE, type Replacing } from '../../store/records/ledger.ts';
import { isNeeded, obtainOwnAddresses } from './addresses.ts';
import { createMachine, finishExisting } from './create.ts';
import { deleteMachine } from './destroy.ts';
import { checkQuotaFor } from './downtime.ts';
import { checkCredential, checkStillWanted, type MendJob } from './job.ts';
import { addKept } from './kept.ts';
import { checkStillOurs, driftOf, shownDifferences } from './mend.ts';
import { announcePredecessorGone, sparePredecessor } from './predecessor.ts';
import { resolveSettings } from './references.ts';
import { startAfterFailure, startIfOwed } from './restart.ts';
import { locateMachine, settleMachine } from '../machine/settle.ts';
import { isInterruption, StepFailure } from '../machine/stops.ts';
import { prepareWayBack } from './way-back.ts';

/**
 * Sets aside the incarnation that the plan saw, or destroys it if its driver has no way back, and
 * creates another, in one custody. From then on it is an ordinary create, so any later run of the
 * map can finish it.
 */
export async function replaceMachine(planned: MendJob): Promise<void> {
  const { custody } = planned;
  const { record, report } = custody;
  checkCredential(planned);
  const old = await findOld(planned);
  if (!old) return createSuccessor(planned);

  try {
    // A destroy that may be on its way is seen through.
    const job = record.intent ? planned : await prepare(planned, old);
    if (!job) {
      report.note('It no longer needs a new machine.');
      return await finishExisting(planned, await startIfOwed(custody, old));
    }
    await destroyOld(job, old);
  } catch (error) {
    // With a way back, `fallBack` undoes whatever has been done.
    if (isInterruption(error) || record.intent || record.replacing?.wayBack) throw error;
    await sparePredecessor(custody, old);
    await startAfterFailure(custody, old);
    throw error;
  }
  announcePredecessorGone(planned);
  await custody.save();
  return createSuccessor(planned);
}

/** Another run may be quicker, and may have had another version of the map. */
function createSuccessor(planned: MendJob): Promise<void> {
  return createMachine(planned, async (_job, machine) => {
    const job = await resolveSettings(planned, 'It was not compared.');
    const remaining = await shownDifferences(job, machine);
    if (remaining.length === 0) return;
    const message = `It has been replaced or put back since the plan was made, and it still differs in ${fieldsOf(remaining)}. Plan again.`;
    throw new StepFailure({ kind: 'conflict', message });
  });
}

/** Undefined if it is gone, or a run has already made its successor. */
async function findOld({ custody, order }: MendJob): Promise<Machine | undefined> {
  const { record } = custody;
  const machine = await locateMachine(custody, [order.found?.location]);
  if (!machine) return undefined;

  const id = incarnationOf(machine);
  if (id === order.found?.id) {
    const request = custody.driver.wayBack ? SET_ASIDE : GONE;
    const old = record.intent ? (await settleMachine(custody, request)).found : machine;
    return old && !record.intent ? sparePredecessor(custody, old) : old;
  }
  const isSuccessor = id === record.known?.id || record.intent?.purpose === 'make';
  if (machine.managed && isSuccessor) return undefined;
  const message = 'Someone has replaced it since the plan was made, so it was left alone.';
  throw new StepFailure({ kind: 'conflict', message });
}

/** Checks all that can be checked while the old machine still serves. Undefined if it may stay. */
async function prepare(planned: MendJob, machine: Machine): Promise<MendJob | undefined> {
  await checkStillWanted(planned);
  const job = await resolveSettings(planned, 'It was not replaced.');
  const { custody, spec } = job;
  custody.report.working('preparing');
  await custody.saveProgress();

  if ((await shownDifferences(job, machine)).length === 0) return undefined;
  checkStillOurs(job, machine);
  try {
    const { obstacle } = await driftOf(custody).replacementOf({ spec, machine });
    if (obstacle) throw new DriverError('invalid', obstacle);
    await checkSomeLocation(custody.driver, spec);
    await checkQuotaFor(custody.driver, { kind: 'replace', spec, machine, fields: [] });
    await obtainOwnAddresses(job);
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    const message = `It was not replaced. ${error.message}`;
    throw new StepFailure({ kind: error.kind, message }, error);
  }
  return job;
}

export async function checkSomeLocation(driver: Driver, spec: MachineSpec): Promise<void> {
  for (const [index, location] of spec.locations.entries()) {
    try {
      await driver.check(spec, location);
      return;
    } catch (error) {
      const hasAnother = index < spec.locations.length - 1;
      if (!hasAnother || !isFailure(error, 'not-found', 'no-capacity')) throw error;
    }
  }
}

async function destroyOld(job: MendJob, machine: Machine): Promise<void> {
  const { record } = job.custody;
  const id = incarnationOf(machine);
  const begun = record.replacing?.wayBack;
  const wayBack = record.intent ? begun : await prepareWayBack(job, machine);
  record.replacing = { machine: id, key: unrecordedKeyOf(job), wayBack };
  if (wayBack) addKept(job.custody, wayBack.kept);
  // Some clouds stop a machine in order to destroy it, and may get no further.
  if (machine.state === 'running') record.restart ??= { machine: id };

  // Nothing goes with it but what the cloud takes, which the plan has shown.
  const spare = (resource: Resource) => isNeeded(job, resource);
  await deleteMachine(job, machine, {}, { spare, setsAside: wayBack !== undefined });
}

/** The key of a machine that another tool deployed is known only by the minion's id. */
function unrecordedKeyOf({ custody, spec, mend }: MendJob): Replacing['key'] {
  const install = spec.deployment?.install;
  const pkiDir = install?.pkiDir ?? mend.pkiDir;
  const id = install?.minionId ?? spec.name;
  if (!pkiDir || custody.record.minionKey || !isNamedAfter(id, spec.name)) return undefined;
  return { pkiDir, id };
}
