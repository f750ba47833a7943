import type { Instance, InstanceNetworkInterface, InstanceStateName } from '@aws-sdk/client-ec2';
import { hexDigestOf } from '../../base/digest.ts';
import { canonicalIp } from '../../base/ips.ts';
import type { Machine, MachineState } from '../contract/driver.ts';
import { RECORDS } from './tags/record.ts';
import { instanceStoreOf } from './instances/instance-store.ts';
import {
  LONGEST_TAG,
  MARKS,
  marksOfInstance,
  NAME_TAG,
  tagList,
  tagsOf,
  type Tags,
} from './tags/marks.ts';
import { fromWireShape, wireShape } from './api/wire-shape.ts';

const STATES: Partial<Record<InstanceStateName, MachineState>> = {
  pending: 'pending',
  running: 'running',
  stopping: 'pending',
  stopped: 'stopped',
  'shutting-down': 'pending',
};

/** Every state but `terminated`, as a filter takes them. */
export const LIVE_STATES = Object.keys(STATES);

/** Takes a region, or a zone of any kind, such as `us-east-1a` or `us-west-2-lax-1a`. */
export const regionOf = (location: string): string => /^\D+\d+/.exec(location)?.[0] ?? location;

export const nameOf = (instance: Instance): string =>
  tagsOf(instance)[NAME_TAG] || (instance.InstanceId ?? '');

export const zoneOf = ({ Placement }: Instance): string => Placement?.AvailabilityZone ?? '';

export const deviceIndexOf = ({ Attachment }: InstanceNetworkInterface): number =>
  Attachment?.DeviceIndex ?? 0;

export const refOf = (instance: Instance) => ({
  id: instance.InstanceId ?? '',
  location: zoneOf(instance),
  name: nameOf(instance),
});

export const isTerminated = ({ State }: Instance): boolean => State?.Name === 'terminated';

const endingOf = (id = ''): string => `-DEL${hexDigestOf(id, 32)}`;

/** Gives the name that `rename_on_destroy` leaves on a terminated instance. */
export function nameAfterDestroy(name: string, id: string): string {
  const ending = endingOf(id);
  return name.slice(0, LONGEST_TAG - ending.length) + ending;
}

/** A read can show that name together with a state from before the termination. */
function wasRenamedOnDestroy(instance: Instance): boolean {
  const name = nameOf(instance);
  return name.includes('-DEL') && name.endsWith(endingOf(instance.InstanceId));
}

/** It is terminated, or can become nothing else. */
export const isDoomed = (instance: Instance): boolean =>
  isTerminated(instance) ||
  instance.State?.Name === 'shutting-down' ||
  wasRenamedOnDestroy(instance);

export const isChanging = ({ State }: Instance): boolean =>
  State?.Name !== undefined && STATES[State.Name] === 'pending';

/** An instance that is terminated, or kept as a way back, is neither listed nor found. */
export const isMachine = (instance: Instance): boolean =>
  !isTerminated(instance) && !tagsOf(instance)[MARKS.keptFor];

/** Joins the tags that list what an instance held when it began to be set aside. */
export function heldRecordOf(instance: Instance): string[][] {
  const tags = tagsOf(instance);
  const chunks: string[] = [];
  for (let chunk; (chunk = tags[`${MARKS.held}-${chunks.length + 1}`]);) chunks.push(chunk);
  return chunks.length > 0
    ? chunks
        .join('')
        .split(';')
        .map((entry) => entry.split(','))
    : [];
}

/** A setting aside spares volumes that were to go with the instance, and is undone before anything else is done. */
export function asBeforeLeaving(instance: Instance): Instance {
  const going = heldRecordOf(instance).flatMap(([id, , fate]) => (fate === 'goes' ? id : []));
  if (going.length === 0) return instance;
  const BlockDeviceMappings = instance.BlockDeviceMappings?.map(({ Ebs, ...mapping }) => ({
    ...mapping,
    Ebs: going.includes(Ebs?.VolumeId) ? { ...Ebs, DeleteOnTermination: true } : Ebs,
  }));
  return { ...instance, BlockDeviceMappings };
}

export function toMachine(instance: Instance): Machine {
  const { InstanceId: id = '', State } = instance;
  const tags = tagsOf(instance);
  const labels = labelsOf(tags);
  const size = instance.InstanceType ?? '';
  const lostOnStop = instanceStoreOf({ id, size });
  return {
    id,
    incarnation: id,
    name: nameOf(instance),
    location: zoneOf(instance),
    state: (State?.Name && STATES[State.Name]) ?? 'unknown',
    changing: isChanging(instance),
    size,
    image: instance.ImageId ?? null,
    ...addressesOf(instance),
    ...(lostOnStop.length > 0 && { lostOnStop }),
    labels,
    ...marksOfInstance(tags),
    // Anybody who may read a machine could test guesses at its user data against the digest.
    extra: {
      ...wireShape({
        ...instance,
        Tags: instance.Tags && tagList(tags).filter(({ Key }) => Key !== RECORDS.userData),
      }),
      labels,
    },
    saltFields: {
      private_ips: instance.PrivateIpAddress ?? [],
      public_ips: instance.PublicIpAddress ?? [],
      state: State?.Name ?? 'unknown',
    },
  };
}

/** Gives the instance as the machine shows it. The engine corrects a machine for lag, so that is truer than a new read. */
export function shownBy({ extra: { labels: _labels, ...shape } }: Machine): Instance {
  return fromWireShape(shape);
}

/** The addresses of the first interface come first, and its primary one before its others. */
function addressesOf(instance: Instance): Pick<Machine, 'publicIps' | 'privateIps'> {
  const interfaces = (instance.NetworkInterfaces ?? []).toSorted(
    (one, other) => deviceIndexOf(one) - deviceIndexOf(other),
  );
  const ipv4 = interfaces.flatMap(({ PrivateIpAddresses = [] }) =>
    PrivateIpAddresses.toSorted((one, other) => (other.Primary ? 1 : 0) - (one.Primary ? 1 : 0)),
  );
  const ipv6 = interfaces
    .flatMap(({ Ipv6Addresses = [] }) => Ipv6Addresses)
    .flatMap(({ Ipv6Address }) => (Ipv6Address ? canonicalIp(Ipv6Address) : []));
  const isUniqueLocal = (ip: string) => /^f[cd]..:/.test(ip);
  const distinct = (ips: (string | undefined)[]) => [...new Set(ips.flatMap((ip) => ip || []))];
  return {
    publicIps: distinct([
      instance.PublicIpAddress,
      ...ipv4.map(({ Association }) => Association?.PublicIp),
      ...ipv6.filter((ip) => !isUniqueLocal(ip)),
    ]),
    privateIps: distinct([
      instance.PrivateIpAddress,
      ...ipv4.map(({ PrivateIpAddress }) => PrivateIpAddress),
      ...ipv6.filter(isUniqueLocal),
    ]),
  };
}

/** An inventory makes a group of each label, so the tags that differ on every machine are left out. */
function labelsOf(tags: Tags): Tags {
  const isOwn = (key: string) =>
    [NAME_TAG, MARKS.request, MARKS.probe, ...Object.values(RECORDS)].includes(key) ||
    key.startsWith(MARKS.minion) ||
    key.startsWith(MARKS.held);
  return Object.fromEntries(Object.entries(tags).filter(([key]) => !isOwn(key)));
}
