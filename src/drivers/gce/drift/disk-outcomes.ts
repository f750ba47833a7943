/** What a replacement would do to each disk. */
import type { Pairing } from '../../contract/drift.ts';
import type { Disk } from '../api/sdk.ts';
import type { Images } from '../images.ts';
import { diskNames } from '../instance-body.ts';
import { lastingVolumes } from '../kept-disks.ts';
import { keptDisksAtRisk } from '../parts.ts';
import { lastSegment, scopeOf } from '../paths.ts';
import type { GceSettings, VolumeSettings } from '../settings.ts';
import { keptOf } from '../kept-marks.ts';
import { namesFor, standsFor } from '../disk-stand-ins.ts';
import { ambiguityOfDisks, compareDiskSize, compareMake, detachedVolume } from './disks.ts';
import type { InstanceView } from './instance-views.ts';
import {
  attachedAs,
  diskNameOf,
  wantedVolume,
  type InstanceDisk,
  type WantedDisk,
} from './wanted-disks.ts';

type Subject = Pairing<GceSettings>;

export interface DiskOutcome {
  obstacle?: string;
  /** The plan shows this sentence. */
  outcome?: string;
  kept?: KeptVolume;
}

/** A volume that the new machine takes over. Its disk may have a stand-in name. */
export interface KeptVolume {
  name: string;
  disk?: Disk;
}

/** A volume that is to outlive its machine, and what there is of it in the machine's zone. */
interface Lasting {
  wanted: WantedDisk;
  name: string;
  attached?: InstanceDisk;
  disk?: Disk;
}

const GIVE_UP = 'To give it up, turn its auto-delete on and apply that with --update first.';

export async function outcomesOfDisks(
  images: Images,
  subject: Subject,
  view: InstanceView,
): Promise<DiskOutcome[]> {
  const { spec, machine } = subject;
  const { instance, related } = view;
  // Whatever else is said of the disks would rest on their places.
  const ambiguity = await ambiguityOfDisks(spec, view, 'replace');
  if (ambiguity) return [{ obstacle: ambiguity }];

  const describe = async (volume: VolumeSettings, index: number): Promise<Lasting> => {
    const { name } = volume;
    const wanted = wantedVolume(volume, index);
    const attached = attachedAs(wanted, instance);
    const disk = attached
      ? await related.disk(machine.location, diskNameOf(attached))
      : await detachedVolume(name, view);
    return { wanted, name, disk, attached };
  };
  const lasting = await Promise.all(
    spec.settings.volumes.flatMap((one, index) => (one.autoDelete ? [] : describe(one, index))),
  );
  const others = (instance.disks ?? []).filter((disk) =>
    lasting.every(({ attached }) => attached !== disk),
  );
  const atRisk = keptDisksAtRisk(instance, spec);
  return [
    ...others.map((attached) => outcomeOfOther(subject, attached, atRisk)),
    ...(await Promise.all(lasting.map((volume) => outcomeOfLasting(images, subject, volume)))),
    ...(await straysInTheWay(subject, view)),
  ];
}

function outcomeOfOther(
  { spec, machine }: Subject,
  disk: InstanceDisk,
  atRisk: string[],
): DiskOutcome {
  if (!disk.source) return {};
  const name = diskNameOf(disk);
  const subject = `${disk.boot ? 'The boot disk' : 'The disk'} ${name}`;
  if (spec.settings.rawDisks?.map(diskNameOf).includes(name)) {
    return disk.autoDelete ? { obstacle: wouldBeDeleted(subject, 'autoDelete') } : {};
  }
  if (atRisk.includes(name)) {
    return {
      obstacle: `${subject} would be deleted with the old machine, though the files say to keep it. To keep it, apply that with --update first. To let it go, leave its auto-delete on until the machine has been replaced.`,
    };
  }
  if (disk.autoDelete) return {};
  const isWanted = diskNames(spec).some((listed) => standsFor(name, listed));
  if (spec.locations.includes(machine.location) && isWanted) {
    return {
      obstacle: `${subject} would outlive the old machine, and stand in the way of the new one's disk of that name. To keep it, attach it by "source" in ex_disks_gce_struct. ${GIVE_UP}`,
    };
  }
  return {};
}

