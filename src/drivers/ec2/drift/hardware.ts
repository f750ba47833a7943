/** The size and EBS optimisation, which change while an instance is stopped and decide whether it starts. */
import type { Hardware } from '../../contract/drift.ts';
import type { Write } from '../../contract/driver.ts';
import { hasEphemeralIp } from '../addresses/places.ts';
import type { Instance, InstanceTypeInfo } from '../api/sdk.ts';
import { hasInstanceStore } from '../instances/instance-store.ts';
import { zoneOf } from '../machine.ts';
import { whyNeverStopped } from '../instances/power.ts';
import { check, modifying, type Check, type Subject } from './check.ts';

const SIZE = 'size';
const OPTIMIZED = 'ebs_optimized';

export function checkHardware(subject: Subject): Check[] {
  const { size, ebsOptimized } = subject.settings;
  const { InstanceType, EbsOptimized = false } = subject.instance;
  return [
    ...check(SIZE, size, InstanceType, {
      remedy: 'restart',
      mend: modifying(subject, { InstanceType: { Value: size } }),
    }),
    ...check(OPTIMIZED, ebsOptimized, EbsOptimized, {
      remedy: 'restart',
      mend: modifying(subject, { EbsOptimized: { Value: ebsOptimized } }),
    }),
  ];
}

export function hardwareOf(instance: Instance, fields: string[]): Hardware {
  const { InstanceType = '', EbsOptimized = false } = instance;
  const all = Object.entries({ [SIZE]: InstanceType, [OPTIMIZED]: String(EbsOptimized) });
  return Object.fromEntries(all.filter(([field]) => fields.includes(field)));
}

export async function restoreHardware(
  subject: Pick<Subject, 'region' | 'instance'>,
  { [SIZE]: size, [OPTIMIZED]: optimized }: Hardware,
  write: Write,
): Promise<void> {
  if (size) await modifying(subject, { InstanceType: { Value: size } })({ write });
  if (!optimized) return;
  await modifying(subject, { EbsOptimized: { Value: optimized === 'true' } })({ write });
}

/** Turns each restart that EC2 would not allow into a replacement, and says what any other costs. */
export async function withCostOfRestart(subject: Subject, differing: Check[]): Promise<Check[]> {
  const { api, instance } = subject;
  if (!differing.some(({ remedy }) => remedy === 'restart')) return differing;
  const neverStopped = await whyNeverStopped(api, instance);
  const isResized = differing.some(({ field }) => field === SIZE);
  const notResized = isResized ? await whyNotResized(subject) : undefined;
  const ip = hasEphemeralIp(instance) ? instance.PublicIpAddress : undefined;
  const hasStore =
    instance.State?.Name !== 'stopped' && hasInstanceStore(instance.InstanceType ?? '');
  const costs = [
    ip && 'Its public address is not reserved, and is lost.',
    hasStore && 'The data in its instance store is lost.',
  ];

  return differing.map((one): Check => {
    if (one.remedy !== 'restart') return one;
    const reason = neverStopped ?? (one.field === SIZE ? notResized : undefined);
    if (reason) return { ...one, remedy: 'replace', warning: reason };
    const warning = [one.warning, ...costs].filter(Boolean).join(' ') || undefined;
    return { ...one, warning, ...(ip && { loses: [{ kind: 'address', name: ip }] }) };
  });
}

/** Rejects rather than have a machine stopped for a size that its region lacks. */
async function whyNotResized({ settings, instance, lookups }: Subject) {
  const type = await lookups.instanceType(settings.region, settings.size);
  if (instance.InstanceLifecycle === 'spot') return 'EC2 cannot resize a spot instance.';
  const lack = lackOf(type, instance);
  return lack && `${settings.size} cannot boot its root volume, which ${lack}.`;
}

function lackOf(type: InstanceTypeInfo, instance: Instance): string | undefined {
  const { Architecture, VirtualizationType, BootMode, EnaSupport } = instance;
  const refuses = (supported: string[] | undefined, value: string | undefined) =>
    value !== undefined && supported?.length && !supported.includes(value);
  if (refuses(type.ProcessorInfo?.SupportedArchitectures, Architecture))
    return `is for ${Architecture}`;
  if (refuses(type.SupportedVirtualizationTypes, VirtualizationType))
    return `is ${VirtualizationType}`;
  if (BootMode !== 'uefi-preferred' && refuses(type.SupportedBootModes, BootMode)) {
    return `needs the boot mode ${BootMode}`;
  }
  return type.NetworkInfo?.EnaSupport === 'required' && !EnaSupport
    ? 'lacks ENA support'
    : undefined;
}

/** Says why the instance would not start again after those fields have changed. */
export async function misfitsOf(subject: Subject, fields: string[]): Promise<string[]> {
  const { settings, instance, lookups, related, region } = subject;
  if (!fields.includes(SIZE) && !fields.includes(OPTIMIZED)) return [];
  const zone = zoneOf(instance);
  const size = fields.includes(SIZE) ? settings.size : (instance.InstanceType ?? '');
  const isOptimized = fields.includes(OPTIMIZED) ? settings.ebsOptimized : instance.EbsOptimized;
  const { EbsInfo, NetworkInfo } = await lookups.instanceType(region.name, size);
  const {
    MaximumNetworkInterfaces: mostNics = Infinity,
    Ipv4AddressesPerInterface: mostIps = Infinity,
  } = NetworkInfo ?? {};
  const nics = instance.NetworkInterfaces ?? [];
  const ips = Math.max(0, ...nics.map(({ PrivateIpAddresses = [] }) => PrivateIpAddresses.length));

  const misfits = [
    !(await related.isOffered(zone, size)) &&
      `${zone} does not offer ${size}. Choose another size, or another "availability_zone" with --replace.`,
    isOptimized &&
      EbsInfo?.EbsOptimizedSupport === 'unsupported' &&
      `${size} cannot be optimised for EBS. Write "${OPTIMIZED}: False", or choose another size.`,
    nics.length > mostNics &&
      `${size} takes ${mostNics} network interfaces, and it has ${nics.length}. Choose a larger size.`,
    ips > mostIps &&
      `${size} takes ${mostIps} private addresses on an interface, and it has ${ips}. Choose a larger size.`,
  ];
  return misfits.filter((one) => typeof one === 'string');
}
