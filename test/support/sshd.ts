import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  chownSync,
  closeSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readFileSync,
  rmSync,
} from 'node:fs';
import { hostname, tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from './redis.ts';
import { writeFiles } from './scratch.ts';

const isRoot = process.getuid() === 0;

/** Whether a server can have accounts and sudo rules of its own, which takes a mount namespace. */
export const hasAccounts =
  isRoot && spawnSync('unshare', ['--mount', 'mount', '-t', 'tmpfs', 'tmpfs', '/run']).status === 0;

/** An ordinary user's sshd cannot give a terminal to the tty group, so devpts has to. */
export const hasTerminals = isRoot || /^devpts .*gid=/m.test(readFileSync('/proc/mounts', 'utf8'));

/** `sudoer` needs no password for sudo, `careful` needs one, and `plain` may not use it. */
const ACCOUNTS = { sudoer: 61001, careful: 61002, plain: 61003 };
export const PASSWORD = 'correct horse';
const PASSWORD_HASH =
  '$6$cloudctl$EWxo7Nb6TNkG6.KvoiZJLhRQeKlb2lIc2tlwWUiL286FbB86YetLb.0Kq1ubAX.hDS1UU6OtMGVuDR2xKm.Iw0';

/** Writes `file` and `file.pub`, and returns the public key as `TYPE BASE64`. */
export function makeSshKey(file, args = ['-t', 'ed25519', '-N', '']) {
  execFileSync('ssh-keygen', ['-q', '-C', '', '-f', file, ...args]);
  return readFileSync(`${file}.pub`, 'utf8').trim();
}

/** The command that runs its arguments with the scratch accounts in place of the host's. */
function withAccounts(directory) {
  const home = join(directory, 'home');
  const users = Object.entries({ root: 0, ...ACCOUNTS });
  const lines = (line) => users.map(([name, id]) => `${line(name, id)}\n`).join('');
  const files = {
    passwd: `${lines((name, id) => `${name}:x:${id}:${id}::${home}/${name}:/bin/sh`)}sshd:x:61000:61000::/run/sshd:/bin/false\n`,
    group: lines((name, id) => `${name}:x:${id}:`),
    shadow: lines((name) => `${name}:${PASSWORD_HASH}:20000::::::`),
    hosts: `127.0.0.1 localhost ${hostname()}\n`,
    sudoers: `Defaults !fqdn, !lecture, !syslog, timestamp_timeout=0
      root, sudoer ALL=(ALL) NOPASSWD: ALL
      careful ALL=(ALL) ALL\n`,
  };
  writeFiles(join(directory, 'etc'), files);
  chmodSync(join(directory, 'etc/sudoers'), 0o440);
  for (const [name, id] of users) {
    mkdirSync(join(home, name), { recursive: true });
    chownSync(join(home, name), id, id);
  }
  const steps = [
    'mount -t tmpfs -o mode=755 tmpfs /run',
    'mount -t tmpfs tmpfs /var/log',
    'mkdir /run/sshd',
    ...Object.keys(files).map((name) => `mount --bind "$0/etc/${name}" /etc/${name}`),
    'exec "$@"',
  ];
  return ['unshare', '--mount', 'sh', '-c', steps.join(' && '), directory];
}

/**
 * A real OpenSSH server on loopback, which lets `username` in with `keyFile`. Commands really run
 * on this host, so scripts must write only to scratch folders, such as `directory`. Programs in
 * `directory`/bin are on their PATH. `config` overrides sshd_config. The caller must `stop()` it.
 */
export async function startSshd({ config = {}, port, host = '127.0.0.1' } = {}) {
  const directory = mkdtempSync(join(tmpdir(), 'cloudctl-sshd-'));
  chmodSync(directory, 0o755);
  const path = (name) => join(directory, name);
  const hostKey = makeSshKey(path('host'));
  const otherHostKey = makeSshKey(path('host-ecdsa'), ['-t', 'ecdsa', '-N', '']);
  makeSshKey(path('login'));
  port ??= await freePort();

  const settings = {
    ListenAddress: `[${host}]:${port}`,
    AuthorizedKeysFile: path('login.pub'),
    PidFile: 'none',
    StrictModes: 'no',
    UsePAM: 'no',
    PermitRootLogin: hasAccounts ? 'yes' : 'prohibit-password',
    PasswordAuthentication: hasAccounts ? 'yes' : 'no',
    KbdInteractiveAuthentication: 'no',
    PermitUserRC: 'no',
    PermitOpen: `[${host}]:*`,
    MaxStartups: 200,
    SetEnv: `PATH=${path('bin')}:/usr/bin:/bin`,
    Subsystem: 'sftp internal-sftp',
    ...config,
  };
  const lines = Object.entries(settings).filter(([, value]) => value !== undefined);
  writeFiles(directory, { sshd_config: lines.map((line) => `${line.join(' ')}\n`).join('') });
  mkdirSync(path('bin'));
  // Run by root, sshd insists on this folder, which its service would make at boot.
  if (isRoot && !hasAccounts) mkdirSync('/run/sshd', { recursive: true });

  const keys = ['-h', path('host'), '-h', path('host-ecdsa')];
  const sshd = ['/usr/sbin/sshd', '-D', '-E', path('log'), '-f', path('sshd_config'), ...keys];
  const [program, ...args] = [...(hasAccounts ? withAccounts(directory) : []), ...sshd];
  // With -e in place of a file, some of sshd's own messages would appear in a command's terminal.
  const log = () => readFileSync(path('log'), 'utf8');
  const logFile = openSync(path('log'), 'a');
  const server = spawn(program, args, { stdio: ['ignore', 'ignore', logFile] });
  closeSync(logFile);
  await once(server, 'spawn');
  while (!log().includes('Server listening')) {
    if (server.exitCode !== null || server.signalCode !== null)
      throw new Error(`sshd did not start:\n${log()}`);
    await sleep(10);
  }

  async function silence() {
    if (server.kill()) await once(server, 'exit');
  }

  return {
    host,
    port,
    username: userInfo().username,
    keyFile: path('login'),
    /** The key that a client which knows none is shown. */
    hostKey,
    otherHostKey,
    directory,
    /** How many logins it has accepted. */
    logins: () => log().match(/^Accepted /gm)?.length ?? 0,
    /** How many clients have left without managing to log in. */
    refusals: () => log().match(/ authenticating user /g)?.length ?? 0,
    /** Ends the server, and keeps its files. */
    silence,
    async stop() {
      await silence();
      rmSync(directory, { recursive: true, force: true });
    },
  };
}
