import { execFileSync, spawn } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { testLogin } from '../../src/ssh/deploy.ts';
import { scratchDirectory } from '../support/scratch.ts';
import { hasAccounts, makeSshKey, PASSWORD, startSshd } from '../support/sshd.ts';
import {
  failureOf,
  loginTo,
  machineOn,
  ownSshd,
  pinboard,
  relayTo,
  settingsFor,
} from './support.ts';

const [sshd, jump] = await Promise.all([startSshd(), startSshd()]);
afterAll(() => Promise.all([sshd.stop(), jump.stop()]));
const gateway = { host: jump.host, ...loginTo(jump) };

function logIn(settings, request, server = sshd) {
  return testLogin({
    host: server.host,
    settings: settingsFor(server, settings),
    hostKeys: pinboard(),
    gatewayKeys: pinboard(),
    ...request,
  });
}

function knownHosts(text) {
  return join(scratchDirectory({ known_hosts: `${text}\n` }), 'known_hosts');
}

describe('host keys', () => {
  test('are pinned on first use, and a changed one is refused before any login', async () => {
    const hostKeys = pinboard();
    const first = await ownSshd();
    await logIn({}, { hostKeys }, first);
    await logIn({}, { hostKeys }, first);
    await first.stop();

    const second = await ownSshd({ port: first.port });
    const error = await failureOf(machineOn(second).deploy('', { request: { hostKeys } }));
    expect(error.message).toMatch(
      /host key of 127.0.0.1:\d+ has changed: it is SHA256:\S+, not SHA256:/,
    );
    expect(second.logins()).toBe(0);
    expect(hostKeys.expected).toEqual([first.hostKey]);
  });

  test('may be of any type that was published', async () => {
    const hostKeys = pinboard(`${sshd.otherHostKey} root@web1`);
    await logIn({}, { hostKeys });
    expect(hostKeys.expected).toHaveLength(1);
  });

  test('are not trusted if they cannot be pinned', async () => {
    const hostKeys = { pin: () => Promise.reject(new Error('The store is down.')) };
    await expect(logIn({}, { hostKeys })).rejects.toThrow('The store is down.');
  });

  test('are held against known_hosts_file: hashed, by pattern and revoked', async () => {
    const name = `[127.0.0.1]:${sshd.port}`;
    const hashed = knownHosts(`${name} ${jump.hostKey}`);
    execFileSync('ssh-keygen', ['-H', '-f', hashed], { stdio: 'ignore' });
    await expect(logIn({ knownHostsFile: hashed })).rejects.toThrow('has changed');

    const revoked = knownHosts(`${name} ${sshd.hostKey}\n@revoked * ${sshd.hostKey}`);
    await expect(logIn({ knownHostsFile: revoked })).rejects.toThrow('is revoked');

    const stalePin = { hostKeys: pinboard(jump.hostKey) };
    await logIn({ knownHostsFile: knownHosts(`other,[127.0.0.?]:* ${sshd.hostKey}`) }, stalePin);
    const excluded = knownHosts(`*,!${name} ${sshd.hostKey}\n# ${name} ${sshd.hostKey}`);
    await expect(logIn({ knownHostsFile: excluded }, stalePin)).rejects.toThrow('has changed');
  });
});

describe('a jump host', () => {
  test('carries a whole deploy, with a key and a host key of its own', async () => {
    const [via, target] = [await ownSshd(), await ownSshd()];
    const machine = machineOn(target);
    const request = { hostKeys: pinboard(), gatewayKeys: pinboard() };
    await machine.deploy('echo through', { gateway: { host: via.host, ...loginTo(via) }, request });
    expect(machine.output).toBe('through\n');
    expect([via.logins(), target.logins()]).toEqual([1, 1]);
    expect([request.gatewayKeys.expected, request.hostKeys.expected]).toEqual([
      [via.hostKey],
      [target.hostKey],
    ]);
  });

  test('is checked, and so is the machine behind it', async () => {
    await expect(logIn({ gateway }, { gatewayKeys: pinboard(sshd.hostKey) })).rejects.toThrow(
      /host key of the jump host .* has changed/,
    );
    await expect(logIn({ gateway }, { hostKeys: pinboard(jump.hostKey) })).rejects.toThrow(
      `127.0.0.1:${sshd.port} has changed`,
    );
  });

  test('that forbids forwarding, or refuses the login, is named', async () => {
    const strict = await ownSshd({ config: { PermitOpen: 'none' } });
    await expect(logIn({ gateway: { host: strict.host, ...loginTo(strict) } })).rejects.toThrow(
      'is not allowed by the jump host',
    );
    await expect(logIn({ gateway: { ...gateway, keyFile: sshd.keyFile } })).rejects.toThrow(
      'refused by the jump host',
    );
  });
});

