import type { CatalogueKind, Offering } from '../../contract/functions.ts';
import type { RegionApi } from '../api/region.ts';
import type { Ec2Driver } from '../driver.ts';
import { attachmentActions } from './attachments.ts';
import { define } from './calls.ts';
import { imageFunctions, imagesOf } from './images.ts';
import { instanceActions } from './instances.ts';
import { keyPairFunctions } from './key-pairs.ts';
import { snapshotFunctions } from './snapshots.ts';
import { tagActions, tagFunctions } from './tags.ts';
import { volumeFunctions } from './volumes.ts';

const NO_PRICES = "Prices have no source that it can check. Use AWS's pricing calculator.";
const NO_SSM = 'It does not work with Systems Manager. Use "aws ssm".';

async function locations(region: RegionApi) {
  const regions = await region.list('DescribeRegions', {});
  return Object.fromEntries(
    regions.map(({ RegionName: name, Endpoint: endpoint }) => [name, { name, endpoint }]),
  );
}

/** salt-cloud has a fixed table of this shape. This one has what the region offers, by family. */
async function sizes(region: RegionApi) {
  const families: Record<string, Record<string, object>> = {};
  for (const type of await region.list('DescribeInstanceTypes', {})) {
    const { InstanceType: id = '', VCpuInfo, MemoryInfo, InstanceStorageInfo: store } = type;
    (families[id.replace(/\..*/, '')] ??= {})[id] = {
      id,
      cores: String(VCpuInfo?.DefaultVCpus),
      ram: `${(MemoryInfo?.SizeInMiB ?? 0) / 1024} GiB`,
      disk: store ? `${store.TotalSizeInGB} GB` : 'EBS',
    };
  }
  return families;
}

const CATALOGUES: Record<
  CatalogueKind,
  (region: RegionApi, imageOwner: string) => Promise<object>
> = { locations, sizes, images: imagesOf };

const listZones = define({
  parameters: {},
  readsOnly: true,
  async run(_args, { region }) {
    const zones = await region.list('DescribeAvailabilityZones', {});
    return Object.fromEntries(zones.map(({ ZoneName, State }) => [ZoneName, State]));
  },
});

export const offering: Offering<Ec2Driver> = {
  functions: {
    ...tagFunctions,
    ...volumeFunctions,
    ...snapshotFunctions,
    ...imageFunctions,
    ...keyPairFunctions,
    list_availability_zones: listZones,
  },
  actions: { ...instanceActions, ...tagActions, ...attachmentActions },
  omitted: {
    get_password_data: 'It does not work with Windows machines. Use "aws ec2 get-password-data".',
    ssm_create_association: NO_SSM,
    ssm_describe_association: NO_SSM,
    show_pricing: NO_PRICES,
    update_pricing: NO_PRICES,
  },
  catalogue: (kind, { api }) =>
    CATALOGUES[kind](api.in(api.connection.region), api.connection.imageOwner),
};
