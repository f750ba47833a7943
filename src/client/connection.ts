import { DaemonError } from './error.ts';
import type { ClientOptions } from './options.ts';
import { ClientBackoff, RetryableFailure } from './retry.ts';
import type { Problem } from './types.ts';
import { Silence, Watchdog } from './watchdog.ts';

const JSON_TYPE = 'application/json';
/** A daemon that is busy, stopping or without its store. */
const PASSING_PROBLEMS = [429, 503];
/** A proxy that cannot get through to the daemon. */
const PROXY_FAILURES = [429, 502, 503, 504];
/** The connection was made, so the request may have arrived. */
const LOST_REPLIES = ['ECONNRESET', 'EPIPE', 'UND_ERR_SOCKET', 'UND_ERR_HEADERS_TIMEOUT'];

export interface Call {
  /** Relative, as `v1/runs`. */
  path: string;
  /** Makes it a POST. It must be safe to repeat. */
  body?: object;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** These two beat the connection's own. */
  retryMs?: number;
  silenceMs?: number;
}

/** HTTP to one daemon. */
export class DaemonConnection {
  readonly retryMs: number;
  readonly silenceMs: number;
  readonly #base: URL;
  /** A `#` field keeps the token out of a program's `console.log(client)`, which `private` would not. */
  readonly #token: string;
  /** Until something has been there, a failure to connect means a wrong URL, not an outage. */
  #wasReached = false;

  constructor({ url, token, retryMs = 60_000, silenceMs = 30_000 }: ClientOptions) {
    // The messages quote neither: a URL may hold a password.
    if (!isDaemonUrl(url)) {
      throw new TypeError('"url" must be an http or https URL with no user, password or query.');
    }
    if (!isToken(token)) throw new TypeError('"token" must be a token of the daemon.');
    if (!(retryMs >= 0)) throw new RangeError('"retryMs" must be 0 or more.');
    if (!(silenceMs > 0)) throw new RangeError('"silenceMs" must be more than 0.');
    this.#base = new URL(url);
    if (!this.#base.pathname.endsWith('/')) this.#base.pathname += '/';
    this.#token = token.trim();
    this.retryMs = retryMs;
    this.silenceMs = silenceMs;
  }

  /** Resolves to the answer, after as many attempts as it takes and `retryMs` allows. */
  json<Answer>(call: Call): Promise<Answer> {
    return this.#persist(call, () => this.#attempt<Answer>(call));
  }

  /** As `json`, for an answer of that media type which is not to be parsed. */
  text(call: Call, type: string): Promise<string> {
    return this.#persist(call, () => this.#readAll(call, type));
  }

  async #persist<Answer>(call: Call, attempt: () => Promise<Answer>): Promise<Answer> {
    const backoff = new ClientBackoff(call.retryMs ?? this.retryMs);
    for (;;) {
      try {
        return await attempt();
      } catch (error) {
        await backoff.pauseAfter(error, call.signal);
      }
    }
  }

  /** One attempt: the text of a successful answer of that media type, as it arrives. */
  async *read(call: Call, type: string): AsyncGenerator<string> {
    const watchdog = new Watchdog(call.silenceMs ?? this.silenceMs, call.signal);
    try {
      const response = await watchdog.watch(this.#send(call, type, watchdog.signal));
      this.#wasReached = true;
      if (!response.ok || !response.body || !hasType(response, type)) {
        throw await watchdog.watch(this.#refusalIn(response));
      }
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (;;) {
        const { done, value } = await watchdog.watch(reader.read());
        if (done) return;
        yield value;
      }
    } catch (error) {
      call.signal?.throwIfAborted();
      if (error instanceof DaemonError || error instanceof RetryableFailure) throw error;
      throw this.#lossOf(error);
    } finally {
      watchdog.close();
    }
  }

  unreachable(why: string, cause?: unknown): DaemonError {
    const message = `No cloudctl daemon answers at ${this.#base.href}: ${why}.`;
    return new DaemonError('unreachable', message, { cause });
  }

  async #readAll(call: Call, type: string): Promise<string> {
    let text = '';
    for await (const part of this.read(call, type)) text += part;
    return text;
  }

  async #attempt<Answer>(call: Call): Promise<Answer> {
    const text = await this.#readAll(call, JSON_TYPE);
    try {
      return JSON.parse(text) as Answer;
    } catch (error) {
      throw new RetryableFailure(this.unreachable('the answer was cut short', error));
    }
  }

  #send({ path, body, headers }: Call, accept: string, signal: AbortSignal): Promise<Response> {
    return fetch(new URL(path, this.#base), {
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
      headers: {
        accept,
        authorization: `Bearer ${this.#token}`,
        ...(body && { 'content-type': JSON_TYPE }),
        ...headers,
      },
      // A map goes only where it was sent.
      redirect: 'manual',
      signal,
    });
  }

  async #refusalIn(response: Response): Promise<DaemonError | RetryableFailure> {
    const { status, headers } = response;
    const retryAfterMs = 1000 * (Number(headers.get('retry-after')) || 0);
    if (!hasType(response, 'application/problem+json')) {
      const type = headers.get('content-type') ?? 'no content type';
      const error = this.unreachable(`the answer was HTTP ${status} with ${type}`);
      return PROXY_FAILURES.includes(status) ? new RetryableFailure(error, retryAfterMs) : error;
    }
    const problem = (await response.json()) as Problem;
    const error = new DaemonError('refused', problem.detail, { problem });
    return PASSING_PROBLEMS.includes(status) ? new RetryableFailure(error, retryAfterMs) : error;
  }

  #lossOf(failure: unknown): DaemonError | RetryableFailure {
    // `fetch` says only "fetch failed", and keeps the reason in `cause`.
    const reason = (failure instanceof Error && failure.cause) || failure;
    const { code = '', message } = reason as Error & { code?: string };
    if (reason instanceof Silence || LOST_REPLIES.includes(code)) this.#wasReached = true;
    const error = this.unreachable((message || code).trim(), reason);
    return this.#wasReached ? new RetryableFailure(error) : error;
  }
}

export function isDaemonUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, username, password, search } = new URL(text);
  return ['http:', 'https:'].includes(protocol) && !username && !password && !search;
}

/** `fetch` would quote a token that cannot be a header in its error. */
export function isToken(text: string | undefined): text is string {
  return /^[ -~]+$/.test(text?.trim() ?? '');
}

function hasType({ headers }: Response, type: string): boolean {
  return headers.get('content-type')?.startsWith(type) ?? false;
}