describe('a login', () => {
  test('waits for a machine whose port, and then whose key, comes late', async () => {
    const booting = await ownSshd();
    const relay = await relayTo(booting, { drop: 1 });
    const login = { port: relay.port, keyFile: sshd.keyFile };
    const done = logIn({ login, loginTries: 15 }, {}, booting);
    await vi.waitFor(() => expect(booting.refusals()).toBeGreaterThan(0), 30_000);
    copyFileSync(`${sshd.keyFile}.pub`, `${booting.keyFile}.pub`);
    await done;
  });

  test.each([undefined, gateway])('gives up on a port that stays shut (%#)', async (gateway) => {
    const relay = await relayTo(sshd, { drop: Infinity });
    const settings = { gateway, login: { port: relay.port }, connectTimeout: 0 };
    await expect(logIn(settings)).rejects.toThrow(`No SSH connection to 127.0.0.1:${relay.port}`);
  });

  test('gives up on a key that is refused', async () => {
    await expect(logIn({ login: { keyFile: jump.keyFile } })).rejects.toThrow(
      `The login as ${sshd.username} was refused`,
    );
  });

  test('works with a PKCS #8 key', async () => {
    const keyFile = join(scratchDirectory(), 'key');
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    writeFileSync(keyFile, privateKey.export({ type: 'pkcs8', format: 'pem' }), { mode: 0o600 });
    appendFileSync(`${sshd.keyFile}.pub`, execFileSync('ssh-keygen', ['-y', '-f', keyFile]));
    await expect(logIn({ login: { keyFile } })).resolves.toBeUndefined();
  });

  test('works through an agent, which a key with a passphrase needs', async () => {
    const folder = scratchDirectory();
    const keyFile = join(folder, 'locked');
    makeSshKey(keyFile, ['-t', 'ed25519', '-a', '1', '-N', 'open sesame']);
    await expect(logIn({ login: { keyFile } })).rejects.toThrow('has a passphrase');

    const agent = spawn('ssh-agent', ['-D', '-a', join(folder, 'agent')]);
    vi.stubEnv('SSH_AUTH_SOCK', join(folder, 'agent'));
    onTestFinished(() => {
      agent.kill();
      vi.unstubAllEnvs();
    });
    await once(agent.stdout, 'data');
    execFileSync('ssh-add', ['-q', sshd.keyFile]);
    await logIn({ login: { keyFile, useAgent: true } });
    await logIn({ login: { keyFile: undefined, useAgent: true } });
  });

  test.skipIf(!hasAccounts)(
    'tries each user until one can run a command (needs root and a mount namespace)',
    async () => {
      const config = { Match: 'User root\nForceCommand echo Log in as sudoer.; exit 142' };
      const machine = machineOn(await ownSshd({ config }));
      const otherUsers = ['ghost', 'sudoer'].map((username) => ({ username, sudo: true }));
      const onUser = vi.fn();
      await machine.deploy('echo "$SUDO_USER" > $OUT/user', { otherUsers, request: { onUser } });
      expect(machine.read('user')).toBe('sudoer\n');
      expect(onUser).toHaveBeenCalledExactlyOnceWith('sudoer');
      await expect(machine.deploy('', { otherUsers: otherUsers.slice(0, 1) })).rejects.toThrow(
        'The login as root or ghost was refused',
      );
    },
  );

  test.skipIf(!hasAccounts)(
    'works with a password (needs root and a mount namespace)',
    async () => {
      const login = { username: 'plain', keyFile: undefined };
      await logIn({ login: { ...login, password: PASSWORD } });
      await expect(logIn({ login: { ...login, password: 'wrong horse' } })).rejects.toThrow(
        'The login as plain was refused',
      );
    },
  );
});
