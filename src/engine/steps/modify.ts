/** What the steps that work on an existing machine share. */
import type { Difference, DriftDriver } from '../../drivers/contract/drift.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { whyForeign } from '../../plan/drift.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { StepFailure } from '../machine/errors.ts';
import type { MachineLock } from '../machine/lock.ts';
import { findListed, locateMachine, settleMachine } from '../machine/settle.ts';
import { checkCredential, checkStillWanted, type ModifyContext } from './context.ts';
import { sparePredecessor } from './predecessor.ts';
import { recallOwedStart } from './restart.ts';

export function driftOf({ driver, target }: MachineLock): DriftDriver {
  if (driver.drift) return driver.drift;
  throw new DriverError('invalid', `Driver ${target.driver} cannot change a machine that exists.`);
}

/** Finds the incarnation that the plan saw, once no earlier request for it is open. */
export async function findPlanned(context: ModifyContext): Promise<Machine> {
  const { lock, order } = context;
  checkCredential(context);
  await settleMachine(lock);
  const machine = await findListed(lock, order.found, () =>
    locateMachine(lock, [order.found?.location]),
  );
  if (machine && incarnationOf(machine) === order.found?.id) {
    recallOwedStart(lock, machine);
    return sparePredecessor(lock, machine);
  }
  await checkStillWanted(context);
  const message = 'Someone has destroyed or replaced it since the plan was made.';
  throw new StepFailure({ kind: 'conflict', message });
}

/** A plan can wait long at the prompt, and another map may adopt the machine meanwhile. */
export function checkStillOurs({ spec }: ModifyContext, machine: Machine): void {
  const reason = whyForeign(machine, spec);
  if (!reason) return;
  const message = `It has changed hands since the plan was made, and was left alone: ${reason}.`;
  throw new StepFailure({ kind: 'conflict', message });
}

/** Finds how the machine differs now, in the fields that the plan showed. */
export async function shownDifferences(
  context: ModifyContext,
  machine: Machine,
): Promise<Difference[]> {
  const differences = await driftOf(context.lock).compare({ spec: context.spec, machine });
  return differences.filter(({ field }) => context.modification.fields.includes(field));
}
