/** What it takes to launch an instance like one that has been terminated. */
import { hasEphemeralIp } from '../addresses/places.ts';
import type { Input } from '../api/actions.ts';
import type { Instance, InstanceNetworkInterfaceSpecification } from '../api/sdk.ts';
import { imageIdOf } from '../drift/compute.ts';
import { privateIpsOf } from '../interfaces.ts';
import { deviceIndexOf, nameOf, zoneOf } from '../machine.ts';
import { MARKS, NAME_TAG, tagsOf, type Tags } from '../tags/marks.ts';
import { outlivesInstance } from '../tags/record.ts';
import { attachedTo } from '../volumes/wanted.ts';
import { holdingsOf, holdingTags, KEEPS } from './holdings.ts';

export type Launch = Omit<Input<'RunInstances'>, 'MinCount' | 'MaxCount'>;

/** This is a stored format. It has no user data, which must not run a second time on the old volumes. */
export interface Blueprint {
  instanceId: string;
  zone: string;
  launch: Launch;
  /** These are the old instance's, with the record of what it held. */
  tags: Tags;
  rootVolumeId: string;
  /** The interfaces with these device indexes have no source and destination check. */
  forwarding: number[];
  wasSpot: boolean;
}

export function blueprintOf(instance: Instance, ImageId: string): Blueprint {
  const { InstanceId = '', InstanceType, KeyName, EbsOptimized, IamInstanceProfile } = instance;
  const { Tenancy, GroupName, HostId } = instance.Placement ?? {};
  const { HttpTokens, HttpPutResponseHopLimit, HttpEndpoint, InstanceMetadataTags } =
    instance.MetadataOptions ?? {};
  const nics = instance.NetworkInterfaces ?? [];
  const interfaces = nics.map((nic): InstanceNetworkInterfaceSpecification => {
    const { NetworkInterfaceId, SubnetId, Groups = [], Ipv6Addresses = [] } = nic;
    const DeviceIndex = nic.Attachment?.DeviceIndex;
    if (outlivesInstance(instance, nic)) return { DeviceIndex, NetworkInterfaceId };
    const isSeen =
      nics.length === 1 &&
      (hasEphemeralIp(instance) ||
        (instance.State?.Name === 'running' && !instance.PublicIpAddress));
    return {
      DeviceIndex,
      SubnetId,
      Description: nic.Description || undefined,
      Groups: Groups.flatMap(({ GroupId }) => GroupId ?? []),
      PrivateIpAddresses: privateIpsOf(nic).map((PrivateIpAddress, at) => ({
        PrivateIpAddress,
        Primary: at === 0,
      })),
      Ipv6Addresses:
        Ipv6Addresses.length > 0
          ? Ipv6Addresses.map(({ Ipv6Address }) => ({ Ipv6Address }))
          : undefined,
      AssociatePublicIpAddress: isSeen ? hasEphemeralIp(instance) : undefined,
      DeleteOnTermination: true,
    };
  });
  const former = imageIdOf(instance);
  const tags = Object.entries(tagsOf(instance)).filter(
    ([key]) => !key.startsWith('aws:') && key !== MARKS.probe,
  );
  return {
    instanceId: InstanceId,
    zone: zoneOf(instance),
    launch: {
      ImageId,
      InstanceType,
      KeyName,
      EbsOptimized,
      Placement: {
        AvailabilityZone: zoneOf(instance),
        Tenancy,
        HostId,
        GroupName: GroupName || undefined,
      },
      IamInstanceProfile: IamInstanceProfile && { Arn: IamInstanceProfile.Arn },
      MetadataOptions: { HttpTokens, HttpPutResponseHopLimit, HttpEndpoint, InstanceMetadataTags },
      Monitoring: instance.Monitoring?.State === 'enabled' ? { Enabled: true } : undefined,
      NetworkInterfaces: interfaces,
    },
    tags: {
      ...Object.fromEntries(tags),
      ...holdingTags(holdingsOf(instance)),
      ...(former && former !== ImageId && { [MARKS.formerImage]: former }),
      [NAME_TAG]: nameOf(instance),
      [MARKS.leaving]: KEEPS.volumes,
    },
    rootVolumeId: attachedTo(instance).find(({ isRoot }) => isRoot)?.volumeId ?? '',
    forwarding: nics.filter(({ SourceDestCheck }) => SourceDestCheck === false).map(deviceIndexOf),
    wasSpot: instance.InstanceLifecycle === 'spot',
  };
}
