import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { type Command, Option } from 'commander';
import type { MainSettings } from '../config/configuration.ts';
import { nonEmpty } from './arguments.ts';
import { badInput } from './exit.ts';

export interface SettingFlags {
  configDir?: string;
  stateDir?: string;
  redis?: string;
  server?: string;
  emulate?: boolean;
}

/** Where a command keeps its records. A rehearsal shares none of this with real runs. */
export interface Storage {
  directory: string;
  redis?: { url: string; prefix: string };
}

export function addConfigFlag(command: Command): Command {
  return command.option('-c, --config-dir <dir>', 'the configuration directory', nonEmpty);
}

export function addSettingFlags(command: Command): Command {
  return addConfigFlag(command.optionsGroup('Settings:'))
    .option('--state-dir <dir>', 'where the embedded store is kept', nonEmpty)
    .option('--redis <url>', 'keep the queue, runs and events in Redis', nonEmpty)
    .option('--emulate', 'rehearse on the built-in emulator, not on a cloud')
    .addOption(new Option('--server <url>').hideHelp());
}

/** A flag beats the environment, which beats the main file. An empty variable is an unset one. */
export function resolveStorage(
  flags: SettingFlags,
  env: NodeJS.ProcessEnv,
  main: Pick<MainSettings, 'stateDir' | 'redisUrl'>,
): Storage {
  const stateDir = resolve(
    flags.stateDir || env.CLOUDCTL_STATE_DIR || main.stateDir || defaultStateDir(env),
  );
  const url = flags.redis || env.CLOUDCTL_REDIS_URL || main.redisUrl;
  const prefix = flags.emulate ? 'cloudctl-emulate' : 'cloudctl';
  return {
    directory: flags.emulate ? join(stateDir, 'emulate') : stateDir,
    redis: url ? { url, prefix } : undefined,
  };
}

function defaultStateDir({ XDG_STATE_HOME, HOME }: NodeJS.ProcessEnv): string {
  if (XDG_STATE_HOME && isAbsolute(XDG_STATE_HOME)) return join(XDG_STATE_HOME, 'cloudctl');
  return join(HOME || homedir(), '.local', 'state', 'cloudctl');
}

/** Whoever names a daemon expects its credentials and its store, so a local run would be wrong. */
export function refuseServer(
  flags: SettingFlags,
  env: NodeJS.ProcessEnv,
  main: Pick<MainSettings, 'server'>,
): void {
  const sources: [name: string, isSet: boolean][] = [
    ['--server', flags.server !== undefined],
    ['CLOUDCTL_SERVER', Boolean(env.CLOUDCTL_SERVER)],
    ['"server" in the main file', Boolean(main.server)],
  ];
  const source = sources.find(([, isSet]) => isSet)?.[0];
  if (source === undefined) return;
  throw badInput(
    `${source} asks to act through a daemon, which this version cannot do. Remove it to run here.`,
  );
}
