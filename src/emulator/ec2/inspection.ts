/** What a test can see of the cloud. It is the truth, which no lag hides. */
import type { CallStatus } from '../core/call-log.ts';
import { publicIpOf } from './actions/interfaces.ts';
import type { Collection } from './model/collection.ts';
import { kindOf, type Address, type Instance, type Resource } from './model/records.ts';
import type { Ec2World, Region } from './model/world.ts';
import type { Parameters } from './query.ts';

export interface LoggedEc2Call {
  /** The action, such as `RunInstances`. */
  method: string;
  /** The `Name` tag of what it makes or acts on, or else that resource's id. */
  name?: string;
  region: string;
  account?: string;
  accessKey: string;
  parameters: Parameters;
  /** The IAM actions that it needed. This is empty if it was refused before that was known. */
  iam: string[];
  status: CallStatus;
  /** The code of the error that it was answered with. */
  code?: string;
  at: number;
}

const ID_PARAMETERS = [
  'AllocationId',
  'VolumeId',
  'NetworkInterfaceId',
  'InstanceId',
  'ResourceId',
];

/** Returns the `name` of a call in the log, by which a scripted fault finds it too. */
export function subjectOf(region: Region | undefined, parameters: Parameters): string | undefined {
  const listOf = (value: unknown) => (Array.isArray(value) ? (value as Parameters[]) : []);
  const tags = listOf(parameters.TagSpecification).flatMap(({ Tag }) => listOf(Tag));
  const [given] = [
    tags.find(({ Key }) => Key === 'Name')?.Value,
    ...ID_PARAMETERS.map((name) => parameters[name]),
  ]
    .flat()
    .filter((value) => typeof value === 'string');
  const kind = given === undefined ? undefined : kindOf(given);
  return (kind && region?.any(kind).get(given)?.tags.Name) ?? given;
}

function addressesOf(region: Region, instance: Instance) {
  const primary = region.interfaces.get(instance.interfaceIds[0]);
  return {
    subnetId: primary?.subnetId,
    groupIds: primary?.groupIds,
    privateIp: primary?.privateIps[0].ip,
    publicIp: primary && publicIpOf(primary),
  };
}

const holderOf = (region: Region, { association }: Address) => ({
  instanceId: region.interfaces.get(association?.interfaceId)?.attachment?.instanceId,
});

/** Lists the resources of every account and region, each with its place and its `Name` tag. */
export function snapshotOf(world: Ec2World) {
  const regions = Array.from(world.places.scan(), ([, place]) => world.region(place));
  // A simulation looks often, and `Object.assign` is several times as quick as a spread.
  const gather = <T extends Resource, More>(
    pick: (region: Region) => Collection<T>,
    more?: (region: Region, resource: T) => More,
  ) =>
    regions.flatMap((region) =>
      pick(region)
        .all()
        .map((one) =>
          Object.assign({ name: one.tags.Name }, region.place, one, more?.(region, one) as More),
        ),
    );
  const instances = gather((region) => region.instances, addressesOf);
  return {
    /** Terminated instances are not among these. */
    instances: instances.filter(({ state }) => state !== 'terminated'),
    terminated: instances.filter(({ state }) => state === 'terminated'),
    addresses: gather((region) => region.addresses, holderOf),
    /** Volumes that are being deleted are not among these. */
    volumes: gather((region) => region.volumes).filter(({ state }) => state !== 'deleting'),
    interfaces: gather((region) => region.interfaces),
    spotRequests: gather((region) => region.spotRequests),
    snapshots: gather((region) => region.snapshots),
  };
}

export type Ec2Snapshot = ReturnType<typeof snapshotOf>;
