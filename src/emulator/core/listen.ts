import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { isIPv6, type AddressInfo } from 'node:net';
import { TLSSocket } from 'node:tls';
import type { CloudReply, CloudRequest } from './exchange.ts';

export interface Listener {
  /** An origin, such as `http://127.0.0.1:8089`. */
  url: string;
  /** Drops every connection, held calls included. */
  close: () => Promise<void>;
}

/** A certificate and its key, in PEM. */
export interface TlsIdentity {
  key: string | Buffer;
  cert: string | Buffer;
}

export type Handler = (request: CloudRequest, signal: AbortSignal) => Promise<CloudReply>;

const BACKLOG = 65_535;
const MAX_BODY_BYTES = 16 * 1024 * 1024;
const MAX_HEADER_BYTES = 256 * 1024;
/**
 * Connections stay open as long as Google's, so that a client never meets a connection that is just
 * being closed.
 */
const KEEP_ALIVE_MS = 600_000;

export async function listen(
  handle: Handler,
  port: number,
  host: string,
  tls?: TlsIdentity,
): Promise<Listener> {
  const options = { keepAliveTimeout: KEEP_ALIVE_MS, maxHeaderSize: MAX_HEADER_BYTES };
  const server = tls ? createTlsServer({ ...options, ...tls }) : createServer(options);
  server.on('request', (request: IncomingMessage, response: ServerResponse) =>
    receive(handle, request, response),
  );
  server.listen({ port, host, backlog: BACKLOG });
  await once(server, 'listening');
  const address = server.address() as AddressInfo;
  return {
    url: `${tls ? 'https' : 'http'}://${isIPv6(host) ? `[${host}]` : host}:${address.port}`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

function receive(handle: Handler, request: IncomingMessage, response: ServerResponse): void {
  const abandoned = new AbortController();
  response.on('close', () => {
    if (!response.writableEnded) abandoned.abort();
  });

  const chunks: Buffer[] = [];
  let size = 0;
  request.on('data', (chunk: Buffer) => {
    size += chunk.length;
    if (size <= MAX_BODY_BYTES) chunks.push(chunk);
  });
  request.on('end', () => {
    if (size > MAX_BODY_BYTES) return send(response, failure(413, 'The request is too large.'));
    const { method = 'GET', url = '/', headers } = request;
    handle({ method, url, headers, body: Buffer.concat(chunks).toString() }, abandoned.signal).then(
      (reply) => send(response, reply),
      (error) => send(response, failure(500, `The emulator failed: ${String(error)}`)),
    );
  });
}

function failure(status: number, message: string): CloudReply {
  return { status, body: JSON.stringify({ error: { code: status, message } }) };
}

function typeOf(body: string): string {
  if (body.startsWith('<?xml')) return 'text/xml';
  return body.startsWith('<') ? 'text/html' : 'application/json';
}

function send(response: ServerResponse, reply: CloudReply): void {
  if (response.destroyed) return;
  if (reply === 'reset') {
    // Only a bare TCP socket can send a reset.
    if (response.socket instanceof TLSSocket) response.socket.destroy();
    else response.socket?.resetAndDestroy();
    return;
  }
  if (reply.reason) response.statusMessage = reply.reason.replace(/[^ -~]/g, ' ');
  response.writeHead(reply.status, {
    'content-type': `${typeOf(reply.body)}; charset=UTF-8`,
    'content-length': Buffer.byteLength(reply.body),
  });
  response.end(reply.body);
}
