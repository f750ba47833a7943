import { createProxmoxCluster } from '../../../src/emulator/proxmox/cluster.ts';
import { proxmox } from '../proxmox/platform.ts';
import { isUnfinished, nameOf } from '../proxmox/promises.ts';
import { NODES } from '../proxmox/scenario.ts';
import { findLosses } from './checker.ts';
import { changing, dropping } from './edits.ts';
import { openStage } from './play.ts';
import { drawStory } from './story.ts';

const [HOME, ELSEWHERE] = NODES;
const SOURCES = { qemu: [9000, 9002], lxc: [9100, 9102] };
const TEMPLATES = [
  { vmid: 9002, name: 'other-vm', template: true },
  { vmid: 9102, name: 'other-ct', template: true, type: 'lxc' },
];
const NO_FAULTS = { errorBefore: 0, errorAfter: 0, resetAfter: 0, lockTimeout: 0 };
const SET_ASIDE = /^kept-/;
const DISK_KEY = /^(scsi\d+|mp\d+|rootfs)$/;

function drawSettings({ random, newSize }) {
  const technology = random.pick(['qemu', 'lxc']);
  const volume =
    technology === 'qemu'
      ? { scsi1: `shared:${newSize()}` }
      : { mp0: `shared:${newSize()},mp=/data` };
  return {
    technology,
    clone: true,
    clone_from: SOURCES[technology][0],
    location: HOME,
    ...(random.chance(0.6) && { cores: 2 }),
    ...(random.chance(0.5) && { tags: ['web', 'shop'] }),
    ...(random.chance(0.2) && { description: 'Ours.' }),
    ...(random.chance(0.3) && volume),
  };
}

/** Some also move the successor to another node, which may be short of memory. */
function rebuild(settings, draft) {
  if (draft.random.chance(0.5)) changing('location', [HOME, ELSEWHERE])(settings, draft);
  return changing('clone_from', SOURCES[settings.technology], 'replace')(settings, draft);
}

const tagsOf = (tags) => Object.fromEntries(tags.map((tag) => [`tag ${tag}`, true]));

const kit = {
  drawSettings,
  edits: [
    rebuild,
    changing('cores', [2, 4], 'update'),
    // No node has the memory to start a VM of the larger size.
    changing('memory', [2048, 400_000], 'update'),
    changing('tags', [['shop', 'web'], ['web'], ['db', 'shop']], 'update'),
    changing('description', ['Ours.', 'Still ours.'], 'update'),
    dropping('tags', 'cores', 'memory', 'description'),
    dropping('scsi1', 'mp0'),
  ],
  rebuild,
  drawMeddling: (random, name) => ({
    deed: random.pick(['tag', 'tag', 'attachDisk', 'snapshot']),
    name,
    key: random.pick(['backup', 'backup', 'db', 'shop']),
  }),
  drawSquatting: (_random, name) => ({ deed: 'makeMachine', name }),
  drawCloud: (random) => ({
    seed: random.between(1, 2 ** 30),
    timings: {
      requestMs: random.pick([0, 0, 20]),
      workerMs: 0,
      createMs: 100,
      taskMs: 20,
      bootMs: 0,
    },
    reusedIdKeepsStatistics: random.chance(0.5),
  }),
  drawFaults: () => ({
    faultRates: { errorBefore: 0.01, errorAfter: 0.01, resetAfter: 0.01, lockTimeout: 0.05 },
  }),
  drawShortage: (random) =>
    random.pick([{ outOfMemory: [HOME] }, { outOfMemory: [ELSEWHERE] }, { outOfSpace: NODES }]),

  isShort: ({ outOfMemory = [] }, { node }) => outOfMemory.includes(node),
  cannotStart: (settings) => settings?.memory === 400_000,
  buildOf: ({ clone_from }) => clone_from,
  traitsOf(settings) {
    const { cores, memory, tags = [], description } = settings;
    // Proxmox chooses a volume's name, so the files can only ask for one to be there.
    const volumes = Object.keys(settings).filter((key) => DISK_KEY.test(key));
    return {
      ...(cores && { cores }),
      ...(memory && { memory }),
      ...(description && { description }),
      ...Object.fromEntries(volumes.map((key) => [key, true])),
      ...tagsOf(tags),
    };
  },
  needsRestart: (trait, { type }) => ['cores', 'memory'].includes(trait) && type === 'qemu',
};

/** A guest stands for its own boot disk. One that a replacement has set aside is only a disk. */
function look(cluster) {
  const deletions = cluster.history().filter(({ event }) => event === 'deleted');
  const guests = cluster.guests().filter(({ config }) => !config.template);
  const described = guests.map((guest) => {
    const { vmid, type, node, status, config, pending, snapshots, base } = guest;
    // A VMID is given out again at once.
    const id = `${vmid}#${deletions.filter((one) => one.vmid === vmid).length}`;
    const lines = (config.description ?? '').split('\n');
    const mark = lines.find((line) => line.startsWith('cloudctl-managed=true'));
    const volumes = Object.keys(config).filter((key) => DISK_KEY.test(key));
    return {
      id,
      type,
      node,
      name: nameOf(guest),
      mapId: /\bmap=(\w+)/.exec(mark)?.[1],
      isManaged: mark !== undefined,
      isUp: status === 'running',
      hasRun: status === 'running' || (config.net0 !== undefined && !isUnfinished(guest)),
      bootDisk: id,
      disks: [id],
      build: base,
      traits: {
        cores: Number(pending.cores ?? config.cores),
        memory: Number(pending.memory ?? config.memory),
        description: lines
          .filter((line) => line !== mark)
          .join('')
          .trim(),
        snapshots: snapshots.join(),
        ...Object.fromEntries(volumes.map((key) => [key, true])),
        ...tagsOf(config.tags?.split(';').filter(Boolean) ?? []),
      },
    };
  });
  const machines = described.filter(({ name }) => !SET_ASIDE.test(name));
  const disks = described.map(({ id, name }) => ({
    id,
    name,
    isBoot: true,
    ...(!SET_ASIDE.test(name) && { user: name, goesWithMachine: true }),
  }));
  return { machines, disks, addresses: [] };
}

function onGuest(change) {
  return (cluster, { name, key }) => {
    const guest = cluster.guests().find((one) => nameOf(one) === name);
    if (guest) cluster.changeGuest(guest.vmid, change(guest, key));
  };
}

const strangers = {
  makeMachine: (cluster, { name }) =>
    cluster.seed({ guests: [{ name, config: { tags: 'vpn', description: 'Theirs.' } }] }),
  tag: onGuest(({ config }, key) => ({
    config: { tags: [...new Set([...(config.tags?.split(';') ?? []), key])].join(';') },
  })),
  attachDisk: onGuest(({ type, vmid }) => {
    const volume = `shared:vm-${vmid}-disk-7,size=500G`;
    return { config: type === 'qemu' ? { scsi7: volume } : { mp7: `${volume},mp=/theirs` } };
  }),
  snapshot: onGuest((_guest, key) => ({ snapshots: [key] })),
};

export const lossesOnProxmox = {
  ...proxmox,
  openStage,
  look,
  strangers,
  fair: { outOfMemory: [], outOfSpace: [], faultRates: NO_FAULTS },
  createCloud: createProxmoxCluster,
  furnish: (cluster) => cluster.seed({ guests: TEMPLATES }),
  drawScenario: (random, seed) => drawStory(random, seed, kit),
  brokenPromises: (outcome) => findLosses(outcome, kit),
};
