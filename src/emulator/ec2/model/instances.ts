/** How an instance passes from one state to the next, and what goes with it. */
import { findType, isAmong, lackOfRoom, type InstanceType } from './catalogue.ts';
import { Ec2Error } from './errors.ts';
import { deleteInterface, renewEphemeralIp } from './interfaces.ts';
import type { Instance, InstanceState, SpotRequest } from './records.ts';
import { forgetTokenLater } from './tokens.ts';
import { deleteVolume, freeVolume } from './volumes.ts';
import type { Region } from './world.ts';

export const BY_USER = 'Client.UserInitiatedShutdown';
const SPOT_RELAUNCH_MS = 5000;

export const isEnding = ({ state }: Instance): boolean =>
  state === 'shutting-down' || state === 'terminated';

/** Puts an instance in a state, and on the agenda if that state passes. */
export function enter(region: Region, before: Instance, state: InstanceState): Instance {
  const { instanceMs, deleteMs, terminatedMs } = region.settings.timings;
  const lasts: Partial<Record<InstanceState, number>> = {
    pending: instanceMs,
    stopping: deleteMs,
    'shutting-down': deleteMs,
  };
  const lastsMs = lasts[state];
  let dueAt = lastsMs === undefined ? undefined : region.due('instances', before.id, lastsMs);
  if (state === 'terminated')
    dueAt = region.dueAt('instances', before.id, region.now + terminatedMs);
  const instance = region.instances.put({ ...before, state, dueAt });
  if (lastsMs === undefined) renewEphemeralIp(region, instance);
  region.note(state, 'instances', instance);
  return instance;
}

/** Returns the reason for which a launch or a start that is accepted now will fail, if it will. */
export const lateLackOfRoom = (region: Region, zone: string, type: string): string | undefined =>
  isAmong(region.settings.outOfStockLate, zone, type)
    ? 'Server.InsufficientInstanceCapacity'
    : undefined;

export function settleInstance(region: Region, instance: Instance): void {
  const { state, doom, hasRun } = instance;
  if (state === 'pending' && doom) {
    const failed = { ...instance, reason: doom };
    if (hasRun) failStart(region, failed);
    else enter(region, failed, 'shutting-down');
  } else if (state === 'pending') {
    enter(region, { ...instance, hasRun: true }, 'running');
    changeSpotRequest(region, instance, 'disabled', { state: 'active' });
  } else if (state === 'stopping') {
    enter(region, instance, 'stopped');
    changeSpotRequest(region, instance, 'active', { state: 'disabled' });
  } else if (state === 'shutting-down') {
    finishTermination(region, instance);
  } else {
    region.instances.delete(instance.id);
  }
}

/** A spot request stays open after a start that has failed, and only EC2 tries that again. */
function failStart(region: Region, instance: Instance): void {
  enter(region, { ...instance, doom: undefined }, 'stopped');
  const request = region.spotRequests.get(instance.spotRequestId);
  if (request?.state === 'disabled') keepOpen(region, request);
}

function keepOpen(region: Region, request: SpotRequest): void {
  const dueAt = region.due('spotRequests', request.id, SPOT_RELAUNCH_MS);
  region.spotRequests.put({ ...request, state: 'open', dueAt });
}

/** An open request starts its stopped instance as soon as there is room for it. */
export function restart(region: Region, request: SpotRequest, instance: Instance): void {
  const { state, zone, type } = instance;
  if (state !== 'stopped') return;
  if (lackOfRoom(region, zone, type) ?? lateLackOfRoom(region, zone, type))
    return keepOpen(region, request);
  region.spotRequests.put({ ...request, state: 'active' });
  enter(region, { ...instance, reason: undefined, launchedAt: region.now }, 'pending');
}

function finishTermination(region: Region, instance: Instance): void {
  const { lateFailureLeavesVolumes, spotRelaunches } = region.settings.unconfirmed;
  const leavesNothing =
    instance.doom !== undefined && !instance.hasRun && !lateFailureLeavesVolumes;
  for (const volume of instance.volumeIds.map((id) => region.volumes.at(id))) {
    if (leavesNothing || volume.attachment?.deleteOnTermination) deleteVolume(region, volume);
    else freeVolume(region, volume);
  }
  for (const one of instance.interfaceIds.map((id) => region.interfaces.at(id))) {
    if (one.attachment?.deleteOnTermination) deleteInterface(region, one);
    else region.interfaces.put({ ...one, attachment: undefined, ephemeralIp: undefined });
  }
  const bare = { interfaceIds: [], volumeIds: [], profile: undefined, doom: undefined };
  enter(region, { ...instance, ...bare }, 'terminated');
  forgetTokenLater(region, instance);

  const request = region.spotRequests.get(instance.spotRequestId);
  if (!request || request.state === 'cancelled') return;
  if (request.isPersistent && spotRelaunches) keepOpen(region, request);
  else region.spotRequests.put({ ...request, state: 'closed', dueAt: undefined });
}

function changeSpotRequest(
  region: Region,
  { spotRequestId }: Instance,
  from: SpotRequest['state'],
  changes: Partial<SpotRequest>,
): void {
  const request = region.spotRequests.get(spotRequestId);
  if (request?.state === from) region.spotRequests.put({ ...request, ...changes });
}

/** EC2 takes a running spot instance back, by stopping or terminating it as its request says. */
export function interrupt(region: Region, instance: Instance): void {
  const request = region.spotRequests.get(instance.spotRequestId);
  if (!request || instance.state !== 'running')
    throw new Ec2Error('UnsupportedOperation', `${instance.id} is not a running spot instance.`);
  if (request.interruption === 'terminate')
    enter(region, { ...instance, reason: 'Server.SpotInstanceTermination' }, 'shutting-down');
  else enter(region, { ...instance, reason: 'Server.SpotInstanceShutdown' }, 'stopping');
}

/** Only instances that are pending or running count against these quotas. */
export function checkQuotas(region: Region, type: InstanceType, count: number, isSpot: boolean) {
  const { instances, vcpus, spotVcpus } = region.settings.quotas;
  const mostVcpus = isSpot ? spotVcpus : vcpus;
  if (instances === undefined && mostVcpus === undefined) return;
  const live = region.instances.all().filter(({ state }) => /^(pending|running)$/.test(state));
  if (live.length + count > (instances ?? Infinity)) {
    const message = `You have requested more instances (${live.length + count}) than your current instance limit of ${instances} allows.`;
    throw new Ec2Error('InstanceLimitExceeded', message);
  }
  const wanted = live
    .filter(({ spotRequestId }) => isSpot === (spotRequestId !== undefined))
    .reduce((sum, one) => sum + (findType(region, one.type)?.vcpus ?? 0), count * type.vcpus);
  if (wanted <= (mostVcpus ?? Infinity)) return;
  if (isSpot)
    throw new Ec2Error('MaxSpotInstanceCountExceeded', 'Max spot instance count exceeded');
  const message = `You have requested more vCPU capacity than your current vCPU limit of ${vcpus} allows for the instance bucket that the specified instance type belongs to.`;
  throw new Ec2Error('VcpuLimitExceeded', message);
}

export function checkInterfaceQuota(region: Region, more: number): void {
  const { interfaces } = region.settings.quotas;
  if (interfaces === undefined || region.interfaces.all().length + more <= interfaces) return;
  const message = 'The maximum number of network interfaces has been reached.';
  throw new Ec2Error('NetworkInterfaceLimitExceeded', message);
}
