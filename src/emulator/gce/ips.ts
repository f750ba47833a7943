import { BlockList, isIPv4 } from 'node:net';
import { invalid } from './errors.ts';
import { regionOfScope, type ProjectScope } from './format.ts';
import type { WireAddress, WireInstance, WireSubnetwork } from './wire.ts';
import type { IpLease, ComputeWorld } from './world.ts';

/** An IP is in the pool `external`, or in that of a subnetwork, named by its link, as all IPv6 is. */
export const EXTERNAL = 'external';

const DOCUMENTATION_BLOCKS = ['203.0.113', '198.51.100', '192.0.2'];
const HOSTS = 254;
const SUBNETWORK_SIZE = 256 * HOSTS;

export const leasePrefix = (place: ProjectScope, ip: string): string =>
  `${place.project}/${regionOfScope(place.scope)}/${ip}/`;

export const leaseOf = (
  world: ComputeWorld,
  place: ProjectScope,
  pool: string,
  ip: string,
): IpLease => world.leases.get(leasePrefix(place, ip) + pool) ?? {};

export function addressOf(world: ComputeWorld, lease: IpLease): WireAddress | undefined {
  return lease.address === undefined ? undefined : world.addresses.at(lease.address);
}

/** Changes who reserves or holds an IP, and keeps its address resource in step. */
export function changeLease(
  world: ComputeWorld,
  place: ProjectScope,
  pool: string,
  ip: string,
  change: IpLease,
) {
  const key = leasePrefix(place, ip) + pool;
  const lease = { ...world.leases.get(key), ...change };
  if (lease.address ?? lease.user) world.leases.put(key, lease);
  else world.leases.delete(key);

  const address = addressOf(world, lease);
  if (!address || address.status === 'RESERVING') return;
  const users = lease.user === undefined ? undefined : [lease.user];
  world.addresses.put({ ...address, status: users ? 'IN_USE' : 'RESERVED', users });
}

const isFree = (lease: IpLease) => !lease.address && !lease.user;

/**
 * Hands out documentation addresses if asked for, then 127.1.0.1 and up. None is handed out twice.
 */
export function nextExternalIp(world: ComputeWorld, place: ProjectScope): string {
  const documentation = world.settings.documentationIps ? DOCUMENTATION_BLOCKS : [];
  for (;;) {
    const serial = world.count('external-ips', 1) - 1;
    const block = Math.floor(serial / HOSTS);
    const network = documentation[block] ?? `127.${1 + ((block >> 8) % 127)}.${block & 255}`;
    const ip = `${network}.${1 + (serial % HOSTS)}`;
    if (isFree(leaseOf(world, place, EXTERNAL, ip))) return ip;
  }
}

/** Machines get loopback addresses, whatever range their subnetwork was made with. */
const rangePrefix = ({ ipCidrRange }: WireSubnetwork) =>
  /^127\.\d+\./.exec(ipCidrRange)?.[0] ?? '127.255.';

export function nextInternalIp(
  world: ComputeWorld,
  place: ProjectScope,
  subnetwork: WireSubnetwork,
): string {
  for (let tried = 0; tried < SUBNETWORK_SIZE; tried += 1) {
    // The first host is the gateway.
    const serial = 1 + ((world.count(subnetwork.selfLink, 1) - 1) % (SUBNETWORK_SIZE - 1));
    const ip = `${rangePrefix(subnetwork)}${Math.floor(serial / HOSTS)}.${1 + (serial % HOSTS)}`;
    if (isFree(leaseOf(world, place, subnetwork.selfLink, ip))) return ip;
  }
  throw invalid('resource.subnetwork', subnetwork.selfLink, 'The IP space is exhausted.');
}

const PRIVATE_RANGES = new BlockList();
PRIVATE_RANGES.addSubnet('10.0.0.0', 8);
PRIVATE_RANGES.addSubnet('100.64.0.0', 10);
PRIVATE_RANGES.addSubnet('172.16.0.0', 12);
PRIVATE_RANGES.addSubnet('192.168.0.0', 16);

/** Real configurations name private IPs, so those pass as well as the subnetwork's loopback range. */
export function checkInternalIp(field: string, ip: string, subnetwork: WireSubnetwork): void {
  if (!isIPv4(ip)) throw invalid(field, ip, 'Must be a valid IPv4 address.');
  if (!ip.startsWith(rangePrefix(subnetwork)) && !PRIVATE_RANGES.check(ip)) {
    throw invalid(field, ip, 'Requested internal IP is outside the subnetwork CIDR range.');
  }
}

export function ipsOf(instance: WireInstance): [pool: string, ip: string][] {
  return instance.networkInterfaces.flatMap((nic) => {
    const ips: [string, string][] = [[nic.subnetwork, nic.networkIP]];
    const natIP = nic.accessConfigs?.[0]?.natIP;
    if (natIP) ips.push([EXTERNAL, natIP]);
    const ipv6 = nic.ipv6Address ?? nic.ipv6AccessConfigs?.[0]?.externalIpv6;
    if (ipv6) ips.push([nic.subnetwork, ipv6]);
    return ips;
  });
}
