export interface Token {
  value: string;
  expiresAt: number;
  /** The project that user credentials bill their calls to. */
  quotaProject?: string;
}

/** Fetches a new token. Rejects with a DriverError. */
export type Credential = () => Promise<Token>;

const RENEW_EARLY_MS = 5 * 60_000;

/** One token for all calls, renewed before it expires and fetched by one caller at a time. */
export class TokenCache {
  private readonly credential: Credential;
  private current?: { token: Token; renewAt: number };
  private fetching?: Promise<Token>;

  constructor(credential: Credential) {
    this.credential = credential;
  }

  async get(): Promise<Token> {
    if (this.current && Date.now() < this.current.renewAt) return this.current.token;
    this.fetching ??= this.fetch().finally(() => (this.fetching = undefined));
    return this.fetching;
  }

  /** Many calls may report the same refused token; only the first causes a renewal. */
  discard(token: Token): void {
    if (this.current?.token === token) this.current = undefined;
  }

  private async fetch(): Promise<Token> {
    const token = await this.credential();
    const lifetime = token.expiresAt - Date.now();
    this.current = { token, renewAt: token.expiresAt - Math.min(RENEW_EARLY_MS, lifetime / 2) };
    return token;
  }
}
