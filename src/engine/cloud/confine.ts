/** Keeps the machines outside a scope from whoever reads a cloud under it. */
import { coversMap, type Scope } from '../../base/scope.ts';
import type { Driver, Machine } from '../../drivers/contract/driver.ts';
import { definiteConflict } from '../../drivers/contract/errors.ts';
import { NAME_TAKEN } from '../../plan/blocked.ts';
import { machineKey } from '../../plan/plan.ts';
import type { Store } from '../../store/backend.ts';
import { mapOfName } from '../../store/records/owners.ts';

/**
 * Every step and action finds its machine afresh before it writes, so a machine that has left the
 * scope since it was listed is refused here. The driver is changed in place, since it is known by
 * its identity.
 */
export function confineFinds(driver: Driver, scope: Scope): void {
  const find = driver.find.bind(driver);
  driver.find = async (ref, options) => {
    const machine = await find(ref, options);
    // Such a machine may not show its mark, and nothing is done to it until it has been read again.
    const isUnsettled = machine?.unreachable ?? (machine?.changing && machine.mapId === undefined);
    if (!machine || isUnsettled || coversMap(scope, machine.mapId)) return machine;
    throw definiteConflict(NAME_TAKEN.message);
  };
}

/** Splits a listing. The store speaks for a machine whose mark cannot be read. */
export async function confineListing(
  listed: Machine[],
  { scope, store, account }: { scope: Scope; store?: Store; account: string },
): Promise<{ machines: Machine[]; strangers: Set<string>; unread: Set<string> }> {
  const [machines, strangers, unread] = [[] as Machine[], new Set<string>(), new Set<string>()];
  for (const machine of listed) {
    const { name, mapId, unreachable } = machine;
    const isUnread = mapId === undefined && unreachable !== undefined && store;
    const owner = isUnread ? await mapOfName(store, machineKey({ account, name })) : mapId;
    if (coversMap(scope, owner)) machines.push(machine);
    else strangers.add(name);
    if (isUnread && !coversMap(scope, owner)) unread.add(name);
  }
  return { machines, strangers, unread };
}
