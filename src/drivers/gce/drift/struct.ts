/** Compares a machine with `ex_instance_gce_struct`. A field that the struct leaves out is no drift. */
import { canonicalIp } from '../../../base/ips.ts';
import type { Difference } from '../../contract/drift.ts';
import type { Instance } from '../api/sdk.ts';
import { fromProjects } from '../paths.ts';
import type { GceSettings } from '../settings.ts';
import { STRUCT_KEY } from '../struct/fields.ts';
import { isMapping } from '../../../base/collections.ts';
import { valueAt } from '../struct/merge.ts';
import { withResourceTags } from '../struct/resource-tags.ts';

type Path = string[];

export const isStructField = (field: string): boolean => field.startsWith(`${STRUCT_KEY}.`);
export const pathOfField = (field: string): Path => field.split('.').slice(1);

/** These follow Google's list of the properties that an instance can change. */
const IN_PLACE = /^(?:description|networkInterfaces\.\d+\.aliasIpRanges)$/;
const WHILE_STOPPED =
  /^(?:advancedMachineFeatures|displayDevice|minCpuPlatform|networkPerformanceConfig|resourcePolicies|scheduling\.(?!provisioningModel)|reservationAffinity\.consumeReservationType)/;
const NEVER_SHOWN = /^(?:params\.requestValidForDuration|instanceEncryptionKey\.(?!kmsKeyName))/;
/** Google leaves a field out when it has its default. */
const DEFAULTS =
  /^(?:|0|false|automatic|any_reservation|default|none|inherit_from_subnetwork|virtio_net|standard_encryption)$/i;

export function remedyOfStructField(field: string): Difference['remedy'] {
  const dotted = pathOfField(field).join('.');
  if (IN_PLACE.test(dotted)) return 'in-place';
  return WHILE_STOPPED.test(dotted) ? 'restart' : 'replace';
}

export function compareStruct({ struct }: GceSettings, listed: Instance): Difference[] {
  if (!struct) return [];
  const instance = withResourceTags(listed);
  const { networkInterfaces: nics, ...others } = struct;
  const present = instance.networkInterfaces?.length ?? 0;
  const paths = [
    ...leavesOf(others, []),
    ...(nics ?? [])
      .slice(0, present)
      .flatMap((nic, index) => leavesOf(nic, ['networkInterfaces', String(index)])),
  ];
  const differences = paths.flatMap((path): Difference[] => {
    const [wanted, found = null] = [valueAt(struct, path), valueAt(instance, path)];
    if (NEVER_SHOWN.test(path.join('.')) || satisfies(found, wanted, path.at(-1))) return [];
    const field = [STRUCT_KEY, ...path].join('.');
    const remedy = isTiedToReservation(path, struct, instance)
      ? 'replace'
      : remedyOfStructField(field);
    return [{ field, wanted, found, remedy }];
  });
  const count = nics ? Math.max(1, nics.length) : present;
  if (count === present) return differences;
  const field = `${STRUCT_KEY}.networkInterfaces`;
  return [...differences, { field, wanted: count, found: present, remedy: 'replace' }];
}

/** These are the settings that only the struct can ask for, each with the words for it. */
const OF_STRUCT_ALONE: Record<string, string> = {
  'networkInterfaces.1': 'further network interfaces',
  'networkInterfaces.0.aliasIpRanges.0': 'alias IP ranges',
  'confidentialInstanceConfig.enableConfidentialCompute': 'Confidential VM',
  'confidentialInstanceConfig.confidentialInstanceType': 'Confidential VM',
  'scheduling.nodeAffinities.0': 'sole tenancy',
  'resourcePolicies.0': 'resource policies',
  hostname: 'custom host name',
  description: 'description',
  'networkInterfaces.0.nicType': 'choice of network card',
  'networkPerformanceConfig.totalEgressBandwidthTier': 'bandwidth tier',
  'reservationAffinity.consumeReservationType': 'choice of reservation',
  minCpuPlatform: 'minimum CPU platform',
  'advancedMachineFeatures.enableNestedVirtualization': 'nested virtualization',
  'advancedMachineFeatures.threadsPerCore': 'threads per core',
  'scheduling.maxRunDuration': 'time limit',
  'instanceEncryptionKey.kmsKeyName': 'encryption key',
  'params.resourceManagerTags': 'Resource Manager tags',
};

