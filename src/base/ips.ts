import { isIPv6, SocketAddress } from 'node:net';

export type Family = 'ipv4' | 'ipv6';

export const FAMILY_NAMES: Record<Family, string> = { ipv4: 'IPv4', ipv6: 'IPv6' };

/** A host name counts as IPv4. */
export const familyOf = (address: string): Family => (isIPv6(address) ? 'ipv6' : 'ipv4');

/** The one spelling in which addresses are compared and shown: `2001:DB8:0:0:0:0:0:0` is `2001:db8::`. */
export function canonicalIp(ip: string): string {
  return isIPv6(ip) ? new SocketAddress({ address: ip, family: 'ipv6' }).address : ip;
}
