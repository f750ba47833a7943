/** What can be changed on an instance after its launch. */
import { z } from 'zod';
import { checkFit, needType } from '../model/catalogue.ts';
import { hasName } from '../model/defaults.ts';
import { badCombination, Ec2Error, invalid, wrongState } from '../model/errors.ts';
import { isEnding } from '../model/instances.ts';
import { checkGroups } from '../model/interfaces.ts';
import type { Instance, MetadataOptions } from '../model/records.ts';
import type { Region } from '../model/world.ts';
import { action, flag, integer, some, text, texts } from './action.ts';
import { interfacesSeen, showMappings, showProfile } from './instances.ts';
import { checkInterfacesFit, groupSetOf } from './interfaces.ts';
import { paged, PAGED, seenById } from './listing.ts';

const MAX_USER_DATA_BYTES = 16_384;

const enabled = z.enum(['enabled', 'disabled']);
export const METADATA = {
  HttpTokens: z.enum(['optional', 'required']),
  HttpPutResponseHopLimit: integer.pipe(z.number().min(1).max(64)),
  HttpEndpoint: enabled,
  InstanceMetadataTags: enabled,
};
const METADATA_CHANGES = some(METADATA);

export const withMetadata = (
  before: MetadataOptions,
  given: z.infer<typeof METADATA_CHANGES>,
): MetadataOptions => ({
  httpTokens: given.HttpTokens ?? before.httpTokens,
  httpPutResponseHopLimit: given.HttpPutResponseHopLimit ?? before.httpPutResponseHopLimit,
  httpEndpoint: given.HttpEndpoint ?? before.httpEndpoint,
  instanceMetadataTags: given.InstanceMetadataTags ?? before.instanceMetadataTags,
});

export function checkUserData(encoded = ''): void {
  if (!/^[A-Za-z\d+/]*={0,2}$/.test(encoded) || encoded.length % 4 !== 0)
    throw invalid('Invalid BASE64 encoding of user data.');
  if (Buffer.byteLength(encoded, 'base64') > MAX_USER_DATA_BYTES)
    throw invalid(`User data is limited to ${MAX_USER_DATA_BYTES} bytes`);
}

export const PROFILE = some({ Name: text, Arn: text });

/** Returns the profile's name, after the path that its ARN has. */
export function profileNameOf(region: Region, { Name, Arn }: z.infer<typeof PROFILE>): string {
  if (Name && Arn)
    throw badCombination(
      "The parameter 'iamInstanceProfile.name' may not be used in combination with 'iamInstanceProfile.arn'",
    );
  const name = Name ?? /^arn:[\w-]+:iam::\d+:instance-profile\/(.+)$/.exec(Arn ?? '')?.[1];
  if (name && !name.includes(':') && hasName(region, 'profile', name)) return name;
  const [parameter, word] = Name ? ['name', 'name'] : ['arn', 'ARN'];
  throw invalid(
    `Value (${Name ?? Arn}) for parameter iamInstanceProfile.${parameter} is invalid. Invalid IAM Instance Profile ${word}`,
  );
}

const valued = <Value extends z.ZodType>(value: Value) => z.strictObject({ Value: value });

const CHANGES = some({
  InstanceType: valued(text),
  UserData: valued(text),
  EbsOptimized: valued(flag),
  DisableApiTermination: valued(flag),
  DisableApiStop: valued(flag),
  InstanceInitiatedShutdownBehavior: valued(z.enum(['stop', 'terminate'])),
  SourceDestCheck: valued(flag),
  GroupId: texts,
  BlockDeviceMapping: z.array(
    z.strictObject({
      DeviceName: text,
      Ebs: z.strictObject({ DeleteOnTermination: flag, VolumeId: text.optional() }),
    }),
  ),
});
type Changes = z.infer<typeof CHANGES>;

function changeInterface(region: Region, { id, interfaceIds }: Instance, given: Changes): void {
  if (interfaceIds.length > 1) {
    const message = `There are multiple interfaces attached to instance '${id}'. Please specify an interface ID for the operation instead.`;
    throw new Ec2Error('InvalidInstanceID', message);
  }
  const one = region.interfaces.at(interfaceIds[0] ?? '');
  region.interfaces.put({
    ...one,
    sourceDestCheck: given.SourceDestCheck?.Value ?? one.sourceDestCheck,
    groupIds: given.GroupId ? checkGroups(region, one.vpcId, given.GroupId) : one.groupIds,
  });
}

