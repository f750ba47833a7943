/** Makes resources at once, for a test, for the control route and for `--emulate`. */
import { z } from 'zod';
import { allocate } from './actions/addresses.ts';
import { actOn } from './actions/index.ts';
import { matcherOf } from './actions/listing.ts';
import { advance } from './agenda.ts';
import { checkZone } from './model/catalogue.ts';
import {
  addGroup,
  addImage,
  addKeyPair,
  addName,
  addSubnet,
  addVpc,
  openRegion,
} from './model/defaults.ts';
import { Ec2Error, invalid } from './model/errors.ts';
import { createInterface, planInterface } from './model/interfaces.ts';
import { ACCOUNT } from './model/options.ts';
import type { Resource, Tags } from './model/records.ts';
import { createVolume, planVolume } from './model/volumes.ts';
import type { Ec2World, Region } from './model/world.ts';
import { asSent } from './query.ts';

const text = z.string();
const list = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.array(z.strictObject(shape).partial());
const cidr = z.cidrv4().regex(/\/(1[6-9]|2[0-8])$/);
const NAMED = { id: text, name: text };
const TAGGED = { ...NAMED, tags: z.record(text, text) };

/** A `vpc`, `subnet`, `address` or `image` is given by its id or its name. The default VPC is the default. */
export const SEED = z
  .strictObject({
    account: text.regex(/^\d{12}$/),
    /** Takes the default VPC away, so that every launch needs a subnet. */
    noDefaultVpc: z.boolean(),
    vpcs: list({ ...NAMED, cidr }),
    subnets: list({ ...NAMED, vpc: text, zone: text, cidr, mapsPublicIp: z.boolean() }),
    groups: list({ ...NAMED, vpc: text }),
    /** An `owner` is an account, `self` or an alias. A wildcard in a name is filled in. */
    images: list({
      ...NAMED,
      owner: text,
      architecture: text,
      rootDevice: text,
      createdAt: z.number(),
    }),
    keyPairs: z.array(text),
    profiles: z.array(text),
    placementGroups: z.array(text),
    snapshots: list({ ...TAGGED, sizeGb: z.int(), isEncrypted: z.boolean() }),
    addresses: list({ ...TAGGED, ip: z.ipv4() }),
    volumes: list({ ...TAGGED, zone: text, subnet: text, sizeGb: z.int(), type: text }),
    interfaces: list({ ...TAGGED, subnet: text, zone: text, privateIp: text }),
    instances: list({
      name: text,
      tags: TAGGED.tags,
      zone: text,
      subnet: text,
      type: text,
      image: text,
      address: text,
      state: z.enum(['running', 'stopped', 'terminated']),
      /** Further parameters of RunInstances, under their wire names. */
      launch: z.record(text, z.unknown()),
    }),
  })
  .partial()
  .extend({ region: text });

export type Ec2Seed = z.infer<typeof SEED>;
type Planted = Exclude<keyof Ec2Seed, 'account' | 'region' | 'noDefaultVpc'>;
type Entry<K extends Planted> = NonNullable<Ec2Seed[K]>[number];

const DEFAULT_IMAGE = 'debian-12-amd64-20250316-2053';

const tagsOf = ({ name, tags }: { name?: string; tags?: Tags }): Tags => ({
  ...tags,
  ...(name !== undefined && { Name: name }),
});

function find<T extends Resource>(all: T[], key: string): T {
  const found = all.find(({ id, tags }) => id === key || tags.Name === key);
  if (!found) throw invalid(`The seed refers to '${key}', which does not exist.`);
  return found;
}

function vpcOf(region: Region, key: string | undefined) {
  const all = region.vpcs.all();
  return find(all, key ?? all.find(({ isDefault }) => isDefault)?.id ?? 'main');
}

function subnetOf(
  region: Region,
  { subnet, zone = `${region.name}a` }: { subnet?: string; zone?: string },
) {
  const all = region.subnets.all();
  return find(all, subnet ?? all.find((one) => one.isDefault && one.zone === zone)?.id ?? zone);
}

function plantInstance(region: Region, entry: Entry<'instances'>): string {
  const { image = DEFAULT_IMAGE, state = 'running', address } = entry;
  const act = (action: string, parameters: object) => {
    const reply = actOn(region, action, asSent(parameters));
    advance(region.world, region.now);
    return reply;
  };
  const Tag = Object.entries(tagsOf(entry)).map(([Key, Value]) => ({ Key, Value }));
  const launched = act('RunInstances', {
    ImageId: region.images.all().find((one) => one.name === image && one.ownerAlias)?.id ?? image,
    InstanceType: entry.type ?? 't3.micro',
    MinCount: 1,
    MaxCount: 1,
    SubnetId: entry.subnet && subnetOf(region, entry).id,
    Placement: entry.zone && { AvailabilityZone: entry.zone },
    TagSpecification: Tag.length > 0 ? [{ ResourceType: 'instance', Tag }] : [],
    ...entry.launch,
  }) as { instancesSet: [{ instanceId: string }] };
  const [{ instanceId }] = launched.instancesSet;
  if (address) {
    const AllocationId = find(region.addresses.all(), address).id;
    act('AssociateAddress', { AllocationId, InstanceId: instanceId });
  }
  if (state !== 'running')
    act(state === 'stopped' ? 'StopInstances' : 'TerminateInstances', { InstanceId: [instanceId] });
  return instanceId;
}

