import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadConfiguration } from '../../../src/config/load.ts';
import { dialects, drivers } from '../../../src/drivers/builtin.ts';
import { Engine } from '../../../src/engine/engine.ts';
import { openBackend } from '../../../src/store/open/backend.ts';
import { openSite } from '../../support/cli.ts';
import { onTestFinished } from '../../support/concurrent.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { startSshd } from '../../support/sshd.ts';

export const SECRET = 'hunter2-in-the-open';

/** Stands in for Salt's script: it keeps what was uploaded, and fails once where asked to. */
const SCRIPT = `#!/bin/sh
set -e
home="$MACHINES/{{ vm.name }}"
mkdir -p "$home"
echo attempt >> "$home/attempts"
echo "installing {{ vm.name }} with $API_TOKEN"
if rm "$MACHINES/fail-{{ vm.name }}" 2>/dev/null; then echo 'no space left'; exit 3; fi
cp -R "$(dirname "$0")"/. "$home"
`;

/** A site whose machines all answer on one real sshd. `main` and `profile` add keys. */
export async function openDeploySite({ main = {}, profile = {}, ...options } = {}) {
  const sshd = await startSshd();
  onTestFinished(() => sshd.stop());
  const machines = scratchDirectory();
  const pkiDir = scratchDirectory();
  mkdirSync(join(pkiDir, 'minions'));

  const login = {
    ssh_host: sshd.host,
    ssh_port: sshd.port,
    ssh_username: sshd.username,
    ssh_keyfile: sshd.keyFile,
    sudo: false,
    tmp_dir: join(sshd.directory, 'upload'),
    script: 'install',
    script_env: { MACHINES: machines, API_TOKEN: SECRET },
    keysize: 2048,
  };
  const node = {
    provider: 'gce',
    image: 'debian-12',
    size: 'e2-micro',
    location: 'europe-west4-a',
  };
  const mainFile = { ...login, pki_dir: pkiDir, bootstrap_script_url: 'http://127.0.0.1:9/none' };
  const site = await openSite({
    ...options,
    files: {
      cloud: JSON.stringify({ ...mainFile, ...main }),
      'cloud.profiles.d/node.conf': JSON.stringify({ node: { ...node, ...profile } }),
      'cloud.deploy.d/install.sh': SCRIPT,
      ...options.files,
    },
  });

  /** An engine in this process, on the files as they are now. */
  async function openEngine({ stateDir = site.stateDir } = {}) {
    const { directory, redis } = site;
    const backend = await openBackend(
      redis
        ? { kind: 'redis', url: redis.url, prefix: 'cloudctl' }
        : { kind: 'local', directory: join(stateDir, 'store') },
    );
    const configuration = loadConfiguration({ directory, env: {}, cwd: directory, dialects });
    const sealKeyFile = join(stateDir, 'seal.key');
    const engine = new Engine({ backend, configuration, drivers, sealKeyFile });
    onTestFinished(async () => {
      await engine.close();
      await backend.close();
    });
    return engine;
  }

  const read = (...path) => readFileSync(join(...path), 'utf8');
  return {
    ...site,
    sshd,
    machines,
    pkiDir,
    openEngine,
    /** From now on the machines show other host keys, as rebuilt ones would. */
    async renewHostKeys() {
      await sshd.silence();
      const config = { AuthorizedKeysFile: `${sshd.keyFile}.pub` };
      const renewed = await startSshd({ port: sshd.port, config });
      onTestFinished(() => renewed.stop());
    },
    /** `web1/minion`, as the script found it. */
    uploaded: (file) => read(machines, file),
    attempts: (name) =>
      existsSync(join(machines, name))
        ? read(machines, name, 'attempts').split('\n').length - 1
        : 0,
    acceptedIds: () => readdirSync(join(pkiDir, 'minions')).sort(),
    acceptedKey: (id) => read(pkiDir, 'minions', id),
    labelsOf: (name) => site.cloud.snapshot().instances.find((one) => one.name === name).labels,
    select(engine, map, names) {
      site.write({ 'map.yml': JSON.stringify(map) });
      const selection = engine.configuration.readMap('map.yml', { names });
      const error = selection.diagnostics.find(({ severity }) => severity === 'error');
      if (error) throw new Error(error.detail);
      return selection;
    },
  };
}

/** Resolves to the run's machines by name. */
export async function carryOut(engine, plan) {
  const { id } = await engine.submit(await plan, {
    requestedBy: 'test',
    subject: 'map',
    parallel: true,
  });
  const { machines } = await engine.runToEnd(id);
  return Object.fromEntries(machines.map((machine) => [machine.id, machine]));
}
