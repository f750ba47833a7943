import { nameOf } from './format.ts';
import { familyOf, shapeOf } from './machine-shapes.ts';
import type { WireAddress, WireDisk, WireInstance } from './wire.ts';

/** What a resource takes of each quota metric. */
export type Footprint = Record<string, number>;

/** Families whose CPUs count against a metric of their own. */
export const OWN_CPU_QUOTA = ['n2', 'n2d', 'c2', 'c2d', 'c3', 't2a', 't2d'];
export const cpuMetric = (family: string): string =>
  OWN_CPU_QUOTA.includes(family) ? `${family.toUpperCase()}_CPUS` : 'CPUS';

export function instanceFootprint(instance: WireInstance): Footprint {
  if (instance.status === 'TERMINATED') return { INSTANCES: 1 };
  const machineType = nameOf(instance.machineType);
  const cpus = shapeOf(machineType).guestCpus;
  const accelerators = instance.guestAccelerators ?? [];
  return {
    INSTANCES: 1,
    [cpuMetric(familyOf(machineType))]: cpus,
    CPUS_ALL_REGIONS: cpus,
    GPUS_ALL_REGIONS: accelerators.reduce((sum, each) => sum + each.acceleratorCount, 0),
    IN_USE_ADDRESSES: instance.networkInterfaces.filter((nic) => nic.accessConfigs).length,
  };
}

export function diskFootprint(disk: Pick<WireDisk, 'type' | 'sizeGb'>): Footprint {
  const metric = nameOf(disk.type) === 'pd-standard' ? 'DISKS_TOTAL_GB' : 'SSD_TOTAL_GB';
  return { [metric]: Number(disk.sizeGb) };
}

export function addressFootprint({ addressType, ipVersion }: Partial<WireAddress>): Footprint {
  const isInternal = addressType === 'INTERNAL';
  if (ipVersion !== 'IPV6') return isInternal ? { INTERNAL_ADDRESSES: 1 } : { STATIC_ADDRESSES: 1 };
  return isInternal
    ? { REGIONAL_STATIC_INTERNAL_IPV6_ADDRESS_RANGES: 1 }
    : { STATIC_EXTERNAL_IPV6_ADDRESS_RANGES: 1 };
}
