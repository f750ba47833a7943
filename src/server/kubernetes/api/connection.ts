import { setMaxListeners } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { text } from 'node:stream/consumers';
import { checkServerIdentity } from 'node:tls';
import type { Logger } from 'pino';
import { parseJson } from '../../../base/json.ts';
import { messageOf } from '../../../base/errors.ts';
import { HttpClient, type HttpRequest } from '../../../base/http.ts';
import { hideSecrets } from '../../../base/secrets.ts';
import { sleep } from '../../../base/time.ts';
import { PluginCredentials } from './credential-plugin.ts';
import { refusal, StatusReply } from './replies.ts';
import type { ApiSettings, Credential, SettingsReader } from './settings.ts';
import { ApiError } from './types.ts';

const SOCKETS = { idleMs: 10_000, connectMs: 10_000 };
const LONGEST_MESSAGE = 1000;
/** A request is sent this often to a server that is too busy for it. */
const MOST_TRIES = 3;
const LONGEST_RETRY_AFTER_MS = 60_000;

export interface ApiRequest {
  method: 'GET' | 'POST' | 'PATCH';
  path: string;
  query?: Record<string, string>;
  body?: object;
  /** The whole exchange must end within this time, the reading of the reply included. */
  timeoutMs: number;
  signal?: AbortSignal;
}

type ReplyReader<T> = (reply: IncomingMessage) => Promise<T>;

/** The server has turned a request away before it acted on it. */
class TooBusy extends ApiError {}

/** Sends requests to one address, each with the credential that the files hold at that moment. */
export class Connection {
  readonly url: string;
  private readonly readSettings: SettingsReader;
  private readonly log: Logger;
  private readonly closing = new AbortController();
  private readonly plugin = new PluginCredentials(this.closing.signal);
  private settings: ApiSettings;
  private settingsFault?: string;
  private pool?: { key: string; http: HttpClient };
  /** The server has asked, in a 429, to be sent nothing until this time. */
  private busyUntil = 0;

  constructor(readSettings: SettingsReader, log: Logger) {
    this.readSettings = readSettings;
    this.log = log;
    this.settings = readSettings();
    setMaxListeners(0, this.closing.signal);
    const { url, source, proxy, verify } = this.settings;
    this.url = url;
    log.info(
      { url, source, proxy: proxy && new URL(proxy).host },
      'Using a Kubernetes API server.',
    );
    if (!verify || url.startsWith('http:')) {
      log.warn({ url }, 'The API server is not verified, so whoever answers there is obeyed.');
    }
  }

  /** Hands a reply of 2xx to `read`. Rejects with an `ApiError` for any other, or for none. */
  async send<T>(request: ApiRequest, read: ReplyReader<T>): Promise<T> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.sendOnce(request, read);
      } catch (error) {
        if (!(error instanceof TooBusy) || tries === MOST_TRIES) throw error;
      }
    }
  }

  /** Ends every request, and a plugin that is running. */
  close(): void {
    this.closing.abort();
  }

  private async sendOnce<T>(request: ApiRequest, read: ReplyReader<T>): Promise<T> {
    const exchange = new AbortController();
    const end = () => exchange.abort();
    const causes = [this.closing.signal, request.signal];
    for (const cause of causes) cause?.addEventListener('abort', end);
    if (causes.some((cause) => cause?.aborted)) end();
    let timer: NodeJS.Timeout | undefined;
    try {
      const pauseMs = this.busyUntil - performance.now();
      if (pauseMs > 0) await sleep(pauseMs, exchange.signal);
      timer = setTimeout(end, request.timeoutMs);
      return await read(await this.open(request, exchange.signal));
    } catch (error) {
      if (error instanceof ApiError) throw error;
      const why = exchange.signal.aborted ? 'no whole answer came in time' : messageOf(error);
      throw new ApiError(`The API server at ${this.url} cannot be reached: ${why}.`);
    } finally {
      clearTimeout(timer);
      for (const cause of causes) cause?.removeEventListener('abort', end);
    }
  }

  private async open(
    request: ApiRequest,
    signal: AbortSignal,
    mayRetry = true,
  ): Promise<IncomingMessage> {
    const settings = this.currentSettings();
    const credential = settings.plugin ? await this.plugin.get(settings.plugin) : settings;
    const http = this.clientFor(settings, credential);
    const reply = await http.open({ ...encode(this.url, request, credential), signal });
    const { statusCode = 0 } = reply;
    if (statusCode >= 200 && statusCode < 300) return reply;

    const said = StatusReply.safeParse(parseJson(await text(reply))).data;
    if (statusCode === 401) {
      this.plugin.forget(credential);
      if (mayRetry) return this.open(request, signal, false);
    }
    const secrets = credential.token ? [credential.token] : [];
    if (said?.message) said.message = hideSecrets(said.message, secrets, LONGEST_MESSAGE);
    const error = refusal(statusCode, said);
    if (statusCode !== 429) throw error;
    const askedMs = 1000 * (Number(reply.headers['retry-after']) || 1);
    const until = performance.now() + Math.min(askedMs, LONGEST_RETRY_AFTER_MS);
    this.busyUntil = Math.max(this.busyUntil, until);
    throw new TooBusy(error.message, statusCode);
  }

  /** The last good settings stay in use while a file is half written. */
  private currentSettings(): ApiSettings {
    try {
      const fresh = this.readSettings();
      if (fresh.url !== this.url)
        throw new Error('Another address takes effect at the next start.');
      this.settings = fresh;
      this.settingsFault = undefined;
    } catch (fault) {
      const error = messageOf(fault);
      if (error !== this.settingsFault) {
        this.log.warn({ error }, 'The last good settings for the API server stay in use.');
      }
      this.settingsFault = error;
    }
    return this.settings;
  }

  /** A socket is bound to the certificates that opened it, so new ones need a new pool. */
  private clientFor(settings: ApiSettings, { keyPair }: Credential): HttpClient {
    const { proxy, verify, ca, serverName } = settings;
    const key = JSON.stringify([proxy, verify, ca, serverName, keyPair]);
    if (this.pool?.key === key) return this.pool.http;
    const http = new HttpClient({
      ...SOCKETS,
      proxy: proxy ?? false,
      trust: { verify, ca },
      tls: {
        ...keyPair,
        // Go trusts each certificate that it is given, also one that is no root.
        allowPartialTrustChain: true,
        ...(serverName && {
          servername: isIP(serverName) ? undefined : serverName,
          checkServerIdentity: (_, certificate) => checkServerIdentity(serverName, certificate),
        }),
      },
    });
    this.pool = { key, http };
    return http;
  }
}

function encode(
  url: string,
  { method, path, query, body }: ApiRequest,
  { token }: Credential,
): Omit<HttpRequest, 'signal'> {
  const headers: HttpRequest['headers'] = { accept: 'application/json', 'user-agent': 'cloudctl' };
  if (token) headers.authorization = `Bearer ${token}`;
  if (body) {
    headers['content-type'] = `application/${method === 'PATCH' ? 'merge-patch+json' : 'json'}`;
  }
  const search = query ? `?${new URLSearchParams(query).toString()}` : '';
  return { method, url: `${url}${path}${search}`, headers, body: body && JSON.stringify(body) };
}
