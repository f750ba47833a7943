import { lastSegment } from './paths.ts';
import type { GceSettings, RawDisk, VolumeSettings } from './settings.ts';

/** Volumes are named after Linux's devices, where the boot disk is sda. */
export const VOLUME_LETTERS = 'bcdefghijklmnopqrstuvwxyz';
/** The most disks that GCE attaches to one machine. */
const MOST_DISKS = 128;

/** A persistent disk that an insert makes under a name, unless it is given one that was kept. */
export interface NewDisk {
  /** Whether the boot disk keys, `volumes` or the raw list asks for it. */
  kind: 'boot' | 'volume' | 'raw';
  /** The disk's position in its list. */
  index: number;
  name: string;
  /** Whether the files give the name. Otherwise it follows from the place. */
  isNamed: boolean;
  isBoot: boolean;
  autoDelete: boolean;
  sizeGb?: number;
  type?: string;
  isTypeWritten: boolean;
  hasImage: boolean;
  snapshot?: string;
}

/** A volume's `name` follows the machine's, so that one profile can serve many machines. */
export function volumeName(machine: string, index: number, written?: string): string {
  if (written?.startsWith(`${machine}-`)) return written;
  return `${machine}-${written ?? `sd${VOLUME_LETTERS.charAt(index)}`}`;
}

/** The `name` that gives a volume that disk. */
export function shortNameOf(machine: string, disk: string): string {
  const short = disk.slice(machine.length + 1);
  return volumeName(machine, 0, short) === disk ? short : disk;
}

/**
 * The name of the persistent disk that an entry of `rawDisks` makes, if it makes one. No name is
 * left to GCE, because what a failed create leaves behind is looked up by name.
 */
export function rawDiskName(machine: string, disk: RawDisk, index: number): string | undefined {
  if (disk.source || disk.type === 'SCRATCH') return undefined;
  return disk.initializeParams?.diskName ?? (index === 0 ? machine : `${machine}-${index}`);
}

/** The names that data disks get from their places in a list, in order. */
export function placeNames(machine: string, list: 'volume' | 'raw'): string[] {
  return list === 'volume'
    ? Array.from(VOLUME_LETTERS, (_letter, index) => volumeName(machine, index))
    : Array.from({ length: MOST_DISKS }, (_none, index) => `${machine}-${index + 1}`);
}

export function isPlaceName(machine: string, list: 'volume' | 'raw', disk: string): boolean {
  const place = list === 'volume' ? /^-sd[b-z]$/ : /^-[1-9]\d*$/;
  return disk.startsWith(machine) && place.test(disk.slice(machine.length));
}

type DiskSettings = Pick<GceSettings, 'bootDisk' | 'rawDisks' | 'volumes'>;

export function newDisksOf(machine: string, settings: DiskSettings): NewDisk[] {
  const raw = settings.rawDisks?.flatMap((disk, index) => newRawDisk(machine, disk, index) ?? []);
  return [...(raw ?? [newBootDisk(machine, settings)]), ...settings.volumes.map(newVolume)];
}

export const newDiskNames = (machine: string, settings: DiskSettings): string[] =>
  newDisksOf(machine, settings).map(({ name }) => name);

function newBootDisk(name: string, { bootDisk }: DiskSettings): NewDisk {
  const { type, sizeGb, autoDelete } = bootDisk;
  return {
    kind: 'boot',
    index: 0,
    name,
    isNamed: true,
    isBoot: true,
    autoDelete,
    sizeGb,
    type,
    isTypeWritten: false,
    hasImage: true,
  };
}

function newVolume(volume: VolumeSettings, index: number): NewDisk {
  const { name, autoDelete, sizeGb, type, snapshot } = volume;
  return {
    kind: 'volume',
    index,
    name,
    isNamed: volume.isNamed === true,
    isBoot: false,
    autoDelete,
    sizeGb,
    type,
    isTypeWritten: volume.isTypeWritten === true,
    hasImage: volume.image !== undefined,
    snapshot,
  };
}

function newRawDisk(machine: string, disk: RawDisk, index: number): NewDisk | undefined {
  const name = rawDiskName(machine, disk, index);
  if (name === undefined) return undefined;
  const params = disk.initializeParams ?? {};
  return {
    kind: 'raw',
    index,
    name,
    isNamed: index === 0 || Boolean(params.diskName),
    isBoot: index === 0,
    autoDelete: disk.autoDelete ?? false,
    sizeGb: Number(params.diskSizeGb) || undefined,
    type: params.diskType ? lastSegment(params.diskType) : undefined,
    isTypeWritten: Boolean(params.diskType),
    hasImage: index === 0 || Boolean(params.sourceImage),
    snapshot: params.sourceSnapshot ?? undefined,
  };
}
