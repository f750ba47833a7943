/** Checks a launch and works out all that it will make, without changing anything. */
import { z } from 'zod';
import { checkFit, checkZone, lackOfRoom, needType, zonesOf } from '../model/catalogue.ts';
import { hasName } from '../model/defaults.ts';
import { badCombination, Ec2Error, invalid, missing } from '../model/errors.ts';
import { planInterface, type InterfacePlan } from '../model/interfaces.ts';
import type { Image, NetworkInterface, Subnet } from '../model/records.ts';
import { attachmentPointOf, planVolume, type VolumePlan } from '../model/volumes.ts';
import type { Region } from '../model/world.ts';
import { flag, integer, some, text, texts } from './action.ts';
import { checkUserData, METADATA, PROFILE, profileNameOf } from './attributes.ts';
import { noKeyPair } from './catalogue.ts';
import { checkInterfacesFit, checkUnattached, NEW_INTERFACE } from './interfaces.ts';
import { groupNamed } from './networks.ts';
import { TAGGED, tagsFor } from './tags.ts';
import { NEW_VOLUME } from './volumes.ts';

const count = integer.pipe(z.number().min(1).max(1000));

export const LAUNCH = some({
  ...TAGGED,
  ClientToken: text,
  InstanceType: text,
  KeyName: text,
  UserData: text,
  SubnetId: text,
  PrivateIpAddress: text,
  SecurityGroupId: texts,
  SecurityGroup: texts,
  Placement: some({
    AvailabilityZone: text,
    GroupName: text,
    Tenancy: z.enum(['default', 'dedicated', 'host']),
  }),
  NetworkInterface: z.array(
    some({
      ...NEW_INTERFACE,
      NetworkInterfaceId: text,
      AssociatePublicIpAddress: flag,
      DeleteOnTermination: flag,
    }).extend({ DeviceIndex: integer }),
  ),
  BlockDeviceMapping: z.array(
    some({
      Ebs: some({ ...NEW_VOLUME, VolumeSize: integer, DeleteOnTermination: flag }),
      VirtualName: text.regex(/^ephemeral\d+$/),
      NoDevice: text,
    }).extend({ DeviceName: text }),
  ),
  InstanceMarketOptions: z.strictObject({
    MarketType: z.literal('spot'),
    SpotOptions: some({
      MaxPrice: text.regex(/^\d*\.?\d+$/),
      SpotInstanceType: z.enum(['one-time', 'persistent']),
      InstanceInterruptionBehavior: z.enum(['terminate', 'stop', 'hibernate']),
    }).optional(),
  }),
  MetadataOptions: some(METADATA),
  IamInstanceProfile: PROFILE,
  Monitoring: z.strictObject({ Enabled: flag }),
  EbsOptimized: flag,
  DisableApiTermination: flag,
  DisableApiStop: flag,
  InstanceInitiatedShutdownBehavior: z.enum(['stop', 'terminate']),
}).extend({ ImageId: text, MinCount: count, MaxCount: count });

export type Launch = z.infer<typeof LAUNCH>;
type Declared = NonNullable<Launch['NetworkInterface']>[number];

export type PlannedInterface = { deviceIndex: number; deleteOnTermination: boolean } & (
  | { existing: NetworkInterface; plan?: undefined }
  | { plan: InterfacePlan; wantsEphemeralIp: boolean; existing?: undefined }
);

export interface PlannedVolume {
  device: string;
  deleteOnTermination: boolean;
  plan: VolumePlan;
}

/** Returns the zone that a launch names, itself or through a subnet or an interface. */
export function namedZoneOf(region: Region, launch: Launch): string | undefined {
  const { SubnetId, NetworkInterfaceId } =
    launch.NetworkInterface?.find(({ DeviceIndex }) => DeviceIndex === 0) ?? {};
  return (
    region.subnets.get(SubnetId ?? launch.SubnetId)?.zone ??
    region.interfaces.get(NetworkInterfaceId)?.zone ??
    launch.Placement?.AvailabilityZone
  );
}

