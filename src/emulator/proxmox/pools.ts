import { demand } from './access.ts';
import { failure } from './errors.ts';
import { splitList } from './formats.ts';
import { findGuest, saveGuest } from './guests.ts';
import { checkPool } from './nodes.ts';
import type { ClusterCall, ClusterWorld } from './world.ts';

export function addToPool(world: ClusterWorld, call: ClusterCall): null {
  const { poolid: pool, vms, 'allow-move': mayMove } = call.parameters;
  demand(world, call, `/pool/${pool}`, 'Pool.Allocate');
  checkPool(world, pool);
  const guests = splitList(vms).map((vmid) => {
    const guest = findGuest(world, Number(vmid));
    if (!guest) throw failure(`no such VMID '${vmid}'`);
    demand(world, call, `/vms/${vmid}`, 'VM.Allocate');
    if (guest.pool === pool) throw failure(`VM ${vmid} is already a pool member`);
    if (guest.pool && mayMove !== '1') {
      throw failure(
        `VM ${vmid} belongs already to pool '${guest.pool}' and 'allow-move' is not set`,
      );
    }
    return guest;
  });
  for (const guest of guests) saveGuest(world, { ...guest, pool });
  return null;
}
