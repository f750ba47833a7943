/** What the steps of a run ask about load balancers. Joining and leaving are loaded only when they are due. */
import type { BalancerMarks } from '../../config/model/lifecycle.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import type { Difference } from '../../drivers/contract/drift.ts';
import type { Driver, Machine } from '../../drivers/contract/driver.ts';
import {
  hasBalancers,
  isInService,
  lacksBalancerMark,
  membershipDrift,
  namesBalancers,
  NO_BALANCERS,
} from '../../plan/balancers.ts';
import { whyForeign } from '../../plan/drift.ts';
import type { Reason } from '../lifecycle/commands.ts';
import { amend } from '../machine/intents.ts';
import type { MachineLock } from '../machine/lock.ts';
import type { SpecContext } from './context.ts';

/** A successor takes over the marks of the machine that it replaces, and with them its memberships. */
export function balancerMarksOfNew(
  { record }: MachineLock,
  spec: MachineSpec,
): BalancerMarks | undefined {
  const inherited =
    record.replacing?.balancers ?? record.kept?.findLast((one) => one.balancers)?.balancers;
  return inherited ?? (namesBalancers(spec) ? NO_BALANCERS : undefined);
}

/** Marks a machine whose files name load balancers, so that it leaves them even after it has left its map. */
export async function markBalanced({ lock, spec }: SpecContext, machine: Machine): Promise<void> {
  if (!lacksBalancerMark(machine, spec) || whyForeign(machine, spec)) return;
  await amend(lock, machine, 'mark load balancers', async (write) =>
    lock.driver.setMarks?.(machine, { balancers: NO_BALANCERS }, write),
  );
}

/** A replacement would undo even a membership that somebody else made, so it asks the cloud. */
export async function mustLeaveBalancers(
  { lock, spec }: { lock: MachineLock; spec: Pick<MachineSpec, 'loadBalancers'> },
  machine: Machine,
  reason: Reason,
): Promise<boolean> {
  if (!lock.driver.balancers) return false;
  if (hasBalancers(machine, spec)) return true;
  if (reason !== 'replace') return false;
  const { membershipsOf } = await import('../lifecycle/balancers.ts');
  return (await membershipsOf({ lock, machine })).length > 0;
}

/** Takes the name of a machine that is about to be made out of its load balancers. */
export async function withholdNew({ lock, spec }: SpecContext, location: string): Promise<void> {
  const { name, loadBalancers = [] } = spec;
  if (loadBalancers.length === 0) return;
  const { leaveStale } = await import('../lifecycle/balancers.ts');
  await leaveStale(lock, { name, location }, loadBalancers);
}

/** A machine in the wrong location can only be replaced, and its files speak of the right one. */
export async function compareBalancers(
  { balancers }: Pick<Driver, 'balancers'>,
  spec: MachineSpec,
  machine: Machine,
): Promise<Difference[]> {
  const { loadBalancers: names, locations } = spec;
  if (!balancers || !names || !hasBalancers(machine, spec)) return [];
  if (!isInService(machine) || !locations.includes(machine.location)) return [];
  const [members, named] = await Promise.all([
    balancers.membershipsOf(machine),
    balancers.resolve(names, machine.location),
  ]);
  return membershipDrift(machine, members, named);
}
