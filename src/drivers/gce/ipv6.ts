import { isIPv6 } from 'node:net';
import { canonicalIp } from '../../base/ips.ts';

/** GCE gives a machine a range of this length, and its interface the first address of it. */
export const IPV6_PREFIX_LENGTH = 96;
/** External IPv6 has no other, whatever the project's default is. */
export const IPV6_TIER = 'PREMIUM';

/** Takes an address with or without the `/96` that Google's console shows. */
export function parseIpv6(text: string): string | undefined {
  const ip = text.replace(/\/96$/, '');
  return isIPv6(ip) && !ip.includes('%') ? canonicalIp(ip) : undefined;
}

/** What makes the body of an external address that of a machine's IPv6 range. */
export const externalIpv6Fields = (subnetwork: string) => ({
  ipVersion: 'IPV6',
  ipv6EndpointType: 'VM',
  networkTier: IPV6_TIER,
  subnetwork,
});
