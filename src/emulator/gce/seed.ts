import { isIPv4 } from 'node:net';
import { beginAddress, finishAddress } from './addresses.ts';
import { invalid } from './errors.ts';
import { regionOf } from './format.ts';
import type { ComputeSeed, SeedAddress, SeedInstance } from './inspection.ts';
import { provision, run, terminate } from './instance-lifecycle.ts';
import { planInstance, type InstanceInsert } from './instance-plan.ts';
import { EXTERNAL, leaseOf } from './ips.ts';
import { checkScopeExists } from './locations.ts';
import { isArm } from './machine-shapes.ts';
import type { ComputeWorld } from './world.ts';

const SALT_CLOUD_SCOPE = 'https://www.googleapis.com/auth/devstorage.read_only';

export function plant(
  world: ComputeWorld,
  { project = 'demo', addresses = [], instances = [] }: ComputeSeed,
) {
  for (const address of addresses) plantAddress(world, project, address);
  for (const instance of instances) plantInstance(world, project, instance);
}

function plantAddress(
  world: ComputeWorld,
  project: string,
  { region, address: ip, ...request }: SeedAddress,
) {
  const place = { project, scope: `regions/${region}` };
  checkScopeExists(world.settings, place.scope);
  const isInternal = request.addressType === 'INTERNAL';
  if (ip && (!isIPv4(ip) || leaseOf(world, place, EXTERNAL, ip).address)) {
    throw invalid('address', ip, 'Must be an IPv4 address that is not reserved yet.');
  }
  const begun = isInternal
    ? beginAddress(world, place, { ...request, address: ip })
    : beginAddress(world, place, request, ip);
  finishAddress(world, begun.address, begun.ip);
}

function plantInstance(world: ComputeWorld, project: string, seed: SeedInstance): void {
  const { name, description, labels, deletionProtection, machineType = 'e2-micro' } = seed;
  const place = { project, scope: `zones/${seed.zone}` };
  checkScopeExists(world.settings, place.scope);
  const family = isArm(machineType) ? 'debian-12-arm64' : 'debian-12';
  const sourceImage = `projects/debian-cloud/global/images/family/${family}`;
  const plan = planInstance(world, place, {
    name,
    description,
    labels,
    deletionProtection,
    machineType: `${place.scope}/machineTypes/${machineType}`,
    tags: { items: seed.tags },
    metadata: {
      items: Object.entries(seed.metadata ?? {}).map(([key, value]) => ({ key, value })),
    },
    serviceAccounts: [{ email: 'default', scopes: [SALT_CLOUD_SCOPE] }],
    disks: [{ boot: true, autoDelete: true, initializeParams: { sourceImage } }],
    networkInterfaces: interfacesOf(world, project, seed),
  });
  provision(world, plan);
  const instance = run(world, plan.instance);
  if (seed.status === 'TERMINATED') terminate(world, instance);
}

function interfacesOf(
  world: ComputeWorld,
  project: string,
  { zone, address = 'ephemeral' }: SeedInstance,
): InstanceInsert['networkInterfaces'] {
  if (address === null) return [{}];
  if (address === 'ephemeral') return [{ accessConfigs: [{}] }];
  const reserved = world.addresses.get({ project, scope: `regions/${regionOf(zone)}` }, address);
  if (reserved.addressType === 'INTERNAL') return [{ networkIP: reserved.address }];
  return [{ accessConfigs: [{ natIP: reserved.address, networkTier: reserved.networkTier }] }];
}
