import type { Driver } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import type { Reuse } from '../../drivers/contract/parts.ts';
import type { Creation } from '../../plan/create.ts';
import type { Action, Failure } from '../../plan/plan.ts';
import { joinStakes, NO_STAKES } from '../../plan/stakes.ts';
import { isLeftover, type MachineRecord } from '../../store/records/ledger.ts';

/** Adds the disks that a new machine reuses, or blocks it if it would take over any other. */
export async function withReuse(
  action: Creation,
  record: MachineRecord | undefined,
  driver: Driver,
): Promise<Action> {
  if (action.found || !driver.reuseOf) return action;
  const { target, spec } = action;
  const block = (failure: Failure): Action => {
    return { kind: 'blocked', goal: 'create', target, spec, failure, reason: failure.message };
  };

  let reuse: Reuse;
  try {
    const keptIds = action.stakes?.kept?.map(({ id }) => id) ?? [];
    reuse = await driver.reuseOf(spec, [...keptIds, ...(await leftoverDiskIds(record, driver))]);
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    const message = `Cannot tell whether a disk is in its way. ${error.message}`;
    return block({ kind: error.kind, message });
  }
  if (reuse.obstacle) return block({ kind: 'conflict', message: reuse.obstacle });
  return {
    ...action,
    stakes: joinStakes(action.stakes ?? NO_STAKES, { keeps: reuse.reused }),
    notes: [...(action.notes ?? []), ...reuse.notes],
  };
}

/** The disks that earlier runs have left to be released, which a create does first. */
async function leftoverDiskIds(record: MachineRecord | undefined, { resources }: Driver) {
  const leftovers = (record?.leftovers ?? []).filter(({ kind }) => kind === 'disk');
  const ids = leftovers.map(async (leftover) => {
    const disk = await resources?.find(leftover);
    return disk && isLeftover(leftover, disk) ? [disk.id] : [];
  });
  return (await Promise.all(ids)).flat();
}
