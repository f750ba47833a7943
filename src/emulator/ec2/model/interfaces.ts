/** Network interfaces, with their private addresses and the public ones that are mapped to those. */
import { isIPv4 } from 'node:net';
import { badCombination, Ec2Error, invalid } from './errors.ts';
import type { Address, Instance, NetworkInterface, PrivateIp, Subnet, Tags } from './records.ts';
import type { Region } from './world.ts';

const DOCUMENTATION_BLOCKS = ['203.0.113', '198.51.100', '192.0.2'];
const HOSTS = 254;
/** AWS keeps the first four addresses of a subnet, and its last. */
const FIRST_HOST = 4;
const MAX_GROUPS = 5;

/** Hands out documentation addresses if asked for, then 127.128.0.1 and up, and none twice. */
export function nextPublicIp({ world, settings }: Region): string {
  const documentation = settings.documentationIps ? DOCUMENTATION_BLOCKS : [];
  for (;;) {
    const serial = world.count('public-ips') - 1;
    const block = Math.floor(serial / HOSTS);
    const network = documentation[block] ?? `127.${128 + ((block >> 8) % 127)}.${block & 255}`;
    const ip = `${network}.${1 + (serial % HOSTS)}`;
    if (!world.names.get(`public/${ip}`)) return ip;
  }
}

const numberOf = (ip: string) => ip.split('.').reduce((sum, part) => sum * 256 + Number(part), 0);
const ipOf = (value: number) => [24, 16, 8, 0].map((shift) => (value >>> shift) & 255).join('.');

function rangeOf({ cidr }: Subnet) {
  const [network = '', bits] = cidr.split('/');
  return { first: numberOf(network) + FIRST_HOST, size: 2 ** (32 - Number(bits)) - FIRST_HOST - 1 };
}

const leaseKey = ({ prefix }: Region, subnetId: string, ip: string) => `${prefix}${subnetId}/${ip}`;
const countUsed = ({ world, prefix }: Region, subnetId: string, by: number) =>
  world.count(`${prefix}${subnetId}/used`, by);

export const freeIpsOf = (region: Region, subnet: Subnet): number =>
  rangeOf(subnet).size - countUsed(region, subnet.id, 0);

export function checkPrivateIp(region: Region, subnet: Subnet, ip: string): void {
  const { first, size } = rangeOf(subnet);
  const isInside = numberOf(ip) >= first && numberOf(ip) < first + size;
  if (!isIPv4(ip) || !(isInside || region.settings.acceptAny))
    throw invalid(`Address ${ip} does not fall within the subnet's address range`);
  if (region.world.names.get(leaseKey(region, subnet.id, ip)))
    throw new Ec2Error('InvalidIPAddress.InUse', `Address ${ip} is in use.`);
}

export function checkFreeIps(region: Region, subnet: Subnet, count: number): void {
  if (freeIpsOf(region, subnet) >= count) return;
  const message = `There are not enough free addresses in subnet '${subnet.id}' to satisfy the requested number of instances.`;
  throw new Ec2Error('InsufficientFreeAddressesInSubnet', message);
}

/** Takes these addresses, and a free one for each that is undefined. They have been checked. */
export function takeIps(region: Region, subnet: Subnet, ips: (string | undefined)[]): PrivateIp[] {
  const { world, prefix } = region;
  const { first, size } = rangeOf(subnet);
  const take = (ip: string) => world.names.put(leaseKey(region, subnet.id, ip), true);
  function takeFree(): string {
    for (;;) {
      const ip = ipOf(first + ((world.count(`${prefix}${subnet.id}/next`) - 1) % size));
      if (world.names.get(leaseKey(region, subnet.id, ip))) continue;
      take(ip);
      return ip;
    }
  }
  for (const ip of ips) if (ip !== undefined) take(ip);
  countUsed(region, subnet.id, ips.length);
  return ips.map((ip) => ({ ip: ip ?? takeFree() }));
}

/** Returns the ids, or that of the VPC's default group if there are none. */
export function checkGroups(region: Region, vpcId: string, ids: string[]): string[] {
  const stray = ids.map((id) => region.groups.need(id)).find((group) => group.vpcId !== vpcId);
  if (stray) {
    const message = `Security group ${stray.id} and the subnet belong to different networks.`;
    throw new Ec2Error('InvalidParameter', message);
  }
  if (new Set(ids).size > MAX_GROUPS) {
    const message = 'The maximum number of security groups per interface has been reached.';
    throw new Ec2Error('SecurityGroupsPerInterfaceLimitExceeded', message);
  }
  if (ids.length > 0) return [...new Set(ids)];
  const standard = region.groups
    .all()
    .filter((one) => one.vpcId === vpcId && one.name === 'default');
  return standard.map(({ id }) => id);
}

