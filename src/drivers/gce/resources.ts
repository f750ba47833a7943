import { addTo } from '../../base/collections.ts';
import type { AddressNeed, MachineSpec } from '../../config/model/spec.ts';
import type { Machine, Write } from '../contract/driver.ts';
import type { Resource, ResourceDriver, ResourceRef, Volume } from '../contract/resources.ts';
import { canonicalIp } from '../../base/ips.ts';
import { listEverywhere } from './api/aggregated.ts';
import { BatchReader } from './api/batch-reader.ts';
import type { ComputeApi } from './api/compute-api.ts';
import { lastSegment, regionOf, scopeOf, subnetworkPath, type ApiScope } from './paths.ts';
import type { Address, Disk, Instance } from './api/sdk.ts';
import type { OperationTarget, ComputeWriter } from './api/writer.ts';
import { diskNames } from './instance-body.ts';
import { externalIpv6Fields } from './ipv6.ts';
import { addressDescription, markOfAddress, markOfDisk, ownerOfDisk } from './marks.ts';
import type { GceSettings } from './settings.ts';
import { keptOf } from './kept-marks.ts';
import { diskNameFor } from './disk-stand-ins.ts';

export const scopeOfResource = ({ kind, scope }: ResourceRef): ApiScope =>
  kind === 'address' ? { region: scope } : { zone: scope };

export function fromAddress(address: Address): Resource {
  return {
    kind: 'address',
    scope: lastSegment(address.region ?? 'global'),
    name: address.name ?? '',
    id: String(address.id),
    ready: address.status !== 'RESERVING',
    ip: address.address ? canonicalIp(address.address) : undefined,
    role: address.addressType === 'INTERNAL' ? 'internal' : 'external',
    users: usersOf(address),
    mark: markOfAddress(address.description),
    extra: { networkTier: address.networkTier ?? undefined, userLinks: address.users ?? [] },
  };
}

/** Some holders, such as Cloud NAT, show only in the status. */
function usersOf({ users, status }: Address): string[] {
  if (users?.length) return users.map(lastSegment);
  return status === 'IN_USE' ? ['another resource'] : [];
}

function fromDisk(disk: Disk): Resource {
  const mark = markOfDisk(disk.labels);
  return {
    kind: 'disk',
    scope: lastSegment(disk.zone ?? disk.region ?? ''),
    name: disk.name ?? '',
    id: String(disk.id),
    ready: disk.status !== 'CREATING',
    users: (disk.users ?? []).map(lastSegment),
    mark,
    leftBy: mark ? undefined : ownerOfDisk(disk.labels),
    keptFor: keptOf(disk)?.machine,
  };
}

export function bootDiskOf({ disks }: Pick<Instance, 'disks'>) {
  const disk = disks?.find(({ boot }) => boot);
  return disk?.source ? { name: lastSegment(disk.source), autoDelete: disk.autoDelete } : undefined;
}

/** An automatic network has a subnetwork of its own name in each region, in its own project. */
function subnetworkOf(settings: GceSettings, project: string, region: string): string {
  const { subnetwork, network = 'default' } = settings;
  if (subnetwork) return subnetworkPath(project, region, subnetwork);
  return subnetworkPath(scopeOf(network, 'projects') ?? project, region, lastSegment(network));
}

function placementOf(need: AddressNeed, settings: GceSettings, project: string): Address {
  const subnetwork = subnetworkOf(settings, project, need.region);
  const isIpv6 = need.family === 'ipv6';
  if (need.role === 'internal') {
    // A machine with a literal `internal_ip` reserves an internal address only to hold that IP.
    return isIpv6
      ? { subnetwork, ipVersion: 'IPV6' }
      : { subnetwork, address: settings.internalIp };
  }
  return isIpv6 ? externalIpv6Fields(subnetwork) : { networkTier: settings.networkTier };
}

/** Regional addresses and zonal disks. */
export class GceResources implements ResourceDriver<GceSettings> {
  private readonly api: ComputeApi;
  private readonly writer: ComputeWriter;
  private readonly addresses: BatchReader<Address>;
  private readonly disks: BatchReader<Disk>;
  private readonly listingsInFlight = new Map<string, Promise<Map<string, Resource[]>>>();

  constructor(api: ComputeApi, writer: ComputeWriter) {
    this.api = api;
    this.writer = writer;
    const { project } = api;

    this.addresses = new BatchReader<Address>({
      get: (region, address) =>
        api.get('addresses.get', region, () =>
          api.client('addresses').get({ project, region, address }),
        ),
      list: (region, filter) => this.addressPages(region, filter),
    });
    this.disks = new BatchReader<Disk>({
      get: (zone, disk) =>
        api.get('disks.get', regionOf(zone), () =>
          api.client('disks').get({ project, zone, disk }),
        ),
      list: (zone, filter) =>
        api.pages('disks.list', regionOf(zone), (pageToken, call) =>
          api.client('disks').list({ project, zone, filter, pageToken }, call),
        ),
    });
  }

