import type { AddressNeed } from '../../config/model/spec.ts';
import type { QuotaAmount } from '../contract/errors.ts';
import type { Quota, QuotaChange, QuotaDriver, Turnover } from '../contract/quotas.ts';
import { findAddress } from '../kit/addresses.ts';
import type { Address } from './api/sdk.ts';
import { regionOf } from './machine.ts';
import { ADDRESS_QUOTA, INSTANCE_QUOTA, vcpuQuotaOf } from './api/quota-names.ts';
import type { Ec2Resources } from './resources.ts';
import type { Ec2Settings, Spec } from './settings.ts';

/** An address from the account's own range, or one that a service manages, takes nothing of the quota. */
const counts = ({ PublicIpv4Pool = 'amazon', ServiceManaged }: Address): boolean =>
  PublicIpv4Pool === 'amazon' && !ServiceManaged;

/** EC2's own API tells only the quota of Elastic IPs. Any other shows once a launch is refused. */
export class Ec2Quotas implements QuotaDriver<Ec2Settings> {
  private readonly resources: Ec2Resources;

  constructor(resources: Ec2Resources) {
    this.resources = resources;
  }

  async demandOf({ settings }: Spec): Promise<QuotaAmount[]> {
    const { region: scope, size } = settings;
    const { VCpuInfo } = await this.resources.lookups.instanceType(scope, size);
    return [
      { metric: INSTANCE_QUOTA, scope, amount: 1 },
      { metric: vcpuQuotaOf(settings), scope, amount: VCpuInfo?.DefaultVCpus ?? 1 },
    ];
  }

  demandOfAddress({ region, role }: AddressNeed): QuotaAmount {
    return {
      metric: role === 'external' ? ADDRESS_QUOTA : 'NETWORK_INTERFACES',
      scope: region,
      amount: 1,
    };
  }

  scopesOf(location: string): string[] {
    return [regionOf(location)];
  }

  read(scope: string, options?: { isFresh: boolean }): Promise<Quota[]> {
    const read = () => this.readNow(scope);
    return options?.isFresh ? read() : this.resources.api.host.once(`quotas/${scope}`, read);
  }

  async turnoverOf({ kind, spec }: QuotaChange<Ec2Settings>): Promise<Turnover> {
    const named = kind === 'replace' ? spec.addresses.filter(({ name }) => name) : [];
    const found = await Promise.all(named.map((need) => findAddress(this.resources, need)));
    const toReserve = named.filter((_, index) => !found[index]);
    return {
      needs: toReserve.map((need) => this.demandOfAddress(need)),
      frees: [],
      freesLater: [],
    };
  }

  private async readNow(scope: string): Promise<Quota[]> {
    const region = this.resources.api.in(scope);
    const name = 'vpc-max-elastic-ips';
    const [{ AccountAttributes = [] }, addresses] = await Promise.all([
      region.read('DescribeAccountAttributes', {}),
      region.list('DescribeAddresses', {}),
    ]);
    const attribute = AccountAttributes.find(({ AttributeName }) => AttributeName === name);
    const limit = Number(attribute?.AttributeValues?.[0]?.AttributeValue);
    if (Number.isNaN(limit)) return [];
    return [{ metric: ADDRESS_QUOTA, scope, limit, usage: addresses.filter(counts).length }];
  }
}
