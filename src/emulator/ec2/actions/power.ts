/** Starting, stopping and ending instances, and the spot requests behind some of them. */
import { z } from 'zod';
import { lackOfRoom, needType } from '../model/catalogue.ts';
import { Ec2Error, invalid, wrongState } from '../model/errors.ts';
import { BY_USER, checkQuotas, enter, isEnding, lateLackOfRoom } from '../model/instances.ts';
import type { Instance, SpotRequest } from '../model/records.ts';
import type { Region } from '../model/world.ts';
import { action, flag, some, texts, timeOf } from './action.ts';
import { showState } from './instances.ts';
import { listed, PAGED } from './listing.ts';
import { tagSetOf } from './tags.ts';

const IDS = { InstanceId: texts.max(1000) };

/** One unknown id fails the whole batch. */
const needAll = (region: Region, ids: string[]) =>
  [...new Set(ids)].map((id) => region.instances.need(id));

const changeAll = (instances: Instance[], change: (instance: Instance) => Instance) => ({
  instancesSet: instances.map((before) => ({
    instanceId: before.id,
    currentState: showState(change(before).state),
    previousState: showState(before.state),
  })),
});

const isProtected = (id: string, doing: string, attribute: string) =>
  new Ec2Error(
    'OperationNotPermitted',
    `The instance '${id}' may not be ${doing}. Modify its '${attribute}' instance attribute and try again.`,
  );

function checkStart(region: Region, instance: Instance): void {
  const { id, state, zone, type, rootDevice, volumeIds } = instance;
  if (state === 'running' || state === 'pending') return;
  if (state !== 'stopped') throw wrongState(id, 'started');
  if (!volumeIds.some((one) => region.volumes.at(one).attachment?.device === rootDevice))
    throw invalid(
      `Invalid value '${id}' for instanceId. Instance does not have a volume attached at root (${rootDevice})`,
    );
  const request = region.spotRequests.get(instance.spotRequestId);
  if (request && (request.state !== 'disabled' || instance.reason !== BY_USER)) {
    const message = `You can't start the Spot Instance '${id}' because the associated Spot Instance request is not in an appropriate state to support start.`;
    throw new Ec2Error('IncorrectSpotRequestState', message);
  }
  checkQuotas(region, needType(region, type), 1, request !== undefined);
  const lack = lackOfRoom(region, zone, type);
  if (lack) throw lack;
}

function checkStop(region: Region, instance: Instance): void {
  const { id, state } = instance;
  if (state === 'pending' || isEnding(instance)) throw wrongState(id, 'stopped');
  if (instance.disableApiStop) throw isProtected(id, 'stopped', 'disableApiStop');
  const request = region.spotRequests.get(instance.spotRequestId);
  if (!request || (request.isPersistent && request.state !== 'cancelled')) return;
  const message = `You can't stop the Spot Instance '${id}' because it is not associated with an active persistent Spot Instance request.`;
  throw new Ec2Error('UnsupportedOperation', message);
}

const terminate = (region: Region, instance: Instance) =>
  isEnding(instance)
    ? instance
    : enter(region, { ...instance, reason: BY_USER, doom: undefined }, 'shutting-down');

const SPOT_STATUSES: Record<SpotRequest['state'], string> = {
  open: 'pending-evaluation',
  active: 'fulfilled',
  disabled: 'instance-stopped-by-user',
  closed: 'instance-terminated-by-user',
  cancelled: 'request-canceled-and-instance-running',
};

export const POWER_ACTIONS = {
  StartInstances: action(z.strictObject(IDS), (region, { InstanceId }, call) => {
    const instances = needAll(region, InstanceId);
    for (const instance of instances) checkStart(region, instance);
    return changeAll(instances, (instance) => {
      if (instance.state !== 'stopped') return instance;
      const doom = call.doom ?? lateLackOfRoom(region, instance.zone, instance.type);
      return enter(
        region,
        { ...instance, doom, reason: undefined, launchedAt: region.now },
        'pending',
      );
    });
  }),

  StopInstances: action(
    z.strictObject({ ...IDS, Force: flag.optional() }),
    (region, { InstanceId }) => {
      const instances = needAll(region, InstanceId);
      for (const instance of instances) checkStop(region, instance);
      return changeAll(instances, (instance) =>
        instance.state === 'running'
          ? enter(region, { ...instance, reason: BY_USER }, 'stopping')
          : instance,
      );
    },
  ),

  RebootInstances: action(z.strictObject(IDS), (region, { InstanceId }) => {
    const instances = needAll(region, InstanceId).filter((instance) => !isEnding(instance));
    const idle = instances.find(({ state }) => state !== 'running');
    if (idle) {
      const message = `Cannot reboot instance ${idle.id} that is currently in ${idle.state} state.`;
      throw new Ec2Error('IncorrectState', message);
    }
    for (const instance of instances) region.note('rebooted', 'instances', instance);
  }),

  /** A protected instance fails the call and spares its zone, but those in other zones go. */
  TerminateInstances: action(z.strictObject(IDS), (region, { InstanceId }) => {
    const instances = needAll(region, InstanceId);
    const guarded = instances.filter((one) => one.disableApiTermination && !isEnding(one));
    const doomed = instances.filter(({ zone }) => !guarded.some((one) => one.zone === zone));
    const reply = changeAll(doomed, (instance) => terminate(region, instance));
    if (guarded[0]) throw isProtected(guarded[0].id, 'terminated', 'disableApiTermination');
    return reply;
  }),

  DescribeSpotInstanceRequests: action(
    some({ ...PAGED, SpotInstanceRequestId: texts }),
    (region, query) => {
      const { items, nextToken } = listed(
        region,
        region.spotRequests,
        query.SpotInstanceRequestId,
        query,
        {
          'spot-instance-request-id': ({ id }) => id,
          'instance-id': ({ instanceId }) => instanceId,
          state: ({ state }) => state,
          type: ({ isPersistent }) => (isPersistent ? 'persistent' : 'one-time'),
        },
      );
      const spotInstanceRequestSet = items.map((request) => ({
        spotInstanceRequestId: request.id,
        spotPrice: request.maxPrice && Number(request.maxPrice).toFixed(6),
        type: request.isPersistent ? 'persistent' : 'one-time',
        state: request.state,
        status: { code: SPOT_STATUSES[request.state] },
        instanceId: request.instanceId,
        createTime: timeOf(request.createdAt),
        productDescription: 'Linux/UNIX',
        instanceInterruptionBehavior: request.interruption,
        tagSet: tagSetOf(request.tags),
      }));
      return { spotInstanceRequestSet, nextToken };
    },
  ),

  /** A running instance outlives its request, but a stopped one is terminated with it. */
  CancelSpotInstanceRequests: action(
    z.strictObject({ SpotInstanceRequestId: texts }),
    (region, { SpotInstanceRequestId: ids }) => {
      const requests = ids.map((id) => region.spotRequests.need(id));
      const spotInstanceRequestSet = requests.map(({ id, instanceId, state: before }) => {
        const state = before === 'closed' ? before : 'cancelled';
        region.spotRequests.change(id, { state, dueAt: undefined });
        const instance = region.instances.get(instanceId);
        if (instance?.state === 'stopped') terminate(region, instance);
        return { spotInstanceRequestId: id, state };
      });
      return { spotInstanceRequestSet };
    },
  ),
};
