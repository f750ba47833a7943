/** The zones and instance types, which are the same in every account. */
import { Ec2Error, invalid } from './errors.ts';
import type { Region } from './world.ts';

export const REGION_NAME = /^[a-z]{2,4}(-[a-z]+)+-\d+$/;

/** An account has to enable these before it can use them. */
export const OPT_IN_REGIONS = ['af-south-1', 'ap-east-1', 'eu-south-1', 'me-south-1'];

export function zonesOf({ name, settings }: Region): string[] {
  const letters = settings.acceptAny ? 'abcdef' : 'abc';
  return Array.from(letters, (letter) => name + letter);
}

/** Returns an id such as `euw1-az2`. */
export function zoneIdOf(zone: string): string {
  const [, area, direction = '', number, letter = 'a'] =
    /^(\w+)-(.+)-(\d+)([a-z])$/.exec(zone) ?? [];
  const initials = direction.replace(/(north|south|east|west|central)/g, (word) => word.charAt(0));
  return `${area}${initials}${number}-az${letter.charCodeAt(0) - 96}`;
}

export function checkZone(region: Region, zone: string): void {
  if (zonesOf(region).includes(zone)) return;
  if (region.settings.acceptAny && zone.startsWith(region.name) && zone !== region.name) return;
  throw invalid(`Invalid availability zone: [${zone}]`);
}

export interface InstanceType {
  name: string;
  architecture: string;
  vcpus: number;
  memoryMib: number;
  maxInterfaces: number;
  ipsPerInterface: number;
  ebsOptimized: 'unsupported' | 'default';
  /** The size of its instance store, if it has one. */
  storeGb?: number;
  isBurstable: boolean;
}

/** For each size: its vCPUs, its interfaces, and the addresses of each. */
const SIZES: Record<string, [number, number, number]> = {
  nano: [2, 2, 2],
  micro: [2, 2, 2],
  small: [2, 3, 4],
  medium: [2, 3, 6],
  large: [2, 3, 10],
  xlarge: [4, 4, 15],
  '2xlarge': [8, 4, 15],
  '4xlarge': [16, 8, 30],
};
const SMALL_SIZES = ['nano', 'micro', 'small', 'medium'];
const FAMILIES = 't2 t3 t3a t4g m4 m5 m5d m6i m6g m7i m7g c4 c5 c5d c6i c7g r5 r6i i3'.split(' ');
const GIB_PER_VCPU: Record<string, number> = { c: 2, r: 8, i: 8 };

function describe(name: string): InstanceType {
  const [family = '', size = ''] = name.split('.');
  const [vcpus, maxInterfaces, ipsPerInterface] = SIZES[size] ?? [32, 8, 30];
  const smallRank = SMALL_SIZES.indexOf(size);
  const gib = smallRank < 0 ? vcpus * (GIB_PER_VCPU[family.charAt(0)] ?? 4) : 2 ** (smallRank - 1);
  return {
    name,
    architecture: /^[a-z]+\d+g/.test(family) ? 'arm64' : 'x86_64',
    vcpus: family === 't2' && gib <= 2 ? 1 : vcpus,
    memoryMib: gib * 1024,
    maxInterfaces,
    ipsPerInterface,
    ebsOptimized: family === 't2' ? 'unsupported' : 'default',
    storeGb: /^i\d|\d[a-z]*d/.test(family) ? vcpus * 37.5 : undefined,
    isBurstable: /^t\d/.test(family),
  };
}

export const INSTANCE_TYPES = new Map<string, InstanceType>(
  FAMILIES.flatMap((family) =>
    Object.keys(SIZES)
      .filter((size) => (family.startsWith('t') ? size !== '4xlarge' : !SMALL_SIZES.includes(size)))
      .map((size) => [`${family}.${size}`, describe(`${family}.${size}`)] as const),
  ),
);

export function findType({ settings }: Region, name: string): InstanceType | undefined {
  const isAccepted = settings.acceptAny && /^[a-z][\w-]*\.[\w-]+$/.test(name);
  return INSTANCE_TYPES.get(name) ?? (isAccepted ? describe(name) : undefined);
}

export function needType(region: Region, name: string): InstanceType {
  const type = findType(region, name);
  if (!type) throw invalid(`Invalid value '${name}' for InstanceType.`);
  return type;
}

export function checkFit(region: Region, type: InstanceType, architecture: string): void {
  if (type.architecture === architecture || region.settings.acceptAny) return;
  throw invalid(
    `The architecture '${type.architecture}' of the specified instance type does not match the architecture '${architecture}' of the specified AMI.`,
  );
}

export const isAmong = (places: string[], zone: string, type: string): boolean =>
  places.includes(zone) || places.includes(`${zone}/${type}`);

/** Returns the refusal for starting this type in this zone, if there is one. */
export function lackOfRoom({ settings }: Region, zone: string, type: string): Ec2Error | undefined {
  if (isAmong(settings.unsupported, zone, type)) {
    const message = `Your requested instance type (${type}) is not supported in your requested Availability Zone (${zone}).`;
    return new Ec2Error('Unsupported', message);
  }
  if (!isAmong(settings.outOfStock, zone, type)) return undefined;
  const message = `We currently do not have sufficient ${type} capacity in the Availability Zone you requested (${zone}).`;
  return new Ec2Error('InsufficientInstanceCapacity', message);
}
