import { once } from 'node:events';
import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { deployMachine } from '../../src/ssh/deploy.ts';
import { generateKeyPair } from '../../src/ssh/minion-keys.ts';
import { onTestFinished } from '../support/concurrent.ts';
import { scratchDirectory } from '../support/scratch.ts';
import { hasTerminals, startSshd } from '../support/sshd.ts';

export const keys = await generateKeyPair(2048);

export async function ownSshd(options) {
  const sshd = await startSshd(options);
  onTestFinished(() => sshd.stop());
  return sshd;
}

export function loginTo({ username, port, keyFile }) {
  return { username, port, keyFile, useAgent: false };
}

/** Host keys as the engine keeps them: what is pinned is expected the next time. */
export function pinboard(...expected) {
  return { expected, pin: async (key) => void expected.push(key) };
}

export function settingsFor(sshd, { login, install, script, deploy = true, ...settings } = {}) {
  return {
    interface: 'public',
    saltInterface: 'public',
    login: { ...loginTo(sshd), ...login },
    sudo: false,
    tty: hasTerminals,
    keepTmp: false,
    displayOutput: true,
    connectTimeout: 30,
    loginTries: 1,
    commandTimeout: 60,
    inlineScript: [],
    install: {
      script: {
        name: 'install',
        searchPath: [],
        env: {},
        variables: { vm: {}, opts: {} },
        ...script,
      },
      minionId: 'web1',
      makeMinion: true,
      minion: { id: 'web1', master: 'salt' },
      grains: {},
      forceMinionConfig: false,
      keySize: 2048,
      hashType: 'sha256',
      fileMap: [],
      preflightCommands: [],
      ...install,
    },
    ...settings,
    ...(!deploy && { install: undefined }),
  };
}

/** A deploy onto `sshd` whose script finds a scratch folder in $OUT. */
export function machineOn(sshd) {
  const out = scratchDirectory();
  const tmp = scratchDirectory();
  chmodSync(out, 0o755);
  chmodSync(tmp, 0o755);
  const machine = {
    out,
    tmp,
    output: '',
    read: (name) => readFileSync(join(out, name), 'utf8'),
    /** What is in the deploy's folder on the machine, or in several. */
    leftovers: () =>
      readdirSync(tmp, { recursive: true, encoding: 'utf8' })
        .map((path) => path.replace(/^[^/]+/, 'TMP'))
        .sort(),
    deploy(text, { request, script, ...settings } = {}) {
      return deployMachine({
        name: 'web1',
        host: sshd.host,
        settings: settingsFor(sshd, {
          tmpDir: join(tmp, "it's a $(dir)"),
          script: { ...script, env: { OUT: out, ...script?.env } },
          ...settings,
        }),
        script: { file: 'install.sh', text: `#!/bin/sh\n${text}\n` },
        keys,
        hostKeys: pinboard(),
        secrets: [],
        onOutput: (piece) => (machine.output += piece),
        ...request,
      });
    },
  };
  return machine;
}

export function failureOf(promise) {
  return promise.then(
    () => Promise.reject(new Error('It should have failed.')),
    (error) => error,
  );
}

/** A network in front of `sshd` that can drop its connections, or its first few, and deliver in bursts. */
export async function relayTo(sshd, { drop = 0, burstMs = 0 } = {}) {
  const sockets = [];
  const server = createServer({ noDelay: true }, (near) => {
    if (drop-- > 0) return near.destroy();
    const far = connect({ host: sshd.host, port: sshd.port, noDelay: true });
    for (const socket of [near, far]) sockets.push(socket.on('error', () => {}));
    near.pipe(far).pipe(near);
    if (burstMs === 0) return;
    near.cork();
    const bursts = setInterval(() => {
      near.uncork();
      near.cork();
    }, burstMs);
    near.on('close', () => clearInterval(bursts));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const cut = () => sockets.forEach((socket) => socket.destroy());
  const stop = () => {
    server.close();
    cut();
  };
  onTestFinished(stop);
  return { port: server.address().port, cut, stop };
}
