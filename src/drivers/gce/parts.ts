import type { MachineSpec } from '../../config/model/spec.ts';
import type { Machine } from '../contract/driver.ts';
import type { AttachedPart } from '../contract/parts.ts';
import type { Instance } from './api/sdk.ts';
import type { RelatedResources } from './drift/related.ts';
import { attachedAs, diskNameOf, wantedDisks, type InstanceDisk } from './drift/wanted-disks.ts';
import { lastSegment, scopeOf } from './paths.ts';
import type { GceSettings } from './settings.ts';

export function partsOf(machine: Machine, related: RelatedResources): Promise<AttachedPart[]> {
  const { disks }: Pick<Instance, 'disks'> = machine.extra;
  return Promise.all((disks ?? []).map((disk) => partOf(disk, machine, related)));
}

/** A boot disk that has `delete_boot_pd` is to go, whatever its auto-delete. */
export function keptDisksAtRisk(
  { disks }: Pick<Instance, 'disks'>,
  spec: MachineSpec<GceSettings>,
): string[] {
  return wantedDisks(spec).flatMap((wanted) => {
    const [, autoDelete] = wanted.autoDelete;
    const isKept = autoDelete === false && !(wanted.isBoot && spec.onDestroy.deleteBootDisk);
    const attached = attachedAs(wanted, { disks });
    return isKept && attached?.autoDelete ? diskNameOf(attached) : [];
  });
}

async function partOf(
  { source, deviceName, boot, autoDelete }: InstanceDisk,
  machine: Machine,
  related: RelatedResources,
): Promise<AttachedPart> {
  if (!source) {
    const name = deviceName ?? '';
    return { kind: 'local_ssd', name, id: `${machine.id}/${name}`, goesWithMachine: true };
  }
  // An instance gives only the path of each disk. That has to do for a regional one.
  const name = lastSegment(source);
  const zone = scopeOf(source, 'zones');
  const disk = zone === undefined ? undefined : await related.disk(zone, name);
  return {
    kind: boot ? 'boot_disk' : 'volume',
    name,
    id: disk ? String(disk.id) : source,
    goesWithMachine: Boolean(autoDelete),
  };
}
