/** What EBS allows, and how a volume passes from one state to the next. */
import { hexDigestOf } from '../../../base/digest.ts';
import { badCombination, Ec2Error, invalid, missing } from './errors.ts';
import type { Tags, Volume, VolumeShape } from './records.ts';
import type { Region } from './world.ts';

type Bounds = [least: number, most: number];

const TYPES: Record<string, { sizeGb: Bounds; iops?: Bounds; iopsPerGb?: number }> = {
  standard: { sizeGb: [1, 1024] },
  gp2: { sizeGb: [1, 16_384] },
  gp3: { sizeGb: [1, 65_536], iops: [3000, 80_000], iopsPerGb: 500 },
  io1: { sizeGb: [4, 16_384], iops: [100, 64_000], iopsPerGb: 50 },
  io2: { sizeGb: [4, 65_536], iops: [100, 256_000], iopsPerGb: 1000 },
  st1: { sizeGb: [125, 16_384] },
  sc1: { sizeGb: [125, 16_384] },
};
const THROUGHPUT: Bounds = [125, 2000];
const GP3_IOPS = 3000;

export const takesIops = (type: string): boolean => TYPES[type]?.iops !== undefined;

function checkWithin(what: string, value: number, [least, most]: Bounds): void {
  if (value < least || value > most)
    throw invalid(`Volume ${what} of ${value} is not valid; it must be from ${least} to ${most}.`);
}

/** Returns the shape with the figures that EBS fills in. */
export function checkShape({ sizeGb, type, iops, throughput }: VolumeShape): VolumeShape {
  const limits = Object.hasOwn(TYPES, type) ? TYPES[type] : undefined;
  if (!limits) throw invalid(`Value (${type}) for parameter volumeType is invalid.`);
  checkWithin('size', sizeGb, limits.sizeGb);
  if (iops !== undefined) {
    if (!limits.iops)
      throw badCombination(`The parameter iops is not supported for ${type} volumes.`);
    checkWithin('iops', iops, limits.iops);
    const isBaseline = type === 'gp3' && iops === GP3_IOPS;
    if (!isBaseline && iops > sizeGb * (limits.iopsPerGb ?? 0))
      throw invalid(`Iops to volume size ratio is too high; maximum is ${limits.iopsPerGb}.`);
  } else if (type.startsWith('io')) {
    throw badCombination(`The parameter iops must be specified for ${type} volumes.`);
  }
  if (throughput !== undefined) {
    if (type !== 'gp3')
      throw badCombination(`The throughput parameter is not supported for ${type} volumes.`);
    checkWithin('throughput', throughput, THROUGHPUT);
    if (throughput > (iops ?? GP3_IOPS) / 4)
      throw invalid(
        'Throughput (MiBps) to iops ratio is too high; maximum is 0.25 MiBps per iops.',
      );
  }
  if (type === 'gp3')
    return { sizeGb, type, iops: iops ?? GP3_IOPS, throughput: throughput ?? 125 };
  const baseline = type === 'gp2' ? Math.min(16_000, Math.max(100, 3 * sizeGb)) : undefined;
  return { sizeGb, type, iops: iops ?? baseline, throughput: undefined };
}

export interface VolumeRequest {
  VolumeSize?: number;
  VolumeType?: string;
  Iops?: number;
  Throughput?: number;
  SnapshotId?: string;
  Encrypted?: boolean;
  KmsKeyId?: string;
}

export type VolumePlan = VolumeShape & Pick<Volume, 'snapshotId' | 'isEncrypted' | 'kmsKeyId'>;

/** What a volume is made from: a snapshot, or a mapping of an image. */
interface Source {
  sizeGb: number;
  snapshotId?: string;
  type?: string;
  isEncrypted?: boolean;
}

function sourceOf(region: Region, snapshotId: string): Source {
  if (region.settings.acceptAny && !region.snapshots.get(snapshotId))
    return { snapshotId, sizeGb: 1 };
  const { sizeGb, isEncrypted } = region.snapshots.need(snapshotId);
  return { snapshotId, sizeGb, isEncrypted };
}

