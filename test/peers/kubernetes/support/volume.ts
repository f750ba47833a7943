import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readlinkSync,
  renameSync,
  rmSync,
  symlinkSync,
} from 'node:fs';
import { basename, join } from 'node:path';
import { writeFiles } from '../../../support/scratch.ts';

/**
 * Writes or replaces the files of a ConfigMap, Secret or token volume as a kubelet does: each name
 * is a link through `..data`, which is itself a link that one rename turns to the new files.
 */
export function project(volume, files, mode = 0o644) {
  mkdirSync(volume, { recursive: true });
  const data = join(volume, '..data');
  const previous = existsSync(data) && readlinkSync(data);
  const next = mkdtempSync(join(volume, '..2027_01_01_00_00_00.'));
  // The files take the group of a volume that has one.
  chmodSync(next, 0o2755);
  writeFiles(next, files);
  for (const name of Object.keys(files)) chmodSync(join(next, name), mode);
  symlinkSync(basename(next), `${data}_tmp`);
  renameSync(`${data}_tmp`, data);
  for (const name of Object.keys(files)) {
    if (!existsSync(join(volume, name))) symlinkSync(join('..data', name), join(volume, name));
  }
  if (previous) rmSync(join(volume, previous), { recursive: true });
}
