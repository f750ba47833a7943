import type { MachineSpec } from '../../../config/spec.ts';
import type { Difference } from '../../drift.ts';
import type { Disk, Instance } from '../api/sdk.ts';
import { isVolumeName } from '../disk-names.ts';
import type { Images } from '../images.ts';
import { RAW_DISKS_KEY } from '../keys/raw-disks.ts';
import { markOfDisk } from '../marks.ts';
import { fromProjects, lastSegment, scopeOf } from '../paths.ts';
import type { GceSettings } from '../settings.ts';
import { differing } from './difference.ts';
import type { Sighting } from './sightings.ts';
import {
  attachedAs,
  diskNameOf,
  isVolumeField,
  wantedDisks,
  type AttachedDisk,
  type WantedDisk,
} from './wanted-disks.ts';

type Spec = MachineSpec<GceSettings>;

export async function compareDisks(
  images: Images,
  spec: Spec,
  sighting: Sighting,
): Promise<Difference[]> {
  const { instance } = sighting;
  const differences: Difference[] = [];
  for (const wanted of wantedDisks(spec)) {
    const attached = attachedAs(wanted, instance);
    if (!attached) {
      differences.push(...(await compareMissing(spec, wanted, sighting)));
      continue;
    }
    const disk = await diskBehind(attached, sighting);
    differences.push(
      ...(await compareMake(images, wanted, disk)),
      ...compareDiskSize(wanted, disk),
      ...compareWish(wanted.mode, attached.mode),
      ...compareWish(wanted.autoDelete, attached.autoDelete ?? false, 'in-place'),
    );
  }
  const dropped = droppedVolumes(spec, instance);
  return [
    ...differences.map((difference) => withShiftWarning(difference, dropped)),
    ...compareLocalSsds(spec, instance.disks ?? []),
  ];
}

async function compareMissing(
  spec: Spec,
  wanted: WantedDisk,
  { instance, around }: Sighting,
): Promise<Difference[]> {
  const { field, name = spec.name } = wanted;
  if (!isVolumeField(field)) return differing(field, name, null, 'replace');

  const missing: Difference = { field, wanted: name, found: null, remedy: 'in-place' };
  const disk = await around.disk(lastSegment(instance.zone ?? ''), name);
  if (!disk) return [missing];
  const warning = `The disk ${name} exists already, and is attached with the data that it has.`;
  return [{ ...missing, warning }, ...compareDiskSize(wanted, disk)];
}

/** Those that are attached and have left the files. They are no difference: they may be mounted. */
export function droppedVolumes({ name, settings }: Spec, { disks }: Instance): string[] {
  const listed = settings.volumes.map((volume) => volume.name);
  return (disks ?? [])
    .map(diskNameOf)
    .filter((disk) => isVolumeName(name, disk) && !listed.includes(disk));
}

export const shiftWarning = (dropped: string[]): string =>
  `The files no longer list ${dropped.join(', ')}. A volume is known by its place in the list, so dropping any but the last gives its disk the next one's settings.`;

function withShiftWarning(difference: Difference, dropped: string[]): Difference {
  if (dropped.length === 0 || !difference.field.startsWith('volumes.')) return difference;
  const warning = [difference.warning, shiftWarning(dropped)].filter(Boolean).join(' ');
  return { ...difference, warning };
}

/** What only a new disk can change. */
export async function compareMake(
  images: Images,
  wanted: WantedDisk,
  disk?: Disk,
): Promise<Difference[]> {
  return [
    ...(await compareOrigin(images, wanted, disk)),
    ...compareWish(wanted.type, disk?.type && lastSegment(disk.type)),
  ];
}

/** Undefined for a local SSD and for a regional disk. */
async function diskBehind(attached: AttachedDisk, { around }: Sighting): Promise<Disk | undefined> {
  const zone = scopeOf(attached.source ?? '', 'zones');
  return zone === undefined ? undefined : around.disk(zone, diskNameOf(attached));
}

export function compareDiskSize(
  { sizeGb: [field, wanted] }: WantedDisk,
  disk?: Disk,
): Difference[] {
  const found = Number(disk?.sizeGb);
  const isTooSmall = found < Number(wanted);
  if (!isTooSmall) return [];
  const warning = `Disk ${disk?.name} can never shrink again, and its file system is yours to grow.`;
  return [{ field, wanted, found, remedy: 'in-place', warning }];
}

/** What the files leave open, or Google does not tell, is no difference. */
function compareWish(
  wish: [string, unknown] | undefined,
  found: unknown,
  remedy: Difference['remedy'] = 'replace',
): Difference[] {
  const isKnown = (value: unknown) => value !== undefined && value !== null;
  if (!wish || !isKnown(wish[1]) || !isKnown(found)) return [];
  return differing(...wish, found, remedy);
}

/** A disk that was restored from a backup no longer tells what it began with, and has no mark. */
async function compareOrigin(
  images: Images,
  wanted: WantedDisk,
  { sourceImage, sourceSnapshot, labels }: Disk = {},
): Promise<Difference[]> {
  const isOurs = markOfDisk(labels) !== undefined;
  const [imageField, image] = wanted.image;
  if (image && sourceImage) {
    const found = fromProjects(sourceImage);
    if (await images.covers(image, found, isOurs)) return [];
    return [{ field: imageField, wanted: image, found, remedy: 'replace' }];
  }
  const [snapshotField, snapshot] = wanted.snapshot ?? [];
  if (!snapshotField || !snapshot || !sourceSnapshot || !isOurs) return [];
  return differing(snapshotField, lastSegment(snapshot), lastSegment(sourceSnapshot), 'replace');
}

/** Some sizes come with local SSDs, so only too few are a difference. */
function compareLocalSsds({ settings }: Spec, attached: AttachedDisk[]): Difference[] {
  const count = (disks: AttachedDisk[]) => disks.filter(({ type }) => type === 'SCRATCH').length;
  const [wanted, found] = [count(settings.rawDisks ?? []), count(attached)];
  return found < wanted ? differing(`${RAW_DISKS_KEY}.SCRATCH`, wanted, found, 'replace') : [];
}