/** A sentence on what the instance has, and its successor would lack since the struct is silent. */
export function leftOutOfStruct({ struct }: GceSettings, listed: Instance): string[] {
  const instance = withResourceTags(listed);
  const isLost = (path: Path) => {
    const found = valueAt(instance, path);
    const isSet =
      isMapping(found) || (found !== undefined && !DEFAULTS.test(String(found as string)));
    const [root = ''] = path;
    const asked = root === 'confidentialInstanceConfig' ? [root] : path;
    return isSet && valueAt(struct, asked) === undefined;
  };
  const lost = Object.entries(OF_STRUCT_ALONE).filter(([path]) => isLost(path.split('.')));
  const names = [...new Set(lost.map(([, name]) => name))].join(', ');
  return names
    ? [`The new machine does not get its ${names}. ${STRUCT_KEY} can ask for that.`]
    : [];
}

/** A list is one value, and so is a mapping whose keys are the user's. */
function leavesOf(value: unknown, path: Path): Path[] {
  if (!isMapping(value) || path.at(-1) === 'resourceManagerTags') return [path];
  return Object.entries(value).flatMap(([key, child]) => leavesOf(child, [...path, key]));
}

/** A machine can only change between using any reservation and using none. */
const isTiedToReservation = ([root]: Path, ...both: Instance[]): boolean =>
  root === 'reservationAffinity' &&
  both.some((one) => one.reservationAffinity?.consumeReservationType === 'SPECIFIC_RESERVATION');

/** Google fills in what a request leaves open, and gives some values back in another form. */
export function satisfies(found: unknown, wanted: unknown, name = ''): boolean {
  if (Array.isArray(wanted)) {
    const items: unknown[] = Array.isArray(found) ? found : [];
    return (
      items.length === wanted.length &&
      wanted.every((one) => items.some((item) => satisfies(item, one, name))) &&
      items.every((item) => wanted.some((one) => satisfies(item, one, name)))
    );
  }
  if (isMapping(wanted)) {
    return Object.entries(wanted).every(([key, one]) => satisfies(valueAt(found, [key]), one, key));
  }
  const text = String(wanted);
  if (found === undefined || found === null) {
    return name === 'description' || name === 'hostname' ? text === '' : DEFAULTS.test(text);
  }
  const shown = String(found as string | number | boolean);
  return shown === text || (SAME_IN_ANOTHER_FORM[name]?.(shown, text) ?? false);
}

/** A project that is given by its number reads back by its id. */
const isSameLink = (shown: string, text: string) =>
  `/${fromProjects(shown)}`.endsWith(`/${fromProjects(text).replace(/^projects\/\d+\//, '')}`);

const SAME_IN_ANOTHER_FORM: Record<string, (shown: string, text: string) => boolean> = {
  network: isSameLink,
  subnetwork: isSameLink,
  networkAttachment: isSameLink,
  resourcePolicies: isSameLink,
  securityPolicy: isSameLink,
  // A range may be asked for by its length alone, or as one address.
  ipCidrRange: (shown, text) =>
    text.startsWith('/') ? shown.endsWith(text) : shown === `${text}/32`,
  ipv6Address: isSameIp,
  externalIpv6: isSameIp,
  kmsKeyName: (shown, text) => shown.startsWith(`${text}/cryptoKeyVersions/`),
  minCpuPlatform: (shown, text) => shown.toLowerCase() === text.toLowerCase(),
  terminationTime: (shown, text) => Date.parse(shown) === Date.parse(text),
};

function isSameIp(shown: string, text: string): boolean {
  return canonicalIp(shown) === canonicalIp(text);
}
