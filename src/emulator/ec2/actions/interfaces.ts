import { z } from 'zod';
import { needType, zoneIdOf, type InstanceType } from '../model/catalogue.ts';
import { badCombination, Ec2Error, invalid, wrongState } from '../model/errors.ts';
import { checkInterfaceQuota } from '../model/instances.ts';
import {
  checkFreeIps,
  checkGroups,
  checkPrivateIp,
  createInterface,
  deleteInterface,
  planInterface,
  renewEphemeralIp,
  takeIps,
} from '../model/interfaces.ts';
import type { NetworkInterface, PrivateIp } from '../model/records.ts';
import { readToken } from '../model/tokens.ts';
import type { Region } from '../model/world.ts';
import { action, flag, integer, some, text, texts, timeOf } from './action.ts';
import { listed, PAGED } from './listing.ts';
import { needsOfTags, TAGGED, tagSetOf, tagsFor } from './tags.ts';

/** The parameters of a new interface, whether a launch makes it or an action of its own. */
export const NEW_INTERFACE = {
  SubnetId: text,
  SecurityGroupId: texts,
  Description: text.max(255),
  PrivateIpAddress: text,
  PrivateIpAddresses: z.array(z.strictObject({ PrivateIpAddress: text, Primary: flag.optional() })),
  SecondaryPrivateIpAddressCount: integer.pipe(z.number().min(1).max(100)),
};

const dashed = (ip: string) => ip.replaceAll('.', '-');
export const privateNameOf = ({ name }: Region, ip: string): string =>
  `ip-${dashed(ip)}.${name === 'us-east-1' ? 'ec2' : `${name}.compute`}.internal`;
export const publicNameOf = ({ name }: Region, ip: string): string =>
  `ec2-${dashed(ip)}.${name === 'us-east-1' ? 'compute-1' : `${name}.compute`}.amazonaws.com`;

export const publicIpOf = ({ privateIps, ephemeralIp }: NetworkInterface): string | undefined =>
  privateIps[0].elastic?.ip ?? ephemeralIp;

export const groupSetOf = (region: Region, { groupIds }: NetworkInterface) =>
  groupIds.map((groupId) => ({ groupId, groupName: region.groups.get(groupId)?.name }));

/** An instance's description has these members of an interface. It tells no allocation id. */
export function showInterfacePart(region: Region, one: NetworkInterface, hasIds = false) {
  const [primary] = one.privateIps;
  function associationOf(privateIp: PrivateIp) {
    const { elastic } = privateIp;
    const publicIp = privateIp === primary ? publicIpOf(one) : elastic?.ip;
    if (publicIp === undefined) return undefined;
    return {
      publicIp,
      publicDnsName: publicNameOf(region, publicIp),
      ipOwnerId: elastic ? region.account : 'amazon',
      ...(hasIds && { allocationId: elastic?.allocationId, associationId: elastic?.associationId }),
    };
  }
  const { attachment } = one;
  return {
    networkInterfaceId: one.id,
    subnetId: one.subnetId,
    vpcId: one.vpcId,
    description: one.description,
    ownerId: region.account,
    status: attachment ? 'in-use' : 'available',
    macAddress: `02${one.id.slice(-10).replace(/../g, ':$&')}`,
    privateIpAddress: primary.ip,
    privateDnsName: privateNameOf(region, primary.ip),
    sourceDestCheck: one.sourceDestCheck,
    groupSet: groupSetOf(region, one),
    attachment: attachment && {
      attachmentId: attachment.id,
      deviceIndex: attachment.deviceIndex,
      networkCardIndex: 0,
      status: 'attached',
      attachTime: timeOf(attachment.at),
      deleteOnTermination: attachment.deleteOnTermination,
      ...(hasIds && { instanceId: attachment.instanceId, instanceOwnerId: region.account }),
    },
    association: associationOf(primary),
    privateIpAddressesSet: one.privateIps.map((privateIp) => ({
      privateIpAddress: privateIp.ip,
      primary: privateIp === primary,
      association: associationOf(privateIp),
    })),
    ipv6AddressesSet: [],
    interfaceType: 'interface',
  };
}

const showInterface = (region: Region, one: NetworkInterface) => ({
  ...showInterfacePart(region, one, true),
  availabilityZone: one.zone,
  availabilityZoneId: zoneIdOf(one.zone),
  requesterManaged: false,
  tagSet: tagSetOf(one.tags) ?? [],
});

