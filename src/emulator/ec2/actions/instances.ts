/** The reads of instances. */
import { z } from 'zod';
import { hexDigestOf } from '../../../base/digest.ts';
import { zoneIdOf } from '../model/catalogue.ts';
import { Ec2Error } from '../model/errors.ts';
import type { Instance, InstanceState } from '../model/records.ts';
import type { Region } from '../model/world.ts';
import { action, flag, some, text, texts, timeOf } from './action.ts';
import {
  groupSetOf,
  privateNameOf,
  publicIpOf,
  publicNameOf,
  showInterfacePart,
} from './interfaces.ts';
import { listed, PAGED, seenById, type Filters } from './listing.ts';
import { tagSetOf } from './tags.ts';

const STATE_CODES: Record<InstanceState, number> = {
  pending: 0,
  running: 16,
  'shutting-down': 32,
  terminated: 48,
  stopping: 64,
  stopped: 80,
};

const REASONS: Record<string, string> = {
  'Client.UserInitiatedShutdown': 'User initiated shutdown',
  'Client.VolumeLimitExceeded': 'Volume limit exceeded',
  'Server.InsufficientInstanceCapacity': 'Insufficient capacity to satisfy instance request',
  'Server.SpotInstanceTermination': 'Spot instance termination',
  'Server.SpotInstanceShutdown': 'Spot instance shutdown',
};

export const showState = (name: InstanceState) => ({ code: STATE_CODES[name], name });

export const showProfile = ({ account }: Region, name: string) => ({
  arn: `arn:aws:iam::${account}:instance-profile/${name}`,
  id: `AIPA${hexDigestOf([account, name], 17).toUpperCase()}`,
});

export const interfacesSeen = (region: Region, { interfaceIds }: Instance) =>
  interfaceIds.flatMap((id) => region.interfaces.seenAsPart(id) ?? []);

export const showMappings = (region: Region, { volumeIds }: Instance) =>
  volumeIds.flatMap((volumeId) => {
    const attachment = region.volumes.seenAsPart(volumeId)?.attachment;
    if (!attachment) return [];
    const { device, state: status, at, deleteOnTermination } = attachment;
    return {
      deviceName: device,
      ebs: { volumeId, status, attachTime: timeOf(at), deleteOnTermination },
    };
  });

function withoutNetwork(shown: ReturnType<typeof showInterfacePart>) {
  const { networkInterfaceId, ownerId, status, attachment } = shown;
  return { networkInterfaceId, ownerId, status, attachment };
}

function showInstance(region: Region, instance: Instance) {
  const { reason, profile, spotRequestId } = instance;
  const interfaces = interfacesSeen(region, instance);
  const hidesNetwork =
    instance.state === 'shutting-down' && region.settings.unconfirmed.shutdownHidesNetwork;
  const primary = hidesNetwork ? undefined : interfaces[0];
  const privateIp = primary?.privateIps[0].ip;
  const publicIp = primary && publicIpOf(primary);
  const explained = reason && (REASONS[reason] ?? 'Internal error on launch');
  return {
    instanceId: instance.id,
    imageId: instance.imageId,
    instanceState: showState(instance.state),
    privateDnsName: privateIp ? privateNameOf(region, privateIp) : '',
    dnsName: publicIp ? publicNameOf(region, publicIp) : '',
    reason: explained ?? '',
    stateReason: reason && { code: reason, message: `${reason}: ${explained}` },
    keyName: instance.keyName,
    amiLaunchIndex: instance.launchIndex,
    productCodes: [],
    instanceType: instance.type,
    launchTime: timeOf(instance.launchedAt - (instance.launchedAt % 1000)),
    placement: {
      availabilityZone: instance.zone,
      availabilityZoneId: zoneIdOf(instance.zone),
      groupName: instance.placementGroup ?? '',
      tenancy: instance.tenancy,
    },
    monitoring: { state: instance.isMonitored ? 'enabled' : 'disabled' },
    subnetId: primary?.subnetId,
    vpcId: primary?.vpcId,
    privateIpAddress: privateIp,
    ipAddress: publicIp,
    sourceDestCheck: primary?.sourceDestCheck,
    groupSet: primary ? groupSetOf(region, primary) : [],
    architecture: instance.architecture,
    rootDeviceType: 'ebs',
    rootDeviceName: instance.rootDevice,
    blockDeviceMapping: showMappings(region, instance),
    instanceLifecycle: spotRequestId && 'spot',
    spotInstanceRequestId: spotRequestId,
    virtualizationType: 'hvm',
    clientToken: instance.clientToken ?? '',
    tagSet: tagSetOf(instance.tags),
    hypervisor: 'xen',
    networkInterfaceSet: interfaces
      .map((one) => showInterfacePart(region, one))
      .map((shown) => (hidesNetwork ? withoutNetwork(shown) : shown)),
    iamInstanceProfile: profile && showProfile(region, profile.name),
    ebsOptimized: instance.isEbsOptimized,
    enaSupport: true,
    metadataOptions: { state: 'applied', ...instance.metadata },
    platformDetails: 'Linux/UNIX',
  };
}

