/**
 * The one HTTP client, for clouds, webhooks and downloads. It is built on Node's own, which costs
 * less to load and to call than the alternatives, follows no redirect and refuses no port.
 */
import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import net from 'node:net';
import tls from 'node:tls';
import { messageOf } from './errors.ts';
import { proxyFor, tunnel } from './proxy.ts';

export interface HttpRequest {
  method: string;
  url: string;
  headers: Record<string, string>;
  body?: string;
  /** This is the only limit on how long the whole exchange may take. */
  signal: AbortSignal;
}

export interface HttpReply {
  status: number;
  /** The reason phrase. Some servers give the text of an error only here. */
  reason: string;
  body: Buffer;
}

/** Rejects when no whole reply came: with `Unsent` if no byte of the request can have left. */
export type Transport = (request: HttpRequest) => Promise<HttpReply>;

/** The request certainly reached nobody, so even a write is safe to send again. */
export class Unsent extends Error {}

/** The request was held back because the server's certificate does not meet the `TlsTrust`. */
export class Untrusted extends Unsent {}

export interface TlsTrust {
  /** Whether a certificate that is not pinned must be signed by a trusted authority. */
  verify: boolean;
  /** PEM text that takes the place of the system's authorities. */
  ca?: string;
  /** SHA-256, with or without colons. If there are any, they alone decide. */
  fingerprints?: string[];
}

export interface HttpClientOptions {
  /** An idle socket is closed after this long, which should be before the server would close it. */
  idleMs: number;
  /** Without this, only the request's signal limits the time to connect. */
  connectMs?: number;
  /** Without this, Node checks certificates in its usual way. */
  trust?: TlsTrust;
  /** These go to each TLS connection, such as a client certificate. */
  tls?: tls.ConnectionOptions;
  /** This takes the place of the environment's proxy. With `false`, none is used. */
  proxy?: string | false;
}

/** What an agent is told when a request needs a new socket. */
interface Destination {
  host: string;
  port: number | string;
  /** The request's signal. Node does not pass it on under its own name. */
  abandoned: AbortSignal;
}

export class HttpClient {
  private readonly options: HttpClientOptions;
  private readonly agents: Record<'http' | 'https', http.Agent>;

  constructor(options: HttpClientOptions) {
    this.options = options;
    this.agents = { http: this.newAgent('http'), https: this.newAgent('https') };
  }

  readonly send: Transport = async (request) => {
    const reply = await this.open(request);
    const chunks: Buffer[] = [];
    await once(
      reply.on('data', (chunk: Buffer) => chunks.push(chunk)),
      'end',
    );
    const { statusCode = 0, statusMessage = '' } = reply;
    return { status: statusCode, reason: statusMessage, body: Buffer.concat(chunks) };
  };

  /** Resolves as soon as the headers have come. The caller must read or destroy the body. */
  open({ url: written, body, ...options }: HttpRequest): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      const url = new URL(written);
      const [{ request }, agent] =
        url.protocol === 'https:' ? [https, this.agents.https] : [http, this.agents.http];
      const settings = { ...options, agent, abandoned: options.signal };

      let hasSocket = false;
      const fail = (error: unknown) =>
        reject(hasSocket || error instanceof Unsent ? error : new Unsent(messageOf(error)));
      request(url, settings, resolve)
        .on('socket', () => (hasSocket = true))
        .on('error', fail)
        .on('close', () => fail(new Error('the connection closed without an answer')))
        // The body goes in one piece, since some servers refuse a chunked one.
        .end(body);
    });
  }

  /** A request gets its socket only once that is connected and trusted. */
  private newAgent(scheme: 'http' | 'https'): http.Agent {
    const { Agent } = scheme === 'https' ? https : http;
    const createConnection = (
      destination: Destination,
      done: (error: Error | null, socket?: net.Socket) => void,
    ) => {
      this.connect(scheme, destination).then((socket) => done(null, socket), done);
    };
    const pooling = { keepAlive: true, maxFreeSockets: 1024, timeout: this.options.idleMs };
    return Object.assign(new Agent(pooling), { createConnection });
  }

  private async connect(scheme: 'http' | 'https', destination: Destination): Promise<net.Socket> {
    const { host, abandoned } = destination;
    const port = Number(destination.port);
    const { connectMs } = this.options;
    abandoned.throwIfAborted();

    // This signal cannot abort once the socket is open, because later requests will share it.
    const connecting = new AbortController();
    const { signal } = connecting;
    const abandon = () => connecting.abort(abandoned.reason);
    const giveUp = () => connecting.abort(new Error('the connection timed out'));
    abandoned.addEventListener('abort', abandon);
    const timer = connectMs === undefined ? undefined : setTimeout(giveUp, connectMs);
    try {
      const target = `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
      const proxy = this.options.proxy ?? proxyFor(new URL(`${scheme}://${target}`));
      const through = proxy ? await tunnel(proxy, target, signal) : undefined;
      if (scheme === 'https')
        return await connectTls({ host, port, through }, this.options, signal);
      return through ?? (await whenOpen(net.connect({ host, port }), 'connect', signal));
    } finally {
      clearTimeout(timer);
      abandoned.removeEventListener('abort', abandon);
    }
  }
}

interface TlsTarget {
  host: string;
  port: number;
  through?: net.Socket;
}

/** No TLS session is resumed, so every connection shows its certificate. */
async function connectTls(
  { host, port, through }: TlsTarget,
  { trust, tls: extras }: HttpClientOptions,
  signal: AbortSignal,
) {
  const socket = tls.connect({
    host,
    port,
    socket: through,
    servername: net.isIP(host) ? undefined : host,
    ...extras,
    // With a trust of our own, `objectionTo` judges the certificate in Node's place.
    ...(trust && { ca: trust.ca, rejectUnauthorized: false }),
  });
  await whenOpen(socket, 'secureConnect', signal);
  const objection = trust && objectionTo(socket, trust);
  if (!objection) return socket;
  socket.destroy();
  throw new Untrusted(objection);
}

async function whenOpen(socket: net.Socket, event: string, signal: AbortSignal) {
  // An error must not end the process while no request has taken the socket yet.
  socket.setNoDelay().on('error', () => undefined);
  try {
    await once(socket, event, { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    throw signal.reason ?? error;
  }
}

const bareHex = (fingerprint: string) => fingerprint.replaceAll(':', '').toUpperCase();

function objectionTo(socket: tls.TLSSocket, trust: TlsTrust): string | undefined {
  const { verify, fingerprints = [] } = trust;
  const shown = socket.getPeerX509Certificate()?.fingerprint256 ?? 'none';
  if (fingerprints.length > 0) {
    if (fingerprints.map(bareHex).includes(bareHex(shown))) return undefined;
    return `its certificate's fingerprint (${shown}) is not one that is pinned`;
  }
  if (!verify || socket.authorized) return undefined;
  return `its certificate is not trusted (${String(socket.authorizationError)}; fingerprint ${shown})`;
}
