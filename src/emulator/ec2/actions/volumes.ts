import { z } from 'zod';
import { checkZone, zoneIdOf } from '../model/catalogue.ts';
import { Ec2Error, invalid } from '../model/errors.ts';
import type { Volume, VolumeShape } from '../model/records.ts';
import { readToken } from '../model/tokens.ts';
import {
  attachmentPointOf,
  checkShape,
  createVolume,
  deleteVolume,
  exceedsStorage,
  planVolume,
  takesIops,
  volumeDue,
} from '../model/volumes.ts';
import type { Region } from '../model/world.ts';
import { action, flag, integer, some, text, texts, timeOf } from './action.ts';
import { listed, paged, PAGED, seenByIds } from './listing.ts';
import { needsOfTags, TAGGED, tagSetOf, tagsFor } from './tags.ts';

const HOUR_MS = 3_600_000;
const NEW_TYPE_IOPS = 3000;

const SHAPE = { VolumeType: text, Iops: integer, Throughput: integer };
/** The parameters of a new volume apart from its size, which a launch names in another way. */
export const NEW_VOLUME = { ...SHAPE, SnapshotId: text, Encrypted: flag, KmsKeyId: text };

const showAttachment = ({ id, attachment }: Volume) =>
  attachment && {
    volumeId: id,
    instanceId: attachment.instanceId,
    device: attachment.device,
    status: attachment.state,
    attachTime: timeOf(attachment.at),
    deleteOnTermination: attachment.deleteOnTermination,
  };

function showShape({ now }: Region, volume: Volume) {
  const latest = volume.modifications?.at(-1);
  const { sizeGb, type, iops, throughput } =
    latest && latest.appliesAt > now ? latest.from : volume;
  return { size: sizeGb, volumeType: type, iops, throughput };
}

const showVolume = (region: Region, volume: Volume) => ({
  volumeId: volume.id,
  ...showShape(region, volume),
  snapshotId: volume.snapshotId ?? '',
  availabilityZone: volume.zone,
  availabilityZoneId: zoneIdOf(volume.zone),
  status: volume.state,
  createTime: timeOf(volume.createdAt),
  attachmentSet: volume.attachment ? [showAttachment(volume)] : [],
  encrypted: volume.isEncrypted,
  kmsKeyId: volume.kmsKeyId,
  multiAttachEnabled: false,
  tagSet: tagSetOf(volume.tags),
});

function showModification({ now }: Region, { id, modifications }: Volume) {
  const latest = modifications?.at(-1);
  if (!latest) return undefined;
  const { from, to, at, appliesAt, endsAt } = latest;
  const underWay = appliesAt > now ? 'modifying' : 'optimizing';
  const hasEnded = endsAt <= now;
  return {
    volumeId: id,
    modificationState: hasEnded ? 'completed' : underWay,
    targetSize: to.sizeGb,
    targetVolumeType: to.type,
    targetIops: to.iops,
    targetThroughput: to.throughput,
    originalSize: from.sizeGb,
    originalVolumeType: from.type,
    originalIops: from.iops,
    originalThroughput: from.throughput,
    progress: hasEnded ? 100 : 0,
    startTime: timeOf(at),
    endTime: hasEnded ? timeOf(endsAt) : undefined,
  };
}

const wrongState = ({ id, state }: Volume) =>
  new Ec2Error('IncorrectState', `Volume '${id}' is in the '${state}' state.`);

function checkStorage(region: Region, moreGb: number): void {
  if (!exceedsStorage(region, moreGb)) return;
  const message = 'You have exceeded your maximum storage limit in this region.';
  throw new Ec2Error('VolumeLimitExceeded', message);
}