export interface InterfaceRequest {
  SecurityGroupId?: string[];
  Description?: string;
  PrivateIpAddress?: string;
  PrivateIpAddresses?: { PrivateIpAddress: string; Primary?: boolean }[];
  SecondaryPrivateIpAddressCount?: number;
}

export interface InterfacePlan {
  subnet: Subnet;
  groupIds: string[];
  description: string;
  /** The primary address comes first. EC2 chooses each that is undefined. */
  ips: (string | undefined)[];
}

/** Checks a request for a new interface, and changes nothing. */
export function planInterface(
  region: Region,
  subnet: Subnet,
  request: InterfaceRequest,
): InterfacePlan {
  const { PrivateIpAddresses: listed = [], SecondaryPrivateIpAddressCount: count = 0 } = request;
  const ipsWhere = (isPrimary: boolean) =>
    listed.filter(({ Primary = false }) => Primary === isPrimary).map((ip) => ip.PrivateIpAddress);
  const primaries = [request.PrivateIpAddress ?? [], ipsWhere(true)].flat();
  const secondaries = ipsWhere(false);
  if (primaries.length > 1) throw invalid('Only one primary private IP address can be specified.');
  if (count > 0 && secondaries.length > 0)
    throw badCombination('Specify either secondary private IP addresses or their count, not both.');
  const named = [...primaries, ...secondaries];
  if (new Set(named).size < named.length) throw invalid('A private IP address is given twice.');
  for (const ip of named) checkPrivateIp(region, subnet, ip);
  const ips = [primaries[0], ...secondaries, ...Array.from({ length: count }, () => undefined)];
  checkFreeIps(region, subnet, ips.length);
  const groupIds = checkGroups(region, subnet.vpcId, request.SecurityGroupId ?? []);
  return { subnet, groupIds, description: request.Description ?? '', ips };
}

export function createInterface(
  region: Region,
  { subnet, groupIds, description, ips }: InterfacePlan,
  tags: Tags,
  id = region.newId('interfaces'),
): NetworkInterface {
  const made = region.interfaces.put<NetworkInterface>({
    id,
    tags,
    subnetId: subnet.id,
    vpcId: subnet.vpcId,
    zone: subnet.zone,
    description,
    groupIds,
    privateIps: takeIps(region, subnet, ips) as NetworkInterface['privateIps'],
    wantsEphemeralIp: false,
    sourceDestCheck: true,
  });
  region.note('created', 'interfaces', made);
  return made;
}

/** Its Elastic IPs stay allocated. */
export function deleteInterface(region: Region, doomed: NetworkInterface): void {
  for (const { ip, elastic } of doomed.privateIps) {
    if (elastic) disassociate(region, region.addresses.at(elastic.allocationId));
    region.world.names.delete(leaseKey(region, doomed.subnetId, ip));
  }
  countUsed(region, doomed.subnetId, -doomed.privateIps.length);
  region.interfaces.delete(doomed.id);
  region.note('deleted', 'interfaces', doomed);
}

/** Gives an instance its ephemeral public address, or takes it away, as its state requires. */
export function renewEphemeralIp(region: Region, { state, interfaceIds }: Instance): void {
  const primary = region.interfaces.get(interfaceIds[0]);
  if (!primary) return;
  const isDue = state === 'running' && primary.wantsEphemeralIp && !primary.privateIps[0].elastic;
  // EC2 gives no new one to an instance with several interfaces.
  const isNew = isDue && !primary.ephemeralIp && interfaceIds.length === 1;
  if (isNew) region.interfaces.put({ ...primary, ephemeralIp: nextPublicIp(region) });
  if (!isDue && primary.ephemeralIp) region.interfaces.put({ ...primary, ephemeralIp: undefined });
}

function mapTo(region: Region, id: string, privateIp: string, elastic: PrivateIp['elastic']): void {
  const privateIps = region.interfaces
    .at(id)
    .privateIps.map((one) => (one.ip === privateIp ? { ip: one.ip, elastic } : one));
  const { attachment } = region.interfaces.change(id, {
    privateIps: privateIps as NetworkInterface['privateIps'],
  });
  const instance = region.instances.get(attachment?.instanceId);
  if (instance) renewEphemeralIp(region, instance);
}

/** Neither the address nor the private address may be associated yet. Returns the association's id. */
export function associate(
  region: Region,
  address: Address,
  interfaceId: string,
  privateIp: string,
) {
  const id = region.world.newId('eipassoc');
  region.addresses.put({ ...address, association: { id, interfaceId, privateIp } });
  mapTo(region, interfaceId, privateIp, {
    ip: address.ip,
    allocationId: address.id,
    associationId: id,
  });
  region.note('attached', 'addresses', address, interfaceId);
  return id;
}

export function disassociate(region: Region, address: Address): void {
  if (!address.association) return;
  const { interfaceId, privateIp } = address.association;
  region.addresses.put({ ...address, association: undefined });
  mapTo(region, interfaceId, privateIp, undefined);
  region.note('detached', 'addresses', address, interfaceId);
}