/** Returns the interfaces that a launch declares, or the one that its own parameters describe. */
function declaredInterfaces(region: Region, launch: Launch): Declared[] {
  const { NetworkInterface: declared, SubnetId, PrivateIpAddress, SecurityGroup } = launch;
  if (!declared) {
    if (SecurityGroup && SubnetId)
      throw badCombination('The parameter groupName cannot be used with the parameter subnet');
    const named = (SecurityGroup ?? []).map((name) => groupNamed(region, name).id);
    const SecurityGroupId = [...(launch.SecurityGroupId ?? []), ...named];
    return [{ DeviceIndex: 0, SubnetId, PrivateIpAddress, SecurityGroupId }];
  }
  const clashes = {
    'subnet ID': SubnetId,
    'private IP address': PrivateIpAddress,
    'security groups': SecurityGroup ?? launch.SecurityGroupId,
  };
  for (const [what, value] of Object.entries(clashes)) {
    if (value !== undefined)
      throw badCombination(
        `Network interfaces and an instance-level ${what} may not be specified on the same request`,
      );
  }
  const indexes = new Set(declared.map(({ DeviceIndex }) => DeviceIndex));
  if (indexes.size < declared.length)
    throw invalid('Each network interface requires a unique device index.');
  if (!indexes.has(0))
    throw invalid('When specifying network interfaces, you must include a device at index 0.');
  const refusesFalse = region.settings.unconfirmed.noPublicIpAmongSeveral === 'refuse';
  const asksOfPublicIp = ({ AssociatePublicIpAddress: wants }: Declared) =>
    refusesFalse ? wants !== undefined : wants;
  if (declared.length > 1 && declared.some(asksOfPublicIp))
    throw badCombination(
      'The associatePublicIPAddress parameter cannot be specified when launching with multiple network interfaces.',
    );
  return declared.toSorted((one, other) => one.DeviceIndex - other.DeviceIndex);
}

function defaultSubnet(region: Region, zone: string): Subnet {
  const defaults = region.subnets.all().filter(({ isDefault }) => isDefault);
  if (defaults.length === 0)
    throw new Ec2Error('VPCIdNotSpecified', 'No default VPC for this user');
  const subnet = defaults.find((one) => one.zone === zone);
  if (!subnet) throw invalid(`No default subnet for availability zone: '${zone}'.`);
  return subnet;
}

function chooseZone(region: Region, type: string): string {
  const zones = zonesOf(region);
  const roomy = zones.filter((zone) => !lackOfRoom(region, zone, type));
  const isFirst = region.settings.unconfirmed.chosenZone === 'first';
  return roomy[isFirst ? 0 : Math.floor(region.world.random() * roomy.length)] ?? `${region.name}a`;
}

function planInterfaces(region: Region, launch: Launch, zone: string): PlannedInterface[] {
  const declared = declaredInterfaces(region, launch);
  const planned = declared.map((one): PlannedInterface => {
    const { DeviceIndex: deviceIndex, NetworkInterfaceId, DeleteOnTermination, ...rest } = one;
    if (NetworkInterfaceId === undefined) {
      const subnet = rest.SubnetId
        ? region.subnets.need(rest.SubnetId)
        : defaultSubnet(region, zone);
      return {
        deviceIndex,
        deleteOnTermination: DeleteOnTermination ?? true,
        plan: planInterface(region, subnet, rest),
        wantsEphemeralIp:
          rest.AssociatePublicIpAddress ?? (subnet.mapsPublicIp && declared.length === 1),
      };
    }
    const [extra] = DeleteOnTermination ? ['DeleteOnTermination as true'] : Object.keys(rest);
    if (extra)
      throw badCombination(
        `A network interface may not specify both a network interface ID and ${extra}`,
      );
    const existing = region.interfaces.need(NetworkInterfaceId);
    checkUnattached(existing);
    return { deviceIndex, deleteOnTermination: false, existing };
  });

  const places = planned.map(({ plan, existing }) => plan?.subnet ?? existing);
  const wanted = launch.Placement?.AvailabilityZone ?? zone;
  const stray = places.find((place) => place?.zone !== wanted);
  if (stray)
    throw invalid(
      `Value (${wanted}) for parameter availabilityZone is invalid. '${stray.id}' is in the availability zone ${stray.zone}`,
    );
  const fixed = planned.flatMap(({ plan, existing }) => plan?.ips.filter(Boolean) ?? existing?.id);
  if (new Set(fixed).size < fixed.length)
    throw invalid('An interface or an address is given twice.');
  if (launch.MaxCount > 1 && fixed.length > 0)
    throw badCombination('Only one instance can be launched with a given interface or address.');
  return planned;
}

