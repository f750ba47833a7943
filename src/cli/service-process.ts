import type { Logger } from 'pino';
import type { Runtime, RuntimeOptions } from '../app/runtime.ts';
import { hasErrors } from '../base/diagnostic.ts';
import { openLog } from '../server/log.ts';
import { Reloader } from '../server/reloader.ts';
import { reportDiagnostics } from './diagnostics.ts';
import { badInput } from './exit.ts';
import { locationOf, resolveStorage, type SettingFlags } from './settings.ts';
import { readConfiguration, readFiles, withRuntime } from './workspace.ts';

/** Both `serve` and `worker` work with these parts. */
export interface ServiceProcess {
  runtime: Runtime;
  reloader: Reloader;
  log: Logger;
  storeLocation: string;
  emulation?: string;
}

interface ServiceProcessOptions extends Pick<RuntimeOptions, 'leavesTasks' | 'onCall' | 'onTask'> {
  /** It says why the embedded store will not do, if it will not. */
  needsRedis?: string;
}

/** Runs a long-lived process, whose log is structured and whose configuration follows its files. */
export async function runServiceProcess(
  flags: SettingFlags,
  { needsRedis, ...options }: ServiceProcessOptions,
  use: (resident: ServiceProcess) => Promise<void>,
): Promise<void> {
  // `server` in the files or the environment is for the commands that share them with this process.
  if (flags.server !== undefined) throw badInput('--server does not go with this command.');
  const configuration = await readConfiguration(flags);
  const diagnostics = configuration.diagnostics('providers');
  if (hasErrors(diagnostics)) reportDiagnostics(diagnostics);
  const storage = resolveStorage(flags, process.env, configuration.main);
  if (needsRedis && !storage.redis) {
    throw badInput(
      `${needsRedis} Name the server with --redis, CLOUDCTL_REDIS_URL or redis_url in the main file.`,
    );
  }

  const log = openLog(process.env);
  const emulate = flags.emulate ?? false;
  if (emulate) log.warn('This is an emulation: no real machine is touched.');
  const live = async (runtime: Runtime, emulation?: string) => {
    const reloader = new Reloader(runtime, () => readFiles(flags), log);
    await reloader.start();
    try {
      await use({ runtime, reloader, log, storeLocation: locationOf(storage), emulation });
    } finally {
      reloader.stop();
    }
  };
  const warn = (message: string) => log.warn(message);
  await withRuntime({ configuration, storage, emulate }, live, { ...options, warn });
}
