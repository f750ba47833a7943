import { lackOfRoom } from '../model/catalogue.ts';
import { Ec2Error } from '../model/errors.ts';
import {
  checkInterfaceQuota,
  checkQuotas,
  enter,
  isEnding,
  lateLackOfRoom,
} from '../model/instances.ts';
import { checkFreeIps, createInterface } from '../model/interfaces.ts';
import type { Instance, SpotRequest } from '../model/records.ts';
import { readToken } from '../model/tokens.ts';
import { createVolume, exceedsStorage } from '../model/volumes.ts';
import type { Region } from '../model/world.ts';
import { action, type Call, type Reply } from './action.ts';
import { withMetadata } from './attributes.ts';
import { showReservation } from './instances.ts';
import { LAUNCH, namedZoneOf, planLaunch, type Launch, type LaunchPlan } from './launch-plan.ts';
import { needsOfTags } from './tags.ts';

const DEFAULT_METADATA = {
  httpTokens: 'optional',
  httpPutResponseHopLimit: 1,
  httpEndpoint: 'enabled',
  instanceMetadataTags: 'disabled',
};

function attachInterfaces(region: Region, { interfaces, tags }: LaunchPlan, instanceId: string) {
  return interfaces.map((planned) => {
    const { deviceIndex, deleteOnTermination } = planned;
    const id = region.world.newId('eni-attach');
    return region.interfaces.put({
      ...(planned.plan ? createInterface(region, planned.plan, tags.interfaces) : planned.existing),
      wantsEphemeralIp: planned.plan !== undefined && planned.wantsEphemeralIp,
      attachment: { id, instanceId, deviceIndex, deleteOnTermination, at: region.now },
    }).id;
  });
}

function attachVolumes(region: Region, { volumes, zone, tags }: LaunchPlan, instanceId: string) {
  return volumes.map(({ plan, ...mapping }) => {
    const attachment = { ...mapping, instanceId, state: 'attached' as const, at: region.now };
    return createVolume(region, { ...plan, zone, tags: tags.volumes, attachment }).id;
  });
}

function requestSpot(
  region: Region,
  launch: Launch,
  { spot, tags }: LaunchPlan,
  instanceId: string,
) {
  if (!spot) return undefined;
  return region.spotRequests.put<SpotRequest>({
    ...spot,
    id: region.newId('spotRequests'),
    tags: tags.spotRequests,
    state: 'active',
    instanceId,
    createdAt: region.now,
    launch: spot.isPersistent ? launch : undefined,
  }).id;
}

function createInstance(
  region: Region,
  launch: Launch,
  plan: LaunchPlan,
  given: Pick<Instance, 'reservationId' | 'launchIndex' | 'doom' | 'spotRequestId'>,
): Instance {
  const { image, type, zone, profile } = plan;
  const id = region.newId('instances');
  const lacksStorage = exceedsStorage(
    region,
    plan.volumes.reduce((sum, one) => sum + one.plan.sizeGb, 0),
  );
  const instance: Instance = {
    id,
    reservationId: given.reservationId,
    launchIndex: given.launchIndex,
    tags: plan.tags.instances,
    state: 'pending',
    doom: lacksStorage
      ? 'Client.VolumeLimitExceeded'
      : (given.doom ?? lateLackOfRoom(region, zone, type.name)),
    hasRun: false,
    launchedAt: region.now,
    clientToken: launch.ClientToken,
    imageId: image.id,
    architecture: region.settings.acceptAny ? type.architecture : image.architecture,
    rootDevice: image.rootDevice,
    type: type.name,
    zone,
    tenancy: launch.Placement?.Tenancy ?? 'default',
    placementGroup: launch.Placement?.GroupName,
    keyName: launch.KeyName,
    userData: launch.UserData,
    profile: profile
      ? { name: profile, associationId: region.world.newId('iip-assoc') }
      : undefined,
    spotRequestId: given.spotRequestId ?? requestSpot(region, launch, plan, id),
    metadata: withMetadata(DEFAULT_METADATA, launch.MetadataOptions ?? {}),
    isEbsOptimized: launch.EbsOptimized ?? false,
    isMonitored: launch.Monitoring?.Enabled ?? false,
    disableApiTermination: launch.DisableApiTermination ?? false,
    disableApiStop: launch.DisableApiStop ?? false,
    shutdownBehavior: launch.InstanceInitiatedShutdownBehavior ?? 'stop',
    interfaceIds: attachInterfaces(region, plan, id),
    volumeIds: lacksStorage ? [] : attachVolumes(region, plan, id),
  };
  region.note('created', 'instances', instance);
  return enter(region, instance, 'pending');
}

/** The answer to a launch does not lag, and tells no volumes while the instance is pending. */
function answer(region: Region, instances: Instance[]): Reply {
  const shown = instances.map((one) => (one.state === 'pending' ? { ...one, volumeIds: [] } : one));
  return region.world.instantly(() => showReservation(region, shown));
}

function answerRepeat(region: Region, ids: string[]): Reply {
  const instances = ids.flatMap((id) => region.instances.get(id) ?? []);
  const refuses = region.settings.unconfirmed.tokenOfTerminated === 'refuse';
  if (instances.length === ids.length && !(refuses && instances.some(isEnding)))
    return answer(region, instances);
  const message =
    'The request has the token of an earlier one, whose instance has been terminated.';
  throw new Ec2Error('IdempotentInstanceTerminated', message);
}

function runInstances(region: Region, launch: Launch, { doom }: Call): Reply {
  const token = readToken(region, namedZoneOf(region, launch) ?? 'RunInstances', launch);
  if (token.earlier.length > 0) return answerRepeat(region, token.earlier);

  const plan = planLaunch(region, launch);
  const { MaxCount: count } = launch;
  const made = plan.interfaces.flatMap((one) => one.plan ?? []);
  for (const { subnet } of made) {
    const ips = made.filter((one) => one.subnet.id === subnet.id).flatMap((one) => one.ips);
    checkFreeIps(region, subnet, ips.length * count);
  }
  checkQuotas(region, plan.type, count, plan.spot !== undefined);
  checkInterfaceQuota(region, made.length * count);
  const lack = lackOfRoom(region, plan.zone, plan.type.name);
  if (lack && region.settings.unconfirmed.refusalBindsToken) token.bind([]);
  if (lack) throw lack;

  const reservationId = region.world.newId('r');
  const instances = Array.from({ length: count }, (_, launchIndex) =>
    createInstance(region, launch, plan, { reservationId, launchIndex, doom }),
  );
  token.bind(instances.map(({ id }) => id));
  return answer(region, instances);
}

/** A persistent request replaces its instance with one that has neither its tags nor its token. */
export function relaunch(region: Region, request: SpotRequest): void {
  const launch = {
    ...(request.launch as Launch),
    TagSpecification: undefined,
    ClientToken: undefined,
  };
  try {
    const plan = planLaunch(region, launch);
    const given = {
      reservationId: region.world.newId('r'),
      launchIndex: 0,
      spotRequestId: request.id,
    };
    const { id: instanceId } = createInstance(region, launch, plan, given);
    region.spotRequests.put({ ...request, state: 'active', instanceId });
  } catch (error) {
    // The request stays open when its interface or its address is no longer to be had.
    if (!(error instanceof Ec2Error)) throw error;
  }
}

export const LAUNCH_ACTIONS = {
  RunInstances: action(LAUNCH, runInstances, (launch) => [
    ...needsOfTags(launch),
    ...(launch.IamInstanceProfile ? ['iam:PassRole'] : []),
  ]),
};
