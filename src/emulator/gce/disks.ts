import { inUse, notReady } from './errors.ts';
import { pathOf, unlessEmpty } from './format.ts';
import type { WireAttachedDisk, WireDisk, WireInstance } from './wire.ts';
import type { ComputeWorld } from './world.ts';
import { workOn, type AcceptedWrite } from './write.ts';

export function disksOf(
  world: ComputeWorld,
  instance: WireInstance,
): [WireDisk, WireAttachedDisk][] {
  return instance.disks.flatMap((attached): [WireDisk, WireAttachedDisk][] => {
    const disk = attached.source === undefined ? undefined : world.disks.at(attached.source);
    return disk ? [[disk, attached]] : [];
  });
}

/** Takes an instance's disks off it, and deletes those that `goes` picks and nobody else uses. */
export function detachDisks(
  world: ComputeWorld,
  instance: WireInstance,
  goes: (disk: WireDisk, attached: WireAttachedDisk) => boolean,
): void {
  for (const [disk, attached] of disksOf(world, instance)) {
    const users = unlessEmpty(disk.users?.filter((user) => user !== instance.selfLink));
    if (!users && goes(disk, attached)) world.disks.delete(disk.selfLink);
    else world.disks.put({ ...disk, status: 'READY', users });
  }
}

export const deleteDisk: AcceptedWrite<WireDisk> = {
  targets: (world) => world.disks,
  accept(world, call) {
    const disk = world.disks.get(call, call.name);
    const [user] = disk.users ?? [];
    if (user) throw inUse('disk', pathOf(disk.selfLink), pathOf(user));
    if (disk.status !== 'READY') throw notReady(pathOf(disk.selfLink));
    world.disks.put({ ...disk, status: 'DELETING' });
    return workOn(disk, world.settings.timings.deleteMs);
  },
  succeed: (world, disk) => world.disks.delete(disk.selfLink),
  fail: (world, disk) => world.disks.put({ ...disk, status: 'READY' }),
};
