import type { CloudTable } from '../core/store.ts';
import { cpuMetric, OWN_CPU_QUOTA, type Footprint } from './footprint.ts';
import { regionOfScope, type ProjectScope } from './format.ts';
import type { ComputeSettings } from './options.ts';
import type { OperationError } from './wire.ts';

const ROOMY = 1_000_000_000;
const GLOBAL_METRICS = ['CPUS_ALL_REGIONS', 'GPUS_ALL_REGIONS'];
const REGIONAL_METRICS = [
  'CPUS',
  'DISKS_TOTAL_GB',
  'STATIC_ADDRESSES',
  'IN_USE_ADDRESSES',
  'SSD_TOTAL_GB',
  'INSTANCES',
  'INTERNAL_ADDRESSES',
  'STATIC_EXTERNAL_IPV6_ADDRESS_RANGES',
  ...OWN_CPU_QUOTA.map(cpuMetric),
];

type Limits = ComputeSettings['quotas'];

const limitOf = (limits: Limits, region: string, metric: string) =>
  limits[`${region}/${metric}`] ?? limits[metric] ?? ROOMY;

const regionFor = (place: ProjectScope, metric: string) =>
  GLOBAL_METRICS.includes(metric) ? 'global' : regionOfScope(place.scope);

const keyFor = (place: ProjectScope, metric: string) =>
  `${place.project}/${regionFor(place, metric)}/${metric}`;

/** Running totals of every quota metric. */
export class Usage {
  private readonly totals: CloudTable<number>;

  constructor(totals: CloudTable<number>) {
    this.totals = totals;
  }

  change(place: ProjectScope, before: Footprint = {}, after: Footprint = {}): void {
    for (const metric of Object.keys({ ...before, ...after })) {
      const change = (after[metric] ?? 0) - (before[metric] ?? 0);
      if (change !== 0) this.totals.put(keyFor(place, metric), this.of(place, metric) + change);
    }
  }

  /** The `quotas` of a region, or of the project when the scope is `global`. */
  report(limits: Limits, place: ProjectScope) {
    const metrics = place.scope === 'global' ? GLOBAL_METRICS : REGIONAL_METRICS;
    return metrics.map((metric) => ({
      metric,
      limit: limitOf(limits, regionFor(place, metric), metric),
      usage: this.of(place, metric),
    }));
  }

  /** The first quota that has no room for all of `wanted`. */
  shortfall(limits: Limits, place: ProjectScope, wanted: Footprint[]): OperationError | undefined {
    const sums: Footprint = {};
    for (const [metric, amount] of wanted.flatMap((footprint) => Object.entries(footprint))) {
      const sum = (sums[metric] ?? 0) + amount;
      sums[metric] = sum;
      const region = regionFor(place, metric);
      const limit = limitOf(limits, region, metric);
      if (amount > 0 && this.of(place, metric) + sum > limit)
        return exceeded(metric, limit, region);
    }
    return undefined;
  }

  private of(place: ProjectScope, metric: string): number {
    return this.totals.get(keyFor(place, metric)) ?? 0;
  }
}

function exceeded(metric: string, limit: number, region: string): OperationError {
  const isGlobal = region === 'global';
  const where = isGlobal ? 'globally' : `in region ${region}`;
  const quotaInfo = {
    metricName: `compute.googleapis.com/${metric.toLowerCase()}`,
    limitName: `${metric.replaceAll('_', '-')}-per-project${isGlobal ? '' : '-region'}`,
    limit,
    dimensions: isGlobal ? { global: 'global' } : { region },
  };
  return {
    code: 'QUOTA_EXCEEDED',
    message: `Quota '${metric}' exceeded.  Limit: ${limit.toFixed(1)} ${where}.`,
    errorDetails: [{ quotaInfo }],
  };
}
