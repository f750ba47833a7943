import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { recordTokenChange } from '../../app/audit/changes.ts';
import { localCaller } from '../../app/audit/local-caller.ts';
import { RECONCILER, type Caller, type Role } from '../../app/scope/caller.ts';
import type { Backend, RecordWrite } from '../../store/backend.ts';
import { RefusedError } from '../../base/refused.ts';
import { Table } from '../../store/records/table.ts';
import { awaitLease } from '../../store/await-lease.ts';

export interface TokenInfo extends Caller {
  /** The time is in ISO 8601. */
  createdAt: string;
}

export type TokenLimits = Pick<Caller, 'scope' | 'expiresAt'>;

/** docs/internals/stored-format.md describes this record. The key is the id inside the secret. */
interface StoredToken extends TokenInfo {
  sha256: string;
}

const TOKENS = new Table<StoredToken>('tokens');
const LEASE_KEY = 'tokens';

const SECRET = /^cloudctl_([\da-f]{12})_[\da-f]{64}$/;
const NAME = /^[a-z\d][a-z\d._-]{0,62}$/;
/** No stored token can have this name, since it has capitals. */
const ENVIRONMENT_CALLER: Caller = { name: 'CLOUDCTL_TOKEN', role: 'admin' };
const FIRST_NAME = 'admin';

/** A secret holds 256 random bits, so a slow hash would add nothing. */
function sha256(secret: string): Buffer {
  return createHash('sha256').update(secret).digest();
}

/** Release 0.1.0 would ignore a token's limits, so such a token has a hash that it cannot match. */
function hashOf(secret: string, { scope, expiresAt }: TokenLimits): Buffer {
  return sha256(scope || expiresAt ? `limited ${secret}` : secret);
}

export const hasExpired = ({ expiresAt }: TokenLimits): boolean =>
  expiresAt !== undefined && Date.parse(expiresAt) <= Date.now();

/** Nothing is cached, so a revocation holds for the next request to any daemon. */
export class Tokens {
  private readonly backend: Pick<Backend, 'store' | 'leases'>;
  private readonly environmentHash?: Buffer;

  /** `environmentToken` is an admin token that is never stored. Empty counts as unset. */
  constructor(backend: Pick<Backend, 'store' | 'leases'>, environmentToken?: string) {
    this.backend = backend;
    // A secret that was read from a file ends in a newline, which no header can carry.
    const secret = environmentToken?.trim();
    this.environmentHash = secret ? sha256(secret) : undefined;
  }

  /** Rejects when the store cannot be read, which is not the same as a wrong token. */
  async authenticate(secret: string): Promise<Caller | undefined> {
    const caller = await this.holderOf(secret);
    return caller && !hasExpired(caller) ? caller : undefined;
  }

  /** Gives the holder even of a token that has expired. */
  async holderOf(secret: string): Promise<Caller | undefined> {
    if (this.environmentHash && timingSafeEqual(sha256(secret), this.environmentHash)) {
      return ENVIRONMENT_CALLER;
    }
    const id = SECRET.exec(secret)?.[1];
    if (id === undefined) return undefined;
    const token = await TOKENS.get(this.backend.store, id);
    if (!token) return undefined;
    const { sha256: hash, createdAt: _createdAt, ...caller } = token;
    return timingSafeEqual(hashOf(secret, token), Buffer.from(hash, 'hex')) ? caller : undefined;
  }

  /** Resolves to the secret, which cannot be had again. Refuses a name that is bad or taken. */
  async create(name: string, role: Role, limits: TokenLimits = {}): Promise<string> {
    checkName(name);
    const { secret, writes } = mint(name, role, limits);
    await this.change((tokens) => {
      if (idOf(name, tokens) === undefined) return writes;
      throw new RefusedError(
        'request',
        `A token is named "${name}" already. Revoke it, or choose another name.`,
      );
    });
    return secret;
  }

  /** Lists the tokens, sorted by name. */
  async list(): Promise<TokenInfo[]> {
    const tokens = await TOKENS.all(this.backend.store);
    return [...tokens.values()]
      .map(({ sha256: _hash, ...info }) => info)
      .sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** Resolves to false when no token has the name. */
  revoke(name: string): Promise<boolean> {
    return this.change((tokens) => {
      const id = idOf(name, tokens);
      const token = id === undefined ? undefined : tokens.get(id);
      if (id === undefined || !token) return undefined;
      return [TOKENS.delete(id), ...recordTokenChange(localCaller(), 'revoke', token)];
    });
  }

  /**
   * Makes an admin token if nobody could otherwise get in. Of daemons that start together, one gets
   * the secret, and must show it.
   */
  async ensureFirst(): Promise<string | undefined> {
    if (this.environmentHash) return undefined;
    const { secret, writes } = mint(FIRST_NAME, 'admin');
    const isMade = await this.change((tokens) => (tokens.size === 0 ? writes : undefined));
    return isMade ? secret : undefined;
  }

  /** Reads and writes under one lease. Resolves to whether `decide` gave something to write. */
  private async change(
    decide: (tokens: Map<string, StoredToken>) => RecordWrite[] | undefined,
  ): Promise<boolean> {
    const { store, leases } = this.backend;
    const lease = await awaitLease(leases, LEASE_KEY);
    try {
      const writes = decide(await TOKENS.all(store));
      if (writes) await store.commit({ guards: [lease], writes });
      return writes !== undefined;
    } finally {
      await leases.release(lease);
    }
  }
}

/** The audit trail knows a caller only by its name, so no token may pass for another kind of caller. */
function checkName(name: string): void {
  const refusal = (why: string) =>
    new RefusedError('request', `"${name}" cannot name a token. ${why}`);
  if (name === RECONCILER)
    throw refusal('The audit trail calls the reconciler so. Choose another name.');
  if (name.includes('@'))
    throw refusal('In the audit trail, "@" marks a user of a host. Write "." or "-" in its place.');
  if (!NAME.test(name))
    throw refusal(
      'Use 1 to 63 lower-case letters, digits and "._-", starting with a letter or digit.',
    );
}

function mint(name: string, role: Role, limits: TokenLimits = {}) {
  const id = randomBytes(6).toString('hex');
  const secret = `cloudctl_${id}_${randomBytes(32).toString('hex')}`;
  const createdAt = new Date().toISOString();
  const hash = hashOf(secret, limits).toString('hex');
  const token = { name, role, ...limits, createdAt, sha256: hash };
  const writes = [TOKENS.put(id, token), ...recordTokenChange(localCaller(), 'create', token)];
  return { secret, writes };
}

function idOf(name: string, tokens: Map<string, StoredToken>): string | undefined {
  return [...tokens].find(([, token]) => token.name === name)?.[0];
}
