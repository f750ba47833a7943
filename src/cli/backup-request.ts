import { statSync } from 'node:fs';
import { getSystemErrorMap } from 'node:util';
import type { BackupRequest } from '../app/backup/take.ts';
import { RefusedError } from '../base/refused.ts';
import type { MainSettings } from '../config/main/settings.ts';
import { badInput, EXIT, Exit } from './exit.ts';
import { catchInterrupt } from './interrupts.ts';
import { backendOf, locationOf, type SettingFlags } from './settings.ts';
import { readWorkspace, reportMainErrors, sealKeyFileOf } from './workspace.ts';

/** Does what `backup` and `restore` share. `outcome` ends the message of a refusal or an interrupt. */
export async function withBackupRequest(
  flags: SettingFlags,
  [file = '']: string[],
  outcome: string,
  use: (request: BackupRequest, storeLocation: string, main: MainSettings) => Promise<void>,
): Promise<void> {
  const workspace = await readWorkspace(flags);
  reportMainErrors(workspace.configuration);
  const { storage, emulate } = workspace;
  const signal = catchInterrupt();
  const request = {
    file,
    store: backendOf(storage),
    sealKeyFile: sealKeyFileOf(workspace),
    isEmulated: emulate,
    signal,
  };
  try {
    if (file === '-' || statSync(file, { throwIfNoEntry: false })?.isFile() === false) {
      throw badInput(`A backup is a regular file, and ${file} is not one. ${outcome}`);
    }
    await use(request, locationOf(storage), workspace.configuration.main);
  } catch (error) {
    if (signal.aborted) throw new Exit(EXIT.interrupted, `Interrupted. ${outcome}`);
    if (error instanceof RefusedError) throw badInput(`${error.message} ${outcome}`);
    const { errno = 0, path = file } = error as NodeJS.ErrnoException;
    const [, cause] = getSystemErrorMap().get(errno) ?? [];
    if (!cause) throw error;
    throw new Exit(EXIT.failed, `Cannot use ${path.startsWith(file) ? file : path}: ${cause}.`);
  }
}
