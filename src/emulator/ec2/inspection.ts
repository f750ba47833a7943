/** What a test can see of the cloud. It is the truth, which no lag hides. */
import type { CallStatus } from '../core/call-log.ts';
import { publicIpOf } from './actions/interfaces.ts';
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

function withAddresses(region: Region, instance: Instance) {
  const primary = region.interfaces.get(instance.interfaceIds[0]);
  return {
    ...instance,
    subnetId: primary?.subnetId,
    groupIds: primary?.groupIds,
    privateIp: primary?.privateIps[0].ip,
    publicIp: primary && publicIpOf(primary),
  };
}

function withHolder(region: Region, address: Address) {
  const holder = region.interfaces.get(address.association?.interfaceId);
  return { ...address, instanceId: holder?.attachment?.instanceId };
}

/** Lists the resources of every account and region, each with its place and its `Name` tag. */
export function snapshotOf(world: Ec2World) {
  const regions = Array.from(world.places.scan(), ([, place]) => world.region(place));
  const gather = <T extends Resource>(pick: (region: Region) => T[]) =>
    regions.flatMap((region) =>
      pick(region).map((one) => ({ name: one.tags.Name, ...region.place, ...one })),
    );
  const instances = gather((region) =>
    region.instances.all().map((one) => withAddresses(region, one)),
  );
  return {
    /** Terminated instances are not among these. */
    instances: instances.filter(({ state }) => state !== 'terminated'),
    terminated: instances.filter(({ state }) => state === 'terminated'),
    addresses: gather((region) => region.addresses.all().map((one) => withHolder(region, one))),
    /** Volumes that are being deleted are not among these. */
    volumes: gather(({ volumes }) => volumes.all().filter(({ state }) => state !== 'deleting')),
    interfaces: gather(({ interfaces }) => interfaces.all()),
    spotRequests: gather(({ spotRequests }) => spotRequests.all()),
    snapshots: gather(({ snapshots }) => snapshots.all()),
  };
}

export type Ec2Snapshot = ReturnType<typeof snapshotOf>;
