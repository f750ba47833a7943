export const REGION = 'europe-west4';
export const ZONES = ['a', 'b', 'c'].map((letter) => `${REGION}-${letter}`);
export const MISSING_SIZE = 'n1-standard-3';

/**
 * The engine takes a request that the cloud has not seen after 15 s never to arrive. A request is
 * therefore delayed, or its sender frozen, for less than that wherever the goal may change.
 */
const LONGEST_DELAY_MS = 12_000;

/** Everything that one seed decides: the map, the cloud's troubles, and what operators do. */
export function drawScenario(random) {
  const machines = random.times(random.between(1, 5), (index) => drawMachine(random, index));
  const cloud = drawCloud(random);
  const delay = random.pick(['requests', 'processes']);
  const destroys = random.chance(0.4);
  const goalIsFixed = !destroys && !cloud.quotas;
  const longestPauseMs = goalIsFixed ? 60_000 : LONGEST_DELAY_MS;
  const drawFateHere = () => drawFate(random, delay === 'processes' ? longestPauseMs : 0);

  const drawCommand = () => ({
    action: destroys && random.chance(0.45) ? 'destroy' : 'create',
    releaseAddresses: random.chance(0.4),
    parallel: random.chance(0.85),
    poolSize: random.chance(0.2) ? 2 : undefined,
  });
  const drawAct = () => ({
    commands: random.times(random.pick([1, 1, 2]), () => ({
      ...drawCommand(),
      startsAtMs: random.pick([0, 0, random.between(0, 4000)]),
      cancelsAtMs: random.chance(0.12) ? random.between(0, 4000) : undefined,
      fate: drawFateHere(),
    })),
    workers: random.times(random.pick([0, 0, 1, 2]), drawFateHere),
    thenWaitMs: random.pick([0, 0, 2000, 20_000]),
    thenDeleteStore: random.chance(0.08),
  });

  return {
    machines,
    cloud,
    lateRequests: { rate: delay === 'requests' ? 0.15 : 0, longestMs: LONGEST_DELAY_MS },
    restockAtMs: random.chance(0.4) ? random.between(1000, 12_000) : undefined,
    acts: random.times(random.between(1, 3), drawAct),
    finalCommand: drawCommand(),
  };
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

function drawCloud(random) {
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

/** A moment is the start or the end of a durable write or a cloud call. */
function drawFate(random, longestPauseMs) {
  const atMoment = random.between(1, random.pick([60, 120, 250]));
  const kind = random.pick(['none', 'killed', 'killed', 'frozen']);
  if (kind === 'killed') return { atMoment, frozenForMs: Infinity };
  if (kind === 'frozen' && longestPauseMs > 0) {
    return { atMoment, frozenForMs: random.between(6500, longestPauseMs) };
  }
  return undefined;
}

export function mapOf({ machines }) {
  const entries = machines.map(({ name, settings }) => [name, settings]);
  return JSON.stringify({ node: Object.fromEntries(entries) }, null, 2);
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
