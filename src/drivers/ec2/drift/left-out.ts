/**
 * A key that the files leave out leaves a machine as it is, but gives a new one the default. Where
 * those differ, the files can be read in two ways, so a replacement waits until they say which.
 */
import { hasEphemeralIp, isPrimary, PRIMARY } from '../addresses/places.ts';
import { interfaceAt, interfacesOf } from '../interfaces.ts';
import { zoneOf } from '../machine.ts';
import { attachedTo, isAt } from '../volumes/wanted.ts';
import { elasticIpAt, labelOf } from './addresses.ts';
import { isOwnGroup } from './annotations.ts';
import { asked, type Subject } from './check.ts';
import { imageIdOf } from './compute.ts';
import { profileNameOf } from './instance-profile.ts';
import { DEFAULT_GROUP } from '../tags/record.ts';
import { USER_DATA, userDataOn } from './user-data.ts';

/** `effect` completes "the new machine would". The lines keep things as they are, or accept the change. */
const imposed = (effect: string, keep: string, accept?: string): string =>
  `The new machine would ${effect}, which the files do not ask for. Write "${keep}" to keep it as it is, or else ${accept ? `"${accept}"` : 'another'}.`;

const choice = (key: string, effect: string, found: unknown, fallback: unknown): string =>
  imposed(effect, `${key}: ${String(found)}`, `${key}: ${String(fallback)}`);

type Sentences = (string | false | undefined)[];

export async function imposedDefaults(subject: Subject): Promise<string[]> {
  const all = await Promise.all(
    [ofCompute, ofNetwork, ofPublicIp, ofRoot].map((find) => find(subject)),
  );
  return all.flat().flatMap((sentence) => sentence || []);
}

async function ofCompute(subject: Subject): Promise<Sentences> {
  const { settings, instance, lookups } = subject;
  const { KeyName, IamInstanceProfile, Placement, MetadataOptions, InstanceLifecycle } = instance;
  const isLeftOut = (key: string, value: unknown) => asked(settings, key, value) === undefined;
  const lacking = (key: string, value: unknown, effect: string, found: string | undefined) =>
    found && isLeftOut(key, value) && choice(key, effect, found, 'False');

  const profile = IamInstanceProfile?.Arn && profileNameOf(IamInstanceProfile.Arn);
  const spotType = (await subject.related.spotRequest(instance))?.Type ?? 'one-time';
  const spot = InstanceLifecycle === 'spot' ? `{type: ${spotType}}` : undefined;
  const tenancy = Placement?.Tenancy ?? 'default';
  const { EbsInfo } = await lookups.instanceType(settings.region, settings.size);
  const isOptional = EbsInfo?.EbsOptimizedSupport === 'supported';
  return [
    lacking('keyname', settings.keyName, 'have no key pair', KeyName),
    lacking('iam_profile', settings.iamProfile, 'have no instance profile', profile),
    lacking(
      'placementgroup',
      settings.placementGroup,
      'leave its placement group',
      Placement?.GroupName,
    ),
    lacking('spot_config', settings.spot, 'be billed in full', spot),
    !settings.tenancy &&
      tenancy !== 'default' &&
      choice('tenancy', 'share its hardware', tenancy, 'default'),
    settings.ebsOptimized === undefined &&
      instance.EbsOptimized &&
      isOptional &&
      choice('ebs_optimized', 'not be optimised for EBS', 'True', 'False'),
    !settings.metadata.tokens &&
      MetadataOptions?.HttpTokens === 'optional' &&
      choice('metadata_options', 'refuse IMDSv1', '{imdsv2: optional}', '{imdsv2: required}'),
    isLeftOut(USER_DATA, settings.userData) &&
      (await userDataOn(subject)).length > 0 &&
      imposed('have no user data', 'userdata_file: FILE', `${USER_DATA}: False`),
  ];
}

