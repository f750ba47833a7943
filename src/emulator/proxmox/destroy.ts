import { failure } from './errors.ts';
import {
  guestAt,
  hasLinkedClones,
  isRunning,
  noun,
  record,
  removeGuest,
  type GuestAddress,
} from './guests.ts';
import { hold, startTask, type TaskWorker } from './tasks.ts';
import type { ClusterCall, ClusterGuest, JobOf, ClusterWorld } from './world.ts';

export function destroyGuest(world: ClusterWorld, call: ClusterCall, ref: GuestAddress): string {
  const guest = guestAt(world, ref);
  const force = call.parameters.force === '1';
  checkRemovable(guest, force);
  if (guest.ha && call.parameters.purge !== '1') {
    throw failure(
      `unable to remove ${noun(ref.type)} ${ref.vmid} - used in HA resources and purge parameter not set.`,
    );
  }
  const type = ref.type === 'qemu' ? 'qmdestroy' : 'vzdestroy';
  return startTask(world, call, type, { kind: 'destroy', ...ref, force });
}

function checkRemovable(guest: ClusterGuest, force: boolean): void {
  const name = `${noun(guest.type)} ${guest.vmid}`;
  if (guest.config.protection === '1')
    throw failure(`can't remove ${name} - protection mode enabled`);
  if (isRunning(guest) && !force) throw failure(`${name} is running - destroy failed`);
}

/** As on a real server, the worker removes whichever guest has the id when the task begins. */
export const destroyWorker: TaskWorker<JobOf<'destroy'>> = {
  begin(world, run) {
    const guest = hold(world, run);
    checkRemovable(guest, run.force);
    if (hasLinkedClones(world, guest)) {
      throw failure(`base volume 'base-${guest.vmid}-disk-0' is still in use by linked cloned`);
    }
  },
  end(world, run) {
    const guest = guestAt(world, run);
    removeGuest(world, guest);
    record(world, 'deleted', guest);
  },
};
