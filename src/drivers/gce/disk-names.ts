import type { GceSettings, RawDisk } from './settings.ts';

/**
 * The name of the persistent disk that an entry of `rawDisks` makes, if it makes one. No name is
 * left to GCE, because what a failed create leaves behind is looked up by name.
 */
export function rawDiskName(machine: string, disk: RawDisk, index: number): string | undefined {
  if (disk.source || disk.type === 'SCRATCH') return undefined;
  return disk.initializeParams?.diskName ?? (index === 0 ? machine : `${machine}-${index}`);
}

export const isVolumeName = (machine: string, disk: string): boolean =>
  disk.slice(0, -1) === `${machine}-sd`;

export function newDiskNames(
  machine: string,
  { rawDisks, volumes }: Pick<GceSettings, 'rawDisks' | 'volumes'>,
): string[] {
  const own = rawDisks?.flatMap((disk, index) => rawDiskName(machine, disk, index) ?? []);
  return [...(own ?? [machine]), ...volumes.map(({ name }) => name)];
}
