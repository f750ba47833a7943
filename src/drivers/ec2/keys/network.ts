import type { AddressNeed } from '../../../config/model/spec.ts';
import type { Ec2Settings, InterfaceSettings, Named, Placement } from '../settings.ts';
import { readAddresses } from './addresses.ts';
import { INTERFACES, readInterfaces, readIpv4 } from './interfaces.ts';
import { readPlacements, requireOneZone } from './placement.ts';
import type { KeyReader } from './reader.ts';

const GROUP_KEYS = ['securitygroupid', 'securitygroup', 'securitygroupname'];
export const NETWORK_KEYS = [...GROUP_KEYS, INTERFACES, 'external_ip', 'internal_ip'];

type NetworkSettings = Pick<
  Ec2Settings,
  'placements' | 'securityGroups' | 'interfaces' | 'externalIp' | 'addressTargets' | 'internalIp'
>;

export function readNetwork(
  keys: KeyReader,
  machine: { name: string; region: string },
): { settings: NetworkSettings; addresses: AddressNeed[]; claims: string[] } {
  const entries = readInterfaces(keys);
  const { addresses, ...addressing } = readAddresses(keys, machine, entries);
  const [first, ...others] = entries.map(({ settings }) => settings);
  const placements = readPlacements(keys, machine.region, first?.subnet);
  // The subnet of the first interface differs from one placement to the next.
  const interfaces = first ? [{ ...first, subnet: undefined }, ...others] : [];
  const internalIp = readInternalIp(keys, first);

  const anchor = anchorOf(interfaces, internalIp);
  if (anchor) requireOneZone(keys, placements, anchor);
  // An interface that exists has its subnet, whatever the provider's default is.
  if (first?.id) for (const placement of placements) placement.subnet = undefined;

  const securityGroups = readGroups(keys);
  const settings = { placements, securityGroups, interfaces, internalIp, ...addressing };
  return { settings, addresses, claims: claimsOf(settings, machine.region) };
}

/** Files that were written for EC2-Classic have ids among the names. */
function readGroups(keys: KeyReader): Named[] {
  const ids = keys.ids('securitygroupid', 'security group');
  const names = [...keys.oneOrMore('securitygroup'), ...keys.oneOrMore('securitygroupname')];
  // No group's name can start like an id.
  return [...new Set([...ids, ...names])].map((one) =>
    one.startsWith('sg-') ? { id: one } : { name: one },
  );
}

function readInternalIp(keys: KeyReader, first?: InterfaceSettings): string | undefined {
  if (/^(?:ephemeral|none)$/i.test(keys.text('internal_ip') ?? '')) return undefined;
  const ip = readIpv4(keys, 'internal_ip');
  if (ip && (first?.id || first?.privateIps.length)) {
    keys.conflict(
      'internal_ip',
      `The first of "${INTERFACES}" has its own private address. Remove "internal_ip".`,
    );
  }
  return ip;
}

/** Names what exists in one zone only. */
function anchorOf(interfaces: InterfaceSettings[], internalIp?: string): string | undefined {
  if (internalIp) return '"internal_ip"';
  for (const { id, privateIps, subnet } of interfaces) {
    if (id) return `The interface ${id}`;
    if (privateIps.length > 0) return 'A fixed private address';
    if (subnet?.id) return `The subnet ${subnet.id} of a further interface`;
  }
  return undefined;
}

function claimsOf({ interfaces, internalIp, placements }: NetworkSettings, region: string) {
  const [placement] = placements;
  const claim = (ip: string, subnet?: Named) =>
    `The private address ${ip} in ${placeOf(subnet, placement, region)}`;
  return [
    ...(internalIp ? [claim(internalIp)] : []),
    ...interfaces.flatMap(({ id, privateIps, subnet }) =>
      id ? `The interface ${id}` : privateIps.map((ip) => claim(ip, subnet)),
    ),
  ];
}

function placeOf(own: Named | undefined, placement: Placement | undefined, region: string): string {
  const subnet = own ?? placement?.subnet;
  if (!subnet) return `the default VPC of ${region}`;
  return subnet.id ?? `the subnet "${subnet.name}" of ${region}`;
}