/** Each makes one entry, and returns its id. They run in this order. */
const PLANTERS: { [K in Planted]: (region: Region, entry: Entry<K>) => string | void } = {
  vpcs: (region, entry) => addVpc(region, { cidr: '127.64.0.0/16', ...entry }).id,
  subnets(region, { vpc, zone = `${region.name}a`, ...entry }) {
    checkZone(region, zone);
    const serial = region.world.count(`${region.prefix}subnets`) - 1;
    const block = `127.${64 + (serial >> 4)}.${(serial & 15) * 16}.0/20`;
    return addSubnet(region, vpcOf(region, vpc), { cidr: block, ...entry, zone }).id;
  },
  groups: (region, { id, name = id ?? '', vpc }) =>
    addGroup(region, vpcOf(region, vpc), name, id).id,
  images(region, { owner = 'self', name, ...entry }) {
    const isAlias = !/^(self|\d{12})$/.test(owner);
    const ownerId = isAlias ? '137112412989' : owner.replace('self', region.account);
    const filled = (name ?? entry.id ?? '').replace(/\\(.)|[*?]/g, (_, escaped = '0') => escaped);
    return addImage(region, {
      ...entry,
      name: filled,
      ownerId,
      ownerAlias: isAlias ? owner : undefined,
    }).id;
  },
  keyPairs: (region, name) => addKeyPair(region, name).id,
  profiles: (region, name) => addName(region, 'profile', name),
  placementGroups: (region, name) => addName(region, 'placement-group', name),
  snapshots: (region, entry) =>
    region.snapshots.put({
      id: entry.id ?? region.newId('snapshots'),
      tags: tagsOf(entry),
      ownerId: region.account,
      volumeId: 'vol-ffffffff',
      sizeGb: entry.sizeGb ?? 8,
      isEncrypted: entry.isEncrypted ?? false,
      description: '',
      createdAt: region.now,
    }).id,
  addresses: (region, entry) => allocate(region, { ...entry, tags: tagsOf(entry) }).id,
  volumes(region, entry) {
    const plan = planVolume(region, {
      VolumeSize: entry.sizeGb ?? 10,
      VolumeType: entry.type ?? 'gp3',
    });
    const zone = entry.zone ?? subnetOf(region, entry).zone;
    return createVolume(region, { ...plan, id: entry.id, zone, tags: tagsOf(entry) }).id;
  },
  interfaces(region, entry) {
    const plan = planInterface(region, subnetOf(region, entry), {
      PrivateIpAddress: entry.privateIp,
    });
    return createInterface(region, plan, tagsOf(entry), entry.id).id;
  },
  instances: plantInstance,
};

export type SeededIds = Partial<Record<Planted, string[]>>;

type Planting = (kind: Planted, entry: never, plantIt: () => string | void) => string | void;

function plantEach(world: Ec2World, seed: Ec2Seed, planting: Planting): SeededIds {
  const region = openRegion(world, { account: seed.account ?? ACCOUNT, region: seed.region });
  if (seed.noDefaultVpc) removeDefaultVpc(region);
  const ids: SeededIds = {};
  for (const kind of Object.keys(PLANTERS) as Planted[]) {
    const entries = seed[kind] as never[] | undefined;
    if (!entries) continue;
    ids[kind] = entries.flatMap(
      (entry) => planting(kind, entry, () => PLANTERS[kind](region, entry)) ?? [],
    );
    advance(world, world.now);
  }
  return ids;
}

function removeDefaultVpc(region: Region): void {
  for (const { id } of region.vpcs.all().filter(({ isDefault }) => isDefault)) {
    for (const parts of [region.subnets, region.groups])
      for (const part of parts.all()) if (part.vpcId === id) parts.delete(part.id);
    region.vpcs.delete(id);
  }
}

/** Throws at the first entry that the API would refuse. */
export const plant = (world: Ec2World, seed: Ec2Seed): SeededIds =>
  plantEach(world, seed, (_kind, _entry, plantIt) => plantIt());

interface Identity {
  id?: string;
  name?: string;
  ip?: string;
  owner?: string;
  zone?: string;
}

function exists(region: Region, kind: Planted, entry: Identity | string): boolean {
  if (kind === 'profiles' || kind === 'placementGroups' || typeof entry === 'string') return false;
  const { id, name, ip, owner = 'self' } = entry;
  if (id) return region.any(kind).get(id) !== undefined;
  if (ip) return region.addresses.all().some((address) => address.ip === ip);
  if (kind === 'subnets' && entry.zone)
    return region.subnets.all().some(({ tags, zone }) => tags.Name === name && zone === entry.zone);
  if (kind === 'groups') {
    const { id: vpcId } = vpcOf(region, undefined);
    return region.groups.all().some((group) => group.name === name && group.vpcId === vpcId);
  }
  if (kind !== 'images')
    return region
      .any(kind)
      .all()
      .some(({ tags }) => tags.Name === name);
  const matches = matcherOf([name ?? '']);
  const wanted = owner.replace('self', region.account);
  return region.images
    .all()
    .some((one) => matches(one.name) && [one.ownerId, one.ownerAlias].includes(wanted));
}

/** Makes what the emulation lacks. What no account could hold is left for the launch to meet. */
export function assume(world: Ec2World, seed: Ec2Seed): void {
  const region = world.region({ account: seed.account ?? ACCOUNT, region: seed.region });
  plantEach(world, seed, (kind, entry, plantIt) => {
    try {
      if (!exists(region, kind, entry)) plantIt();
    } catch (error) {
      if (!(error instanceof Ec2Error)) throw error;
    }
  });
}
