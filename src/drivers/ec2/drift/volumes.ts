/** Compares an instance's EBS volumes. One that the files do not list stays attached, since it may be mounted. */
import { definiteConflict, isFailure } from '../../contract/errors.ts';
import { hasCode } from '../api/failures.ts';
import { filtersOf } from '../api/filters.ts';
import type { ModifyVolumeRequest, Volume, VolumeType } from '../api/sdk.ts';
import { DELETE_ALL, DELETE_ROOT, EBS_FIELDS } from '../keys/storage.ts';
import { tagsOf } from '../tags/marks.ts';
import type { EbsSettings } from '../settings.ts';
import {
  attachedTo,
  isAt,
  wantedVolumes,
  type Attached,
  type WantedVolume,
} from '../volumes/wanted.ts';
import { BY_REPLACEMENT, check, type Check, type Mending, type Subject } from './check.ts';

const KEYS = {
  ...EBS_FIELDS,
  deleteOnTermination: ['DeleteOnTermination', DELETE_ALL],
  tags: ['tag', 'tags'],
} satisfies Record<keyof EbsSettings | 'tags', readonly [api: string, salt: string]>;

export const fieldOfVolume = ({ key, device }: WantedVolume): string => `${key}.${device}`;

const fieldOf = (wanted: WantedVolume, name: keyof typeof KEYS): string =>
  `${fieldOfVolume(wanted)}.${KEYS[name][wanted.key === 'volumes' ? 1 : 0]}`;

/** Gives the volume's tags by their fields. */
export const tagFieldsOf = (wanted: WantedVolume): [string, string][] =>
  Object.entries(wanted.tags).map(([key, value]) => [`${fieldOf(wanted, 'tags')}.${key}`, value]);

export async function checkVolumes(subject: Subject): Promise<Check[]> {
  const each = wantedVolumes(subject.settings).map((wanted) => checkVolume(subject, wanted));
  return [...(await Promise.all(each)).flat(), ...checkRoot(subject), ...checkSuppressed(subject)];
}

function checkRoot({ settings, instance, resources }: Subject): Check[] {
  const root = attachedTo(instance).find(({ isRoot }) => isRoot);
  if (!root) return [];
  const isKept = !settings.deleteRootVolume;
  return check(DELETE_ROOT, settings.deleteRootVolume, !root.isKept, {
    remedy: 'in-place',
    mend: ({ write }) =>
      resources.volumes.setKept(instance, [{ device: root.device, isKept }], write),
  });
}

/** EC2 does not show which instance store volumes are mapped, so only an EBS volume in their place differs. */
function checkSuppressed({ settings, instance }: Subject): Check[] {
  const launchedAt = attachTimeOf(instance.RootDeviceName);
  function attachTimeOf(device?: string) {
    const mapping = instance.BlockDeviceMappings?.find(({ DeviceName }) =>
      isAt(DeviceName)({ device: device ?? '' }),
    );
    return mapping?.Ebs?.AttachTime?.getTime();
  }
  return settings.deviceMappings.flatMap(({ device, ebs, virtualName }) => {
    const had = ebs ? undefined : attachedTo(instance).find(isAt(device));
    // A volume that was attached after the launch is not the image's.
    if (!had || had.isRoot || attachTimeOf(device) !== launchedAt) return [];
    return check(
      `block_device_mappings.${device}`,
      virtualName ?? null,
      had.volumeId,
      BY_REPLACEMENT,
    );
  });
}

async function checkVolume(subject: Subject, wanted: WantedVolume): Promise<Check[]> {
  const { spec, settings, instance, resources, region } = subject;
  const { device, volumeId, ebs, tags } = wanted;
  const provided = {
    remedy: 'in-place' as const,
    async mend({ write }: Mending) {
      await resources.volumes.provide(spec, instance, [device], write);
      await subject.related.noteUpdated(instance, tagFieldsOf(wanted));
    },
  };
  const had = attachedTo(instance).find(isAt(device));
  if (!had) {
    const size = ebs.sizeGb && `${ebs.sizeGb} GB`;
    const isMoved = attachedTo(instance).some((one) => one.volumeId === volumeId);
    const remedy = isMoved || settings.region !== region.name ? BY_REPLACEMENT : provided;
    return check(
      fieldOfVolume(wanted),
      volumeId ?? size ?? ebs.snapshotId ?? 'a volume',
      null,
      remedy,
    );
  }
  if (volumeId && volumeId !== had.volumeId) {
    return check(`${fieldOfVolume(wanted)}.volume_id`, volumeId, had.volumeId, BY_REPLACEMENT);
  }

  const isRootsOwn = had.isRoot && settings.deleteRootVolume !== undefined;
  const isDeleted = isRootsOwn || wanted.isKept === undefined ? undefined : !wanted.isKept;
  const deletion = check(fieldOf(wanted, 'deleteOnTermination'), isDeleted, !had.isKept, provided);
  const [volume] = volumeId ? [] : await resources.volumes.read(region.name, [had.volumeId]);
  if (!volume) return deletion;

  const found = new Map(Object.entries(tagsOf(volume)));
  const tagChecks = Object.entries(tags).flatMap(([key, value]) =>
    check(`${fieldOf(wanted, 'tags')}.${key}`, value, found.get(key), {
      remedy: 'in-place',
      mend: ({ write }) =>
        resources.volumes.tag(region.name, had.volumeId, { [key]: value }, write),
      isReadApart: true,
    }),
  );
  return [
    ...checkOrigin(wanted, volume),
    ...checkShape(subject, wanted, had, volume),
    ...deletion,
    ...tagChecks,
  ];
}

