/** Says where each listing keeps its items, and how it is paged. */
import type { Output, ReadAction } from './actions.ts';

interface List<A extends ReadAction> {
  itemsOf(page: Output<A>): object[] | undefined;
  /** This is the most that `MaxResults` may be. It is absent where the call has no pages. */
  pageSize?: number;
}

const LISTS = {
  DescribeAddresses: { itemsOf: (page) => page.Addresses },
  DescribeAvailabilityZones: { itemsOf: (page) => page.AvailabilityZones },
  DescribeIamInstanceProfileAssociations: {
    itemsOf: (page) => page.IamInstanceProfileAssociations,
    pageSize: 1000,
  },
  DescribeImages: { itemsOf: (page) => page.Images, pageSize: 1000 },
  DescribeInstanceTypeOfferings: { itemsOf: (page) => page.InstanceTypeOfferings, pageSize: 1000 },
  DescribeInstanceTypes: { itemsOf: (page) => page.InstanceTypes, pageSize: 100 },
  DescribeInstances: {
    itemsOf: (page) => page.Reservations?.flatMap(({ Instances = [] }) => Instances),
    pageSize: 1000,
  },
  DescribeKeyPairs: { itemsOf: (page) => page.KeyPairs },
  DescribeNetworkInterfaces: { itemsOf: (page) => page.NetworkInterfaces, pageSize: 1000 },
  DescribeRegions: { itemsOf: (page) => page.Regions },
  DescribeSecurityGroups: { itemsOf: (page) => page.SecurityGroups, pageSize: 1000 },
  DescribeSnapshots: { itemsOf: (page) => page.Snapshots, pageSize: 1000 },
  DescribeSpotInstanceRequests: { itemsOf: (page) => page.SpotInstanceRequests, pageSize: 1000 },
  DescribeSubnets: { itemsOf: (page) => page.Subnets, pageSize: 1000 },
  DescribeTags: { itemsOf: (page) => page.Tags, pageSize: 1000 },
  DescribeVolumes: { itemsOf: (page) => page.Volumes, pageSize: 500 },
  DescribeVolumesModifications: { itemsOf: (page) => page.VolumesModifications, pageSize: 500 },
  DescribeVpcs: { itemsOf: (page) => page.Vpcs, pageSize: 1000 },
} satisfies { [A in ReadAction]?: List<A> };

export type ListAction = keyof typeof LISTS;
export type Item<A extends ListAction> = NonNullable<
  ReturnType<(typeof LISTS)[A]['itemsOf']>
>[number];

export const listOf = <A extends ListAction>(action: A) =>
  LISTS[action] as { itemsOf(page: unknown): Item<A>[] | undefined; pageSize?: number };

/** EC2 refuses `MaxResults` beside a list of ids, names or types. */
export const namesItsItems = (input: object): boolean =>
  Object.entries(input).some(
    ([field, value]) => /(?<!Owner|User)Ids$|Names$|^InstanceTypes$/.test(field) && value,
  );
