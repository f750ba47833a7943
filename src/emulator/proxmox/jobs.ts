/** Backup and replication jobs. The emulator keeps them with the guests that they name. */
import { addTo } from '../../base/collections.ts';
import { demand, holds } from './access.ts';
import { valuesOf, type ClusterCall, type ClusterWorld } from './world.ts';

export function listBackupJobs(world: ClusterWorld, call: ClusterCall) {
  demand(world, call, '/', 'Sys.Audit');
  const members = new Map<string, number[]>();
  for (const { vmid, backupJobs = [] } of valuesOf(world.guests)) {
    for (const id of backupJobs) addTo(members, id, vmid);
  }
  return [...members].map(([id, vmids]) => ({ id, type: 'vzdump', vmid: vmids.join(',') }));
}

export function listReplicationJobs(world: ClusterWorld, { caller }: ClusterCall) {
  return valuesOf(world.guests)
    .filter(({ vmid }) => holds(world, caller, `/vms/${vmid}`, 'VM.Audit'))
    .flatMap(({ vmid, replicatedTo = [] }) =>
      replicatedTo.map((target, jobnum) => {
        return { id: `${vmid}-${jobnum}`, type: 'local', guest: vmid, jobnum, target };
      }),
    );
}