function planVolumes(region: Region, launch: Launch, image: Image): PlannedVolume[] {
  const given = launch.BlockDeviceMapping ?? [];
  const refuse = (message: string) => new Ec2Error('InvalidBlockDeviceMapping', message);
  const untouched = image.mappings.filter(
    ({ device }) => !given.some((one) => one.DeviceName === device),
  );
  const all: typeof given = [...untouched.map(({ device }) => ({ DeviceName: device })), ...given];
  const points = new Set<string>();
  return all.flatMap(({ DeviceName: device, Ebs, VirtualName, NoDevice }) => {
    const point = attachmentPointOf(device);
    if (!point) throw refuse(`Invalid device name ${device}`);
    // An image that was only assumed may really have the root device that the files name.
    if (points.has(point) && region.settings.acceptAny && point === 'a') return [];
    if (points.has(point))
      throw refuse(`The device '${device}' is used in more than one block-device mapping`);
    points.add(point);
    if ([Ebs, VirtualName, NoDevice].filter((form) => form !== undefined).length > 1)
      throw refuse(`The device '${device}' can have only one of ebs, virtualName and noDevice`);
    if (VirtualName !== undefined || NoDevice !== undefined) {
      if (device === image.rootDevice) throw refuse('The root device must be an EBS volume');
      return [];
    }
    const inImage = image.mappings.find((mapping) => mapping.device === device);
    if (!Ebs && !inImage) throw missing('ebs');
    const plan = planVolume(region, Ebs ?? {}, inImage);
    if (device === image.rootDevice && /^s[tc]1$/.test(plan.type))
      throw badCombination(`The volume type ${plan.type} cannot be used for a root volume.`);
    const deleteOnTermination = Ebs?.DeleteOnTermination ?? inImage?.deleteOnTermination ?? true;
    return { device, plan, deleteOnTermination };
  });
}

function planSpot({ InstanceMarketOptions: market, DisableApiTermination, Placement }: Launch) {
  if (!market) return undefined;
  const { MaxPrice: maxPrice, SpotInstanceType = 'one-time' } = market.SpotOptions ?? {};
  const interruption = market.SpotOptions?.InstanceInterruptionBehavior ?? 'terminate';
  const isPersistent = SpotInstanceType === 'persistent';
  if (isPersistent === (interruption === 'terminate'))
    throw badCombination(
      `The request with type '${SpotInstanceType}' is not supported when instanceInterruptionBehavior is set to '${interruption}'.`,
    );
  if (DisableApiTermination)
    throw badCombination('The parameter disableApiTermination cannot be set for Spot instances.');
  if (Placement?.Tenancy === 'host')
    throw badCombination('Spot instances cannot run on Dedicated Hosts.');
  if (Number(maxPrice) < 0.001)
    throw invalid(
      `Value (${maxPrice}) for parameter maxPrice is invalid. It must be at least 0.001.`,
    );
  return { maxPrice, isPersistent, interruption };
}

export type LaunchPlan = ReturnType<typeof planLaunch>;

export function planLaunch(region: Region, launch: Launch) {
  const { KeyName, Placement: { AvailabilityZone, GroupName } = {} } = launch;
  if (launch.MinCount > launch.MaxCount)
    throw invalid('The minimum count cannot exceed the maximum.');
  const image = region.images.need(launch.ImageId);
  const type = needType(region, launch.InstanceType ?? 'm1.small');
  checkFit(region, type, image.architecture);
  if (launch.EbsOptimized && type.ebsOptimized === 'unsupported')
    throw new Ec2Error('Unsupported', 'The requested configuration is currently not supported.');
  checkUserData(launch.UserData);
  const knowsKey = () =>
    region.settings.acceptAny || region.keyPairs.all().some(({ name }) => name === KeyName);
  if (KeyName !== undefined && !knowsKey()) throw noKeyPair(KeyName);
  if (GroupName && !hasName(region, 'placement-group', GroupName))
    throw new Ec2Error(
      'InvalidPlacementGroup.Unknown',
      `The placement group '${GroupName}' is unknown.`,
    );
  if (AvailabilityZone !== undefined) checkZone(region, AvailabilityZone);

  const zone = namedZoneOf(region, launch) ?? chooseZone(region, type.name);
  const interfaces = planInterfaces(region, launch, zone);
  if (!region.settings.acceptAny)
    checkInterfacesFit(
      type,
      interfaces.map(({ plan, existing }) => (plan?.ips ?? existing?.privateIps ?? []).length),
    );
  const spot = planSpot(launch);
  // Only what the launch makes can be tagged in it.
  const tags = tagsFor(
    launch,
    'instances',
    'volumes',
    ...(interfaces.some(({ plan }) => plan) ? ['interfaces' as const] : []),
    ...(spot ? ['spotRequests' as const] : []),
  );
  const profile = launch.IamInstanceProfile && profileNameOf(region, launch.IamInstanceProfile);
  return {
    image,
    type,
    zone,
    interfaces,
    volumes: planVolumes(region, launch, image),
    spot,
    tags,
    profile,
  };
}
