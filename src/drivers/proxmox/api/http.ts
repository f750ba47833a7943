import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import type { Duplex } from 'node:stream';
import tls from 'node:tls';
import { messageOf } from '../../contract/errors.ts';
import { proxyFor } from '../../../base/proxy.ts';
import { tunnel } from './tunnel.ts';

export interface HttpRequest {
  method: string;
  url: string;
  headers: Record<string, string>;
  body?: string;
  signal: AbortSignal;
}

export interface HttpReply {
  status: number;
  /** Servers from before 2025 give the text of an error only here. */
  reason: string;
  body: string;
}

/** Rejects when no whole reply came: with `Unsent` if no byte of the request can have left. */
export type Transport = (request: HttpRequest) => Promise<HttpReply>;

export class Unsent extends Error {}

export class Untrusted extends Unsent {}

export interface Trust {
  /** Whether a certificate that is not pinned must be signed by a trusted authority. */
  verify: boolean;
  /** PEM text that takes the place of the system's authorities. */
  ca?: string;
  /** SHA-256, with or without colons. If there are any, they alone decide. */
  fingerprints?: string[];
}

const CONNECT_TIMEOUT_MS = 10_000;
// pveproxy closes a socket after five idle seconds, and a write that met that would be in doubt.
const AGENT_OPTIONS = { keepAlive: true, timeout: 3000 };

const bareHex = (fingerprint: string) => fingerprint.replaceAll(':', '').toUpperCase();

function objectionTo(socket: tls.TLSSocket, trust: Trust): string | undefined {
  const { verify, fingerprints = [] } = trust;
  const shown = socket.getPeerX509Certificate()?.fingerprint256 ?? 'none';
  if (fingerprints.length > 0) {
    if (fingerprints.map(bareHex).includes(bareHex(shown))) return undefined;
    return `its certificate's fingerprint (${shown}) is not one that is pinned`;
  }
  if (!verify || socket.authorized) return undefined;
  return `its certificate is not trusted (${String(socket.authorizationError)}; fingerprint ${shown})`;
}

/** No TLS session is resumed, so every connection shows its certificate. */
async function connect(host: string, port: number, trust?: Trust): Promise<net.Socket> {
  const target = `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
  const proxy = proxyFor(new URL(`${trust ? 'https' : 'http'}://${target}`));
  const through = proxy ? await tunnel(proxy, target, CONNECT_TIMEOUT_MS) : undefined;
  if (through && !trust) return through.ref();

  return new Promise((resolve, reject) => {
    const servername = net.isIP(host) ? undefined : host;
    const socket = trust
      ? tls.connect({
          host,
          port,
          socket: through,
          servername,
          ca: trust.ca,
          rejectUnauthorized: false,
        })
      : net.connect({ host, port });
    const giveUp = () => socket.destroy(new Error('the connection timed out'));

    // The request's own timer keeps the process alive for as long as it wants this socket.
    socket.unref().setNoDelay().setTimeout(CONNECT_TIMEOUT_MS, giveUp);
    socket.on('error', reject);
    socket.once(trust ? 'secureConnect' : 'connect', () => {
      socket.ref().setTimeout(0, giveUp);
      const objection = trust && socket instanceof tls.TLSSocket && objectionTo(socket, trust);
      if (objection) socket.destroy(new Untrusted(objection));
      else resolve(socket);
    });
  });
}

/** A request gets its socket only once that is connected and trusted. */
function agentFor(trust?: Trust): http.Agent {
  const agent = trust ? new https.Agent(AGENT_OPTIONS) : new http.Agent(AGENT_OPTIONS);
  return Object.assign(agent, {
    createConnection(
      { host, port }: { host: string; port: number | string },
      done: (error: Error | null, socket?: Duplex) => void,
    ) {
      connect(host, Number(port), trust).then((socket) => done(null, socket), done);
    },
  });
}

export function httpTransport(trust: Trust): Transport {
  const plain = { client: http, agent: agentFor() };
  const secure = { client: https, agent: agentFor(trust) };

  return ({ url, body, ...options }) =>
    new Promise((resolve, reject) => {
      const { client, agent } = url.startsWith('https:') ? secure : plain;
      let hasSocket = false;
      const fail = (error: unknown) =>
        reject(hasSocket || error instanceof Unsent ? error : new Unsent(messageOf(error)));

      const sending = client.request(url, { ...options, agent }, (reply) => {
        const chunks: Buffer[] = [];
        reply.on('data', (chunk: Buffer) => chunks.push(chunk));
        reply.on('error', fail);
        reply.on('end', () =>
          resolve({
            status: reply.statusCode ?? 0,
            reason: reply.statusMessage ?? '',
            body: Buffer.concat(chunks).toString(),
          }),
        );
      });
      sending.on('socket', () => (hasSocket = true));
      sending.on('error', fail);
      // A request that still waits for its socket does not report its own abort.
      options.signal.addEventListener('abort', () => fail(options.signal.reason));
      // In one piece, since the server refuses a chunked body.
      sending.end(body);
    });
}
