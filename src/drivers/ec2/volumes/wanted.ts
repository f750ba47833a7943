/** The EBS volumes that the files ask for, and how a launch declares them. */
import type {
  BlockDeviceMapping,
  EbsBlockDevice,
  Image,
  Instance,
  VolumeType,
} from '../api/sdk.ts';
import type { EbsSettings, Ec2Settings, VolumeSettings } from '../settings.ts';

export type ImageDevices = Pick<Image, 'RootDeviceName' | 'BlockDeviceMappings'>;

export interface WantedVolume extends VolumeSettings {
  key: 'volumes' | 'block_device_mappings';
  /** It outlives the machine. This is undefined where the files leave that to the image. */
  isKept: boolean | undefined;
}

export interface Attached {
  device: string;
  volumeId: string;
  isRoot: boolean;
  isKept: boolean;
}

export const DEVICE_NAME = /^(?:\/dev\/)?[a-z][a-z\d]*$/;

/** EC2 takes `/dev/sdf`, `sdf` and `/dev/xvdf` for one slot. */
export const slotOf = (device = ''): string => device.replace(/^(\/dev\/)?((s|xv)d)?/, '');

export const isAt = (device: string | undefined) => (one: { device: string }) =>
  slotOf(one.device) === slotOf(device);

export function wantedVolumes({ volumes, deviceMappings }: Ec2Settings): WantedVolume[] {
  const mapped = deviceMappings.flatMap(({ device, ebs, tags }): WantedVolume[] => {
    if (!ebs) return [];
    const isKept = ebs.deleteOnTermination === undefined ? undefined : !ebs.deleteOnTermination;
    return [{ key: 'block_device_mappings', device, ebs, tags, isKept }];
  });
  const listed = volumes.map((volume): WantedVolume => {
    const isKept = Boolean(volume.volumeId) || !volume.ebs.deleteOnTermination;
    return { ...volume, key: 'volumes', isKept };
  });
  return [...mapped, ...listed];
}

/**
 * Adds the image's own volumes, and settles what the files leave to the image. The volumes at
 * `keptDevices` are added likewise, and are kept unless the files say otherwise.
 */
export function volumesWithImage(
  settings: Ec2Settings,
  image: ImageDevices,
  keptDevices: string[] = [],
): WantedVolume[] {
  const { deviceMappings, volumes, deleteRootVolume } = settings;
  const ofImage = (image.BlockDeviceMappings ?? []).flatMap(({ DeviceName: device = '', Ebs }) =>
    Ebs ? [{ device, isKept: Ebs.DeleteOnTermination === false }] : [],
  );
  const defaults = [
    ...keptDevices.map((device) => ({ device, isKept: true })),
    ...ofImage.filter(({ device }) => !keptDevices.map(slotOf).includes(slotOf(device))),
  ];
  const unlisted = defaults
    .filter(({ device }) => ![...deviceMappings, ...volumes].some(isAt(device)))
    .map(({ device }): WantedVolume => {
      return { key: 'block_device_mappings', device, ebs: {}, tags: {}, isKept: undefined };
    });
  return [...unlisted, ...wantedVolumes(settings)].map((wanted) => {
    const isRoot = isAt(image.RootDeviceName)(wanted);
    const asRoot = isRoot && deleteRootVolume !== undefined ? !deleteRootVolume : undefined;
    const own = defaults.find(isAt(wanted.device));
    return {
      ...wanted,
      device: own?.device ?? wanted.device,
      isKept: asRoot ?? wanted.isKept ?? own?.isKept ?? false,
    };
  });
}

/**
 * Declares the new volumes for a launch. Every one goes with the machine until the launch has been
 * finished, so that a launch that dies leaves none. Existing volumes are attached afterwards.
 */
export function blockDeviceMappings(
  settings: Ec2Settings,
  image: ImageDevices,
  reusedDevices: string[],
): BlockDeviceMapping[] {
  const inImage = (device: string) =>
    image.BlockDeviceMappings?.find(({ DeviceName }) => isAt(DeviceName)({ device }));
  const ebs = volumesWithImage(settings, image).flatMap((wanted): BlockDeviceMapping[] => {
    const { device: DeviceName, volumeId } = wanted;
    if (volumeId || reusedDevices.map(slotOf).includes(slotOf(DeviceName))) {
      return inImage(DeviceName) ? [{ DeviceName, NoDevice: '' }] : [];
    }
    // EC2 would take the image's size by itself, but other servers of its API want it spelled out.
    const imageGb = wanted.ebs.snapshotId ? undefined : inImage(DeviceName)?.Ebs?.VolumeSize;
    const fields = ebsFields({ ...wanted.ebs, sizeGb: wanted.ebs.sizeGb ?? imageGb });
    return [{ DeviceName, Ebs: { ...fields, DeleteOnTermination: true } }];
  });
  const others = settings.deviceMappings
    .filter((mapping) => !mapping.ebs)
    .map(({ device: DeviceName, virtualName: VirtualName }) =>
      VirtualName ? { DeviceName, VirtualName } : { DeviceName, NoDevice: '' },
    );
  return [...ebs, ...others];
}

export function ebsFields(ebs: EbsSettings) {
  return {
    VolumeSize: ebs.sizeGb,
    VolumeType: ebs.type as VolumeType | undefined,
    Iops: ebs.iops,
    Throughput: ebs.throughput,
    Encrypted: ebs.encrypted,
    KmsKeyId: ebs.kmsKeyId,
    SnapshotId: ebs.snapshotId,
  } satisfies EbsBlockDevice;
}

export function attachedTo({ BlockDeviceMappings = [], RootDeviceName }: Instance): Attached[] {
  return BlockDeviceMappings.flatMap(({ DeviceName: device = '', Ebs }) => {
    if (!Ebs?.VolumeId || Ebs.Status === 'detached') return [];
    const isRoot = isAt(RootDeviceName)({ device });
    return [{ device, volumeId: Ebs.VolumeId, isRoot, isKept: !Ebs.DeleteOnTermination }];
  });
}
