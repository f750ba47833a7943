import type { MachineSpec } from '../../../config/model/spec.ts';
import type { Difference } from '../../contract/drift.ts';
import { definiteConflict } from '../../contract/errors.ts';
import type { Disk } from '../api/sdk.ts';
import { isPlaceName, newDisksOf } from '../disk-names.ts';
import { ambiguityOf, asLeft, type HeldDisk } from '../disk-places.ts';
import { imageOfDisk, whyNotReused, zoneOfDisk } from '../disk-reuse.ts';
import { FAMILY_LABEL, type Images } from '../images.ts';
import { RAW_DISKS_KEY } from '../keys/raw-disks.ts';
import { ARM_SIZES } from '../lookups.ts';
import { markOfDisk } from '../marks.ts';
import { fromProjects, lastSegment, scopeOf } from '../paths.ts';
import type { GceSettings, VolumeSettings } from '../settings.ts';
import { listedNameOf, standsFor } from '../disk-stand-ins.ts';
import { differing } from './difference.ts';
import type { InstanceView } from './instance-views.ts';
import {
  attachedAs,
  diskNameOf,
  isVolumeField,
  wantedDisks,
  type InstanceDisk,
  type WantedDisk,
} from './wanted-disks.ts';

type Spec = MachineSpec<GceSettings>;
type Attachment = Pick<VolumeSettings, 'name' | 'autoDelete'>;

const UNKNOWN_FAMILY =
  'Its image may only have left that family, and the disk has no mark that would tell, so it is not replaced.';

/** Rejects if the files could mean other disks than their places say, or name a stranger's. */
export async function compareDisks(
  images: Images,
  spec: Spec,
  view: InstanceView,
): Promise<Difference[]> {
  const { instance } = view;
  const ambiguity = await ambiguityOfDisks(spec, view, 'compare');
  if (ambiguity) throw definiteConflict(ambiguity);

  const differences: Difference[] = [];
  for (const wanted of wantedDisks(spec)) {
    const attached = attachedAs(wanted, instance);
    if (!attached) {
      differences.push(...(await compareMissing(spec, wanted, view)));
      continue;
    }
    const disk = await diskBehind(attached, view);
    differences.push(
      ...(await compareMake(images, wanted, disk)),
      ...compareDiskSize(wanted, disk),
      ...compareWanted(wanted.mode, attached.mode),
      ...compareWanted(wanted.autoDelete, attached.autoDelete ?? false, 'in-place'),
    );
  }
  return [...differences, ...compareLocalSsds(spec, instance.disks ?? [])];
}

export async function ambiguityOfDisks(
  spec: Spec,
  view: InstanceView,
  occasion: 'compare' | 'replace',
): Promise<string | undefined> {
  const { instance, related } = view;
  const listed = newDisksOf(spec.name, spec.settings).filter(({ isBoot }) => !isBoot);
  if (listed.length === 0) return undefined;

  const isListed = (name?: string | null) => listed.some((one) => one.name === name);
  const held: HeldDisk[] = [];
  for (const attached of instance.disks ?? []) {
    const disk = attached.boot ? undefined : await diskBehind(attached, view);
    if (!disk) continue;
    // A disk that was restored under another name is known by the device that it took over.
    const device = attached.deviceName ?? '';
    const standsIn = isListed(device) || isPlaceName(spec.name, 'volume', device);
    const own = listed.find((one) => standsFor(disk.name ?? '', one.name))?.name;
    const name = own ?? (standsIn ? device : listedNameOf(disk.name ?? ''));
    held.push({ name, disk, autoDelete: Boolean(attached.autoDelete), isAttached: true });
  }
  const isHeld = (name?: string | null) => held.some((one) => one.name === name);
  if (occasion === 'replace' || !listed.every(({ name }) => isHeld(name))) {
    const left = await related.disksLeftBy(lastSegment(instance.zone ?? ''), spec.name);
    held.push(...left.filter(({ name }) => !isHeld(name)).map(asLeft));
  }
  return ambiguityOf(spec, held, occasion);
}

/** Fails unless an update may attach the disk as that volume. */
export function checkAttachable(spec: Spec, { name, autoDelete }: Attachment, disk: Disk): void {
  const obstacle = whyNotReused(spec, { kind: 'volume', isBoot: false, name, autoDelete }, disk);
  if (obstacle) throw definiteConflict(obstacle);
}

