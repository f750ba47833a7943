/** Marks a machine with its minion, so that a run on any store knows its key and what its deploy lacks. */
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { InstallSettings } from '../../config/model/deploy.ts';
import type { MinionMark } from '../../config/model/minion.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { isFailure } from '../../drivers/contract/errors.ts';
import { redact } from '../../events/serializer.ts';
import { amend } from '../machine/intents.ts';
import type { MachineLock } from '../machine/lock.ts';

const DIGEST_LENGTH = 12;

/** Resolves to false if the machine has no room for the mark, such as for more labels, and does without. */
export async function markMinion(
  lock: MachineLock,
  machine: Machine,
  minion: MinionMark | null,
): Promise<boolean> {
  if (isDeepStrictEqual(machine.minion ?? null, minion)) return true;
  try {
    await amend(lock, machine, 'mark minion key', async (write) =>
      lock.driver.setMarks?.(machine, { minion }, write),
    );
    return true;
  } catch (error) {
    if (!isFailure(error, 'invalid')) throw error;
    lock.report.warn(`It was not marked with its minion key. ${error.message}`);
    return false;
  }
}

/**
 * Stands for what the files install, so that a correction to them is installed before a retry. The
 * digest is the same from any checkout. Anyone may read it, so no secret of the files has a part in it.
 */
export function digestOfInstall(install: InstallSettings, { secrets }: MachineSpec): string {
  const { minion, grains, master, script, preflightCommands, fileMap } = install;
  const { args, env, command } = script;
  const hidden = secrets.map(({ value }) => value);
  const text = JSON.stringify(
    [minion, grains, master, args, env, command, preflightCommands],
    (_key, value: unknown) => (typeof value === 'string' ? redact(value, hidden) : value),
  );
  const hash = createHash('sha256').update(text);
  for (const { local, remote } of fileMap) {
    hash.update(remote);
    for (const file of filesAt(local)) hash.update(readFileSync(file));
  }
  return hash.digest('hex').slice(0, DIGEST_LENGTH);
}

function filesAt(path: string): string[] {
  if (!existsSync(path)) return [];
  const stats = statSync(path);
  if (!stats.isDirectory()) return stats.isFile() ? [path] : [];
  return readdirSync(path)
    .toSorted()
    .flatMap((name) => filesAt(join(path, name)));
}
