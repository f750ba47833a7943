import { checkDigest } from './configure.ts';
import { bytesOf, readDrive, sizeText, writeDrive } from './drives.ts';
import { failure } from './errors.ts';
import { checkUnlocked, guestAt, saveGuest, type GuestAddress } from './guests.ts';
import { checkSpace } from './storage.ts';
import { hold, startTask, type TaskWorker } from './tasks.ts';
import type { ClusterCall, ClusterGuest, JobOf, ClusterWorld } from './world.ts';

export function resizeDisk(
  world: ClusterWorld,
  call: ClusterCall,
  ref: GuestAddress,
): string | null {
  const { disk = '', size = '' } = call.parameters;
  const guest = guestAt(world, ref);
  checkDigest(call, guest);
  if (ref.type === 'lxc' || !world.settings.synchronousResize) {
    return startTask(world, call, 'resize', { kind: 'resize', ...ref, disk, size });
  }
  checkUnlocked(guest);
  grow(world, guest, disk, size);
  return null;
}

function grow(world: ClusterWorld, guest: ClusterGuest, disk: string, size: string): void {
  const assumed = world.settings.acceptAny ? `shared:vm-${guest.vmid}-${disk}` : '';
  const drive = readDrive(disk, guest.config[disk] ?? assumed);
  if (!drive) throw failure(`disk '${disk}' does not exist`);
  if (drive.options.media === 'cdrom') throw failure("you can't resize a cdrom");

  const present = bytesOf(drive.options.size);
  const wanted = bytesOf(size) + (size.startsWith('+') ? present : 0);
  if (wanted < present) {
    throw failure(
      guest.type === 'qemu' ? 'shrinking disks is not supported' : 'unable to shrink disk size',
    );
  }
  if (wanted === present) {
    if (guest.type === 'lxc') throw failure('disk is already at specified size');
    return;
  }
  checkSpace(world, guest.node, drive.storage);
  const resized = writeDrive({ ...drive, options: { ...drive.options, size: sizeText(wanted) } });
  saveGuest(world, { ...guest, config: { ...guest.config, [disk]: resized } });
}

export const resizeWorker: TaskWorker<JobOf<'resize'>> = {
  begin: hold,
  end: (world, run) => grow(world, guestAt(world, run), run.disk, run.size),
};