function changeMappings(region: Region, { volumeIds }: Instance, given: Changes): void {
  const volumes = volumeIds.map((id) => region.volumes.at(id));
  const changed = (given.BlockDeviceMapping ?? []).map(({ DeviceName, Ebs }) => {
    const volume = volumes.find(({ attachment }) => attachment?.device === DeviceName);
    if (volume?.attachment?.state !== 'attached' || (Ebs.VolumeId ?? volume.id) !== volume.id)
      throw new Ec2Error(
        'InvalidInstanceAttributeValue',
        `No device is currently mapped at ${DeviceName}`,
      );
    return {
      ...volume,
      attachment: { ...volume.attachment, deleteOnTermination: Ebs.DeleteOnTermination },
    };
  });
  for (const volume of changed) region.volumes.put(volume);
}

function changeInstance(region: Region, instance: Instance, given: Changes): void {
  const { id, state, spotRequestId, interfaceIds } = instance;
  if ((given.InstanceType ?? given.UserData ?? given.EbsOptimized) && state !== 'stopped')
    throw new Ec2Error(
      'IncorrectInstanceState',
      `The instance '${id}' is not in the 'stopped' state.`,
    );
  if (spotRequestId && (given.InstanceType ?? given.DisableApiTermination?.Value))
    throw new Ec2Error(
      'UnsupportedOperation',
      'Modifying this attribute is not supported for spot instances.',
    );
  if (given.InstanceType) {
    const type = needType(region, given.InstanceType.Value);
    checkFit(region, type, instance.architecture);
    checkInterfacesFit(
      type,
      interfaceIds.map((one) => region.interfaces.at(one).privateIps.length),
    );
  }
  checkUserData(given.UserData?.Value);
  region.instances.put({
    ...instance,
    type: given.InstanceType?.Value ?? instance.type,
    userData: given.UserData?.Value ?? instance.userData,
    isEbsOptimized: given.EbsOptimized?.Value ?? instance.isEbsOptimized,
    disableApiTermination: given.DisableApiTermination?.Value ?? instance.disableApiTermination,
    disableApiStop: given.DisableApiStop?.Value ?? instance.disableApiStop,
    shutdownBehavior: given.InstanceInitiatedShutdownBehavior?.Value ?? instance.shutdownBehavior,
  });
}

const ATTRIBUTES: Record<string, (instance: Instance, region: Region) => object> = {
  instanceType: ({ type }) => ({ value: type }),
  userData: ({ userData }) => ({ value: userData || undefined }),
  ebsOptimized: ({ isEbsOptimized }) => ({ value: isEbsOptimized }),
  disableApiTermination: ({ disableApiTermination }) => ({ value: disableApiTermination }),
  disableApiStop: ({ disableApiStop }) => ({ value: disableApiStop }),
  instanceInitiatedShutdownBehavior: ({ shutdownBehavior }) => ({ value: shutdownBehavior }),
  rootDeviceName: ({ rootDevice }) => ({ value: rootDevice }),
  blockDeviceMapping: (instance, region) => showMappings(region, instance),
  sourceDestCheck: (instance, region) => ({
    value: interfacesSeen(region, instance)[0]?.sourceDestCheck,
  }),
  groupSet: (instance, region) =>
    interfacesSeen(region, instance)
      .slice(0, 1)
      .flatMap((one) => groupSetOf(region, one)),
};

function needSettled(region: Region, id: string): Instance {
  const instance = region.instances.need(id);
  if (instance.state !== 'running' && instance.state !== 'stopped')
    throw wrongState(id, 'modified');
  return instance;
}

const showAssociation = (region: Region, { id, profile }: Instance, state: string) => ({
  associationId: profile?.associationId,
  instanceId: id,
  iamInstanceProfile: profile && showProfile(region, profile.name),
  state,
});

const noAssociation = (id: string) =>
  new Ec2Error('InvalidAssociationID.NotFound', `The association ID '${id}' does not exist`);

function associatedBy(region: Region, id: string): Instance {
  const instance = region.instances.all().find(({ profile }) => profile?.associationId === id);
  if (!instance) throw noAssociation(id);
  return instance;
}

