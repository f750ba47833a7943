import { execFileSync } from 'node:child_process';
import { generateKeyPair } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { availableParallelism, userInfo } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { freePort, medians, startServer } from './measure.js';
import { withSite } from './site.js';

/** Stands in for installing Salt, which keeps the machine busy and not us. */
const SCRIPT = '#!/bin/sh\nsleep 5\n';
const KEY_BITS = 4096;

async function startSshd(directory) {
  for (const name of ['host', 'login']) {
    execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', join(directory, name)]);
  }
  // Run by root, sshd insists on this folder, which its service would make at boot.
  if (process.getuid() === 0) mkdirSync('/run/sshd', { recursive: true });

  const port = await freePort();
  const settings = [
    `ListenAddress=127.0.0.1:${port}`,
    `AuthorizedKeysFile=${join(directory, 'login.pub')}`,
    'PidFile=none',
    'StrictModes=no',
    'MaxStartups=200',
    // The user's own shell profile would be read for every command, and measured with it.
    `SetEnv=HOME=${directory}`,
    'Subsystem=sftp internal-sftp',
  ].flatMap((setting) => ['-o', setting]);
  const command = ['/usr/sbin/sshd', '-De', '-f', '/dev/null', '-h', join(directory, 'host')];
  const { stop } = await startServer([...command, ...settings], /Server listening/);
  return { port, stop };
}

/** Every machine is the one sshd on this host. */
function createAndDeploy(count) {
  return withSite({ count }, async ({ directory, cloudctl }) => {
    const sshd = await startSshd(directory);
    mkdirSync(join(directory, 'pki/minions'), { recursive: true });
    writeFileSync(join(directory, 'install.sh'), SCRIPT);
    const main = {
      pki_dir: join(directory, 'pki'),
      script: join(directory, 'install.sh'),
      tmp_dir: join(directory, 'upload'),
      keysize: KEY_BITS,
      ssh_host: '127.0.0.1',
      ssh_port: sshd.port,
      ssh_username: userInfo().username,
      ssh_keyfile: join(directory, 'login'),
      sudo: false,
      tty: false,
    };
    writeFileSync(join(directory, 'cloud'), JSON.stringify(main));
    writeFileSync(
      join(directory, 'profiles/node.yml'),
      'node: {provider: gce, image: debian-12, size: e2-micro}',
    );
    try {
      return await cloudctl('-m map.yml -P -y', { machines: count });
    } finally {
      await sshd.stop();
    }
  });
}

/** On as many threads as there are cores. */
async function secondsForKeys(count) {
  const startedAt = performance.now();
  let left = count;
  const maker = async () => {
    while (left-- > 0) await promisify(generateKeyPair)('rsa', { modulusLength: KEY_BITS });
  };
  await Promise.all(Array.from({ length: availableParallelism() }, maker));
  return (performance.now() - startedAt) / 1000;
}

export function measureDeploy(count, repeats) {
  return medians(repeats, async () => ({
    keys: { seconds: await secondsForKeys(count) },
    one: await createAndDeploy(1),
    all: await createAndDeploy(count),
  }));
}
