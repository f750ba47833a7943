/** Reads Salt's `vault` option, in the form of Salt 3007 and saltext-vault, and in the older one. */
import { formatPlace } from '../../base/diagnostic.ts';
import type { TlsTrust } from '../../base/http.ts';
import { readText, resolvePath } from '../files/read.ts';
import { RecordReader } from '../keys/reader.ts';
import { NOWHERE } from '../model/report.ts';
import { childOf, EMPTY, isNull, type Node } from '../yaml/tree.ts';

export interface VaultSettings {
  /** It does not end in a slash. */
  url: string;
  namespace?: string;
  trust: TlsTrust;
  login: { token: string } | AppRole;
  /** Without this, no token is renewed. */
  renewal?: { minimumTtl: number; increment?: string };
  client: ClientSettings;
}

export interface AppRole {
  mount: string;
  roleId: string;
  secretId?: string;
}

/** Each time is in seconds. */
export interface ClientSettings {
  connectTimeout: number;
  readTimeout: number;
  maxRetries: number;
  backoff: { factor: number; max: number; jitter: number };
  retryPost: boolean;
  retryStatus: unknown[];
  /** The longest `Retry-After` to wait for. Without this, the header is not followed. */
  retryAfterMax?: number;
}

/**
 * The keys of each section. Those after the bar change no value that a master reads for itself:
 * they are about what it issues to minions, about caches, or about writes.
 */
const KEYS = {
  vault: `auth server client url verify namespace | driver patch cache config_location issue
    issue_params keys metadata policies policies_cache_time policies_refresh_pillar role_name`,
  server: 'url verify namespace | url_alts',
  auth: `method token role_id secret_id approle_mount token_lifecycle | approle_name ttl uses
    token_backend allow_minion_override`,
  token_lifecycle: 'minimum_ttl renew_increment',
  client: `connect_timeout read_timeout max_retries backoff_factor backoff_max backoff_jitter
    retry_post retry_status respect_retry_after retry_after_max`,
};

const SECONDS: Record<string, number> = { m: 60, h: 3600, d: 86_400 };
const PEM = '-----BEGIN CERTIFICATE';

/** A string says why the settings cannot be used. It quotes no credential. */
export function readVaultSettings(
  node: Node | undefined,
  directory: string,
): VaultSettings | string {
  if (node?.kind !== 'mapping') {
    return `neither the main file nor the master's has "vault", with "server.url" and "auth"`;
  }
  const readers: RecordReader[] = [];
  // Each section has a reader of its own, so that a failed lookup counts only where it is used.
  function open(name: keyof typeof KEYS, section: Node | undefined): RecordReader {
    const reader = new RecordReader(section?.kind === 'mapping' ? section : EMPTY, directory);
    if (section && section.kind !== 'mapping' && !isNull(section)) {
      reader.error(name, 'Wrong type', `"${name}" must be a mapping.`);
    }
    refuseUnknownKeys(reader, name);
    readers.push(reader);
    return reader;
  }
  const vault = open('vault', node);
  const server = open('server', childOf(node, 'server'));
  const auth = childOf(node, 'auth');
  // As in Salt, a key in its older place beats the one under `server`.
  const holderOf = (key: string) => (vault.keys().includes(key) ? vault : server);

  const settings = {
    url: readUrl(holderOf('url')),
    namespace: holderOf('namespace').string('namespace'),
    trust: readTrust(holderOf('verify'), directory),
    login: readLogin(open('auth', auth)),
    renewal: readRenewal(open('token_lifecycle', childOf(auth, 'token_lifecycle'))),
    client: readClient(open('client', childOf(node, 'client'))),
  };
  const fault = readers
    .flatMap((reader) => reader.findings())
    .find(({ severity }) => severity === 'error');
  const { url, login } = settings;
  if (!fault && url && login) return { ...settings, url, login };
  const lack = url ? '"auth.token", or "auth.method: approle" with "auth.role_id"' : '"server.url"';
  const detail = fault?.detail.replace(/\.$/, '') ?? `It needs ${lack}`;
  const at = fault?.at && fault.at !== NOWHERE ? fault.at : node.at;
  return `"vault" at ${formatPlace(at)} cannot be used. ${detail}`;
}

