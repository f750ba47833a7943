import { getProxyForUrl } from 'proxy-from-env';

const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;

/** The proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` choose. Loopback never has one. */
export function proxyFor({ hostname, origin }: URL): string | undefined {
  return LOOPBACK.test(hostname) ? undefined : getProxyForUrl(origin) || undefined;
}
