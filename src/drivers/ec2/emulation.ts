/** Has the emulator of `--emulate` make the things that the files take from a real account. */
import { HttpClient } from '../../base/http.ts';
import { assume } from '../kit/emulation.ts';
import { isImageId } from './lookups.ts';
import type { Ec2Settings, Named, Spec } from './settings.ts';

/** A "g" after the generation stands for Graviton. */
const ARM_SIZE = /^(?:a1|[a-z]+\d+g[a-z]*)\./;
const ROOT_DEVICE = /^(?:\/dev\/)?(?:xvda|sda1?)$/;

export async function prepareEmulation(origin: string, specs: readonly Spec[]): Promise<void> {
  // A subnet is made in the zone that any machine gives it, before another leaves that open.
  const placed = specs.map(({ settings: { region, placements } }) => ({
    region,
    subnets: placements.flatMap(({ zone, subnet }) => (zone && subnet ? { ...subnet, zone } : [])),
  }));
  const seeds = [...placed, ...specs.map(seedOf)].map((seed) => JSON.stringify(seed));
  const { send } = new HttpClient({ idleMs: 1000 });
  await assume(send, `${origin}/emulator/ec2/assume`, `[${[...new Set(seeds)].join()}]`);
}

/** cloudctl never makes an address, a volume or an interface that is given by its id or its IP. */
function seedOf({ addresses, settings }: Spec) {
  const { region, placements, interfaces, securityGroups, volumes } = settings;
  const { zone, subnet } = placements[0] ?? {};
  const place = zone ? { zone } : { subnet: subnet?.id ?? subnet?.name };
  const further = interfaces.flatMap((one): Named | [] => one.subnet ?? []);
  return {
    region,
    subnets: [...(subnet ? [subnet] : []), ...further].map((one) => ({ ...one, zone })),
    groups: [...securityGroups, ...interfaces.flatMap((one) => one.securityGroups)],
    images: [imageOf(settings)],
    addresses: addresses.flatMap(({ id, ip }) => ((id ?? ip) ? { id, ip } : [])),
    volumes: volumes.flatMap(({ volumeId: id }) => (id ? { id, ...place } : [])),
    interfaces: interfaces.flatMap(({ id }) => (id ? { id, ...place } : [])),
  };
}

function imageOf({ image, imageOwners, size, deviceMappings }: Ec2Settings) {
  return {
    ...(isImageId(image) ? { id: image } : { name: image, owner: imageOwners.at(-1) }),
    architecture: ARM_SIZE.test(size) ? 'arm64' : 'x86_64',
    rootDevice: deviceMappings.find(({ device }) => ROOT_DEVICE.test(device))?.device,
  };
}
