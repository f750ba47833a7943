import { execFile } from 'node:child_process';
import { existsSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';

/** conda-forge's packages put the provider in PREFIX/plugins, beside PREFIX/bin/tofu. */
export function findOpenTofu() {
  const folders = (process.env.PATH ?? '').split(delimiter);
  const found = folders.map((folder) => join(folder, 'tofu')).find((path) => existsSync(path));
  if (!found) return undefined;
  const program = realpathSync(found);
  const plugins = join(dirname(program), '..', 'plugins');
  return existsSync(plugins) ? { program, plugins } : undefined;
}

/** The provider has many Google hosts built in, so it runs where only loopback exists. */
export async function measureOpenTofu({ program, plugins }, count) {
  const script = join(import.meta.dirname, 'opentofu-isolated.js');
  const inside = [process.execPath, script, program, plugins, String(count)];
  const { stdout } = await promisify(execFile)('unshare', [
    '--net',
    '--map-root-user',
    'sh',
    '-c',
    'ip link set lo up && exec "$@"',
    'sh',
    ...inside,
  ]);
  return JSON.parse(stdout);
}