function giveProfile(region: Region, { id }: Instance, given: z.infer<typeof PROFILE>) {
  const profile = {
    name: profileNameOf(region, given),
    associationId: region.world.newId('iip-assoc'),
  };
  const changed = region.instances.change(id, { profile });
  return { iamInstanceProfileAssociation: showAssociation(region, changed, 'associating') };
}

const passesRole = () => ['iam:PassRole'];

const monitoring = (isMonitored: boolean) =>
  action(z.strictObject({ InstanceId: texts }), (region, { InstanceId }) => {
    const instances = InstanceId.map((id) => region.instances.need(id));
    for (const { id } of instances) region.instances.change(id, { isMonitored });
    const state = isMonitored ? 'pending' : 'disabling';
    return { instancesSet: instances.map(({ id }) => ({ instanceId: id, monitoring: { state } })) };
  });

export const ATTRIBUTE_ACTIONS = {
  MonitorInstances: monitoring(true),
  UnmonitorInstances: monitoring(false),

  DescribeInstanceAttribute: action(
    z.strictObject({ InstanceId: text, Attribute: z.enum(Object.keys(ATTRIBUTES)) }),
    (region, { InstanceId: instanceId, Attribute }) => ({
      instanceId,
      [Attribute]: ATTRIBUTES[Attribute]?.(seenById(region.instances, instanceId), region),
    }),
  ),

  ModifyInstanceAttribute: action(
    CHANGES.extend({ InstanceId: text }),
    (region, { InstanceId, ...given }) => {
      const names = Object.keys(given);
      if (names.length === 0) throw badCombination('No attributes specified.');
      if (names.length > 1)
        throw badCombination(`Fields for multiple attribute types specified: ${names.join(', ')}`);
      const instance = region.instances.need(InstanceId);
      if (isEnding(instance)) throw wrongState(instance.id, 'modified');
      if (given.SourceDestCheck ?? given.GroupId) changeInterface(region, instance, given);
      else if (given.BlockDeviceMapping) changeMappings(region, instance, given);
      else changeInstance(region, instance, given);
    },
  ),

  ModifyInstanceMetadataOptions: action(
    METADATA_CHANGES.extend({ InstanceId: text }),
    (region, { InstanceId: instanceId, ...given }) => {
      const metadata = withMetadata(needSettled(region, instanceId).metadata, given);
      region.instances.change(instanceId, { metadata });
      return { instanceId, instanceMetadataOptions: { state: 'pending', ...metadata } };
    },
  ),

  DescribeIamInstanceProfileAssociations: action(
    some({ ...PAGED, AssociationId: texts }),
    (region, query) => {
      const all = region.instances.allSeen().filter(({ profile }) => profile);
      const named = query.AssociationId?.map((id) => {
        const instance = all.find(({ profile }) => profile?.associationId === id);
        if (!instance) throw noAssociation(id);
        return instance;
      });
      const { items, nextToken } = paged(region, named ?? all, query, {
        'instance-id': ({ id }) => id,
        state: () => 'associated',
      });
      const shown = items.map((instance) => showAssociation(region, instance, 'associated'));
      return { iamInstanceProfileAssociationSet: shown, nextToken };
    },
  ),

  AssociateIamInstanceProfile: action(
    z.strictObject({ InstanceId: text, IamInstanceProfile: PROFILE }),
    (region, { InstanceId, IamInstanceProfile }) => {
      const instance = needSettled(region, InstanceId);
      if (instance.profile)
        throw new Ec2Error(
          'IncorrectState',
          `There is an existing association for instance ${InstanceId}`,
        );
      return giveProfile(region, instance, IamInstanceProfile);
    },
    passesRole,
  ),

  ReplaceIamInstanceProfileAssociation: action(
    z.strictObject({ AssociationId: text, IamInstanceProfile: PROFILE }),
    (region, { AssociationId, IamInstanceProfile }) => {
      const instance = associatedBy(region, AssociationId);
      if (instance.state !== 'running')
        throw new Ec2Error(
          'IncorrectState',
          `The instance '${instance.id}' is not in the 'running' state.`,
        );
      return giveProfile(region, instance, IamInstanceProfile);
    },
    passesRole,
  ),

  DisassociateIamInstanceProfile: action(
    z.strictObject({ AssociationId: text }),
    (region, { AssociationId }) => {
      const instance = associatedBy(region, AssociationId);
      region.instances.put({ ...instance, profile: undefined });
      return { iamInstanceProfileAssociation: showAssociation(region, instance, 'disassociating') };
    },
  ),
};
