/** Which existing disk a machine may be given. GCE itself attaches any disk that has the name. */
import type { MachineSpec } from '../../config/model/spec.ts';
import type { Disk } from './api/sdk.ts';
import type { NewDisk } from './disk-names.ts';
import { isMadeForAutoDelete, MACHINE_LABEL, ownerOfDisk } from './marks.ts';
import { lastSegment } from './paths.ts';
import type { GceSettings } from './settings.ts';
import { keptOf } from './kept-marks.ts';

type Spec = MachineSpec<GceSettings>;

export const zoneOfDisk = ({ zone }: Disk): string => lastSegment(zone ?? '');

export const usersOfDisk = ({ users }: Disk): string[] => (users ?? []).map(lastSegment);

export const imageOfDisk = ({ sourceImage }: Disk): string | null =>
  sourceImage ? lastSegment(sourceImage) : null;

/** It was made for a volume with auto-delete, by a write that ended before attaching it. */
export const awaitsAttachment = ({ labels, lastAttachTimestamp }: Disk): boolean =>
  isMadeForAutoDelete(labels) && !lastAttachTimestamp;

const HOW_TO_KEEP: Record<NewDisk['kind'], string> = {
  boot: 'To boot from it and keep it, set "ex_disk_auto_delete: false".',
  volume: 'To attach it and keep it, take "auto_delete" off the volume.',
  raw: 'To attach it and keep it, set "autoDelete: false" on it.',
};

const HOW_TO_AVOID: Record<NewDisk['kind'], string> = {
  boot: 'give the machine another name',
  volume: 'give the volume another "name"',
  raw: 'give it another "diskName"',
};

/**
 * Why the disk may not take the place of the one that is wanted. A kept boot disk needs no mark,
 * since salt-cloud's have none, unless a caller of the daemon has chosen the name. A data disk must
 * bear the machine's.
 */
export function whyNotReused(
  { name: machine, onDestroy, settings, isPosted }: Pick<Spec, 'name'> & Partial<Spec>,
  { kind, name, autoDelete, isBoot }: Pick<NewDisk, 'kind' | 'name' | 'autoDelete' | 'isBoot'>,
  disk: Disk,
): string | undefined {
  const zone = zoneOfDisk(disk);
  const subject = `A disk named ${name} (${Number(disk.sizeGb)} GB) is already in ${zone}`;
  const avoid = HOW_TO_AVOID[kind];
  const owner = ownerOfDisk(disk.labels);

  const users = usersOfDisk(disk).filter((user) => user !== machine);
  // Whoever posts a map chooses the names of its disks, and may not be allowed to see other machines.
  if (isPosted && (users.length > 0 || (owner ?? machine) !== machine))
    return `A disk named ${name} is already in ${zone}, and is another machine's. For a new disk, ${avoid}.`;
  if (users.length > 0)
    return `${subject}, in use by ${users.join(', ')}. For a new disk, ${avoid}.`;
  if (owner !== undefined && owner !== machine) {
    return `${subject}, and belongs to the machine ${owner}. For a new disk, ${avoid}.`;
  }
  const kept = keptOf(disk);
  if (kept) return `${subject}, kept until the replacement of ${kept.machine} has been deployed.`;

  const forNew = `For a new disk, ${avoid}, or delete this one with the function delete_disk.`;
  if (owner === undefined && (!isBoot || settings?.bootDisk.mustBeMarked)) {
    const claim = `gcloud compute disks add-labels ${name} --zone ${zone} --labels ${MACHINE_LABEL}=${machine}`;
    return `${subject}, and is not marked as this machine's. If it is, mark it with "${claim}". ${forNew}`;
  }
  if (owner === undefined && !disk.sourceImage && !disk.sourceSnapshot && !disk.sourceDisk) {
    return `${subject}. cloudctl did not make it, and it is no boot disk. ${forNew}`;
  }
  if (autoDelete && !awaitsAttachment(disk)) {
    const origin = owner === undefined ? 'cloudctl did not make it' : 'It was kept';
    return `${subject}. ${origin}, and it would be deleted with the machine. ${HOW_TO_KEEP[kind]} ${forNew}`;
  }
  if (owner === undefined && onDestroy?.deleteBootDisk) {
    return `${subject}. cloudctl did not make it, and "delete_boot_pd" would delete it with the machine. To boot from it, take that key out. ${forNew}`;
  }
  return undefined;
}