export const showReservation = (region: Region, instances: Instance[]) => ({
  reservationId: instances[0]?.reservationId,
  ownerId: region.account,
  groupSet: [],
  instancesSet: instances.map((instance) => showInstance(region, instance)),
});

function filtersIn(region: Region): Filters<Instance> {
  const primary = ({ interfaceIds }: Instance) => region.interfaces.seenAsPart(interfaceIds[0]);
  return {
    'instance-id': ({ id }) => id,
    'instance-state-name': ({ state }) => state,
    'instance-state-code': ({ state }) => STATE_CODES[state],
    'instance-type': ({ type }) => type,
    'instance-lifecycle': ({ spotRequestId }) => spotRequestId && 'spot',
    'spot-instance-request-id': ({ spotRequestId }) => spotRequestId,
    'client-token': ({ clientToken }) => clientToken,
    'reservation-id': ({ reservationId }) => reservationId,
    'availability-zone': ({ zone }) => zone,
    'image-id': ({ imageId }) => imageId,
    'key-name': ({ keyName }) => keyName,
    'block-device-mapping.volume-id': ({ volumeIds }) => volumeIds,
    'network-interface.network-interface-id': ({ interfaceIds }) => interfaceIds,
    'network-interface.addresses.private-ip-address': (instance) =>
      interfacesSeen(region, instance).flatMap(({ privateIps }) => privateIps.map(({ ip }) => ip)),
    'subnet-id': (instance) => primary(instance)?.subnetId,
    'vpc-id': (instance) => primary(instance)?.vpcId,
    'instance.group-id': (instance) => primary(instance)?.groupIds,
    'private-ip-address': (instance) => primary(instance)?.privateIps[0].ip,
    'ip-address': (instance) => interfacesSeen(region, instance).slice(0, 1).map(publicIpOf),
  };
}

function consoleOf({ settings, now }: Region, { hasRun, launchedAt }: Instance) {
  const { instanceMs, consoleMs } = settings.timings;
  if (!hasRun || (consoleMs > 0 && now < launchedAt + instanceMs + consoleMs)) return undefined;
  const keys = settings.hostKeys.map((key) => `${key} root@localhost`);
  return [
    '[    0.000000] Linux version 6.1.0',
    ...(keys.length > 0
      ? ['-----BEGIN SSH HOST KEY KEYS-----', ...keys, '-----END SSH HOST KEY KEYS-----']
      : []),
    '[    9.000000] cloud-init[600]: Cloud-init v. 22.4.2 finished. Datasource DataSourceEc2Local.',
    settings.consoleText,
  ].join('\r\n');
}

export const INSTANCE_ACTIONS = {
  DescribeInstances: action(some({ ...PAGED, InstanceId: texts }), (region, query) => {
    const { items, nextToken } = listed(
      region,
      region.instances,
      query.InstanceId,
      query,
      filtersIn(region),
    );
    if (items.some(({ zone }) => region.settings.outages.includes(zone)))
      throw new Ec2Error('Unavailable', 'The service is unavailable in an Availability Zone.');
    const reservations = new Map<string, Instance[]>();
    for (const one of items)
      reservations.set(one.reservationId, [...(reservations.get(one.reservationId) ?? []), one]);
    const reservationSet = [...reservations.values()].map((all) => showReservation(region, all));
    return { reservationSet, nextToken };
  }),

  DescribeInstanceStatus: action(
    some({ ...PAGED, InstanceId: texts, IncludeAllInstances: flag }),
    (region, query) => {
      const { items, nextToken } = listed(region, region.instances, query.InstanceId, query, {
        'availability-zone': ({ zone }) => zone,
        'instance-state-name': ({ state }) => state,
      });
      const instanceStatusSet = items
        .filter(({ state }) => state === 'running' || query.IncludeAllInstances)
        .map(({ id, zone, state }) => {
          const check = { status: state === 'running' ? 'ok' : 'not-applicable' };
          const checks = { instanceStatus: check, systemStatus: check };
          return {
            instanceId: id,
            availabilityZone: zone,
            instanceState: showState(state),
            ...checks,
          };
        });
      return { instanceStatusSet, nextToken };
    },
  ),

  GetConsoleOutput: action(
    z.strictObject({ InstanceId: text, Latest: flag.optional() }),
    (region, { InstanceId: instanceId, Latest }) => {
      const instance = seenById(region.instances, instanceId);
      if (Latest && /^(t2|[mc]4|i3)\./.test(instance.type)) {
        const message = 'The latest console output is supported only on Nitro instances.';
        throw new Ec2Error('UnsupportedOperation', message);
      }
      const output = consoleOf(region, instance);
      return {
        instanceId,
        timestamp: timeOf(region.now),
        output: output && Buffer.from(output).toString('base64'),
      };
    },
  ),
};
