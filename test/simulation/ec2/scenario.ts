import { drawUnconfirmed } from '../../../src/emulator/ec2/model/unconfirmed.ts';
import { drawStory } from '../story.ts';

export const REGION = 'eu-west-1';
export const ZONES = ['a', 'b', 'c'].map((letter) => REGION + letter);
export const MISSING_SIZE = 't3.absent';
export const IMAGES = {
  old: 'debian-12-amd64-20250115-1993',
  new: 'debian-12-amd64-20250316-2053',
  bad: 'debian-13-amd64-20250814-2204',
};
/** This is the provider's `read_lag`. The cloud's own lag is drawn, and may be just as long. */
export const STATED_LAG_MS = 20_000;

const ADDRESSES = ['new', 'new', 'new', 'foreign', 'interfaces', 'ephemeral', 'None', 'subnet'];

/** Everything that one seed decides: the map, the cloud's troubles, and what operators do. */
export function drawScenario(random) {
  const machines = random.times(random.pick([1, 1, 2, 2, 3, 4]), (index) =>
    drawMachine(random, index),
  );
  const cloud = { ...drawCloud(random), ...drawShortages(random) };
  cloud.faultRates.lateFailure = random.pick([0, 0, 0.2]);
  // An allocation has no token, so one that a process sends after a long freeze is a second address.
  const hasFailures =
    Object.keys(cloud.quotas).length + cloud.outOfStockLate.length > 0 ||
    cloud.faultRates.lateFailure > 0 ||
    machines.some(({ addresses }) => addresses.length > 0);
  return { machines, cloud, ...drawStory(random, hasFailures) };
}

/** `addresses` are the names of its Elastic IPs, and `theirs` is what exists for it beforehand. */
function drawMachine(random, index) {
  const name = `m${index}`;
  const address = random.pick(ADDRESSES);
  const [zone, ...others] = random.pick([ZONES, ZONES.toReversed()]);
  const machine = { name, zone, settings: {}, addresses: [], theirs: {} };
  const { settings, theirs } = machine;

  if (address === 'interfaces') drawInterfaces(random, machine);
  else if (address === 'new' || address === 'foreign') {
    settings.external_ip = `${name}-ip`;
    machine.addresses = [settings.external_ip];
  } else if (address !== 'subnet') settings.external_ip = address;
  if (address === 'foreign') theirs.address = random.pick(['free', 'free', 'held']);
  if (random.chance(0.4)) drawVolumes(random, machine);
  if (random.chance(0.2)) settings.spot_config = { type: random.pick(['one-time', 'persistent']) };

  const isInVpc = !theirs.interface && address !== 'interfaces' && random.chance(0.3);
  const placeIn = (one) => ({
    availability_zone: one,
    ...(isInVpc && { subnetname: `main-${one.at(-1)}` }),
  });
  const isTied = theirs.interface ?? theirs.volume;
  // Where the files name no zone, a token holds for the whole region.
  if (isTied || random.chance(0.85)) Object.assign(settings, placeIn(zone));
  if (!isTied && settings.availability_zone && random.chance(0.6)) {
    settings.fallback_locations = others.slice(random.between(0, 1)).map(placeIn);
  }
  if (random.chance(0.03)) settings.size = MISSING_SIZE;
  if (index > 0 && random.chance(0.3)) settings.requires = [`m${random.between(0, index - 1)}`];
  return machine;
}

function drawInterfaces(random, machine) {
  const { name, settings, theirs } = machine;
  if (random.chance(0.4)) theirs.interface = `eni-0000000000000000${name.at(-1)}`;
  settings.network_interfaces = random.times(random.between(1, 2), (DeviceIndex) => ({
    DeviceIndex,
    ...(DeviceIndex === 0 && theirs.interface && { NetworkInterfaceId: theirs.interface }),
    ...(random.chance(0.6) && { allocate_new_eip: true }),
    ...(random.chance(0.3) && { SourceDestCheck: false }),
  }));
  machine.addresses = settings.network_interfaces
    .filter((one) => one.allocate_new_eip)
    .map(({ DeviceIndex }) => `${name}-eth${DeviceIndex}`);
}

/** A volume's own tag tells the checker whether it is to outlive its machine. */
function drawVolumes(random, { name, settings, theirs }) {
  const goes = random.chance(0.4);
  settings.volumes = [{ device: '/dev/sdf', size: 10, tags: { fate: goes ? 'goes' : 'stays' } }];
  if (goes) settings.del_all_vols_on_destroy = true;
  if (!random.chance(0.25)) return;
  theirs.volume = `vol-0000000000000000${name.at(-1)}`;
  settings.volumes.push({ device: '/dev/sdg', volume_id: theirs.volume });
}

/** Draws what passes: lag, faults and rate limits. */
export function drawCloud(random) {
  const rate = random.pick([0, 0.01, 0.02, 0.04]);
  const slow = { size: 2, perSecond: 0.5 };
  return {
    seed: random.between(1, 2 ** 30),
    regions: [REGION],
    timings: {
      requestMs: random.pick([10, 50, 300]),
      instanceMs: random.pick([500, 1000, 9000]),
      deleteMs: random.pick([500, 500, 8000]),
      volumeMs: random.pick([20, 1000]),
    },
    lag: drawLag(random),
    faultRates: {
      errorBefore: rate,
      errorAfter: rate,
      resetAfter: rate,
      nonXml: rate / 2,
      hang: rate / 10,
    },
    pageSize: random.pick([1000, 1000, 1000, 5]),
    unconfirmed: drawUnconfirmed(random.pick),
    throttles: true,
    buckets: random.chance(0.15)
      ? { RunInstances: slow, AllocateAddress: slow, DescribeInstances: { size: 5, perSecond: 2 } }
      : {},
  };
}

/** Each kind of read lags by itself, so a tag may be older than the state that it comes with. */
export function drawLag(random) {
  const longestMs = random.pick([700, 700, 4000, STATED_LAG_MS]);
  const draw = () => longestMs * random.pick([1, 1, 0.3]);
  const [existenceMs, stateMs, tagsMs, newIdMs] = random.times(4, draw);
  return { existenceMs, stateMs, tagsMs, newIdMs, isMonotonic: random.chance(0.4) };
}

function drawShortages(random) {
  const [metric, limit] = random.pick([
    ['addresses', random.between(2, 4)],
    ['instances', random.between(2, 4)],
    ['vcpus', random.between(4, 8)],
    ['volumeGb', random.between(20, 50)],
  ]);
  return {
    outOfStock: ZONES.filter(() => random.chance(0.25)),
    outOfStockLate: ZONES.filter(() => random.chance(0.1)),
    quotas: random.chance(0.15) ? { [metric]: limit } : {},
  };
}

/** Lists what other people have in the account. All of it is tagged as theirs. */
export function foreignResourcesOf({ machines }) {
  const tags = { owner: 'them' };
  const having = (key) => machines.filter(({ theirs }) => theirs?.[key]);
  const holders = having('address')
    .filter(({ theirs }) => theirs.address === 'held')
    .map(({ name }) => ({ name: `holds-${name}`, address: `${name}-ip`, tags }));
  return {
    region: REGION,
    addresses: [
      ...having('address').map(({ name }) => ({ name: `${name}-ip`, tags })),
      { name: 'spare', tags },
    ],
    interfaces: having('interface').map(({ theirs, zone }) => ({
      id: theirs.interface,
      zone,
      tags,
    })),
    volumes: having('volume').map(({ theirs, zone }) => ({ id: theirs.volume, zone, tags })),
    instances: [...holders, { name: 'bystander', tags }],
  };
}
