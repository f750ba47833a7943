import { drawStory } from './story.ts';

export const REGION = 'europe-west4';
export const ZONES = ['a', 'b', 'c'].map((letter) => `${REGION}-${letter}`);
export const MISSING_SIZE = 'n1-standard-3';

/** Everything that one seed decides: the map, the cloud's troubles, and what operators do. */
export function drawScenario(random) {
  const machines = random.times(random.between(1, 5), (index) => drawMachine(random, index));
  const cloud = drawCloud(random);
  return { machines, cloud, ...drawStory(random, Boolean(cloud.quotas)) };
}

function drawMachine(random, index) {
  const name = `m${index}`;
  const [location, ...others] = random.pick([ZONES, ZONES.toReversed()]);
  const settings = { location };
  const address = random.pick(['new', 'new', 'new', 'new', 'foreign', 'ephemeral', 'None']);
  const isHeld = address === 'foreign' && random.chance(0.3);

  settings.external_ip = ['new', 'foreign'].includes(address) ? `${name}-ip` : address;
  if (random.chance(0.15)) settings.internal_ip = `${name}-inside`;
  if (random.chance(0.6)) settings.fallback_locations = others.slice(random.between(0, 1));
  if (random.chance(0.15)) settings.volumes = [{ size: 10, auto_delete: true }];
  if (random.chance(0.05)) settings.size = MISSING_SIZE;
  if (index > 0 && random.chance(0.35)) settings.requires = [`m${random.between(0, index - 1)}`];
  return { name, settings, hasForeignAddress: address === 'foreign', isHeld };
}

export function drawCloud(random) {
  const rate = random.pick([0, 0.01, 0.02, 0.04]);
  const cloud = {
    seed: random.between(1, 2 ** 30),
    timings: {
      requestMs: random.pick([10, 50, 300]),
      addressMs: random.pick([200, 1000]),
      instanceMs: random.pick([1000, 3000, 9000]),
      deleteMs: random.pick([500, 8000]),
      waitMs: random.pick([120_000, 120_000, 700]),
    },
    faultRates: {
      errorBefore: rate,
      errorAfter: rate,
      resetAfter: rate,
      nonJson: rate / 2,
      hang: rate / 10,
      operationError: rate,
    },
    outOfStock: ZONES.filter(() => random.chance(0.3)),
    stockOutLeavesDisk: random.chance(0.5),
    tokenLifetimeMs: random.pick([3_600_000, 8000]),
    pageSize: random.pick([500, 2]),
    unconfirmed: {
      listLagMs: random.pick([0, 0, 1500]),
      ipWhileReserving: random.pick(['hidden', 'shown']),
      existingDisk: random.pick(['attach', 'refuse']),
    },
  };
  if (random.chance(0.15)) {
    const metric = random.pick(['STATIC_ADDRESSES', 'INSTANCES', 'IN_USE_ADDRESSES']);
    cloud.quotas = { [metric]: random.between(2, 4) };
  }
  if (random.chance(0.15)) {
    cloud.rateLimits = { windowMs: 3000, writes: 3, reads: 12, status: random.pick([403, 429]) };
  }
  if (random.chance(0.15)) {
    cloud.operationsInFlight = { 'addresses.insert': 1, 'instances.insert': 2 };
  }
  return cloud;
}

/** What other people have in the project. */
export function foreignResourcesOf({ machines }) {
  const addresses = machines
    .filter(({ hasForeignAddress }) => hasForeignAddress)
    .map(({ settings }) => ({ name: settings.external_ip, region: REGION }));
  const holders = machines
    .filter(({ isHeld }) => isHeld)
    .map(({ name, settings }) => ({
      name: `holds-${name}`,
      zone: ZONES[1],
      address: settings.external_ip,
    }));
  return {
    addresses: [...addresses, { name: 'spare', region: REGION }],
    instances: [...holders, { name: 'bystander', zone: ZONES[0], address: null }],
  };
}
