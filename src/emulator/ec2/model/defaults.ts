/** What every region of every account starts with. Its ids depend only on the place and the name. */
import { hexDigestOf } from '../../../base/digest.ts';
import { zonesOf } from './catalogue.ts';
import { KINDS, type Image, type Kind, type Subnet, type Vpc } from './records.ts';
import { idFrom, type Ec2World, type Place, type Region } from './world.ts';

export const STRANGER = '999999999999';
const AMAZON = '137112412989';
const DEBIAN = '136693071363';
const CANONICAL = '099720109477';

const IMAGES: [name: string, owner: string, day: string][] = [
  ['al2023-ami-2023.6.20250303.0-kernel-6.1-x86_64', AMAZON, '2025-03-03'],
  ['al2023-ami-2023.6.20250303.0-kernel-6.1-arm64', AMAZON, '2025-03-03'],
  ['debian-12-amd64-20250115-1993', DEBIAN, '2025-01-15'],
  ['debian-12-amd64-20250316-2053', DEBIAN, '2025-03-16'],
  ['debian-12-arm64-20250316-2053', DEBIAN, '2025-03-16'],
  ['debian-13-amd64-20250814-2204', DEBIAN, '2025-08-14'],
  ['ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20250305', CANONICAL, '2025-03-05'],
  // A stranger's namesakes are newer, so a search that names no owner finds them first.
  ['debian-12-amd64-20250316-2053', STRANGER, '2025-12-01'],
  ['al2023-ami-2023.6.20250303.0-kernel-6.1-x86_64', STRANGER, '2025-12-01'],
];

/** Returns a region, which is furnished at its first use. */
export function openRegion(world: Ec2World, place: Place): Region {
  const region = world.region(place);
  if (world.places.get(region.prefix)) return region;
  world.places.put(region.prefix, region.place);
  world.instantly(() => furnish(region));
  return region;
}

function furnish(region: Region): void {
  const standard = addVpc(region, { cidr: '127.31.0.0/16', isDefault: true });
  const main = addVpc(region, { cidr: '127.32.0.0/16', name: 'main' });
  for (const [index, zone] of zonesOf(region).entries()) {
    const block = `${index * 16}.0/20`;
    addSubnet(region, standard, { zone, cidr: `127.31.${block}`, isDefault: true });
    addSubnet(region, main, { zone, cidr: `127.32.${block}`, name: `main-${zone.at(-1)}` });
  }
  for (const name of ['web', 'db']) addGroup(region, main, name);
  for (const name of ['ssh', 'http']) addGroup(region, standard, name);
  for (const [name, ownerId, day] of IMAGES)
    addImage(region, { name, ownerId, createdAt: Date.parse(day) });
  addKeyPair(region, 'deploy');
  for (const name of ['web', 'db']) addName(region, 'profile', name);
  addName(region, 'placement-group', 'spread');
}

const idIn = (region: Region, kind: Kind, ...name: unknown[]) =>
  idFrom(KINDS[kind].prefix, [region.prefix, ...name]);

const named = (name: string | undefined) => ({ ...(name !== undefined && { Name: name }) });

export function addVpc(
  region: Region,
  given: { id?: string; name?: string; cidr: string; isDefault?: boolean },
): Vpc {
  const { name, cidr, isDefault = false, id = idIn(region, 'vpcs', name, cidr) } = given;
  const vpc = region.vpcs.put({ id, cidr, isDefault, tags: named(name) });
  addGroup(region, vpc, 'default');
  return vpc;
}

export function addSubnet(
  region: Region,
  { id: vpcId }: Vpc,
  given: Pick<Subnet, 'zone' | 'cidr'> & Partial<Subnet> & { name?: string },
): Subnet {
  const { name, zone, cidr, isDefault = false, mapsPublicIp = isDefault } = given;
  const id = given.id ?? idIn(region, 'subnets', vpcId, cidr);
  return region.subnets.put({ id, vpcId, zone, cidr, isDefault, mapsPublicIp, tags: named(name) });
}

export function addGroup(region: Region, { id: vpcId }: Vpc, name: string, id?: string) {
  return region.groups.put({
    id: id ?? idIn(region, 'groups', vpcId, name),
    name,
    vpcId,
    tags: {},
  });
}

export function addImage(
  region: Region,
  given: Pick<Image, 'name' | 'ownerId'> & Partial<Image>,
): Image {
  const { name, ownerId } = given;
  const rootDevice = given.rootDevice ?? (name.includes('ubuntu') ? '/dev/sda1' : '/dev/xvda');
  const source = [region.name, ownerId, name];
  const root = { device: rootDevice, snapshotId: idFrom('snap', source), sizeGb: 8, type: 'gp3' };
  return region.images.put({
    id: given.id ?? idFrom('ami', source),
    name,
    ownerId,
    ownerAlias:
      given.ownerAlias ?? ([AMAZON, DEBIAN, CANONICAL].includes(ownerId) ? 'amazon' : undefined),
    isPublic: given.isPublic ?? ownerId !== region.account,
    createdAt: given.createdAt ?? region.now,
    architecture: given.architecture ?? (name.includes('arm64') ? 'arm64' : 'x86_64'),
    rootDevice,
    mappings: given.mappings ?? [{ ...root, deleteOnTermination: true }],
    tags: {},
  });
}

export function addKeyPair(region: Region, name: string, id = idIn(region, 'keyPairs', name)) {
  const fingerprint = hexDigestOf(name, 40).replace(/..(?!$)/g, '$&:');
  return region.keyPairs.put({ id, name, fingerprint, type: 'rsa', createdAt: 0, tags: {} });
}

/** These have a name and nothing else. */
type Named = 'profile' | 'placement-group';

export function addName({ world, prefix }: Region, kind: Named, name: string): void {
  world.names.put(`${prefix}${kind}/${name}`, true);
}

export const hasName = ({ world, prefix, settings }: Region, kind: Named, name: string): boolean =>
  settings.acceptAny || world.names.get(`${prefix}${kind}/${name}`) === true;
