import { createHmac } from 'node:crypto';
import { readIfPresent } from './files.ts';

export interface KnownKeys {
  trusted: string[];
  revoked: string[];
}

/** What an OpenSSH known_hosts file says of one host. Certificate authorities are passed over. */
export async function readKnownHosts(file: string, host: string, port: number): Promise<KnownKeys> {
  const name = (port === 22 ? host : `[${host}]:${port}`).toLowerCase();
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
