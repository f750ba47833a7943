import { isIPv6 } from 'node:net';
import type { ProviderReading, SettingsReader } from '../../../config/model/dialect.ts';
import type { ProxmoxConnection, ProxmoxLogin, TlsSettings } from '../settings.ts';
import { VMIDS } from './schema.ts';
import { has, invalid, isDnsName, missing, noEffect, readItems, toVmid } from './values.ts';

export const PROVIDER_KEYS = `
  url port fallback_urls cluster user password token verify_ssl ca_file fingerprints
  clones_per_source clones_per_storage vmid_range
`
  .trim()
  .split(/\s+/);

const API_PORT = 8006;
const HIGHEST_PORT = 65_535;
const CLONES = { perSource: 4, perStorage: 2 };

const hasScheme = (text: string): boolean => text.includes('://');

export function readProvider(
  reader: SettingsReader,
): ProviderReading<ProxmoxConnection> | undefined {
  const urls = readUrls(reader);
  const cluster = reader.string('cluster');
  if (cluster !== undefined && !isDnsName(cluster)) {
    invalid(reader, 'cluster', '"cluster" may hold only letters, digits, dashes and dots.');
  }
  const connection = {
    urls: [...new Set(urls.map(({ origin }) => origin))],
    login: readLogin(reader),
    tls: readTls(reader),
    clonesPerSource: readLimit(reader, 'clones_per_source') ?? CLONES.perSource,
    clonesPerStorage: readLimit(reader, 'clones_per_storage') ?? CLONES.perStorage,
    vmidRange: readVmidRange(reader),
  };
  const [first] = urls;
  if (!first) return undefined;
  // Accounts are stored and compared, so every spelling of one host must give the same text.
  const host = first.host.replace(/\.(?=:|$)/, '');
  return {
    account: cluster ? `proxmox:cluster/${cluster.toLowerCase()}` : `proxmox:${host}`,
    connection,
  };
}

function readUrls(reader: SettingsReader): URL[] {
  const main = reader.string('url');
  if (main === undefined) {
    missing(
      reader,
      'url',
      'Proxmox needs "url". Set it, as in "url: https://pve1.example.com:8006".',
    );
    return [];
  }
  const fallbacks = readItems(reader, 'fallback_urls') ?? [];
  const port = reader.integer('port') ?? API_PORT;
  if (port < 1 || port > HIGHEST_PORT) {
    invalid(reader, 'port', `"port" must be 1 to ${HIGHEST_PORT}.`);
    return [];
  }
  const urls = [
    readUrl(reader, 'url', main, port),
    ...fallbacks.map((text) => readUrl(reader, 'fallback_urls', text, port)),
  ].filter((url) => url !== undefined);

  const isPortUnused = urls.length > 0 && urls.every((url) => url.port !== String(port));
  if (has(reader, 'port') && isPortUnused && [main, ...fallbacks].every(hasScheme)) {
    noEffect(reader, 'port', '"port" goes with a bare host name. Write it in the URL.');
  }
  return urls;
}

/** Salt's first driver took a bare host, and its second a full URL. */
function readUrl(reader: SettingsReader, key: string, text: string, port: number): URL | undefined {
  const full = hasScheme(text) ? text : `https://${withPort(text.replace(/\/$/, ''), port)}`;
  const url = URL.canParse(full) ? new URL(full) : undefined;
  const path = url?.href.slice(url.origin.length) ?? '';
  const isOrigin = url?.href.startsWith(url.origin) && /^\/(?:api2\/json\/?)?$/.test(path);
  if (!url || !isOrigin || !/^https?:$/.test(url.protocol)) {
    return invalid(
      reader,
      key,
      `"${key}" takes a host name, or a URL such as https://pve1.example.com:8006 with no path, query or password.`,
    );
  }
  return url;
}

function withPort(host: string, port: number): string {
  if (isIPv6(host)) return `[${host}]:${port}`;
  return /:\d+$/.test(host) ? host : `${host}:${port}`;
}

function readLogin(reader: SettingsReader): ProxmoxLogin | undefined {
  const user = reader.string('user');
  const password = reader.string('password');
  const token = reader.string('token');
  if (user === undefined) {
    return missing(reader, 'user', 'Proxmox needs "user". Set it, as in "user: cloudctl@pve".');
  }
  if (!/^[^\s:/]+@[\w.-]+$/.test(user)) {
    return invalid(
      reader,
      'user',
      '"user" must be NAME@REALM, such as cloudctl@pve. The id of a token belongs in "token".',
    );
  }

  // Given both, Salt's first driver took the password, and its second knew only tokens.
  const usesToken = token && (!password || hasScheme(reader.string('url') ?? ''));
  if (token && password) {
    const [used, unused] = usesToken ? ['token', 'password'] : ['password', 'token'];
    noEffect(reader, unused, `The provider logs in with "${used}". Remove "${unused}".`);
  }
  if (!usesToken) return password ? { user, password } : undefined;
  if (/^[\w.-]+=[!-~]+$/.test(token)) return { user, token };
  return invalid(reader, 'token', '"token" must be TOKENID=SECRET, without the user before it.');
}

function readTls(reader: SettingsReader): TlsSettings {
  // Salt handed `verify_ssl` to a library that also takes the path of a CA file there.
  const written = reader.raw('verify_ssl');
  const isPath = typeof written === 'string' && /[/.]/.test(written);
  const verify = isPath || (reader.boolean('verify_ssl') ?? true);
  const caFile = reader.path('ca_file') || (isPath ? reader.path('verify_ssl') : undefined);
  const fingerprints = (readItems(reader, 'fingerprints') ?? []).flatMap(
    (text) => readFingerprint(reader, text) ?? [],
  );

  if (has(reader, 'ca_file') && isPath) {
    noEffect(reader, 'verify_ssl', '"ca_file" names the CA file. Remove "verify_ssl".');
  }
  if (caFile && fingerprints.length > 0) {
    reader.error('fingerprints', 'Conflicting keys', 'Set a CA file or "fingerprints", not both.');
  } else if (!verify && (caFile || fingerprints.length > 0)) {
    const other = caFile ? 'ca_file' : 'fingerprints';
    const detail = `"verify_ssl" is false, so "${other}" would check nothing. Remove one of them.`;
    reader.error('verify_ssl', 'Conflicting keys', detail);
  }
  return { verify, caFile, fingerprints };
}

function readFingerprint(reader: SettingsReader, text: string): string | undefined {
  const digits = text.trim().replaceAll(':', '').toUpperCase();
  if (/^[\dA-F]{64}$/.test(digits)) return digits.replaceAll(/..(?!$)/g, '$&:');
  return invalid(
    reader,
    'fingerprints',
    `"${text}" is not a SHA-256 fingerprint. "pvenode cert info" shows that of a node.`,
  );
}

function readLimit(reader: SettingsReader, key: string): number | undefined {
  const limit = reader.integer(key);
  if (limit === undefined || limit >= 1) return limit;
  return invalid(reader, key, `"${key}" must be at least 1.`);
}

function readVmidRange(reader: SettingsReader): ProxmoxConnection['vmidRange'] {
  const text = reader.string('vmid_range');
  if (text === undefined) return undefined;
  const [first, last, ...rest] = text.split('-').map((end) => toVmid(end.trim()));
  if (first && last && first <= last && rest.length === 0) return { first, last };
  return invalid(
    reader,
    'vmid_range',
    `"vmid_range" must be FIRST-LAST, such as 1000-1999, within ${VMIDS.first} to ${VMIDS.last}.`,
  );
}
