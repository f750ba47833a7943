/** Finds the values of Salt's `vault` driver in the KV engine, of version 1 or 2. */
import { childOf, fromObject, isNull, type Node } from '../yaml/tree.ts';
import { objectOf } from './api.ts';
import type { VaultSession } from './session.ts';

/** Other engines make a new credential at each read, so a worker would never see the planned one. */
const KV_TYPES = new Set<unknown>(['kv', 'generic', 'cubbyhole']);

interface Mount {
  /** It ends in a slash. */
  path: string;
  type: unknown;
  isVersioned: boolean;
}

/** A string says why a secret cannot be read, and undefined that there is none. */
type Secret = Record<string, unknown> | string | undefined;

/** Reads each secret once, however many of its fields are wanted. It takes one call at a time. */
export class KvReader {
  private readonly session: VaultSession;
  private readonly mounts: Mount[] = [];
  private readonly secrets = new Map<string, Secret>();

  constructor(session: VaultSession) {
    this.session = session;
  }

  /** `key` is `PATH/FIELD`, `PATH?FIELD`, or the path of a whole secret. A string says why it has no value. */
  async get(key: string): Promise<Node | string> {
    const [, path, separator, field] =
      /^([^?#]+)(\?)([^?]+)$/.exec(key) ?? /^([^?#]+)(\/)([^?/]+)$/.exec(key) ?? [];
    if (!path || !field) return 'a key of Vault has the form MOUNT/PATH/FIELD or MOUNT/PATH?FIELD';

    const secret = await this.read(path);
    if (typeof secret === 'string') return secret;
    if (secret) {
      if (Object.hasOwn(secret, field)) return nodeOf(secret[field]);
      return `the secret ${path} has no field "${field}"`;
    }
    const whole = separator === '/' && !field.includes('#') ? await this.read(key) : undefined;
    if (whole === undefined) return `Vault has no secret at ${path}`;
    return typeof whole === 'string' ? whole : nodeOf(whole);
  }

  private async read(written: string): Promise<Secret> {
    const path = written.replace(/^\/+|\/+$/g, '');
    if (!this.secrets.has(path)) this.secrets.set(path, await this.fetch(path));
    return this.secrets.get(path);
  }

  private async fetch(path: string): Promise<Secret> {
    const mount = await this.mountOf(path);
    if (mount && !KV_TYPES.has(mount.type)) {
      return `${mount.path} is an engine of the type "${String(mount.type)}", and cloudctl reads only KV`;
    }
    const actual = mount?.isVersioned ? versionedPath(mount, path) : path;
    const { status, data, summary } = await this.session.call(actual);
    if (status === 404) return undefined;
    const secret = mount?.isVersioned ? objectOf(data?.data) : data;
    if (status === 200 && secret) return secret;
    const advice = status === 403 ? '. Check that the token is valid, and may read that path' : '';
    return `Vault at ${this.session.settings.url} answered ${summary} to a read of ${actual}${advice}`;
  }

  /** As in Salt, a path whose mount Vault does not tell is read as it is written. */
  private async mountOf(path: string): Promise<Mount | undefined> {
    const known = this.mounts.find((mount) => `${path}/`.startsWith(mount.path));
    if (known) return known;
    const { data } = await this.session.call(`sys/internal/ui/mounts/${path}`);
    if (typeof data?.path !== 'string') return undefined;
    const isVersioned = objectOf(data.options)?.version === '2';
    const mount = { path: data.path, type: data.type, isVersioned };
    this.mounts.push(mount);
    return mount;
  }
}

/** Salt takes a path that has `data` or `metadata` in its place already for the same secret. */
function versionedPath(mount: Mount, path: string): string {
  const within = path.slice(mount.path.length).replace(/^(data|metadata)(\/|$)/, '');
  return `${mount.path}data${within && `/${within}`}`;
}

function nodeOf(value: unknown): Node | string {
  if (hasLostDigits(value)) return 'it holds a number too long to read exactly. Store it as text';
  try {
    const node = childOf(fromObject({ value }), 'value');
    return node && !isNull(node) ? node : 'its value in Vault is null';
  } catch {
    return 'its value in Vault nests too deeply';
  }
}

function hasLostDigits(value: unknown): boolean {
  if (typeof value === 'number') return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return Object.values(objectOf(value) ?? {}).some(hasLostDigits);
}