export function checkUnattached({ id, attachment }: NetworkInterface): void {
  if (attachment) throw new Ec2Error('InvalidNetworkInterface.InUse', `Interface: [${id}] in use.`);
}

/** `ipCounts` has the number of private addresses for each interface. */
export function checkInterfacesFit(type: InstanceType, ipCounts: number[]): void {
  if (ipCounts.length > type.maxInterfaces) {
    const message = `Interface count ${ipCounts.length} exceeds the limit for ${type.name}`;
    throw new Ec2Error('AttachmentLimitExceeded', message);
  }
  if (ipCounts.some((count) => count > type.ipsPerInterface)) {
    const message = `Number of private addresses will exceed the limit for ${type.name}.`;
    throw new Ec2Error('PrivateIpAddressLimitExceeded', message);
  }
}

const noAttachment = (id: string) =>
  new Ec2Error('InvalidAttachmentID.NotFound', `The attachment ID '${id}' does not exist`);

export const INTERFACE_ACTIONS = {
  DescribeNetworkInterfaces: action(
    some({ ...PAGED, NetworkInterfaceId: texts }),
    (region, query) => {
      const { items, nextToken } = listed(
        region,
        region.interfaces,
        query.NetworkInterfaceId,
        query,
        {
          'network-interface-id': ({ id }) => id,
          'subnet-id': ({ subnetId }) => subnetId,
          'vpc-id': ({ vpcId }) => vpcId,
          'availability-zone': ({ zone }) => zone,
          description: ({ description }) => description,
          'group-id': ({ groupIds }) => groupIds,
          status: ({ attachment }) => (attachment ? 'in-use' : 'available'),
          'attachment.instance-id': ({ attachment }) => attachment?.instanceId,
          'attachment.attachment-id': ({ attachment }) => attachment?.id,
          'private-ip-address': ({ privateIps }) => privateIps.map(({ ip }) => ip),
          'addresses.private-ip-address': ({ privateIps }) => privateIps.map(({ ip }) => ip),
          'association.public-ip': publicIpOf,
          'association.allocation-id': ({ privateIps }) =>
            privateIps.map(({ elastic }) => elastic?.allocationId),
        },
      );
      return { networkInterfaceSet: items.map((one) => showInterface(region, one)), nextToken };
    },
  ),

  CreateNetworkInterface: action(
    some({ ...NEW_INTERFACE, ...TAGGED, ClientToken: text }).required({ SubnetId: true }),
    (region, request) => {
      const token = readToken(region, 'CreateNetworkInterface', request);
      const reply = (one: NetworkInterface) => ({
        networkInterface: showInterface(region, one),
        clientToken: request.ClientToken,
      });
      if (token.earlier[0]) return reply(region.interfaces.at(token.earlier[0]));
      const { interfaces: tags } = tagsFor(request, 'interfaces');
      const plan = planInterface(region, region.subnets.need(request.SubnetId), request);
      checkInterfaceQuota(region, 1);
      const made = createInterface(region, plan, tags);
      token.bind([made.id]);
      return reply(made);
    },
    needsOfTags,
  ),

  DeleteNetworkInterface: action(
    z.strictObject({ NetworkInterfaceId: text }),
    (region, request) => {
      const doomed = region.interfaces.need(request.NetworkInterfaceId);
      checkUnattached(doomed);
      deleteInterface(region, doomed);
    },
  ),

  AttachNetworkInterface: action(
    z.strictObject({ NetworkInterfaceId: text, InstanceId: text, DeviceIndex: integer }),
    (region, { NetworkInterfaceId, InstanceId, DeviceIndex: deviceIndex }) => {
      const one = region.interfaces.need(NetworkInterfaceId);
      const instance = region.instances.need(InstanceId);
      if (instance.state !== 'running' && instance.state !== 'stopped')
        throw wrongState(instance.id, 'given an interface');
      checkUnattached(one);
      if (one.zone !== instance.zone)
        throw badCombination(
          'The interface and the instance are not in the same availability zone',
        );
      const others = instance.interfaceIds.map((id) => region.interfaces.at(id));
      if (others.some(({ attachment }) => attachment?.deviceIndex === deviceIndex))
        throw invalid(
          `Instance '${instance.id}' already has an interface attached at device index '${deviceIndex}'.`,
        );
      const ipCounts = [...others, one].map(({ privateIps }) => privateIps.length);
      checkInterfacesFit(needType(region, instance.type), ipCounts);
      const id = region.world.newId('eni-attach');
      const attachment = { id, instanceId: instance.id, deviceIndex, at: region.now };
      region.interfaces.put({ ...one, attachment: { ...attachment, deleteOnTermination: false } });
      region.instances.put({ ...instance, interfaceIds: [...instance.interfaceIds, one.id] });
      return { attachmentId: id, networkCardIndex: 0 };
    },
  ),

  DetachNetworkInterface: action(
    z.strictObject({ AttachmentId: text, Force: flag.optional() }),
    (region, { AttachmentId }) => {
      const one = region.interfaces.all().find(({ attachment }) => attachment?.id === AttachmentId);
      if (!one?.attachment) throw noAttachment(AttachmentId);
      if (one.attachment.deviceIndex === 0) {
        const message = 'The network interface at device index 0 cannot be detached.';
        throw new Ec2Error('OperationNotPermitted', message);
      }
      const instance = region.instances.at(one.attachment.instanceId);
      const interfaceIds = instance.interfaceIds.filter((id) => id !== one.id);
      region.instances.put({ ...instance, interfaceIds });
      region.interfaces.put({ ...one, attachment: undefined });
    },
  ),

  ModifyNetworkInterfaceAttribute: action(
    some({
      Description: z.strictObject({ Value: text }),
      SourceDestCheck: z.strictObject({ Value: flag }),
      SecurityGroupId: texts,
      AssociatePublicIpAddress: flag,
      Attachment: z.strictObject({ AttachmentId: text, DeleteOnTermination: flag }),
    }).extend({ NetworkInterfaceId: text }),
    (region, { NetworkInterfaceId, ...given }) => {
      if (Object.keys(given).length !== 1)
        throw badCombination('Exactly one attribute must be specified.');
      const one = { ...region.interfaces.need(NetworkInterfaceId) };
      if (given.Description) one.description = given.Description.Value;
      if (given.SourceDestCheck) one.sourceDestCheck = given.SourceDestCheck.Value;
      if (given.SecurityGroupId)
        one.groupIds = checkGroups(region, one.vpcId, given.SecurityGroupId);
      if (given.Attachment) {
        const { AttachmentId, DeleteOnTermination: deleteOnTermination } = given.Attachment;
        if (one.attachment?.id !== AttachmentId) throw noAttachment(AttachmentId);
        one.attachment = { ...one.attachment, deleteOnTermination };
      }
      one.wantsEphemeralIp = given.AssociatePublicIpAddress ?? one.wantsEphemeralIp;
      region.interfaces.put(one);
      const instance = region.instances.get(one.attachment?.instanceId);
      if (instance && 'AssociatePublicIpAddress' in given) renewEphemeralIp(region, instance);
    },
  ),

  AssignPrivateIpAddresses: action(
    some({
      PrivateIpAddress: texts,
      SecondaryPrivateIpAddressCount: NEW_INTERFACE.SecondaryPrivateIpAddressCount,
    }).extend({ NetworkInterfaceId: text }),
    (region, { NetworkInterfaceId, PrivateIpAddress, SecondaryPrivateIpAddressCount: count }) => {
      if (!PrivateIpAddress === !count)
        throw badCombination('Specify either private IP addresses or their count.');
      const one = region.interfaces.need(NetworkInterfaceId);
      const subnet = region.subnets.at(one.subnetId);
      const ips = PrivateIpAddress ?? Array.from({ length: count ?? 0 }, () => undefined);
      for (const ip of PrivateIpAddress ?? []) checkPrivateIp(region, subnet, ip);
      checkFreeIps(region, subnet, ips.length);
      const instance = region.instances.get(one.attachment?.instanceId);
      if (instance)
        checkInterfacesFit(needType(region, instance.type), [one.privateIps.length + ips.length]);
      const added = takeIps(region, subnet, ips);
      region.interfaces.change(one.id, { privateIps: [...one.privateIps, ...added] });
      return {
        networkInterfaceId: one.id,
        assignedPrivateIpAddressesSet: added.map(({ ip }) => ({ privateIpAddress: ip })),
      };
    },
  ),
};
