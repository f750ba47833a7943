import type { MachineSpec } from '../../../config/model/spec.ts';
import type { Instance } from '../api/sdk.ts';
import { rawDiskName } from '../disk-names.ts';
import { RAW_DISKS_KEY } from '../keys/raw-disks.ts';
import { lastSegment } from '../paths.ts';
import type { GceSettings, RawDisk, VolumeSettings } from '../settings.ts';
import { standsFor } from '../disk-stand-ins.ts';

type Spec = MachineSpec<GceSettings>;
export type InstanceDisk = NonNullable<Instance['disks']>[number];

/** A value and the field that sets it. Without a value, any will do. */
type WantedValue<T> = [field: string, value: T | null | undefined];

/** A persistent disk, whichever of the three ways of writing one asked for it. */
export interface WantedDisk {
  field: string;
  /** The name is absent for a boot disk that is made with the machine, which may have any. */
  name?: string;
  isBoot: boolean;
  /** A minimum, since no disk can shrink. */
  sizeGb: WantedValue<number>;
  type: WantedValue<string>;
  autoDelete: WantedValue<boolean>;
  image: WantedValue<string>;
  snapshot?: WantedValue<string>;
  mode?: WantedValue<string>;
}

export const isVolumeField = (field: string): boolean => /^volumes\.\d+$/.test(field);

export const diskNameOf = ({ source }: InstanceDisk): string => lastSegment(source ?? '');

export function wantedDisks(spec: Spec): WantedDisk[] {
  const { rawDisks, volumes } = spec.settings;
  const own = rawDisks?.flatMap((disk, index) =>
    disk.type === 'SCRATCH' ? [] : [rawDisk(spec, disk, index)],
  );
  return [...(own ?? [bootDisk(spec.settings)]), ...volumes.map(wantedVolume)];
}

/** A disk that was restored under another name is known by the device that it took over. */
export function attachedAs({ name, isBoot }: WantedDisk, { disks }: Instance) {
  const candidates = (disks ?? []).filter(({ boot }) => Boolean(boot) === isBoot);
  if (name === undefined) return candidates[0];
  const named = candidates.find((disk) => standsFor(diskNameOf(disk), name));
  return named ?? candidates.find(({ deviceName }) => !isBoot && deviceName === name);
}

function bootDisk({ image, bootDisk: disk }: GceSettings): WantedDisk {
  return {
    field: 'image',
    isBoot: true,
    sizeGb: ['disk_size', disk.sizeGb],
    type: ['ex_disk_type', disk.type],
    autoDelete: ['ex_disk_auto_delete', disk.autoDelete],
    image: ['image', image],
  };
}

export function wantedVolume(settings: VolumeSettings, index: number): WantedDisk {
  const field = `volumes.${index}`;
  return {
    field,
    name: settings.name,
    isBoot: false,
    sizeGb: [`${field}.size`, settings.sizeGb],
    type: [`${field}.type`, settings.isTypeWritten && settings.type],
    autoDelete: [`${field}.auto_delete`, settings.autoDelete],
    image: [`${field}.image`, settings.image],
    snapshot: [`${field}.snapshot`, settings.snapshot],
  };
}

function rawDisk({ name, settings }: Spec, disk: RawDisk, index: number): WantedDisk {
  const field = `${RAW_DISKS_KEY}.${index}`;
  const params = `${field}.initializeParams`;
  const { diskSizeGb, diskType, sourceImage, sourceSnapshot } = disk.initializeParams ?? {};
  const isBoot = index === 0;
  const newName = isBoot ? undefined : rawDiskName(name, disk, index);
  return {
    field,
    name: disk.source ? lastSegment(disk.source) : newName,
    isBoot,
    sizeGb: [`${params}.diskSizeGb`, Number(diskSizeGb) || undefined],
    type: [`${params}.diskType`, diskType && lastSegment(diskType)],
    autoDelete: [`${field}.autoDelete`, disk.autoDelete],
    image:
      isBoot && settings.image ? ['image', settings.image] : [`${params}.sourceImage`, sourceImage],
    snapshot: [`${params}.sourceSnapshot`, sourceSnapshot],
    mode: [`${field}.mode`, disk.mode],
  };
}
