import { isIPv4, isIPv6 } from 'node:net';
import type { AddressNeed } from '../../../config/model/spec.ts';
import { fromProjects, lastSegment, regionOf, scopeOf, subnetworkPath } from '../paths.ts';
import type { GceSettings } from '../settings.ts';
import { readIpv6 } from './ipv6.ts';
import { requireOneRegion } from './placement.ts';
import { type KeyReader, type NameRule, RESOURCE_NAME } from './reader.ts';

export const NETWORK_KEYS = [
  'network',
  'subnetwork',
  'external_ip',
  'internal_ip',
  'network_tier',
  'ip_forwarding',
];

type NetworkSettings = Pick<
  GceSettings,
  'network' | 'subnetwork' | 'externalIp' | 'internalIp' | 'ipv6' | 'networkTier' | 'canIpForward'
>;

const NAME = RESOURCE_NAME.pattern.source.slice(1, -1);
const NETWORK: NameRule = {
  pattern: new RegExp(`^(?:(?:projects/[^/\\s]+/)?global/networks/)?${NAME}$`),
  advice: 'a name, projects/PROJECT/global/networks/NAME or its URL',
};
const SUBNETWORK: NameRule = {
  pattern: new RegExp(`^(?:(?:projects/[^/\\s]+/)?regions/[a-z\\d-]+/subnetworks/)?${NAME}$`),
  advice: 'a name, projects/PROJECT/regions/REGION/subnetworks/NAME or its URL',
};
const ADDRESS: NameRule = {
  pattern: RESOURCE_NAME.pattern,
  advice: `an IPv4 address, or a name of ${RESOURCE_NAME.advice}`,
};
/** Valid address names, but whoever writes one hardly wants a public address of that name. */
const SOUNDS_LIKE_NONE = /^(?:none|null|nil|false|no|off)$/i;

export function readNetwork(
  keys: KeyReader,
  project: string,
  zones: string[],
): { settings: NetworkSettings; addresses: AddressNeed[]; claims: string[] } {
  const region = regionOf(zones[0] ?? '');
  const external = readExternalIp(keys, region);
  const internal = readInternalIp(keys, region);

  const addresses: AddressNeed[] = [];
  if (typeof external !== 'string') {
    requireOneRegion(keys, zones, 'The static address in "external_ip"');
    addresses.push(external);
  }
  if (internal) requireOneRegion(keys, zones, 'The address in "internal_ip"');
  if (internal?.name !== undefined) addresses.push(internal);
  const ipv6 = readIpv6(keys, region);
  if (ipv6?.need) {
    requireOneRegion(keys, zones, `The static address in "${keyOf(ipv6.need)}"`);
    addresses.push(ipv6.need);
  }
  checkDistinct(keys, addresses);

  const settings: NetworkSettings = {
    externalIp: typeof external === 'string' ? external : 'static',
    internalIp: internal?.ip,
    ipv6: ipv6?.role,
    networkTier: keys.choice('network_tier', ['PREMIUM', 'STANDARD']),
    canIpForward: keys.boolean('ip_forwarding') ?? false,
    ...readNetworks(keys, project, zones),
  };
  return { settings, addresses, claims: claimsOf(settings, project, region) };
}

/** A literal `internal_ip` is not reserved, so it is not among the addresses that are checked. */
function claimsOf(settings: NetworkSettings, project: string, region: string): string[] {
  const { internalIp, network, subnetwork } = settings;
  if (!internalIp) return [];
  const place = subnetwork ? subnetworkPath(project, region, subnetwork) : network;
  return [`The internal_ip ${internalIp} in ${place}`];
}

const keyOf = ({ role, family }: AddressNeed): string => `${role}_${family ?? 'ip'}`;

function checkDistinct(keys: KeyReader, addresses: AddressNeed[]): void {
  for (const need of addresses) {
    const first = addresses.find(({ name }) => name !== undefined && name === need.name);
    if (!first || first === need) continue;
    keys.conflict(
      keyOf(need),
      `"${keyOf(first)}" and "${keyOf(need)}" name the same address. Give each its own.`,
    );
  }
}

