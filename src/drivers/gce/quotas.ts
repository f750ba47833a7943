import type { AddressNeed, MachineSpec } from '../../config/spec.ts';
import type { Quota, QuotaDriver } from '../driver.ts';
import type { QuotaAmount } from '../errors.ts';
import type { ComputeApi } from './api/compute-api.ts';
import type { Lookups, Resolved } from './lookups.ts';
import { lastSegment, regionOf } from './paths.ts';
import type { GceSettings } from './settings.ts';
import { withoutVolumes, type KeptVolumes } from './volumes.ts';

/** These families draw on the plain CPUS quota. Each other one has its own, such as N2_CPUS. */
const GENERAL_FAMILIES = new Set(['custom', 'e2', 'f1', 'g1', 'n1']);

const DISK_METRICS: Record<string, string> = {
  'pd-standard': 'DISKS_TOTAL_GB',
  'pd-balanced': 'SSD_TOTAL_GB',
  'pd-ssd': 'SSD_TOTAL_GB',
};

const ADDRESS_METRICS = {
  ipv4: { external: 'STATIC_ADDRESSES', internal: 'INTERNAL_ADDRESSES' },
  ipv6: {
    external: 'STATIC_EXTERNAL_IPV6_ADDRESS_RANGES',
    // A region does not report this one, so only a refusal shows that it is used up.
    internal: 'REGIONAL_STATIC_INTERNAL_IPV6_ADDRESS_RANGES',
  },
};

interface DiskDemand {
  type: string;
  sizeGb: number;
}

function disksOf(settings: GceSettings, { images }: Resolved): DiskDemand[] {
  const { bootDisk, rawDisks, volumes, image = '' } = settings;
  if (!rawDisks) {
    const sizeGb = bootDisk.sizeGb ?? images.get(image)?.sizeGb ?? 0;
    return [{ type: bootDisk.type, sizeGb }, ...volumes];
  }
  const raw = rawDisks.map(({ initializeParams }) => ({
    type: lastSegment(initializeParams?.diskType ?? 'pd-standard'),
    sizeGb: Number(initializeParams?.diskSizeGb ?? 0),
  }));
  return [...raw, ...volumes];
}

export class GceQuotas implements QuotaDriver<GceSettings> {
  private readonly api: ComputeApi;
  private readonly lookups: Lookups;
  private readonly kept: KeptVolumes;

  constructor(api: ComputeApi, lookups: Lookups, kept: KeptVolumes) {
    this.api = api;
    this.lookups = lookups;
    this.kept = kept;
  }

  async demandOf(spec: MachineSpec<GceSettings>, zone: string): Promise<QuotaAmount[]> {
    const toMake = withoutVolumes(spec, await this.kept.at(spec, zone));
    const { settings } = toMake;
    const scope = regionOf(zone);
    const resolved = await this.lookups.resolve(toMake, zone);
    const { cpus = 0 } = resolved;
    const gpus = settings.accelerator?.count ?? 0;

    const regional = new Map([
      ['INSTANCES', 1],
      [await this.cpuMetric(settings, scope), cpus],
      ['IN_USE_ADDRESSES', settings.externalIp === 'none' ? 0 : 1],
    ]);
    for (const { type, sizeGb } of disksOf(settings, resolved)) {
      const metric = DISK_METRICS[type];
      if (metric) regional.set(metric, (regional.get(metric) ?? 0) + sizeGb);
    }
    if (settings.accelerator && settings.provisioning === 'standard') {
      const model = settings.accelerator.type.replace('-tesla', '').replaceAll('-', '_');
      regional.set(`${model.toUpperCase()}_GPUS`, gpus);
    }

    return [
      ...[...regional].map(([metric, amount]) => ({ metric, scope, amount })),
      { metric: 'CPUS_ALL_REGIONS', scope: 'global', amount: cpus },
      { metric: 'GPUS_ALL_REGIONS', scope: 'global', amount: gpus },
    ].filter(({ amount }) => amount > 0);
  }

  demandOfAddress({ role, family, region }: AddressNeed): QuotaAmount {
    return { metric: ADDRESS_METRICS[family ?? 'ipv4'][role], scope: region, amount: 1 };
  }

  scopesOf(zone: string): string[] {
    return [regionOf(zone), 'global'];
  }

  read(scope: string): Promise<Quota[]> {
    const { api } = this;
    const { project } = api;
    return api.host.once(`quotas/${scope}`, async () => {
      const holder = await (scope === 'global'
        ? api.get('projects.get', scope, () => api.client('projects').get({ project }))
        : api.get('regions.get', scope, () =>
            api.client('regions').get({ project, region: scope }),
          ));
      return (holder?.quotas ?? []).map(({ metric, limit, usage }) => ({
        metric: metric ?? '',
        scope,
        limit: limit ?? 0,
        usage: usage ?? 0,
      }));
    });
  }

  /** Spot machines draw on the standard quota until the region has been granted a preemptible one. */
  private async cpuMetric({ size, provisioning }: GceSettings, region: string): Promise<string> {
    if (provisioning !== 'standard') {
      const quotas = await this.read(region).catch(() => []);
      const granted = quotas.some(
        ({ metric, limit }) => metric === 'PREEMPTIBLE_CPUS' && limit > 0,
      );
      if (granted) return 'PREEMPTIBLE_CPUS';
    }
    const [family = ''] = size.split('-');
    return GENERAL_FAMILIES.has(family) ? 'CPUS' : `${family.toUpperCase()}_CPUS`;
  }
}
