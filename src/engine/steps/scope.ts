/** Checks again under the machine's lock what a scoped plan has checked, since a run can wait long. */
import { coversMap } from '../../base/scope.ts';
import type { Resource } from '../../drivers/contract/resources.ts';
import { addressTaken, NAME_TAKEN } from '../../plan/blocked.ts';
import { machineKey } from '../../plan/plan.ts';
import { mapOfName } from '../../store/records/owners.ts';
import { StepFailure } from '../machine/errors.ts';
import type { SpecContext, StepContext } from './context.ts';

type Named = Pick<StepContext, 'clouds' | 'lock'>;

async function isOwnName({ clouds, lock }: Named, name: string | undefined): Promise<boolean> {
  if (!clouds.scope?.maps) return true;
  const key = name && machineKey({ ...lock.target, name });
  return coversMap(clouds.scope, key && (await mapOfName(lock.backend.store, key)));
}

/** The run took the name when it was stored, and a run from outside its scope may have taken it since. */
export async function checkNameIsOwn(context: Named): Promise<void> {
  if (!(await isOwnName(context, context.lock.target.name))) throw new StepFailure(NAME_TAKEN);
}

/** An address that has appeared since the plan must have been reserved within the scope. */
export async function checkAddressIsOwn(context: SpecContext, address: Resource): Promise<void> {
  if (context.spec.ownAddresses?.includes(address.id)) return;
  if (!(await isOwnName(context, address.mark?.machine)))
    throw new StepFailure(addressTaken(address.name));
}
