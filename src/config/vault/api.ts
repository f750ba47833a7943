/** Sends calls to Vault, with the retries and redirects of Salt's client. */
import { text } from 'node:stream/consumers';
import { messageOf } from '../../base/errors.ts';
import { HttpClient, Unsent, Untrusted } from '../../base/http.ts';
import { hideSecrets } from '../../base/secrets.ts';
import { sleep } from '../../base/time.ts';
import type { VaultSettings } from './settings.ts';

const IDLE_MS = 4000;
const MOST_REDIRECTS = 3;
const TOO_MANY_REQUESTS = 429;
const MESSAGE_LENGTH = 200;
/** Salt's pauses follow the Fibonacci numbers, which grow by this. */
const GOLDEN_RATIO = 1.618;

/** No secret can be read for now. The message is a clause that quotes no secret. */
export class VaultUnavailable extends Error {}

export interface VaultCall {
  path: string;
  token?: string;
  /** A call with a body is a POST. */
  body?: object;
}

export interface VaultReply {
  status: number;
  data?: Record<string, unknown>;
  auth?: Record<string, unknown>;
  /** The status and Vault's own errors, as in `403 (permission denied)`. */
  summary: string;
}

interface Exchange {
  status: number;
  body: string;
  location?: string;
  retryAfter?: string;
}

export class VaultApi {
  private readonly settings: VaultSettings;
  private readonly http: HttpClient;

  constructor(settings: VaultSettings) {
    const { trust, client } = settings;
    this.settings = settings;
    this.http = new HttpClient({ idleMs: IDLE_MS, connectMs: client.connectTimeout * 1000, trust });
  }

  /** Resolves to a success or a refusal of this one call, and otherwise rejects. */
  async call(call: VaultCall): Promise<VaultReply> {
    const { url, client } = this.settings;
    for (let retries = 0; ; retries++) {
      const outcome = await this.follow(call).catch((error: Error) => error);
      if (retries < client.maxRetries && this.isWorthRetrying(call, outcome)) {
        await sleep(this.pauseAfter(outcome, retries) * 1000);
        continue;
      }
      if (outcome instanceof Error) {
        const advice = outcome instanceof Untrusted ? '. Name its authority in "verify"' : '';
        throw new VaultUnavailable(
          `Vault at ${url} cannot be asked: ${messageOf(outcome)}${advice}`,
        );
      }
      const reply = this.replyOf(call, outcome);
      if (reply.status < 500 && reply.status !== TOO_MANY_REQUESTS) return reply;
      throw new VaultUnavailable(`Vault at ${url} answered ${reply.summary}`);
    }
  }

  private isWorthRetrying({ body }: VaultCall, outcome: Exchange | Error): boolean {
    const { retryPost, retryStatus } = this.settings.client;
    const mayRepeat = body === undefined || retryPost;
    if (!(outcome instanceof Error)) {
      const { status } = outcome;
      return status === TOO_MANY_REQUESTS || (mayRepeat && retryStatus.includes(status));
    }
    if (outcome instanceof Untrusted || outcome instanceof VaultUnavailable) return false;
    return mayRepeat || outcome instanceof Unsent;
  }

  private pauseAfter(outcome: Exchange | Error, retries: number): number {
    const { backoff, retryAfterMax } = this.settings.client;
    const asked = outcome instanceof Error ? NaN : Number(outcome.retryAfter);
    if (retryAfterMax !== undefined && asked > 0) return Math.min(asked, retryAfterMax);
    const pause = 2 * backoff.factor * GOLDEN_RATIO ** retries + Math.random() * backoff.jitter;
    return Math.min(pause, backoff.max);
  }

  /** A standby node that does not forward a call redirects it to the active one. */
  private async follow(call: VaultCall): Promise<Exchange> {
    let url = new URL(`${this.settings.url}/v1/${call.path}`);
    for (let redirects = 0; ; redirects++) {
      const exchange = await this.send(url, call);
      const { status, location } = exchange;
      if (![307, 308].includes(status) || !location || redirects === MOST_REDIRECTS)
        return exchange;
      const next = new URL(location, url);
      if (next.protocol !== 'https:' && next.protocol !== url.protocol) {
        throw new VaultUnavailable(`it redirects to ${next.origin}, which is not encrypted`);
      }
      url = next;
    }
  }

  private async send(url: URL, { token, body }: VaultCall): Promise<Exchange> {
    const { namespace, client } = this.settings;
    const seconds = client.connectTimeout + client.readTimeout;
    const signal = AbortSignal.timeout(Math.ceil(seconds * 1000));
    try {
      const reply = await this.http.open({
        method: body ? 'POST' : 'GET',
        url: url.href,
        headers: {
          'content-type': 'application/json',
          'x-vault-request': 'true',
          ...(namespace && { 'x-vault-namespace': namespace }),
          ...(token && { 'x-vault-token': token }),
        },
        body: body && JSON.stringify(body),
        signal,
      });
      const { location, 'retry-after': retryAfter } = reply.headers;
      return { status: reply.statusCode ?? 0, body: await text(reply), location, retryAfter };
    } catch (error) {
      // To wait that long again would hold every run up for minutes.
      throw signal.aborted ? new VaultUnavailable(`no answer came in ${seconds} s`) : error;
    }
  }

  /** Only `errors` is ever quoted, and some releases of Vault repeat a wrong credential there. */
  private replyOf({ token = '', body = {} }: VaultCall, exchange: Exchange): VaultReply {
    const { status } = exchange;
    const { data, auth, errors } = parseObject(exchange.body);
    const said = Array.isArray(errors) ? errors.join(', ') : '';
    const words = hideSecrets(said, [token, ...Object.values(body).map(String)], MESSAGE_LENGTH)
      .replace(/\d+ errors? occurred:|\*/g, '')
      .trim()
      .replace(/\s*\n\s*/g, ', ');
    const summary = words ? `${status} (${words})` : `${status}`;
    return { status, data: objectOf(data), auth: objectOf(auth), summary };
  }
}

export const objectOf = (value: unknown): Record<string, unknown> | undefined =>
  typeof value === 'object' && value !== null ? (value as Record<string, unknown>) : undefined;

function parseObject(body: string): Record<string, unknown> {
  try {
    return objectOf(JSON.parse(body)) ?? {};
  } catch {
    return {};
  }
}
