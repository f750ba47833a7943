import type { AddressNeed } from '../../config/model/spec.ts';
import type { Intent, Machine, Write, WriteOutcome } from '../contract/driver.ts';
import type { Resource, ResourceDriver, ResourceRef, Volume } from '../contract/resources.ts';
import { findByName, resourceOf, toResource } from './addresses/address.ts';
import { Addresses } from './addresses/addresses.ts';
import { allocate, outcomeOfAllocation, release } from './addresses/allocation.ts';
import {
  findHold,
  isHold,
  listHolds,
  listKeptInterfaces,
  makeHold,
  releaseHold,
} from './addresses/holds.ts';
import type { Ec2Api } from './api/ec2-api.ts';
import { filtersOf } from './api/filters.ts';
import type { RegionApi } from './api/region.ts';
import type { Volume as EbsVolume } from './api/sdk.ts';
import { holderOf } from './instances/holders.ts';
import type { Instances } from './instances/instances.ts';
import { Lookups } from './lookups.ts';
import { MARKS, ownerOfResource, tagsOf } from './tags/marks.ts';
import { Prober } from './instances/probe.ts';
import { acrossRegions } from './regions.ts';
import { prepare, type Prepared } from './launch/reuse.ts';
import type { Ec2Settings, Spec } from './settings.ts';
import { describeRelaunches } from './instances/spot.ts';
import { attachmentsOf, isDeleted } from './volumes/kept.ts';
import { Volumes } from './volumes/volumes.ts';
import { isAt } from './volumes/wanted.ts';

/** A volume has no id before it is made, so its events name it by its machine and device. */
const VOLUME_TO_BE = /^(.+):([^:]+)$/;

/** Elastic IPs and EBS volumes. A launch leaves no volume behind, so there is no `disksOf`. */
export class Ec2Resources implements ResourceDriver<Ec2Settings> {
  readonly api: Ec2Api;
  readonly instances: Instances;
  readonly lookups: Lookups;
  readonly prober: Prober;
  readonly addresses: Addresses;
  readonly volumes: Volumes;

  constructor(api: Ec2Api, instances: Instances) {
    this.api = api;
    this.instances = instances;
    this.lookups = new Lookups(api);
    this.prober = new Prober(api, instances);
    this.addresses = new Addresses(api, this.prober);
    this.volumes = new Volumes(api, this.prober);
  }

  prepare(spec: Spec, zone: string | undefined): Promise<Prepared> {
    return prepare(this, spec, zone);
  }

  async find({ kind, scope, name, id }: ResourceRef): Promise<Resource | undefined> {
    const region = this.api.in(scope);
    if (kind === 'disk') return this.findVolume(region, id ?? name);
    if (isHold(name)) return findHold(region, name);
    if (!id && !name.startsWith('eipalloc-')) return findByName(region, name);
    const address = await region.addresses.byId(id ?? name);
    return address && resourceOf(region, address);
  }

  async findAddressByIp(scope: string, ip: string): Promise<Resource | undefined> {
    const region = this.api.in(scope);
    const [address] = await region.addresses.where('public-ip', ip);
    if (address) return resourceOf(region, address);
    return (await listHolds(region)).find((hold) => hold.ip === ip);
  }

  /** No key asks for a root volume to be deleted after its machine, so only addresses are listed. */
  async heldBy(machine: Machine, kinds: ResourceRef['kind'][]): Promise<Resource[]> {
    return kinds.includes('address') ? this.addresses.heldBy(machine) : [];
  }

  async list(kinds: ResourceRef['kind'][]) {
    const { items, unreachable } = await acrossRegions(this.api, async (region, isNamed) => {
      const [addresses, holds, interfaces, volumes] = await Promise.all([
        kinds.includes('address') ? region.list('DescribeAddresses', {}) : [],
        kinds.includes('address') ? listHolds(region) : [],
        kinds.includes('address') ? listKeptInterfaces(region) : [],
        kinds.includes('disk') ? listVolumes(region, isNamed) : [],
      ]);
      const shown = addresses.filter((one) => isNamed || MARKS.managed in tagsOf(one));
      const resources = await Promise.all([
        ...shown.map((address) => toResource(region, address, addresses)),
        ...volumes.filter((one) => !isDeleted(one)).map((volume) => fromVolume(region, volume)),
      ]);
      return [...resources, ...holds, ...interfaces];
    });
    return { resources: items, unreachable };
  }

  describeStrays(): Promise<string[]> {
    return describeRelaunches(this.api);
  }

  volumesOf({ name, settings }: Spec): Volume[] {
    return settings.volumes.map(({ device, volumeId, ebs }) => ({
      name: volumeId ?? `${name}:${device.replace('/dev/', '')}`,
      image: null,
      snapshot: ebs.snapshotId ?? null,
    }));
  }

  reserve({ name, region }: AddressNeed & { name: string }, spec: Spec, write: Write) {
    if (isHold(name)) return makeHold(this.api.in(region), this.lookups, spec, write);
    return allocate(this.api.in(region), { name, machine: spec.name }, write);
  }

  async release(ref: ResourceRef, write: Write): Promise<void> {
    const id = ref.id ?? (await this.find(ref))?.id;
    if (id === undefined) return;
    if (ref.kind === 'disk') return this.volumes.delete(ref.scope, id, write);
    return (isHold(ref.name) ? releaseHold : release)(this.api.in(ref.scope), id, write);
  }

  /** A release leaves no trace but the absence of its resource, which the engine looks for itself. */
  async outcomeOf({ kind, scope }: ResourceRef, intent: Intent): Promise<WriteOutcome> {
    return kind === 'address' ? outcomeOfAllocation(this.api.in(scope), intent) : 'unseen';
  }

  private async findVolume(region: RegionApi, name: string): Promise<Resource | undefined> {
    const [, machine, device] = VOLUME_TO_BE.exec(name) ?? [];
    if (machine) {
      const kept = (await this.volumes.kept.of(machine, region.name)).find(isAt(device));
      return kept && { kind: 'disk', scope: kept.zone, name, id: kept.id, ready: true, users: [] };
    }
    const volume = await region.volumes.byId(name);
    return volume && !isDeleted(volume) ? fromVolume(region, volume) : undefined;
  }
}

function listVolumes(region: RegionApi, isNamed: boolean): Promise<EbsVolume[]> {
  const Filters = isNamed ? undefined : filtersOf({ 'tag-key': MARKS.managed });
  return region.list('DescribeVolumes', { Filters });
}

async function fromVolume(region: RegionApi, volume: EbsVolume): Promise<Resource> {
  const { VolumeId: id = '', AvailabilityZone: scope = '', State } = volume;
  const users = attachmentsOf(volume).map(async ({ InstanceId, DeleteOnTermination }) => {
    if (!InstanceId) return ["one of AWS's services"];
    const { name, isGone } = await holderOf(region, InstanceId);
    return isGone && !DeleteOnTermination ? [] : [name];
  });
  return {
    kind: 'disk',
    scope,
    name: id,
    id,
    ready: State !== 'creating',
    users: (await Promise.all(users)).flat(),
    ...ownerOfResource(tagsOf(volume)),
    keptFor: tagsOf(volume)[MARKS.keptFor],
  };
}