function checkModifiable({ now, settings }: Region, volume: Volume): void {
  const { id, state, modifications = [] } = volume;
  if (state === 'creating' || state === 'deleting') throw wrongState(volume);
  if (modifications.some(({ endsAt }) => endsAt > now)) {
    const message = `Cannot modify volume '${id}' until its last modification has completed`;
    throw new Ec2Error('IncorrectModificationState', message);
  }
  const [most, hours] =
    settings.unconfirmed.volumeModifications === 'four-a-day' ? [4, 24] : [1, 6];
  if (modifications.filter(({ at }) => at > now - hours * HOUR_MS).length < most) return;
  const message = `You've reached the maximum modification rate per volume limit, of ${most} in ${hours} hours.`;
  throw new Ec2Error('VolumeModificationRateExceeded', message);
}

export const VOLUME_ACTIONS = {
  DescribeVolumes: action(some({ ...PAGED, VolumeId: texts }), (region, query) => {
    const { items, nextToken } = listed(region, region.volumes, query.VolumeId, query, {
      'volume-id': ({ id }) => id,
      'availability-zone': ({ zone }) => zone,
      status: ({ state }) => state,
      size: ({ sizeGb }) => sizeGb,
      'volume-type': ({ type }) => type,
      'snapshot-id': ({ snapshotId }) => snapshotId,
      encrypted: ({ isEncrypted }) => isEncrypted,
      'attachment.instance-id': ({ attachment }) => attachment?.instanceId,
      'attachment.device': ({ attachment }) => attachment?.device,
      'attachment.status': ({ attachment }) => attachment?.state,
      'attachment.delete-on-termination': ({ attachment }) => attachment?.deleteOnTermination,
    });
    return { volumeSet: items.map((volume) => showVolume(region, volume)), nextToken };
  }),

  CreateVolume: action(
    some({ ...NEW_VOLUME, ...TAGGED, Size: integer, ClientToken: text }).extend({
      AvailabilityZone: text,
    }),
    (region, request) => {
      const token = readToken(region, 'CreateVolume', request);
      const [earlier] = token.earlier;
      if (earlier) {
        const volume = region.volumes.get(earlier);
        return volume ? showVolume(region, volume) : { volumeId: earlier, status: 'deleted' };
      }
      const { AvailabilityZone: zone } = request;
      checkZone(region, zone);
      const { volumes: tags } = tagsFor(request, 'volumes');
      const plan = planVolume(region, { ...request, VolumeSize: request.Size });
      checkStorage(region, plan.sizeGb);
      const volume = createVolume(region, { ...plan, zone, tags });
      token.bind([volume.id]);
      return showVolume(region, volume);
    },
    needsOfTags,
  ),

  DeleteVolume: action(z.strictObject({ VolumeId: text }), (region, { VolumeId }) => {
    const volume = region.volumes.need(VolumeId);
    if (volume.attachment) {
      const message = `Volume ${volume.id} is currently attached to ${volume.attachment.instanceId}`;
      throw new Ec2Error('VolumeInUse', message);
    }
    if (volume.state !== 'available') throw wrongState(volume);
    deleteVolume(region, volume);
  }),

  AttachVolume: action(
    z.strictObject({ VolumeId: text, InstanceId: text, Device: text }),
    (region, { VolumeId, InstanceId, Device: device }) => {
      const volume = region.volumes.need(VolumeId);
      const instance = region.instances.need(InstanceId);
      if (instance.state !== 'running' && instance.state !== 'stopped')
        throw new Ec2Error('IncorrectState', `Instance '${instance.id}' is not 'running'.`);
      if (volume.attachment)
        throw new Ec2Error('VolumeInUse', `${volume.id} is already attached to an instance`);
      if (volume.state !== 'available') throw wrongState(volume);
      if (volume.zone !== instance.zone) {
        const message = `The volume '${volume.id}' is not in the same availability zone as instance '${instance.id}'`;
        throw new Ec2Error('InvalidVolume.ZoneMismatch', message);
      }
      const point = attachmentPointOf(device);
      if (!point)
        throw invalid(
          `Value (${device}) for parameter device is invalid. ${device} is not a valid EBS device name.`,
        );
      const taken = instance.volumeIds.map((id) => region.volumes.at(id).attachment?.device ?? '');
      if (taken.map(attachmentPointOf).includes(point))
        throw invalid(
          `Invalid value '${device}' for unixDevice. Attachment point ${device} is already in use`,
        );
      region.instances.put({ ...instance, volumeIds: [...instance.volumeIds, volume.id] });
      region.note('attached', 'volumes', volume, instance.id);
      const attached = region.volumes.change(volume.id, {
        state: 'in-use',
        dueAt: volumeDue(region, volume.id),
        attachment: {
          instanceId: instance.id,
          device,
          state: 'attaching',
          deleteOnTermination: false,
          at: region.now,
        },
      });
      return showAttachment(attached);
    },
  ),

  DetachVolume: action(
    some({ InstanceId: text, Device: text, Force: flag }).extend({ VolumeId: text }),
    (region, { VolumeId, InstanceId, Device }) => {
      const volume = region.volumes.need(VolumeId);
      const { attachment } = volume;
      if (!attachment) throw wrongState(volume);
      const { instanceId, device } = attachment;
      if ((InstanceId ?? instanceId) !== instanceId || (Device ?? device) !== device) {
        const message = `The volume '${volume.id}' is not attached to that instance as that device`;
        throw new Ec2Error('InvalidAttachment.NotFound', message);
      }
      const instance = region.instances.at(instanceId);
      if (device === instance.rootDevice && instance.state !== 'stopped') {
        const message = `Unable to detach root volume '${volume.id}' from instance '${instanceId}'`;
        throw new Ec2Error('IncorrectState', message);
      }
      if (attachment.state === 'detaching') return showAttachment(volume);
      const dueAt = volumeDue(region, volume.id);
      return showAttachment(
        region.volumes.change(volume.id, {
          attachment: { ...attachment, state: 'detaching' },
          dueAt,
        }),
      );
    },
  ),

  GetEbsEncryptionByDefault: action(some({}), () => ({ ebsEncryptionByDefault: false })),

  ModifyVolume: action(
    some({ ...SHAPE, Size: integer }).extend({ VolumeId: text }),
    (region, { VolumeId, Size, VolumeType, Iops, Throughput }) => {
      const volume = region.volumes.need(VolumeId);
      checkModifiable(region, volume);
      const { sizeGb, type, iops, throughput, modifications = [] } = volume;
      const from: VolumeShape = { sizeGb, type, iops, throughput };
      if ((Size ?? sizeGb) < sizeGb) throw invalid('New size cannot be smaller than existing size');
      const keepsType = (VolumeType ?? type) === type;
      const usualIops = keepsType ? iops : NEW_TYPE_IOPS;
      const to = checkShape({
        sizeGb: Size ?? sizeGb,
        type: VolumeType ?? type,
        iops: Iops ?? (takesIops(VolumeType ?? type) ? usualIops : undefined),
        throughput: Throughput ?? (keepsType ? throughput : undefined),
      });
      checkStorage(region, to.sizeGb - sizeGb);
      const at = region.now;
      const { volumeMs, optimizeMs } = region.settings.timings;
      const appliesAt = region.world.isInstant ? at : at + volumeMs;
      const endsAt = region.world.isInstant ? at : appliesAt + optimizeMs;
      const changes = {
        ...to,
        modifications: [...modifications.slice(-3), { from, to, at, appliesAt, endsAt }],
      };
      return {
        volumeModification: showModification(region, region.volumes.change(VolumeId, changes)),
      };
    },
  ),

  DescribeVolumesModifications: action(some({ ...PAGED, VolumeId: texts }), (region, query) => {
    const named = query.VolumeId && seenByIds(region.volumes, query.VolumeId);
    const untouched = named?.find(({ modifications }) => !modifications);
    if (untouched) {
      const message = `Modification for volume '${untouched.id}' does not exist.`;
      throw new Ec2Error('InvalidVolumeModification.NotFound', message);
    }
    const all = named ?? region.volumes.allSeen().filter(({ modifications }) => modifications);
    const { items, nextToken } = paged(region, all, query, {
      'volume-id': ({ id }) => id,
      'modification-state': (volume) => showModification(region, volume)?.modificationState,
    });
    return { volumeModificationSet: items.map((one) => showModification(region, one)), nextToken };
  }),
};
