/** salt-cloud shows EC2's XML as a mapping. This makes the same of what the SDK has parsed. */
import type { Instance } from './sdk.ts';

type Names = Readonly<Record<string, string>>;

/** These members of an instance have another name in the XML than their own in camel case. */
const INSTANCE_NAMES: Names = {
  BlockDeviceMappings: 'blockDeviceMapping',
  ElasticGpuAssociations: 'elasticGpuAssociationSet',
  ElasticInferenceAcceleratorAssociations: 'elasticInferenceAcceleratorAssociationSet',
  Groups: 'groupSet',
  Ipv4Prefixes: 'ipv4PrefixSet',
  Ipv6Addresses: 'ipv6AddressesSet',
  Ipv6Prefixes: 'ipv6PrefixSet',
  Licenses: 'licenseSet',
  NetworkInterfaces: 'networkInterfaceSet',
  PrivateIpAddresses: 'privateIpAddressesSet',
  ProductCodeId: 'productCode',
  ProductCodeType: 'type',
  SecondaryInterfaces: 'secondaryInterfaceSet',
  SecurityGroups: 'groupSet',
  Tags: 'tagSet',
};

/** These names hold for the instance itself, and not for what it contains. */
const TOP_NAMES: Names = {
  PublicDnsName: 'dnsName',
  PublicIpAddress: 'ipAddress',
  State: 'instanceState',
  StateTransitionReason: 'reason',
};

/** `topNames` are for anything but an instance: they give its members that have irregular names. */
export function wireShape(parsed: object, topNames: Names = TOP_NAMES): Record<string, unknown> {
  const nameOf = (member: string) =>
    topNames[member] ?? INSTANCE_NAMES[member] ?? member.charAt(0).toLowerCase() + member.slice(1);
  return Object.fromEntries(
    Object.entries(parsed)
      .filter(([member, value]) => value !== undefined && member !== '$metadata')
      .map(([member, value]) => [nameOf(member), valueOf(value)]),
  );
}

/** A list is `{item: X}`, where X is its only member or all of them. Whatever is empty is null. */
function valueOf(value: unknown): unknown {
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) {
    const items = value.map(valueOf);
    return items.length === 0 ? null : { item: items.length === 1 ? items[0] : items };
  }
  if (typeof value === 'object' && value !== null) return wireShape(value, {});
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  return value || null;
}

const inverse = (names: Names): Names =>
  Object.fromEntries(Object.entries(names).map(([member, name]) => [name, member]));

const MEMBERS = { ...inverse(INSTANCE_NAMES), groupSet: 'Groups' };
const TOP_MEMBERS = { ...inverse(INSTANCE_NAMES), ...inverse(TOP_NAMES) };

/** These are the members that the driver reads, and that are not text. */
const PARSERS: [member: RegExp, parse: (text: string) => unknown][] = [
  [
    /^(DeleteOnTermination|EbsOptimized|EnaSupport|Primary|SourceDestCheck)$/,
    (text) => text === 'true',
  ],
  [/^(DeviceIndex|HttpPutResponseHopLimit)$/, Number],
  [/^(Attach|Launch)Time$/, (text) => new Date(text)],
];

/** Undoes `wireShape` for an instance. */
export function fromWireShape(shape: object, members: Names = TOP_MEMBERS): Instance {
  const entries = Object.entries(shape).map(([name, value]) => {
    const member = members[name] ?? name.charAt(0).toUpperCase() + name.slice(1);
    return [member, parsed(member, value)];
  });
  return Object.fromEntries(entries) as Instance;
}

function parsed(member: string, value: unknown): unknown {
  if (typeof value === 'string') {
    return PARSERS.find(([pattern]) => pattern.test(member))?.[1](value) ?? value;
  }
  if (typeof value !== 'object' || value === null) return undefined;
  if (!('item' in value)) return fromWireShape(value, MEMBERS);
  return [value.item].flat().map((item: unknown) => parsed(member, item));
}