/** The disk of a volume that is not attached. A replacement may have given it a stand-in name. */
export async function detachedVolume(
  name: string,
  { instance, related }: InstanceView,
): Promise<Disk | undefined> {
  const zone = lastSegment(instance.zone ?? '');
  const left = () => related.disksLeftBy(zone, instance.name ?? '');
  return (
    (await related.disk(zone, name)) ??
    (await left()).find((disk) => standsFor(disk.name ?? '', name))
  );
}

async function compareMissing(
  spec: Spec,
  wanted: WantedDisk,
  view: InstanceView,
): Promise<Difference[]> {
  const { field, name = spec.name } = wanted;
  if (!isVolumeField(field)) return differing(field, name, null, 'replace');

  const missing: Difference = { field, wanted: name, found: null, remedy: 'in-place' };
  const disk = await detachedVolume(name, view);
  if (!disk) return [missing];
  checkAttachable(spec, { name, autoDelete: Boolean(wanted.autoDelete[1]) }, disk);
  const warning = `The disk ${disk.name} exists already, and is attached with the data that it has.`;
  return [{ ...missing, warning }, ...compareDiskSize(wanted, disk)];
}

/** Gives advice on each disk that a replacement would take for outdated on a guess. */
export async function doubtsOfImages(images: Images, spec: Spec, view: InstanceView) {
  const doubts = wantedDisks(spec).map(async (wanted) => {
    const attached = attachedAs(wanted, view.instance);
    const disk = attached && (await diskBehind(attached, view));
    const [difference] = await compareOrigin(images, wanted, disk);
    if (!disk || difference?.warning !== UNKNOWN_FAMILY) return [];
    const written = wanted.image[1] ?? '';
    const family = lastSegment(written);
    const { path: newest } = await images.resolve(written, ARM_SIZES.test(spec.settings.size));
    const mark = `gcloud compute disks add-labels ${disk.name} --zone ${zoneOfDisk(disk)} --labels ${FAMILY_LABEL}=${family}`;
    return `The disk ${disk.name} was made from ${imageOfDisk(disk)}, and nothing tells whether that was in the family ${family} then. If it was, keep the disk with "${mark}". For a new disk, set ${difference.field} to ${newest} until it has been replaced.`;
  });
  return (await Promise.all(doubts)).flat();
}

/** What only a new disk can change. */
export async function compareMake(
  images: Images,
  wanted: WantedDisk,
  disk?: Disk,
): Promise<Difference[]> {
  return [
    ...(await compareOrigin(images, wanted, disk)),
    ...compareWanted(wanted.type, disk?.type && lastSegment(disk.type)),
  ];
}

/** Resolves to undefined for a local SSD and for a regional disk. */
async function diskBehind(
  attached: InstanceDisk,
  { related }: InstanceView,
): Promise<Disk | undefined> {
  const zone = scopeOf(attached.source ?? '', 'zones');
  return zone === undefined ? undefined : related.disk(zone, diskNameOf(attached));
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
function compareWanted(
  wanted: [string, unknown] | undefined,
  found: unknown,
  remedy: Difference['remedy'] = 'replace',
): Difference[] {
  const isKnown = (value: unknown) => value !== undefined && value !== null;
  if (!wanted || !isKnown(wanted[1]) || !isKnown(found)) return [];
  return differing(...wanted, found, remedy);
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
    const origin = { path: found, isOurs, family: labels?.[FAMILY_LABEL] };
    const isCovered = await images.covers(image, origin);
    if (isCovered) return [];
    const difference: Difference = { field: imageField, wanted: image, found, remedy: 'replace' };
    return [isCovered === null ? { ...difference, warning: UNKNOWN_FAMILY } : difference];
  }
  const [snapshotField, snapshot] = wanted.snapshot ?? [];
  if (!snapshotField || !snapshot || !sourceSnapshot || !isOurs) return [];
  return differing(snapshotField, lastSegment(snapshot), lastSegment(sourceSnapshot), 'replace');
}

/** Some sizes come with local SSDs, so only too few are a difference. */
function compareLocalSsds({ settings }: Spec, attached: InstanceDisk[]): Difference[] {
  const count = (disks: InstanceDisk[]) => disks.filter(({ type }) => type === 'SCRATCH').length;
  const [wanted, found] = [count(settings.rawDisks ?? []), count(attached)];
  return found < wanted ? differing(`${RAW_DISKS_KEY}.SCRATCH`, wanted, found, 'replace') : [];
}
