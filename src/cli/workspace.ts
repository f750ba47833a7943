import { join } from 'node:path';
import type { Runtime, RuntimeOptions } from '../app/runtime.ts';
import { hasErrors } from '../base/diagnostic.ts';
import { messageOf } from '../base/errors.ts';
import type { CallObserver } from '../drivers/kit/pacing/pacer.ts';
import type { Backend } from '../store/backend.ts';
import type { Configuration } from '../config/configuration.ts';
import { loadWithPlugins, withVaultRead } from '../drivers/plugins/load.ts';
import { reportDiagnostics } from './diagnostics.ts';
import {
  backendOf,
  findServer,
  refuseServer,
  resolveStorage,
  type SettingFlags,
  type StoreSettings,
} from './settings.ts';
import { say, sayDebug, sayWarning } from './streams.ts';

/** The flags, the environment and the files give a command this to work with. Nothing is open yet. */
export interface Workspace {
  configuration: Configuration;
  storage: StoreSettings;
  emulate: boolean;
}

/** Reads the files alone. Whatever they take from Vault stays unresolved. */
export function readFiles({ configDir, emulate }: SettingFlags): Promise<Configuration> {
  const [env, cwd] = [process.env, process.cwd()];
  return loadWithPlugins({ directory: configDir, env, cwd, isEmulated: emulate });
}

export async function readConfiguration(flags: SettingFlags): Promise<Configuration> {
  return withVaultRead(await readFiles(flags));
}

/** A daemon reads Vault itself, so its clients do so only for a setting of their main file. */
export async function readForService(flags: SettingFlags): Promise<Configuration> {
  const files = await readFiles(flags);
  const isClient = findServer(flags, process.env, files.main) !== undefined;
  return isClient && !hasErrors(files.diagnostics('main')) ? files : withVaultRead(files);
}

/** Reads the settings of a command that cannot go through a daemon. */
export async function readWorkspace(flags: SettingFlags): Promise<Workspace> {
  const configuration = await readConfiguration(flags);
  refuseServer(flags, process.env, configuration.main);
  return workspaceOf(flags, configuration);
}

export function workspaceOf(flags: SettingFlags, configuration: Configuration): Workspace {
  const storage = resolveStorage(flags, process.env, configuration.main);
  const emulate = flags.emulate ?? false;
  if (emulate && !flags.announcesEmulation)
    say('This is an emulation: no real machine is touched or deployed.');
  return { configuration, storage, emulate };
}

/** A command that uses no provider of this machine is spared the warnings about them. */
export function reportMainErrors(configuration: Configuration): void {
  const diagnostics = configuration.diagnostics('main');
  reportDiagnostics(diagnostics.filter(({ severity }) => severity === 'error'));
}

/** Opens the store alone, for a command that needs no cloud. */
export function withStore<T>(
  workspace: Workspace,
  use: (backend: Backend) => Promise<T>,
): Promise<T> {
  reportMainErrors(workspace.configuration);
  return withBackend(workspace, use);
}

export const logCall: CallObserver = (method, outcome, ms) =>
  sayDebug(`${method}: ${outcome} in ${ms} ms`);

interface RuntimeUse extends Pick<RuntimeOptions, 'leavesTasks' | 'onCall' | 'onTask'> {
  warn?: (message: string) => void;
}

export async function withRuntime<T>(
  workspace: Workspace,
  use: (runtime: Runtime, emulation?: string) => Promise<T>,
  { warn = sayWarning, ...options }: RuntimeUse = {},
): Promise<T> {
  const { Runtime } = await import('../app/runtime.ts');
  const { configuration } = workspace;
  const sealKeyFile = sealKeyFileOf(workspace);
  return withBackend(workspace, (backend) =>
    withCloud(workspace, async (emulation) => {
      for (const warning of await backend.warnings()) warn(warning);
      const runtime = new Runtime({
        backend,
        configuration,
        sealKeyFile,
        emulation,
        onCall: logCall,
        ...options,
      });
      try {
        return await use(runtime, emulation);
      } finally {
        await runtime.close();
      }
    }),
  );
}

/** This is `withRuntime` for a command whose events a Salt master should hear, as it heard salt-cloud's. */
export function withForwardingRuntime<T>(
  workspace: Workspace,
  use: (runtime: Runtime) => Promise<T>,
): Promise<T> {
  const bus = workspace.configuration.main.saltBus;
  if (!bus || workspace.emulate) return withRuntime(workspace, use);

  return withRuntime(workspace, async (runtime) => {
    const { SaltForwarder } = await import('../app/forwarding/salt-forwarder.ts');
    // These are said at the end, where they cannot tear the progress display.
    const warnings = new Set<string>();
    const forwarder = await SaltForwarder.start({
      backend: runtime.backend,
      bus: () => bus,
      warn: (message) => warnings.add(message),
    });
    try {
      return await use(runtime);
    } finally {
      await forwarder.stop();
      for (const warning of warnings) sayWarning(warning);
    }
  });
}

async function withBackend<T>(
  { storage }: Workspace,
  use: (backend: Backend) => Promise<T>,
): Promise<T> {
  const { openBackend } = await import('../store/open/backend.ts');
  const backend = await openBackend(backendOf(storage));
  try {
    return await use(backend);
  } finally {
    await backend.close();
  }
}

/**
 * Lends a listing the store, should one of its drivers ask for it. No store is made, and a listing
 * goes on without one that cannot be opened.
 */
export async function withStoreAtHand<T>(
  { storage }: Workspace,
  use: (openBackend: () => Promise<Backend | undefined>) => Promise<T>,
): Promise<T> {
  const choice = backendOf(storage);
  let opening: Promise<Backend | undefined> | undefined;
  async function open(): Promise<Backend | undefined> {
    try {
      const { inspectBackend } = await import('../store/open/inspect.ts');
      if (!(await inspectBackend(choice)).exists) return undefined;
      return await (await import('../store/open/backend.ts')).openBackend(choice);
    } catch (error) {
      sayWarning(`The listing may lack the changes of the last minutes. ${messageOf(error)}`);
      return undefined;
    }
  }
  try {
    return await use(() => (opening ??= open()));
  } finally {
    await (await opening)?.close();
  }
}

export const sealKeyFileOf = ({ storage }: Workspace): string =>
  join(storage.directory, 'seal.key');

/** `use` gets the origin of the emulator with `--emulate`, and undefined in a real run. */
export async function withCloud<T>(
  { storage, emulate }: Workspace,
  use: (emulation: string | undefined) => Promise<T>,
): Promise<T> {
  if (!emulate) return use(undefined);
  const { startEmulation } = await import('../emulator/emulation.ts');
  const emulator = await startEmulation(join(storage.directory, 'cloud'));
  try {
    return await use(emulator.url);
  } finally {
    await emulator.close();
  }
}