  async find(
    { kind, scope, name }: ResourceRef,
    { likelyAbsent = false } = {},
  ): Promise<Resource | undefined> {
    if (kind === 'address') {
      const address = await this.addresses.read(scope, name, likelyAbsent);
      return address && fromAddress(address);
    }
    const disk = await this.disks.read(scope, name, likelyAbsent);
    return disk && fromDisk(disk);
  }

  /** Reads a disk as Google has it, with what it was made from. */
  readDisk(zone: string, name: string, { likelyAbsent = false } = {}): Promise<Disk | undefined> {
    return this.disks.read(zone, name, likelyAbsent);
  }

  async findAddressByIp(region: string, ip: string): Promise<Resource | undefined> {
    const addresses = (await this.addressesByIp(region)).get(ip) ?? [];
    return addresses.find(({ role }) => role === 'external') ?? addresses[0];
  }

  async heldBy(machine: Machine, kinds: ResourceRef['kind'][]): Promise<Resource[]> {
    const held: (Resource | undefined)[] = [];
    if (kinds.includes('address')) {
      const byIp = await this.addressesByIp(regionOf(machine.location));
      held.push(...[...machine.publicIps, ...machine.privateIps].flatMap((ip) => byIp.get(ip)));
    }
    const bootDisk = bootDiskOf(machine.extra);
    if (kinds.includes('disk') && bootDisk && !bootDisk.autoDelete) {
      held.push(await this.find({ kind: 'disk', scope: machine.location, name: bootDisk.name }));
    }
    // Two networks can have the same private IP, so the holder's name has to match as well.
    return held.filter((one): one is Resource => one?.users.includes(machine.name) === true);
  }

  async list(
    kinds: ResourceRef['kind'][],
  ): Promise<{ resources: Resource[]; unreachable: string[] }> {
    const none = { items: [], unreachable: [] };
    const [addresses, disks] = await Promise.all([
      kinds.includes('address') ? listEverywhere(this.api, 'addresses') : none,
      kinds.includes('disk') ? listEverywhere(this.api, 'disks') : none,
    ]);
    return {
      resources: [...addresses.items.map(fromAddress), ...disks.items.map(fromDisk)],
      unreachable: [...addresses.unreachable, ...disks.unreachable],
    };
  }

  disksOf(spec: MachineSpec<GceSettings>, zone: string): ResourceRef[] {
    return diskNames(spec).map((name) => ({ kind: 'disk', scope: zone, name }));
  }

  volumesOf({ settings }: MachineSpec<GceSettings>): Volume[] {
    return settings.volumes.map(({ name, image = null, snapshot = null }) => ({
      name: diskNameFor(settings, name),
      image,
      snapshot,
    }));
  }

  async reserve(
    need: AddressNeed & { name: string },
    { name: machine, settings }: MachineSpec<GceSettings>,
    write: Write,
  ): Promise<Resource | undefined> {
    const { api } = this;
    const { project } = api;
    const { name, region, role } = need;
    const ref: ResourceRef = { kind: 'address', scope: region, name };
    const addressResource: Address = {
      name,
      description: addressDescription({ machine, write: write.id }),
      addressType: role.toUpperCase(),
      ...placementOf(need, settings, project),
    };

    await this.writer.perform(
      {
        method: 'addresses.insert',
        scope: { region },
        send: (requestId) =>
          api.client('addresses').insert({ project, region, addressResource, requestId }),
        findTarget: () => this.findTarget(ref),
      },
      write,
    );
    return this.find(ref);
  }

  release(ref: ResourceRef, write: Write): Promise<void> {
    const { api } = this;
    const { project } = api;
    const { kind, scope, name } = ref;
    return this.writer.delete(
      {
        method: kind === 'address' ? 'addresses.delete' : 'disks.delete',
        scope: scopeOfResource(ref),
        send: (requestId) =>
          kind === 'address'
            ? api.client('addresses').delete({ project, region: scope, address: name, requestId })
            : api.client('disks').delete({ project, zone: scope, disk: name, requestId }),
        findTarget: () => this.findTarget(ref),
      },
      write,
    );
  }

  private async findTarget(ref: ResourceRef): Promise<OperationTarget | undefined> {
    const resource = await this.find(ref);
    return resource && { id: resource.id, ready: resource.ready, marked: Boolean(resource.mark) };
  }

  private addressPages(region: string, filter?: string) {
    const { api } = this;
    return api.pages('addresses.list', region, (pageToken, call) =>
      api.client('addresses').list({ project: api.project, region, filter, pageToken }, call),
    );
  }

  /** Callers that ask at the same time share a listing: an address keeps its IP for life. */
  private addressesByIp(region: string): Promise<Map<string, Resource[]>> {
    const list = async () => {
      const byIp = new Map<string, Resource[]>();
      for await (const { items } of this.addressPages(region)) {
        for (const address of (items ?? []).map(fromAddress)) {
          if (address.ip) addTo(byIp, address.ip, address);
        }
      }
      return byIp;
    };

    let listing = this.listingsInFlight.get(region);
    if (!listing) {
      listing = list().finally(() => this.listingsInFlight.delete(region));
      this.listingsInFlight.set(region, listing);
    }
    return listing;
  }
}
