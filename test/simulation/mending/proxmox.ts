import { proxmox } from '../proxmox/platform.ts';
import {
  isUnfinished,
  nameOf,
  nothingForeignTouched,
  oneGuestPerName,
} from '../proxmox/promises.ts';
import { drawCluster, NODES, ORIGINS } from '../proxmox/scenario.ts';
import { brokenByMending } from './promises.ts';
import { drawMending } from './story.ts';
import { watch } from './timeline.ts';

const [HOME, FALLBACK] = NODES;
const OLD_MEMORY = '256';
/** No map sets `memory`, so that tells which template a guest came from. */
const OLD_TEMPLATES = [
  { vmid: 9002, name: 'old-vm', template: true, config: { memory: OLD_MEMORY } },
  { vmid: 9102, name: 'old-ct', template: true, config: { memory: OLD_MEMORY }, type: 'lxc' },
];

const kit = {
  drawSettings(random) {
    const origin = random.pick([ORIGINS.fullClone, ORIGINS.containerClone]);
    const fallback = random.chance(0.5) && { fallback_locations: [FALLBACK] };
    return { ...origin, location: HOME, cpuunits: 200, ...fallback, onboot: 0 };
  },
  drifts: [
    { chance: 0.3, earlier: () => ({ cpuunits: 100 }) },
    // A container takes this in place.
    { chance: 0.6, earlier: () => ({ cores: 1 }) },
    {
      chance: 0.4,
      earlier: ({ clone_from }) => (clone_from ? { clone_from: 9002 } : { clone: { vmid: 9102 } }),
    },
  ],
  revised: { onboot: 1 },
  drawCloud: drawCluster,
  drawWeather: (random) => ({ outOfMemory: random.pick([[HOME], [HOME, FALLBACK]]) }),
  fair: { outOfMemory: [], outOfSpace: [] },

  remedies: { cpuunits: 'update', cores: 'update', isOld: 'replace' },
  traitsOf: ({ cpuunits, cores }) => ({ cpuunits, cores, isOld: false, isRevised: false }),
};

/** A VMID is given out again at once, so a guest goes by its MAC address. */
function fleetOf(guests) {
  const entries = guests.map((guest) => {
    const { status, config } = guest;
    const traits = {
      cpuunits: Number(config.cpuunits),
      cores: Number(config.cores),
      isOld: config.memory === OLD_MEMORY,
      isRevised: config.onboot === '1',
    };
    const mapId = /\bmap=(\w+)/.exec(config.description ?? '')?.[1];
    const isUp = status === 'running' && !isUnfinished(guest);
    return [nameOf(guest), { id: config.net0, mapId, isUp, traits }];
  });
  return Object.fromEntries(entries);
}

function* nothingLeftKept({ guests }) {
  for (const guest of guests.filter(({ config }) => /kept=|successor=/.test(config.description))) {
    yield `${nameOf(guest)} is left over from a replacement.`;
  }
}

export const mendingOnProxmox = {
  ...proxmox,
  createCloud(scenario) {
    const cluster = proxmox.createCloud(scenario);
    cluster.seed({ guests: OLD_TEMPLATES });
    return cluster;
  },
  drawScenario: (random) => drawMending(random, kit),
  watch: (world) => watch(world, (cluster) => fleetOf(cluster.guests())),
  brokenPromises: (outcome) =>
    brokenByMending(outcome, kit, [oneGuestPerName, nothingForeignTouched, nothingLeftKept]),
};
