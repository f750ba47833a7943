import type { Input } from '../api/actions.ts';
import type { ResourceType } from '../api/sdk.ts';
import { launchRecord } from '../tags/record.ts';
import { unfinishedMark } from './finish.ts';
import { interfacesOf, networkInterfaces } from '../interfaces.ts';
import { isImageId } from '../lookups.ts';
import { instanceMarks, MARKS, NAME_TAG, resourceTags, tagList, type Tags } from '../tags/marks.ts';
import { userDataOf, type Ec2Settings, type Spec } from '../settings.ts';
import { blockDeviceMappings } from '../volumes/wanted.ts';
import { placementAt, type Resolution } from './resolve.ts';

type Request = Input<'RunInstances'>;

export interface Launch {
  spec: Spec;
  location: string;
  resolution: Resolution;
  /** This is the id of the write. */
  token: string;
}

/** The same launch always gives the same request. */
export function launchRequest(launch: Launch): Request {
  const { spec, location, resolution, token } = launch;
  const { settings } = spec;
  const { zone, image, reusedDevices, keptInterfaces } = resolution;
  const { tenancy, placementGroup, iamProfile, metadata } = settings;
  const interfaces = interfacesOf(settings, placementAt(settings, location));
  const ids = interfaces.map(({ subnet, securityGroups }, index) => {
    const { subnetId = subnet?.id, groupIds = [] } = resolution.interfaces[index] ?? {};
    return { subnetId, groupIds: [...securityGroups.flatMap(({ id }) => id ?? []), ...groupIds] };
  });
  // A further interface that names no subnet is in that of the first.
  for (const one of ids) one.subnetId ??= ids[0]?.subnetId;
  const groupsByDevice = interfaces.flatMap(({ id, deviceIndex }, index) =>
    id ? [] : [[deviceIndex, ids[index]?.groupIds ?? []] as const],
  );
  const nics = networkInterfaces(settings, ids, keptInterfaces);
  const mappings = blockDeviceMappings(settings, image, reusedDevices);

  // EC2 refuses tags for a kind of resource of which the launch makes none.
  const made = resourceTags({ machine: spec.name, write: token });
  const makesVolumes = image.RootDeviceType !== 'instance-store' || mappings.some(({ Ebs }) => Ebs);
  const tags: Partial<Record<ResourceType, Tags>> = {
    instance: instanceTags(launch, Object.fromEntries(groupsByDevice)),
    ...(makesVolumes && { volume: made }),
    ...(nics.some((nic) => !nic.NetworkInterfaceId) && { 'network-interface': made }),
    ...(settings.spot && { 'spot-instances-request': { ...settings.spot.tags, ...made } }),
  };

  return {
    ClientToken: token,
    MinCount: 1,
    MaxCount: 1,
    ImageId: image.ImageId ?? settings.image,
    InstanceType: settings.size as Request['InstanceType'],
    KeyName: settings.keyName,
    Placement: { AvailabilityZone: zone, Tenancy: tenancy as never, GroupName: placementGroup },
    NetworkInterfaces: nics,
    BlockDeviceMappings: mappings.length > 0 ? mappings : undefined,
    IamInstanceProfile: iamProfile ? instanceProfileOf(iamProfile) : undefined,
    EbsOptimized: settings.ebsOptimized,
    DisableApiTermination: settings.terminationProtection,
    UserData: userDataOf(settings)?.toString('base64') || undefined,
    InstanceMarketOptions: marketOptionsOf(settings),
    MetadataOptions: {
      HttpTokens: metadata.tokens ?? 'required',
      HttpPutResponseHopLimit: metadata.hopLimit,
    },
    TagSpecifications: Object.entries(tags).map(([type, ofType]) => ({
      ResourceType: type as ResourceType,
      Tags: tagList(ofType),
    })),
  };
}

export const instanceProfileOf = (profile: string) =>
  profile.startsWith('arn:') ? { Arn: profile } : { Name: profile };

function instanceTags(
  { spec, resolution, token }: Launch,
  groupIds: Record<number, string[]>,
): Tags {
  const { settings } = spec;
  return {
    ...settings.inheritedTags,
    ...settings.tags,
    ...launchRecord(
      settings,
      groupIds,
      resolution.image.Name ?? (isImageId(settings.image) ? undefined : settings.image),
    ),
    ...instanceMarks(spec),
    ...(settings.isSuccessor && { [MARKS.successor]: 'true' }),
    ...unfinishedMark(spec, resolution.image),
    [MARKS.request]: token,
    [NAME_TAG]: spec.name,
  };
}

function marketOptionsOf({ spot }: Ec2Settings): Request['InstanceMarketOptions'] {
  if (!spot) return undefined;
  return {
    MarketType: 'spot',
    SpotOptions: {
      MaxPrice: spot.maxPrice,
      SpotInstanceType: spot.isPersistent ? 'persistent' : 'one-time',
      // EC2 takes a persistent request only for an instance that an interruption does not terminate.
      InstanceInterruptionBehavior: spot.isPersistent ? 'stop' : 'terminate',
    },
  };
}