/** However a request names a key, EC2 describes it by the ARN of the key itself. */
function keyArnOf({ name, account }: Region, given = 'alias/aws/ebs'): string {
  if (/^arn:.*:key\//.test(given)) return given;
  const alias = /alias\/.*/.exec(given)?.[0];
  const id = alias && hexDigestOf(alias, 32).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  return `arn:aws:kms:${name}:${account}:key/${id ?? given}`;
}

/** Checks a request for a new volume, and changes nothing. */
export function planVolume(region: Region, request: VolumeRequest, inImage?: Source): VolumePlan {
  const { SnapshotId: snapshotId = inImage?.snapshotId, Encrypted, KmsKeyId } = request;
  const source =
    snapshotId && snapshotId !== inImage?.snapshotId ? sourceOf(region, snapshotId) : inImage;
  const sizeGb = request.VolumeSize ?? source?.sizeGb;
  if (sizeGb === undefined) throw missing('size or snapshotId');
  if (source && sizeGb < source.sizeGb) {
    const message = `Volume of size ${sizeGb}GB is smaller than snapshot '${snapshotId}', expect size >= ${source.sizeGb}GB`;
    throw inImage ? new Ec2Error('InvalidBlockDeviceMapping', message) : invalid(message);
  }
  if (KmsKeyId !== undefined && !Encrypted) {
    const message = 'The parameter [KmsKeyId] requires the parameter Encrypted to be set.';
    throw new Ec2Error('InvalidParameterDependency', message);
  }
  if (source?.isEncrypted && Encrypted === false)
    throw badCombination('A volume from an encrypted snapshot cannot be unencrypted.');
  const type = request.VolumeType ?? inImage?.type ?? 'gp2';
  const isEncrypted = Encrypted ?? source?.isEncrypted ?? false;
  return {
    ...checkShape({ sizeGb, type, iops: request.Iops, throughput: request.Throughput }),
    snapshotId,
    isEncrypted,
    kmsKeyId: isEncrypted ? keyArnOf(region, KmsKeyId) : undefined,
  };
}

export function exceedsStorage(region: Region, moreGb: number): boolean {
  const { volumeGb } = region.settings.quotas;
  if (volumeGb === undefined) return false;
  return region.volumes.all().reduce((sum, { sizeGb }) => sum + sizeGb, moreGb) > volumeGb;
}

/** A volume that is made with an `attachment` is in use at once, as those of a launch are. */
export function createVolume(
  region: Region,
  given: VolumePlan & Pick<Volume, 'zone' | 'attachment'> & { id?: string; tags: Tags },
): Volume {
  const id = given.id ?? region.newId('volumes');
  const volume = region.volumes.put<Volume>({
    ...given,
    id,
    createdAt: region.now,
    state: given.attachment ? 'in-use' : 'creating',
    dueAt: given.attachment ? undefined : volumeDue(region, id),
  });
  region.note('created', 'volumes', volume, given.attachment?.instanceId);
  return volume;
}

export const volumeDue = (region: Region, id: string): number =>
  region.due('volumes', id, region.settings.timings.volumeMs);

export function deleteVolume(region: Region, volume: Volume): void {
  const dueAt = volumeDue(region, volume.id);
  region.volumes.put({ ...volume, state: 'deleting', attachment: undefined, dueAt });
  region.note('deleted', 'volumes', volume, volume.attachment?.instanceId);
}

export function freeVolume(region: Region, volume: Volume): void {
  region.volumes.put({ ...volume, state: 'available', attachment: undefined, dueAt: undefined });
  const instance = region.instances.get(volume.attachment?.instanceId);
  if (!instance) return;
  const volumeIds = instance.volumeIds.filter((id) => id !== volume.id);
  region.instances.put({ ...instance, volumeIds });
  region.note('detached', 'volumes', volume, instance.id);
}

export function settleVolume(region: Region, volume: Volume): void {
  const { state, attachment } = volume;
  if (state === 'deleting') region.volumes.delete(volume.id);
  else if (attachment?.state === 'attaching')
    region.volumes.put({ ...volume, attachment: { ...attachment, state: 'attached' } });
  else freeVolume(region, volume);
}

/** `/dev/sdf`, `/dev/xvdf` and `xvdf` are one attachment point, as are a disk and its partitions. */
export const attachmentPointOf = (device: string): string | undefined =>
  /^(?:\/dev\/)?(?:sd|xvd|hd)([a-z]{1,2})\d*$/.exec(device)?.[1];