async function ofNetwork({ settings, instance, related, region }: Subject): Promise<Sentences> {
  const { SubnetId } = instance;
  const wanted = interfacesOf(settings, settings.placements[0]);
  const isUnplaced = !wanted[0]?.id && !wanted[0]?.subnet && settings.region === region.name;
  const leavesSubnet = isUnplaced && !(await related.subnet(region.name, SubnetId)).isDefault;

  const ofEach = wanted.flatMap(
    ({ id, deviceIndex, securityGroups, sourceDestCheck }): Sentences => {
      const nic = interfaceAt(instance, deviceIndex);
      if (id || !nic) return [];
      const onInterface = (line: string) =>
        `network_interfaces: [{DeviceIndex: ${deviceIndex}, ${line}}]`;
      const own = (nic.Groups ?? [])
        .filter((group) => group.GroupName !== DEFAULT_GROUP && isOwnGroup(instance, nic, group))
        .map(({ GroupId }) => GroupId)
        .join(', ');
      const [keep, accept] =
        deviceIndex === 0
          ? [`securitygroupid: [${own}]`, 'securitygroup: default']
          : [`SecurityGroupId: [${own}]`, 'securitygroupname: default'].map(onInterface);
      return [
        securityGroups.length === 0 &&
          own &&
          imposed('leave its security groups', keep ?? '', accept),
        sourceDestCheck === undefined &&
          nic.SourceDestCheck === false &&
          imposed(
            'not forward packets',
            onInterface('SourceDestCheck: False'),
            'SourceDestCheck: True',
          ),
      ];
    },
  );
  return [leavesSubnet && imposed('be in the default VPC', `subnetid: ${SubnetId}`), ...ofEach];
}

async function ofPublicIp(subject: Subject): Promise<Sentences> {
  const { settings, instance, related, lookups } = subject;
  const [first, ...others] = interfacesOf(settings, settings.placements[0]);
  if (first?.id || settings.externalIp !== 'subnet' || settings.addressTargets.some(isPrimary))
    return [];
  const held = await elasticIpAt(subject, PRIMARY);
  if (held) {
    const name = labelOf(held);
    return [
      choice(
        'external_ip',
        `not have the address ${name}`,
        name,
        others.length > 0 ? 'None' : 'ephemeral',
      ),
    ];
  }
  if (first?.hasEphemeralIp !== undefined || instance.State?.Name !== 'running') return [];

  const { region, placements } = settings;
  const id = first?.subnet && (await lookups.subnet(region, first.subnet, placements[0]?.zone)).id;
  // Without a subnet in the files, the machine is in a default one.
  const givesOne =
    id || zoneOf(instance).startsWith(region)
      ? (await related.subnet(region, id ?? instance.SubnetId)).givesPublicIp
      : true;
  const getsOne = givesOne && others.length === 0;
  if (getsOne === hasEphemeralIp(instance)) return [];
  return getsOne
    ? [choice('external_ip', 'get a public address', 'None', 'ephemeral')]
    : [choice('external_ip', 'have no public address', 'ephemeral', 'None')];
}

/** What the root volume has from its own image was never chosen by anybody. */
async function ofRoot({
  settings,
  instance,
  related,
  resources,
  lookups,
  region,
}: Subject): Promise<Sentences> {
  const root = attachedTo(instance).find(({ isRoot }) => isRoot);
  const [volume] = root ? await resources.volumes.read(region.name, [root.volumeId]) : [];
  if (!root || !volume) return [];
  const image = await lookups.image(settings);
  const rootOf = ({ RootDeviceName, BlockDeviceMappings = [] }: Partial<typeof image>) =>
    BlockDeviceMappings.find(({ DeviceName }) => DeviceName === RootDeviceName)?.Ebs ?? {};
  const next = rootOf(image);
  const former = rootOf((await related.image(region.name, imageIdOf(instance))) ?? image);
  const written = settings.deviceMappings.find(isAt(image.RootDeviceName))?.ebs ?? {};
  const mapping = (field: string, effect: string, found: unknown, fallback: unknown) =>
    imposed(
      effect,
      `block_device_mappings: [{DeviceName: ${image.RootDeviceName}, Ebs.${field}: ${String(found)}}]`,
      `Ebs.${field}: ${String(fallback)}`,
    );

  const { Size = 0, VolumeType, Encrypted } = volume;
  const isGrown = Size > Math.max(next.VolumeSize ?? Size, former.VolumeSize ?? 0);
  const isRetyped = next.VolumeType && ![next.VolumeType, former.VolumeType].includes(VolumeType);
  const isSilent =
    settings.deleteRootVolume === undefined && written.deleteOnTermination === undefined;
  return [
    written.sizeGb === undefined &&
      isGrown &&
      mapping('VolumeSize', `have a root volume of ${next.VolumeSize} GB`, Size, next.VolumeSize),
    !written.type &&
      isRetyped &&
      mapping('VolumeType', `boot from a ${next.VolumeType} volume`, VolumeType, next.VolumeType),
    written.encrypted === undefined &&
      Encrypted &&
      !next.Encrypted &&
      !(await related.encryptsByDefault(settings.region)) &&
      mapping('Encrypted', 'have a root volume that is not encrypted', 'True', 'False'),
    isSilent &&
      root.isKept &&
      next.DeleteOnTermination !== false &&
      choice(
        'del_root_vol_on_destroy',
        'take its root volume with it when it is destroyed',
        'False',
        'True',
      ),
  ];
}
