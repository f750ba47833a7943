import { createHash, createHmac } from 'node:crypto';
import { appendFile } from 'node:fs/promises';
import type { ServerHostKeyAlgorithm } from 'ssh2';
import { DeployError } from './error.ts';
import { readIfPresent } from './files.ts';
import type { HostKeys } from './request.ts';

const ALGORITHMS: [ServerHostKeyAlgorithm, keyType: string][] = [
  ['ssh-ed25519', 'ssh-ed25519'],
  ['ecdsa-sha2-nistp256', 'ecdsa-sha2-nistp256'],
  ['ecdsa-sha2-nistp384', 'ecdsa-sha2-nistp384'],
  ['ecdsa-sha2-nistp521', 'ecdsa-sha2-nistp521'],
  ['rsa-sha2-512', 'ssh-rsa'],
  ['rsa-sha2-256', 'ssh-rsa'],
  ['ssh-rsa', 'ssh-rsa'],
];

/** Judges one host's key, the same way on every connection of a deploy. */
export interface HostTrust {
  /** The algorithms of the trusted keys come first, since a host shows only one of its keys. */
  algorithms(): ServerHostKeyAlgorithm[];
  /** Rejects unless the key, in SSH's wire format, is trusted or is the first ever seen. */
  verify(key: Buffer): Promise<void>;
}

export async function trustIn(
  { host, port, label }: { host: string; port: number; label: string },
  hostKeys: HostKeys,
  knownHostsFile: string | undefined,
): Promise<HostTrust> {
  const known = knownHostsFile ? await readKnownHosts(knownHostsFile, host, port) : undefined;
  const trusted = [...(hostKeys.expected ?? []), ...(known?.trusted ?? [])].map(withoutComment);
  const isTrustedType = (type: string) => trusted.some((key) => key.startsWith(`${type} `));

  return {
    algorithms: () =>
      ALGORITHMS.toSorted(
        ([, a], [, b]) => Number(isTrustedType(b)) - Number(isTrustedType(a)),
      ).map(([algorithm]) => algorithm),
    async verify(wire) {
      const type = wire.toString('latin1', 4, 4 + wire.readUInt32BE(0));
      const key = `${type} ${wire.toString('base64')}`;
      if (known?.revoked.includes(key)) {
        throw new DeployError(`The host key of ${label} is revoked in ${knownHostsFile}.`);
      }
      if (trusted.includes(key)) return hostKeys.pinsExpected ? hostKeys.pin(key) : undefined;
      if (trusted.length > 0) {
        throw new DeployError(
          `The host key of ${label} has changed: it is ${fingerprintOf(key)}, not ${trusted.map(fingerprintOf).join(' or ')}. No login was tried. If the new key is right, list it in known_hosts_file.`,
        );
      }
      await hostKeys.pin(key);
      trusted.push(key);
    },
  };
}

function withoutComment(key: string): string {
  return key.trim().split(/\s+/, 2).join(' ');
}

/** Returns the fingerprint as `ssh-keygen -l` prints it. */
function fingerprintOf(key: string): string {
  const wire = Buffer.from(key.slice(key.indexOf(' ') + 1), 'base64');
  return `SHA256:${createHash('sha256').update(wire).digest('base64').replace(/=+$/, '')}`;
}

export interface KnownKeys {
  trusted: string[];
  revoked: string[];
}

/** What an OpenSSH known_hosts file says of one host. Certificate authorities are passed over. */
async function readKnownHosts(file: string, host: string, port: number): Promise<KnownKeys> {
  const name = nameOf(host, port);
  const known: KnownKeys = { trusted: [], revoked: [] };
  for (const line of ((await readIfPresent(file)) ?? '').split('\n')) {
    const fields = line.trim().split(/\s+/);
    const marker = /^[@#]/.test(line.trim()) ? fields.shift() : undefined;
    const [hosts = '', type, key] = fields;
    if (!key || !names(hosts, name)) continue;
    if (marker === undefined) known.trusted.push(`${type} ${key}`);
    if (marker === '@revoked') known.revoked.push(`${type} ${key}`);
  }
  return known;
}

/** Appends those of the host's keys that the file lacks. */
export async function addKnownHosts(
  file: string,
  { host, port }: { host: string; port: number },
  keys: readonly string[],
): Promise<void> {
  const { trusted, revoked } = await readKnownHosts(file, host, port);
  const lines = keys
    .filter((key) => ![...trusted, ...revoked].includes(key))
    .map((key) => `${nameOf(host, port)} ${key}\n`);
  // salt-cloud leaves its last line without an end.
  if (lines.length > 0) await appendFile(file, `\n${lines.join('')}`);
}

const nameOf = (host: string, port: number): string =>
  (port === 22 ? host : `[${host}]:${port}`).toLowerCase();

function names(hosts: string, name: string): boolean {
  if (hosts.startsWith('|1|')) {
    const [salt = '', digest] = hosts.slice('|1|'.length).split('|');
    return createHmac('sha1', Buffer.from(salt, 'base64')).update(name).digest('base64') === digest;
  }
  const matching = hosts.split(',').filter((pattern) => matches(pattern.replace(/^!/, ''), name));
  return matching.length > 0 && !matching.some((pattern) => pattern.startsWith('!'));
}

function matches(pattern: string, name: string): boolean {
  if (!/[*?]/.test(pattern)) return pattern.toLowerCase() === name;
  const literal = pattern.replace(/[^\w*?]/g, '\\$&');
  return new RegExp(`^${literal.replaceAll('?', '.').replaceAll('*', '.*')}$`, 'i').test(name);
}
