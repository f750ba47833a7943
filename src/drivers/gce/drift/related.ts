import { addTo } from '../../../base/collections.ts';
import type { AddressNeed } from '../../../config/model/spec.ts';
import type { Machine } from '../../contract/driver.ts';
import type { Resource } from '../../contract/resources.ts';
import { findAddress } from '../../kit/addresses.ts';
import { listEverywhere } from '../api/aggregated.ts';
import type { ComputeApi } from '../api/compute-api.ts';
import { Operations } from '../api/operations.ts';
import type { Disk, Instance, ComputeOperation } from '../api/sdk.ts';
import { unusedByOwner } from '../disk-survey.ts';
import { regionOf } from '../paths.ts';
import { fromAddress, type GceResources } from '../resources.ts';

export const PREEMPTED = 'compute.instances.preempted';
export const STOP = 'stop';

export interface InstanceNic {
  instance: Instance;
  nic: NonNullable<Instance['networkInterfaces']>[number];
}

/** What an instance does not say of itself. No answer is older than the instance as it was read. */
export interface RelatedResources {
  disk(zone: string, name: string): Promise<Disk | undefined>;
  /** Finds the disks that are marked as that machine's, and that nothing uses. */
  disksLeftBy(zone: string, machine: string): Promise<Disk[]>;
  /** The reserved address of that name or IP. */
  address(need: AddressNeed): Promise<Resource | undefined>;
  /** Finds the interfaces with that internal IP, in any network. Only this may be as old as the run. */
  interfacesAt(ip: string): Promise<InstanceNic[]>;
  /** Finds at least the machine's preemptions and stops, as far back as Google keeps them. */
  operationsOn(machine: Machine): Promise<ComputeOperation[]>;
}

/** Reads only what is asked for, which suits a few machines. */
export function readRelated(api: ComputeApi, resources: GceResources): RelatedResources {
  // No call asks for the holder of an IP, and a listing for each machine would be quadratic.
  const interfacesIn = onceEach(async () =>
    interfacesByIp((await listEverywhere(api, 'instances')).items),
  );
  return {
    interfacesAt: async (ip) => (await interfacesIn(api.project)).get(ip) ?? [],
    disk: (zone, name) => resources.readDisk(zone, name),
    async disksLeftBy(zone, machine) {
      const disks = await disksByName(api, zone, `name eq ${machine}-.*`);
      return unusedByOwner([...disks.values()]).get(machine) ?? [];
    },
    address: (need) => findAddress(resources, need),
    async operationsOn({ id, name, location }) {
      const operations = await operationsIn(api, location, `targetLink eq .*/instances/${name}`);
      return operations.filter(({ targetId }) => String(targetId) === id);
    },
  };
}

/** For a fleet: lists each kind once in each zone or region, when it is first asked for. */
export function listedRelated(api: ComputeApi, instances: Instance[]): RelatedResources {
  const interfacesIn = onceEach(async () => interfacesByIp(instances));
  const disksIn = onceEach((zone) => disksByName(api, zone));
  const unusedIn = onceEach(async (zone) => unusedByOwner([...(await disksIn(zone)).values()]));
  const addressesIn = onceEach((region) => addressesByNameAndIp(api, region));
  const stopsIn = onceEach((zone) => stopsByTarget(api, zone));
  return {
    interfacesAt: async (ip) => (await interfacesIn(api.project)).get(ip) ?? [],
    disk: async (zone, name) => (await disksIn(zone)).get(name),
    disksLeftBy: async (zone, machine) => (await unusedIn(zone)).get(machine) ?? [],
    address: async ({ region, name, ip }) => (await addressesIn(region)).get(name ?? ip ?? ''),
    operationsOn: async ({ id, location }) => (await stopsIn(location)).get(id) ?? [],
  };
}

/** A failure is kept too, or each of thousands of machines would list again. */
function onceEach<T>(load: (scope: string) => Promise<T>): (scope: string) => Promise<T> {
  const loads = new Map<string, Promise<T>>();
  return (scope) => {
    const loading = loads.get(scope) ?? load(scope);
    loads.set(scope, loading);
    return loading;
  };
}

function interfacesByIp(instances: Instance[]): Map<string, InstanceNic[]> {
  const byIp = new Map<string, InstanceNic[]>();
  for (const instance of instances) {
    for (const nic of instance.networkInterfaces ?? []) {
      const ip = nic.networkIP;
      if (ip) addTo(byIp, ip, { instance, nic });
    }
  }
  return byIp;
}

async function disksByName(api: ComputeApi, zone: string, filter?: string) {
  const pages = api.pages('disks.list', regionOf(zone), (pageToken, call) =>
    api.client('disks').list({ project: api.project, zone, filter, pageToken }, call),
  );
  const disks = new Map<string, Disk>();
  for await (const { items } of pages) {
    for (const disk of items ?? []) disks.set(disk.name ?? '', disk);
  }
  return disks;
}

/** No name looks like an IP, so one map serves for both. */
async function addressesByNameAndIp(api: ComputeApi, region: string) {
  const pages = api.pages('addresses.list', region, (pageToken, call) =>
    api.client('addresses').list({ project: api.project, region, pageToken }, call),
  );
  const addresses = new Map<string, Resource>();
  for await (const { items } of pages) {
    for (const address of (items ?? []).map(fromAddress)) {
      addresses.set(address.name, address);
      if (address.ip) addresses.set(address.ip, address);
    }
  }
  return addresses;
}

async function stopsByTarget(
  api: ComputeApi,
  zone: string,
): Promise<Map<string, ComputeOperation[]>> {
  const lists = await Promise.all(
    [PREEMPTED, STOP].map((type) => operationsIn(api, zone, `operationType = "${type}"`)),
  );
  const byTarget = new Map<string, ComputeOperation[]>();
  for (const operation of lists.flat()) {
    const id = String(operation.targetId);
    addTo(byTarget, id, operation);
  }
  return byTarget;
}

async function operationsIn(
  api: ComputeApi,
  zone: string,
  filter: string,
): Promise<ComputeOperation[]> {
  const operations: ComputeOperation[] = [];
  for await (const page of new Operations(api, { zone }).list({ filter })) operations.push(...page);
  return operations;
}
