/** Names EC2's quotas. Its refusals do not, and use one code for the vCPUs of every kind of instance. */
import { DriverError } from '../../contract/errors.ts';
import { codeOf } from './failures.ts';
import type { Ec2Settings } from '../settings.ts';

export const ADDRESS_QUOTA = 'ELASTIC_IPS';
export const INSTANCE_QUOTA = 'INSTANCES';

/** These families have a quota apart from the standard one. */
const POOLS: [RegExp, string][] = [
  [/^(g|vt)/, 'G_AND_VT'],
  [/^inf/, 'INF'],
  [/^trn/, 'TRN'],
  [/^dl/, 'DL'],
  [/^hpc/, 'HPC'],
  [/^mac/, 'MAC'],
  [/^u/, 'HIGH_MEMORY'],
  [/^f/, 'F'],
  [/^p/, 'P'],
  [/^x/, 'X'],
];

export function vcpuQuotaOf({ size, spot }: Pick<Ec2Settings, 'size' | 'spot'>): string {
  const pool = POOLS.find(([families]) => families.test(size))?.[1] ?? 'STANDARD';
  return `${spot ? 'SPOT' : 'ON_DEMAND'}_${pool}_VCPUS`;
}

/** Names the quota in a launch's refusal, so that the run stops only the machines that draw on it. */
export function withQuotaNamed(error: unknown, settings: Ec2Settings): unknown {
  const metric = {
    VcpuLimitExceeded: vcpuQuotaOf(settings),
    MaxSpotInstanceCountExceeded: vcpuQuotaOf(settings),
    InstanceLimitExceeded: INSTANCE_QUOTA,
  }[codeOf(error) ?? ''];
  return metric && error instanceof DriverError ? error.with({ quota: { metric } }) : error;
}
