import { dirname, join } from 'node:path';
import { isDirectory, isFile, resolvePath } from './read.ts';
import { mayDefine, readLayer, type Layer } from './layer.ts';
import { withMasterDefaults, withActualFolders } from './master.ts';
import type { Report } from '../model/report.ts';
import { createSdb, withAnswers, type Sdb } from './sdb.ts';
import { replaceKeys } from '../yaml/merge.ts';
import { stringOf, type Node } from '../yaml/tree.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

export interface SourceOptions {
  /** The `-c` flag. */
  directory?: string;
  env: Environment;
  cwd: string;
  isEmulated?: boolean;
}

/** The four layers of a configuration directory, with `sdb://` resolved. */
export interface Sources {
  directory: string;
  master: Layer;
  main: Layer;
  providers: Layer;
  profiles: Layer;
  sdb: Sdb;
  /** Whether salt-cloud may have run these files, so that what it ignored is worth a warning. */
  isMigrated: boolean;
}

export const SYSTEM_DIRECTORY = '/etc/salt';

export function readSources(options: SourceOptions, report: Report): Sources {
  const { directory: flag, env, cwd } = options;
  const named = findNamedDirectory({ directory: flag, env, cwd }, report);
  const directory = named ?? (configuresProvider(cwd) ? cwd : SYSTEM_DIRECTORY);

  const fileFrom = (variable: string) => {
    const path = resolvePath(cwd, env[variable] ?? '');
    return isFile(path) ? path : undefined;
  };
  const main = readMain(directory, cwd, fileFrom('SALT_CLOUD_CONFIG'));

  const locate = (key: string, name: string) => {
    const node = main.root.entries.get(key);
    const setting = stringOf(node);
    const base = resolvePath(directory, setting ?? name);
    if (setting && !isFile(base) && !isDirectory(join(dirname(base), `${name}.d`))) {
      report.warn(node?.at, 'File not found', `"${key}" names ${base}, which is not a file.`);
    }
    return { base, dropIns: join(dirname(base), `${name}.d`) };
  };
  const readEntries = (kind: 'providers' | 'profiles', variable: string) => {
    const { base, dropIns } = locate(`${kind}_config`, `cloud.${kind}`);
    const moved = named ? undefined : fileFrom(variable);
    return readLayer({ base: moved ?? base, dropIns, short: join(directory, kind) }, cwd);
  };

  const master = withActualFolders(readLayer(locate('master_config', 'master'), cwd), directory);
  const sdb = createSdb({ ...options, options: replaceKeys(master.root, main.root), directory });
  const resolved = (layer: Layer): Layer => ({ ...layer, root: sdb.resolveAll(layer.root) });
  const providers = resolved(readEntries('providers', 'SALT_CLOUD_PROVIDERS_CONFIG'));
  const profiles = resolved(readEntries('profiles', 'SALT_CLOUDVM_CONFIG'));
  const isMigrated =
    providers.hasSaltFiles || profiles.hasSaltFiles || main.root.entries.has('providers');
  return {
    directory,
    master,
    main: resolved(isMigrated ? withMasterDefaults(main, master) : main),
    providers,
    profiles,
    sdb,
    isMigrated,
  };
}

/** Gives the same files with Vault's answers, each a value or the reason why there is none. */
export function withVaultAnswers(
  sources: Sources,
  answers: ReadonlyMap<string, Node | string>,
): Sources {
  const sdb = withAnswers(sources.sdb, answers);
  const resolved = (layer: Layer): Layer => ({ ...layer, root: sdb.resolveAll(layer.root) });
  const { main, providers, profiles } = sources;
  return {
    ...sources,
    main: resolved(main),
    providers: resolved(providers),
    profiles: resolved(profiles),
    sdb,
  };
}

function findNamedDirectory(
  { directory, env, cwd }: SourceOptions,
  report: Report,
): string | undefined {
  const choices = [
    ['-c', directory],
    ['CLOUDCTL_CONFIG_DIR', env.CLOUDCTL_CONFIG_DIR || undefined],
    ['SALT_CONFIG_DIR', env.SALT_CONFIG_DIR || undefined],
  ];
  const [setting, name] = choices.find(([, value]) => value !== undefined) ?? [];
  if (name === undefined) return undefined;
  const path = resolvePath(cwd, name);
  if (name === '' || !isDirectory(path)) {
    report.error(
      undefined,
      'Configuration directory not found',
      `${setting} names "${name}", which is not a directory.`,
    );
  }
  return path;
}

function readMain(directory: string, cwd: string, base = join(directory, 'cloud')): Layer {
  return readLayer({ base, dropIns: join(directory, 'cloud.conf.d') }, cwd);
}

/** A daemon stands for providers. A broken file counts: a typo must not send a command to the accounts in /etc/salt. */
function configuresProvider(cwd: string): boolean {
  const base = join(cwd, 'cloud.providers');
  const providers = readLayer({ base, dropIns: `${base}.d`, short: join(cwd, 'providers') }, cwd);
  if (providers.root.entries.size > 0 || providers.broken.length > 0) return true;
  const { root, broken } = readMain(cwd, cwd);
  return ['providers', 'providers_config', 'server'].some(
    (key) => root.entries.has(key) || broken.some((file) => mayDefine(file, key)),
  );
}
