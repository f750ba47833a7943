import http from 'node:http';
import https from 'node:https';
import { isIP, type Socket } from 'node:net';
import { urlToHttpOptions } from 'node:url';
import { getProxyForUrl } from 'proxy-from-env';
import { messageOf } from './errors.ts';

const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;

/** The proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` choose. Loopback never has one. */
export function proxyFor({ hostname, origin }: URL): string | undefined {
  return LOOPBACK.test(hostname) ? undefined : getProxyForUrl(origin) || undefined;
}

/**
 * Opens a socket to `HOST:PORT` through a proxy. A proxy agent would not do: it makes the TLS
 * connection itself, and sends the request before a pinned certificate could be checked.
 */
export function tunnel(proxy: string, target: string, signal: AbortSignal): Promise<Socket> {
  const url = new URL(proxy);
  const { auth, ...address } = urlToHttpOptions(url);
  const headers: Record<string, string> = { host: target };
  if (auth) headers['proxy-authorization'] = `Basic ${Buffer.from(auth).toString('base64')}`;
  // Left alone, Node would hold the proxy's certificate to the name in the Host header.
  const servername = isIP(address.hostname ?? '') ? '' : url.hostname;
  const options = { ...address, servername, headers, agent: false, signal };
  const { request } = url.protocol === 'https:' ? https : http;

  return new Promise((resolve, reject) => {
    const fail = (why: string) => reject(new Error(`the proxy ${url.host} ${why}`));
    const asking = request({ ...options, method: 'CONNECT', path: target });
    asking.on('error', (error) => fail(`did not answer: ${messageOf(signal.reason ?? error)}`));
    asking.on('connect', ({ statusCode }, socket) => {
      if (statusCode === 200) return resolve(socket);
      socket.destroy();
      fail(`answered ${statusCode}`);
    });
    asking.end();
  });
}
