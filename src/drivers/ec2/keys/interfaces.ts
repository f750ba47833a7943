import { isIPv4 } from 'node:net';
import type { InterfaceSettings, Named } from '../settings.ts';
import type { KeyReader } from './reader.ts';

export const INTERFACES = 'network_interfaces';
export const ADDRESS_FIELDS = ['associate_eip', 'allocate_new_eip', 'allocate_new_eips'];
/** These describe an interface that is made with the machine. */
const NEW_FIELDS = [
  'SubnetId',
  'subnetname',
  'SecurityGroupId',
  'securitygroupname',
  'Description',
  'PrivateIpAddress',
  'PrivateIpAddresses',
  'SecondaryPrivateIpAddressCount',
  'AssociatePublicIpAddress',
  'Name',
];
const DELETE_FIELDS = ['DeleteOnTermination', 'delete_interface_on_terminate'];
const FIELDS = [
  'DeviceIndex',
  'NetworkInterfaceId',
  'SourceDestCheck',
  'domain',
  ...NEW_FIELDS,
  ...DELETE_FIELDS,
  ...ADDRESS_FIELDS,
];

/** One entry of `network_interfaces`, with the reader that its Elastic IP keys are read from. */
export interface InterfaceEntry {
  keys: KeyReader;
  settings: InterfaceSettings;
}

/** The entries come in the order of their device indexes. */
export function readInterfaces(keys: KeyReader): InterfaceEntry[] {
  const entries = keys
    .sections(INTERFACES, 'Start each with "- DeviceIndex: 0".')
    .map((entry) => ({ keys: entry, settings: readInterface(entry) }))
    .sort((one, other) => one.settings.deviceIndex - other.settings.deviceIndex);
  const indexes = entries.map(({ settings }) => settings.deviceIndex);
  if (new Set(indexes).size < indexes.length) {
    keys.conflict(INTERFACES, 'Two interfaces have one "DeviceIndex". Give each its own.');
  } else if (indexes.length > 0 && indexes[0] !== 0) {
    keys.invalid(INTERFACES, 'A machine needs an interface whose "DeviceIndex" is 0. Add one.');
  }
  if (entries.length > 1) entries.forEach(dropEphemeralIp);
  return entries;
}

function dropEphemeralIp({ keys, settings }: InterfaceEntry): void {
  if (settings.hasEphemeralIp) {
    keys.conflict(
      'AssociatePublicIpAddress',
      'EC2 gives no ephemeral public address to a machine with several interfaces. Write "allocate_new_eip: True" in place of "AssociatePublicIpAddress".',
    );
  }
  settings.hasEphemeralIp = undefined;
}

function readInterface(keys: KeyReader): InterfaceSettings {
  keys.allowOnly(FIELDS, 'a network interface');
  keys.choice('domain', ['vpc']);
  if (!keys.has('DeviceIndex')) keys.missing('DeviceIndex', '0');
  const id = keys.id('NetworkInterfaceId', 'network interface');
  const deleteKey = DELETE_FIELDS.find((key) => keys.has(key));
  const isDeleted = deleteKey === undefined ? undefined : keys.boolean(deleteKey);
  const common = {
    deviceIndex: keys.integerWithin('DeviceIndex', 0, 63) ?? 0,
    sourceDestCheck: keys.boolean('SourceDestCheck'),
  };
  if (id === undefined) {
    return { ...common, ...readNewInterface(keys), deleteOnTermination: isDeleted ?? true };
  }

  for (const key of NEW_FIELDS.filter((one) => keys.has(one))) {
    keys.warnNoEffect(key, `${id} exists already, and keeps what it has. Remove "${key}".`);
  }
  if (deleteKey && isDeleted) {
    keys.warnNoEffect(
      deleteKey,
      `cloudctl never deletes an interface that it did not make. Remove "${deleteKey}".`,
    );
  }
  return { ...common, id, securityGroups: [], privateIps: [], deleteOnTermination: false };
}

function readNewInterface(keys: KeyReader) {
  const privateIps = readPrivateIps(keys);
  const secondaryIpCount = keys.integerWithin('SecondaryPrivateIpAddressCount', 0, 63) || undefined;
  if (secondaryIpCount && privateIps.length > 1) {
    keys.conflict(
      'SecondaryPrivateIpAddressCount',
      'EC2 takes either a count of secondary addresses or a list of them. Remove one of the two.',
    );
  }
  const securityGroups: Named[] = [
    ...keys.ids('SecurityGroupId', 'security group').map((id) => ({ id })),
    ...(keys.has('SecurityGroupId') ? [] : keys.oneOrMore('securitygroupname')).map((name) => ({
      name,
    })),
  ];
  if (keys.has('SecurityGroupId') && keys.has('securitygroupname')) {
    const detail = 'On an interface, "SecurityGroupId" wins over "securitygroupname". Remove one.';
    keys.warnNoEffect('securitygroupname', detail);
  }
  return {
    subnet: keys.subnet('SubnetId'),
    securityGroups,
    description: keys.text('Description'),
    privateIps,
    secondaryIpCount,
    hasEphemeralIp: keys.boolean('AssociatePublicIpAddress'),
    name: keys.text('Name'),
  };
}

function readPrivateIps(keys: KeyReader): string[] {
  const listed = keys
    .sections('PrivateIpAddresses', 'Write each as {Primary: True, PrivateIpAddress: 10.0.0.5}.')
    .flatMap((entry) => {
      entry.allowOnly(['Primary', 'PrivateIpAddress'], 'an entry of "PrivateIpAddresses"');
      const isPrimary = entry.boolean('Primary');
      const ip = readIpv4(entry, 'PrivateIpAddress');
      // With `Primary` alone, an entry leaves the choice of its address to EC2.
      if (!entry.has('PrivateIpAddress') && !isPrimary)
        entry.missing('PrivateIpAddress', '10.0.0.5');
      return ip ? { ip, isPrimary } : [];
    });
  const primaries = new Set(
    [
      readIpv4(keys, 'PrivateIpAddress') ?? [],
      listed.filter(({ isPrimary }) => isPrimary).map(({ ip }) => ip),
    ].flat(),
  );
  if (primaries.size > 1 || (primaries.size === 0 && listed.length > 0)) {
    keys.invalid('PrivateIpAddresses', 'Give exactly one of the addresses "Primary: True".');
  }
  return [...new Set([...primaries, ...listed.map(({ ip }) => ip)])];
}

export function readIpv4(keys: KeyReader, key: string): string | undefined {
  const ip = keys.text(key);
  if (ip === undefined || isIPv4(ip)) return ip;
  keys.invalid(key, `"${key}" must be an IPv4 address of the subnet, such as 10.0.0.5.`);
  return undefined;
}
