import { drawStory } from '../story.ts';

export const NODES = ['pve1', 'pve2', 'pve3'];
export const MISSING_SOURCE = 9999;
export const BYSTANDERS = [
  { name: 'bystander', vmid: 101, node: 'pve2' },
  { name: 'sleeper', vmid: 103, type: 'lxc', status: 'stopped' },
];

const OSTEMPLATE = 'local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst';

export const ORIGINS = {
  linkedClone: { technology: 'qemu', clone: true, clone_from: 9000, cores: 2 },
  fullClone: {
    technology: 'qemu',
    clone: true,
    clone_from: 9000,
    clone_full: 1,
    cores: 2,
    resize: { scsi0: '8G' },
  },
  containerClone: { technology: 'lxc', clone: { vmid: 9100 }, cores: 2, resize: { rootfs: '8G' } },
  container: {
    technology: 'lxc',
    image: OSTEMPLATE,
    rootfs: 'local-lvm:4',
    net0: 'name=eth0,bridge=vmbr0,ip=dhcp',
    cores: 2,
  },
};

/** Everything that one seed decides: the map, the cluster's troubles, and what operators do. */
export function drawScenario(random) {
  const machines = random.times(random.between(1, 5), (index) => drawMachine(random, index));
  const cloud = drawCluster(random);
  const { outOfMemory, outOfSpace, faultRates } = cloud;
  const hasFailures = outOfMemory.length + outOfSpace.length + faultRates.lockTimeout > 0;
  return {
    machines,
    cloud,
    // Somebody else takes the lowest free VMID, as the web interface would.
    intrusionsAtMs: random.times(random.pick([0, 2, 5]), () => random.between(0, 20_000)),
    ...drawStory(random, hasFailures),
  };
}

function drawMachine(random, index) {
  const [location, ...others] = random.pick([NODES, NODES.toReversed()]);
  const settings = { ...random.pick(Object.values(ORIGINS)), location };
  if (random.chance(0.6)) settings.fallback_locations = others.slice(random.between(0, 1));
  if (settings.clone_from && random.chance(0.05)) settings.clone_from = MISSING_SOURCE;
  if (index > 0 && random.chance(0.35)) settings.requires = [`m${random.between(0, index - 1)}`];
  return { name: `m${index}`, settings };
}

export function drawCluster(random) {
  const rate = random.pick([0, 0.005, 0.01, 0.02]);
  return {
    seed: random.between(1, 2 ** 30),
    timings: {
      requestMs: random.pick([10, 50, 300]),
      workerMs: random.pick([5, 400]),
      createMs: random.pick([1000, 3000, 20_000]),
      taskMs: random.pick([200, 2000]),
      bootMs: random.pick([500, 4000]),
    },
    faultRates: {
      errorBefore: rate,
      errorAfter: rate,
      resetBefore: rate / 2,
      resetAfter: rate,
      nonJson: rate / 2,
      hang: rate / 10,
      lockTimeout: random.pick([0, 0.05]),
      warnings: 0.05,
    },
    outOfMemory: NODES.filter(() => random.chance(0.2)),
    outOfSpace: NODES.filter(() => random.chance(0.1)),
    errorStyle: random.pick(['message', 'reason-phrase']),
    reusedIdKeepsStatistics: random.chance(0.5),
    synchronousResize: random.chance(0.2),
    lxcInterfaces: random.pick(['missing', 'unforwarded', 'last-address', 'all-addresses']),
  };
}