/** A later Salt may have given such a key a meaning, so it is not passed over. */
function refuseUnknownKeys(section: RecordReader, name: keyof typeof KEYS): void {
  const known: string[] = KEYS[name].match(/\w+/g) ?? [];
  for (const key of section.keys().filter((one) => !known.includes(one))) {
    const advice = section.suggest(key, known) || ' Remove it.';
    section.error(key, 'Unknown key', `cloudctl knows no "${key}" under "${name}".${advice}`);
  }
}

function readUrl(reader: RecordReader): string | undefined {
  const text = reader.string('url')?.trim();
  if (text === undefined) return undefined;
  if (/^https?:\/\/[^@?#]+$/i.test(text) && URL.canParse(text)) return text.replace(/\/+$/, '');
  const detail = '"url" must have the form https://HOST:PORT, with no login or query.';
  reader.error('url', 'Invalid value', detail);
  return undefined;
}

/** `verify` is a switch, the path of a file of authorities, or the PEM text of one. */
function readTrust(reader: RecordReader, directory: string): TlsTrust {
  const written = reader.raw('verify');
  if (typeof written !== 'string' || /^(true|false)$/i.test(written)) {
    return { verify: reader.boolean('verify') ?? true };
  }
  const ca = written.trim().startsWith(PEM) ? written : readText(resolvePath(directory, written));
  if (typeof ca === 'string' && ca.includes(PEM)) return { verify: true, ca };
  const problem = typeof ca === 'string' ? 'it holds no certificate' : ca.problem;
  const detail = `"verify" must be True, False, a PEM certificate or a file of them: ${problem}.`;
  reader.error('verify', 'Invalid value', detail);
  return { verify: true };
}

function readLogin(auth: RecordReader): VaultSettings['login'] | undefined {
  const method = auth.string('method') ?? 'token';
  const credential = (key: string) => auth.string(key)?.trim() || undefined;
  if (method === 'token') {
    const token = credential('token');
    return token === undefined ? undefined : { token };
  }
  if (method === 'approle') {
    const [roleId, secretId] = [credential('role_id'), credential('secret_id')];
    const mount = auth.string('approle_mount') ?? 'approle';
    return roleId === undefined ? undefined : { mount, roleId, secretId };
  }
  const reason =
    method === 'wrapped_token'
      ? ' A wrapped token can be opened once, and each command and worker would need it.'
      : '';
  auth.error('method', 'Invalid value', `"method" must be "token" or "approle".${reason}`);
  return undefined;
}

function readRenewal(lifecycle: RecordReader): VaultSettings['renewal'] {
  if (lifecycle.raw('renew_increment') === false) return undefined;
  return { minimumTtl: readMinimumTtl(lifecycle), increment: lifecycle.string('renew_increment') };
}

function readMinimumTtl(lifecycle: RecordReader): number {
  const text = lifecycle.string('minimum_ttl') ?? '10';
  const [, count, unit = ''] = /^(\d+(?:\.\d+)?)([smhd]?)$/.exec(text) ?? [];
  if (count === undefined) {
    const detail = '"minimum_ttl" must be a time such as 30, 10m or 1h.';
    lifecycle.error('minimum_ttl', 'Invalid value', detail);
  }
  return Number(count) * (SECONDS[unit] ?? 1);
}

/** The defaults and the caps are saltext-vault's. */
function readClient(client: RecordReader): ClientSettings {
  const capped = (key: string, usual: number, most: number) =>
    Math.max(0, Math.min(client.number(key) ?? usual, most));
  // An empty key means something else than an absent one.
  const isSet = (key: string) => client.keys().includes(key);
  const retryAfterMax = capped('retry_after_max', isSet('retry_after_max') ? 21_600 : 60, 21_600);
  return {
    connectTimeout: capped('connect_timeout', 0, 21_600) || 9.2,
    readTimeout: capped('read_timeout', 0, 21_600) || 30,
    maxRetries: capped('max_retries', 5, 10),
    backoff: {
      factor: capped('backoff_factor', 0.1, 3),
      max: capped('backoff_max', 10, 60),
      jitter: capped('backoff_jitter', 0.2, 5),
    },
    retryPost: client.boolean('retry_post') ?? false,
    retryStatus: isSet('retry_status')
      ? (client.list('retry_status') ?? [])
      : [412, 500, 502, 503, 504],
    retryAfterMax: client.boolean('respect_retry_after') === false ? undefined : retryAfterMax,
  };
}
