/** The reads of VPCs, subnets and security groups. */
import { zoneIdOf } from '../model/catalogue.ts';
import { Ec2Error } from '../model/errors.ts';
import { freeIpsOf } from '../model/interfaces.ts';
import type { SecurityGroup } from '../model/records.ts';
import type { Region } from '../model/world.ts';
import { action, some, texts } from './action.ts';
import { listed, PAGED } from './listing.ts';
import { tagSetOf } from './tags.ts';

/** A group can be given by its name only in the default VPC. */
export function groupNamed(region: Region, name: string): SecurityGroup {
  const vpc = region.vpcs.all().find(({ isDefault }) => isDefault);
  if (!vpc) throw new Ec2Error('VPCIdNotSpecified', 'No default VPC for this user');
  const group = region.groups.all().find((one) => one.vpcId === vpc.id && one.name === name);
  if (group) return group;
  const message = `The security group '${name}' does not exist in default VPC '${vpc.id}'`;
  throw new Ec2Error('InvalidGroup.NotFound', message);
}

export const NETWORK_ACTIONS = {
  DescribeVpcs: action(some({ ...PAGED, VpcId: texts }), (region, query) => {
    const { items, nextToken } = listed(region, region.vpcs, query.VpcId, query, {
      'vpc-id': ({ id }) => id,
      cidr: ({ cidr }) => cidr,
      'is-default': ({ isDefault }) => isDefault,
      isDefault: ({ isDefault }) => isDefault,
      state: () => 'available',
    });
    const vpcSet = items.map(({ id, cidr, isDefault, tags }) => ({
      vpcId: id,
      ownerId: region.account,
      state: 'available',
      cidrBlock: cidr,
      instanceTenancy: 'default',
      isDefault,
      tagSet: tagSetOf(tags),
    }));
    return { vpcSet, nextToken };
  }),

  DescribeSubnets: action(some({ ...PAGED, SubnetId: texts }), (region, query) => {
    const { items, nextToken } = listed(region, region.subnets, query.SubnetId, query, {
      'subnet-id': ({ id }) => id,
      'vpc-id': ({ vpcId }) => vpcId,
      'availability-zone': ({ zone }) => zone,
      'cidr-block': ({ cidr }) => cidr,
      'default-for-az': ({ isDefault }) => isDefault,
      state: () => 'available',
    });
    const subnetSet = items.map((subnet) => ({
      subnetId: subnet.id,
      subnetArn: `arn:aws:ec2:${region.name}:${region.account}:subnet/${subnet.id}`,
      ownerId: region.account,
      state: 'available',
      vpcId: subnet.vpcId,
      cidrBlock: subnet.cidr,
      availableIpAddressCount: freeIpsOf(region, subnet),
      availabilityZone: subnet.zone,
      availabilityZoneId: zoneIdOf(subnet.zone),
      defaultForAz: subnet.isDefault,
      mapPublicIpOnLaunch: subnet.mapsPublicIp,
      tagSet: tagSetOf(subnet.tags),
    }));
    return { subnetSet, nextToken };
  }),

  DescribeSecurityGroups: action(
    some({ ...PAGED, GroupId: texts, GroupName: texts }),
    (region, query) => {
      const named = query.GroupName?.map((name) => groupNamed(region, name).id);
      const ids = named ? [...named, ...(query.GroupId ?? [])] : query.GroupId;
      const { items, nextToken } = listed(region, region.groups, ids, query, {
        'group-id': ({ id }) => id,
        'group-name': ({ name }) => name,
        'vpc-id': ({ vpcId }) => vpcId,
      });
      const securityGroupInfo = items.map(({ id, name, vpcId, tags }) => ({
        ownerId: region.account,
        groupId: id,
        groupName: name,
        groupDescription: name,
        vpcId,
        ipPermissions: [],
        ipPermissionsEgress: [],
        tagSet: tagSetOf(tags),
      }));
      return { securityGroupInfo, nextToken };
    },
  ),
};
