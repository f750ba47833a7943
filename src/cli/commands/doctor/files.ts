import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type DoctorFinding, findingsOf } from './finding.ts';

const GROUP_AND_OTHERS = 0o077;
const GROUP_READS = 0o040;

/** A key that cannot be read is left to whatever reads it, whose message names the setting. */
export function checkKeyMode(what: string, path: string): DoctorFinding[] {
  if (!mayAccess(path, constants.R_OK)) return [];
  const found = findingsOf('files');
  const stats = statSync(path);
  const mode = stats.mode & 0o777;
  // Root hands a key to a service through its group, as in a pod's Secret, and 600 would lock us out.
  const isHandedOver = stats.uid === 0 && process.getuid?.() !== 0;
  const forbidden = isHandedOver ? GROUP_AND_OTHERS & ~GROUP_READS : GROUP_AND_OTHERS;
  if ((mode & forbidden) === 0) return [found.ok(`${what}, ${path}, is private.`)];
  return [
    found.warning(
      `${what}, ${path}, is open to other users (mode ${mode.toString(8)}).`,
      `Run "chmod 600 ${path}".`,
    ),
  ];
}

export function checkStateDirectory(directory: string): DoctorFinding[] {
  const found = findingsOf('state');
  const elsewhere = 'choose another with --state-dir, CLOUDCTL_STATE_DIR or state_dir';
  const nearest = nearestExisting(directory);
  if (!statSync(nearest).isDirectory()) {
    return [found.failed(`${nearest} is not a directory.`, `Move it away, or ${elsewhere}.`)];
  }
  if (!mayAccess(nearest, constants.R_OK | constants.W_OK | constants.X_OK)) {
    return [
      found.failed(
        `The state directory is ${directory}, but this user cannot write to ${nearest}.`,
        `Run cloudctl as its owner, or ${elsewhere}.`,
      ),
    ];
  }
  if (nearest !== directory) return [found.ok(`${directory} will be made on first use.`)];
  return [
    found.ok(`${directory} is writable.`),
    ...checkKeyMode('The key that seals secrets', join(directory, 'seal.key')),
  ];
}

function nearestExisting(path: string): string {
  return existsSync(path) ? path : nearestExisting(dirname(path));
}

function mayAccess(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}