function readExternalIp(keys: KeyReader, region: string): 'none' | 'ephemeral' | AddressNeed {
  const value = keys.source.raw('external_ip');
  if (value === undefined) return 'ephemeral';
  if (value === 'None' || value === false) return 'none';
  if (value === null) {
    keys.source.warn(
      'external_ip',
      'No public address',
      '"external_ip" is null, so the machine gets no public address. Write None to say so.',
    );
    return 'none';
  }
  if (typeof value !== 'string' || SOUNDS_LIKE_NONE.test(value)) {
    keys.invalid(
      'external_ip',
      '"external_ip" must be None (with a capital) for no public address, ephemeral, ' +
        "an address's name, or the IP of a reserved address.",
    );
    return 'none';
  }
  if (value.toLowerCase() === 'ephemeral') return 'ephemeral';
  return addressNeed(keys, 'external', region, value);
}

function readInternalIp(keys: KeyReader, region: string): AddressNeed | undefined {
  const value = keys.string('internal_ip');
  if (value === undefined || /^(?:ephemeral|none)$/i.test(value)) return undefined;
  keys.warnNowHonoured(
    'internal_ip',
    '"internal_ip"',
    'Remove it if GCE should choose the address.',
  );
  return addressNeed(keys, 'internal', region, value);
}

function addressNeed(
  keys: KeyReader,
  role: AddressNeed['role'],
  region: string,
  value: string,
): AddressNeed {
  if (isIPv4(value)) return { role, region, ip: value };
  const key = `${role}_ip`;
  if (isIPv6(value)) keys.invalid(key, `"${key}" is for IPv4. An IPv6 address goes in "${key}v6".`);
  else keys.checkName(key, 'address', value, ADDRESS);
  return { role, region, name: value };
}

/** A network and its subnetworks share a project, so a path in either key places both. */
function readNetworks(
  keys: KeyReader,
  project: string,
  zones: string[],
): Pick<GceSettings, 'network' | 'subnetwork'> {
  const network = readReference(keys, 'network', NETWORK);
  const subnetwork = readReference(keys, 'subnetwork', SUBNETWORK);
  const networkOwner = network && scopeOf(network, 'projects');
  const subnetworkOwner = subnetwork && scopeOf(subnetwork, 'projects');
  if (networkOwner && subnetworkOwner && networkOwner !== subnetworkOwner) {
    keys.conflict(
      'subnetwork',
      `"network" is in the project ${networkOwner} and "subnetwork" in ${subnetworkOwner}. ` +
        'Remove "network": the subnetwork implies it.',
    );
  }
  const owner = networkOwner ?? subnetworkOwner ?? project;
  const networkPath = `projects/${owner}/global/networks/${lastSegment(network ?? 'default')}`;
  if (subnetwork === undefined) return { network: networkPath };

  const isLocalName = owner === project && !subnetwork.includes('/');
  return {
    network: network === undefined ? undefined : networkPath,
    subnetwork: isLocalName ? subnetwork : pinSubnetwork(keys, owner, subnetwork, zones),
  };
}

function pinSubnetwork(
  keys: KeyReader,
  owner: string,
  subnetwork: string,
  zones: string[],
): string {
  const [zone] = zones;
  const region = scopeOf(subnetwork, 'regions') ?? regionOf(zone ?? '');
  if (zone !== undefined && regionOf(zone) !== region) {
    keys.conflict(
      'subnetwork',
      `The subnetwork is in ${region}, but "location" is ${zone}. Use a subnetwork of ${regionOf(zone)}.`,
    );
  } else {
    requireOneRegion(keys, zones, 'The subnetwork');
  }
  return subnetworkPath(owner, region, lastSegment(subnetwork));
}

function readReference(keys: KeyReader, key: string, rule: NameRule): string | undefined {
  const written = keys.string(key);
  if (written === undefined) return undefined;
  const reference = fromProjects(written);
  return keys.checkName(key, key, reference, rule) ? reference : undefined;
}
