import type { MachineSpec } from '../../config/model/spec.ts';
import type { Driver, Machine } from '../../drivers/contract/driver.ts';
import type { Resource } from '../../drivers/contract/resources.ts';
import { DriverError, isFailure } from '../../drivers/contract/errors.ts';
import { fieldsOf } from '../../plan/drift.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { GONE, SET_ASIDE } from '../../store/records/ledger.ts';
import { isInterruption, StepCancelled, StepFailure } from '../machine/errors.ts';
import { findListed, locateMachine, settleMachine } from '../machine/settle.ts';
import { isNeeded, obtainOwnAddresses } from './addresses.ts';
import {
  checkCredential,
  checkStillWanted,
  type ModifyContext,
  type StepResult,
} from './context.ts';
import { createMachine } from './create.ts';
import { checkMayDelete, deleteMachine } from './destroy.ts';
import { checkQuotaFor } from './downtime.ts';
import { drainFirst } from './drain.ts';
import { finishExisting } from './finish.ts';
import { hasRecovered } from './heal.ts';
import { addKept } from './kept.ts';
import { checkStillOurs, driftOf, shownDifferences } from './modify.ts';
import { announcePredecessorGone, sparePredecessor } from './predecessor.ts';
import { resolveSettings } from './references.ts';
import { startAfterFailure, startIfOwed } from './restart.ts';
import { prepareWayBack } from './way-back.ts';

/**
 * Sets aside the incarnation that the plan saw, or destroys it if its driver has no way back, and
 * creates another, under one lock. From then on it is an ordinary create, so any later run of the
 * map can finish it.
 */
export async function replaceMachine(planned: ModifyContext): Promise<StepResult> {
  const spared = await removeOld(planned);
  return spared ? finishExisting(planned, spared) : createSuccessor(planned);
}

/** Resolves to the old machine if that may stay after all. */
export async function removeOld(planned: ModifyContext): Promise<Machine | undefined> {
  const { lock } = planned;
  const { record, report } = lock;
  checkCredential(planned);
  const old = await findOld(planned);
  if (!old) return undefined;

  try {
    // A destroy that may be on its way is seen through.
    const context = record.intent ? planned : await prepare(planned, old);
    if (!context) {
      report.note('It no longer needs a new machine.');
      return await startIfOwed(lock, old);
    }
    const check = () => checkMayDelete(context, old);
    await destroyOld(
      context,
      record.intent ? old : await drainFirst(context, old, 'replace', check),
    );
  } catch (error) {
    // With a way back, `fallBack` undoes whatever has been done.
    if (isInterruption(error) || record.intent || record.replacing?.wayBack) throw error;
    await sparePredecessor(lock, old);
    await startAfterFailure(lock, old);
    throw error;
  }
  announcePredecessorGone(planned);
  await lock.save();
  return undefined;
}

/** Another run may be quicker, and may have had another version of the map. */
function createSuccessor(planned: ModifyContext): Promise<StepResult> {
  return createMachine(planned, async (_planned, machine) => {
    const context = await resolveSettings(planned, 'It was not compared.');
    const remaining = await shownDifferences(context, machine);
    if (remaining.length === 0) return;
    const message = `It has been replaced or put back since the plan was made, and it still differs in ${fieldsOf(remaining)}. Plan again.`;
    throw new StepFailure({ kind: 'conflict', message });
  });
}

/**
 * Finds the old machine. Resolves to undefined if it is gone, or a run has already made its
 * successor.
 */
async function findOld({ lock, order }: ModifyContext): Promise<Machine | undefined> {
  const { record } = lock;
  const machine = await findListed(lock, order.found, () =>
    locateMachine(lock, [order.found?.location]),
  );
  if (!machine) return undefined;

  const id = incarnationOf(machine);
  if (id === order.found?.id) {
    const request = lock.driver.wayBack ? SET_ASIDE : GONE;
    const old = record.intent ? (await settleMachine(lock, request)).found : machine;
    return old && !record.intent ? sparePredecessor(lock, old) : old;
  }
  const isSuccessor = id === record.known?.id || record.intent?.purpose === 'make';
  if (machine.managed && isSuccessor) return undefined;
  const message = 'Someone has replaced it since the plan was made, so it was left alone.';
  throw new StepFailure({ kind: 'conflict', message });
}

/**
 * Checks all that can be checked while the old machine still serves. Resolves to undefined if it
 * may stay.
 */
async function prepare(
  planned: ModifyContext,
  machine: Machine,
): Promise<ModifyContext | undefined> {
  await checkStillWanted(planned);
  const context = await resolveSettings(planned, 'It was not replaced.');
  const { lock, spec, order } = context;
  const givers = order.move?.givers;
  lock.report.working('preparing');
  await lock.saveProgress();

  if (order.yields && machine.state !== 'running' && !lock.record.restart) {
    throw new StepCancelled('It has been stopped since the plan was made.');
  }
  const isNeedless = context.modification.heals
    ? await hasRecovered(context, machine)
    : (await shownDifferences(context, machine)).length === 0;
  if (isNeedless) return undefined;
  checkStillOurs(context, machine);
  try {
    const { obstacle } = await driftOf(lock).replacementOf({ spec, machine, givers });
    if (obstacle) throw new DriverError('invalid', obstacle);
    await checkSomeLocation(lock.driver, spec);
    await checkQuotaFor(lock.driver, { kind: 'replace', spec, machine, fields: [] });
    await obtainOwnAddresses(context);
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    const message = `It was not replaced. ${error.message}`;
    throw new StepFailure({ kind: error.kind, message }, error);
  }
  return context;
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

async function destroyOld(context: ModifyContext, machine: Machine): Promise<void> {
  const { record } = context.lock;
  const id = incarnationOf(machine);
  const begun = record.replacing?.wayBack;
  const wayBack = record.intent ? begun : await prepareWayBack(context, machine);
  record.replacing = { machine: id, wayBack };
  if (machine.balancers) record.replacing.balancers = machine.balancers;
  if (wayBack) addKept(context.lock, wayBack.kept);
  // Some clouds stop a machine in order to destroy it, and may get no further.
  if (machine.state === 'running') record.restart ??= { machine: id };

  // Nothing goes with it but what the cloud takes, which the plan has shown.
  const spare = (resource: Resource) => isNeeded(context, resource);
  await deleteMachine(context, machine, {}, { spare, setsAside: wayBack !== undefined });
}
