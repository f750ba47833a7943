import type { MachineSpec } from '../../../config/spec.ts';
import type { Difference } from '../../drift.ts';
import type { Disk } from '../api/sdk.ts';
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
  const differences: Difference[] = [];
  const unlisted = new Set(sighting.instance.disks);
  for (const wanted of wantedDisks(spec)) {
    const attached = attachedAs(wanted, sighting.instance);
    if (!attached) {
      differences.push(...differing(wanted.field, wanted.name ?? spec.name, null, 'replace'));
      continue;
    }
    unlisted.delete(attached);
    const disk = await diskBehind(attached, sighting);
    differences.push(
      ...(await compareOrigin(images, wanted, disk)),
      ...compareDiskSize(wanted, disk),
      ...compareWish(wanted.type, disk?.type && lastSegment(disk.type)),
      ...compareWish(wanted.mode, attached.mode),
      ...compareWish(wanted.autoDelete, attached.autoDelete ?? false, 'in-place'),
    );
  }
  return [
    ...differences,
    ...compareLocalSsds(spec, [...unlisted]),
    ...(await compareDropped(spec, [...unlisted], sighting)),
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

/** Disks that were made with the machine and have left its files. Those attached later are not ours. */
async function compareDropped(
  { name, settings }: Spec,
  unlisted: AttachedDisk[],
  sighting: Sighting,
): Promise<Difference[]> {
  const others = unlisted.filter(({ boot }) => !boot);
  const disks = await Promise.all(others.map((attached) => diskBehind(attached, sighting)));
  const dropped = disks.filter((disk) => markOfDisk(disk?.labels)?.machine === name);
  if (dropped.length === 0) return [];
  const found = dropped.map((disk) => disk?.name);
  return differing(settings.rawDisks ? RAW_DISKS_KEY : 'volumes', null, found, 'replace');
}