const wouldBeDeleted = (subject: string, key: string): string =>
  `${subject} would be deleted with the old machine, and the new one needs it. Set "${key}: false" on it and apply that with --update first.`;

async function outcomeOfLasting(
  images: Images,
  subject: Subject,
  volume: Lasting,
): Promise<DiskOutcome> {
  const { wanted, name, attached, disk } = volume;
  if (!attached && !disk) return {};
  const obstacle = whyNotReattached(subject, volume);
  if (obstacle) return { obstacle };

  const fixed = (await compareMake(images, wanted, disk)).map(({ field }) => field);
  if (fixed.length > 0) {
    return {
      obstacle: `The volume ${name} would be kept, so a new machine cannot change ${fixed.join(', ')}. Write it as it is, or detach and delete the disk.`,
    };
  }
  const isTooSmall = compareDiskSize(wanted, disk).length > 0;
  const outcomes = [
    ...(attached ? [] : [`The disk ${disk?.name} is reused, with the data that it has.`]),
    ...(isTooSmall ? [`The volume ${name} grows with the next --update.`] : []),
  ];
  return { kept: { name, disk }, outcome: outcomes.join(' ') || undefined };
}

/** A create knows a volume by its name alone, and attaches it for writing as the device of that name. */
function whyNotReattached({ spec, machine }: Subject, { name, attached, disk }: Lasting) {
  const subject = `The volume ${name}`;
  if (!spec.locations.includes(machine.location)) {
    return `${subject} cannot leave ${machine.location}. To move without its data, take it out of "volumes", or turn its auto-delete on and apply that with --update first.`;
  }
  const others = (disk?.users ?? []).map(lastSegment).filter((user) => user !== machine.name);
  if (others.length > 0) return `${subject} is in use by ${others.join(', ')}.`;
  if (!attached) return undefined;

  const isAsCreated =
    standsFor(diskNameOf(attached), name) &&
    attached.deviceName === name &&
    attached.mode !== 'READ_ONLY' &&
    scopeOf(attached.source ?? '', 'zones') !== undefined;
  if (!isAsCreated) {
    return `The disk ${diskNameOf(attached)} serves as the device ${attached.deviceName} in a way that "volumes" would not repeat. To keep it so, attach it by "source" in ex_disks_gce_struct.`;
  }
  return attached.autoDelete ? wouldBeDeleted(subject, 'auto_delete') : undefined;
}

/** Disks that the old machine does not have, under names that the new one would give its own. */
async function straysInTheWay(subject: Subject, view: InstanceView): Promise<DiskOutcome[]> {
  const { spec, machine } = subject;
  const { instance, related } = view;
  const attached = (instance.disks ?? []).map(diskNameOf);
  const detached = lastingVolumes(spec).filter(
    (volume) => !attached.some((name) => standsFor(name, volume)),
  );
  const own = [...attached, ...detached];
  const names = await Promise.all(diskNames(spec).map((one) => nextName(one, subject, view)));
  const places = spec.locations.flatMap((zone) =>
    names
      .filter((name) => zone !== machine.location || !own.includes(name))
      .map((name) => ({ zone, name })),
  );
  const disks = await Promise.all(places.map(({ zone, name }) => related.disk(zone, name)));
  return places
    .filter((_place, index) => disks[index])
    .map(({ zone, name }) => ({
      obstacle: `A disk named ${name} is already in ${zone}, where the new machine would make one.`,
    }));
}

/** The new machine's disks take other names than those that are kept as its way back. */
async function nextName(
  listed: string,
  { spec, machine }: Subject,
  { instance, related }: InstanceView,
): Promise<string> {
  const isToBeKept = (name: string) =>
    spec.locations.includes(machine.location) &&
    instance.disks?.some((disk) => disk.autoDelete && diskNameOf(disk) === name);
  for (const name of namesFor(listed).filter((one) => !isToBeKept(one))) {
    const disks = await Promise.all(spec.locations.map((zone) => related.disk(zone, name)));
    if (!disks.some((disk) => disk && keptOf(disk)?.machine === machine.name)) return name;
  }
  return listed;
}