/** An account may encrypt every volume, and only KMS knows which key an alias stands for. */
function checkOrigin(
  wanted: WantedVolume,
  { Encrypted = false, KmsKeyId, SnapshotId }: Volume,
): Check[] {
  const { encrypted, kmsKeyId, snapshotId } = wanted.ebs;
  const key = kmsKeyId?.includes('alias/') ? undefined : kmsKeyId;
  return [
    ...check(fieldOf(wanted, 'encrypted'), encrypted || undefined, Encrypted, BY_REPLACEMENT),
    ...check(fieldOf(wanted, 'kmsKeyId'), key, KmsKeyId, {
      ...BY_REPLACEMENT,
      differs: KmsKeyId !== key && !KmsKeyId?.endsWith(`/${key}`),
    }),
    ...check(fieldOf(wanted, 'snapshotId'), snapshotId, SnapshotId || null, BY_REPLACEMENT),
  ];
}

/** EC2 takes only a few changes of a volume in a day, so they all go in one call. No volume shrinks. */
function checkShape(
  subject: Subject,
  wanted: WantedVolume,
  had: Attached,
  volume: Volume,
): Check[] {
  const { sizeGb, type, iops, throughput } = wanted.ebs;
  const { Size = 0, VolumeType, Iops, Throughput } = volume;
  const rest = {
    mend,
    isReadApart: true,
    remedy: VolumeType === 'standard' ? 'replace' : 'in-place',
  } as const;
  // The files do not show which type the image gives, and so cannot tell whether it has these rates.
  const hasRate = (...types: string[]) => types.includes(type ?? VolumeType ?? '');
  const checks = {
    Size: check(fieldOf(wanted, 'sizeGb'), sizeGb, Size, {
      ...rest,
      differs: Size < (sizeGb ?? 0),
      warning: 'Its file system does not grow with it.',
    }),
    VolumeType: check(fieldOf(wanted, 'type'), type, VolumeType, rest),
    Iops: check(
      fieldOf(wanted, 'iops'),
      hasRate('gp3', 'io1', 'io2') ? iops : undefined,
      Iops,
      rest,
    ),
    Throughput: check(
      fieldOf(wanted, 'throughput'),
      hasRate('gp3') ? throughput : undefined,
      Throughput,
      rest,
    ),
  };

  async function mend(mending: Mending): Promise<void> {
    const due = ([one]: Check[]) => one?.differs && mending.fields.includes(one.field);
    if (!Object.values(checks).some(due)) return;
    const isRetyped = due(checks.VolumeType);
    await modify(subject, mending, {
      VolumeId: had.volumeId,
      Size: due(checks.Size) ? sizeGb : undefined,
      VolumeType: isRetyped ? (type as VolumeType) : undefined,
      // Another type would bring its own default rates.
      Iops: due(checks.Iops) || isRetyped ? iops : undefined,
      Throughput: due(checks.Throughput) || isRetyped ? throughput : undefined,
    });
  }
  return Object.values(checks).flat();
}

/** A volume that is being changed refuses another change, even the same. */
async function modify({ region }: Subject, { write }: Mending, request: ModifyVolumeRequest) {
  const { VolumeId = '', Size, VolumeType, Iops, Throughput } = request;
  const isUnderWay = async () => {
    const Filters = filtersOf({ 'volume-id': VolumeId });
    return (await region.list('DescribeVolumesModifications', { Filters })).some(
      (one) =>
        one.ModificationState !== 'failed' &&
        (Size ?? one.TargetSize) === one.TargetSize &&
        (VolumeType ?? one.TargetVolumeType) === one.TargetVolumeType &&
        (Iops ?? one.TargetIops) === one.TargetIops &&
        (Throughput ?? one.TargetThroughput) === one.TargetThroughput,
    );
  };
  try {
    await region.write('ModifyVolume', request, write);
  } catch (error) {
    const isBusy = hasCode(error, 'IncorrectModificationState', 'VolumeModificationRateExceeded');
    if (!isBusy || !isFailure(error, 'transient')) throw error;
    if (await region.watch(isUnderWay, region.readLagMs)) return;
    const message = `${VolumeId} takes no further change yet, which can last for hours. Update it again later. ${error.message}`;
    throw definiteConflict(message);
  }
}
