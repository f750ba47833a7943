/** What a roll's story needs of each cloud, and the promises that it checks. */
import { basename } from 'node:path';
import { imageOf, isUp, machinesIn } from '../ec2/fleet.ts';
import { ec2 } from '../ec2/platform.ts';
import { nothingLeaks, oneInstancePerName } from '../ec2/promises.ts';
import * as onEc2 from '../ec2/scenario.ts';
import { gce } from '../gce.ts';
import { noOrphan, oneMachinePerName } from '../promises.ts';
import { proxmox } from '../proxmox/platform.ts';
import { isUnfinished, nameOf, oneGuestPerName } from '../proxmox/promises.ts';
import { drawCluster, NODES } from '../proxmox/scenario.ts';
import { oneFinalEventEach } from '../run-promises.ts';
import { drawCloud, ZONES } from '../scenario.ts';
import { createServices } from './services.ts';
import { drawRolls } from './story.ts';

function* budgetIsKept({ services }) {
  yield* services.breaches;
}

function* fleetConverges({ scenario, services, finalRun, errors, runs }, kit) {
  for (const error of errors) yield `A worker failed: ${error.stack}`;
  for (const { id, failure } of runs.flatMap(({ machines }) => machines)) {
    if (failure?.kind === 'internal') yield `${id} failed: ${failure.message}`;
  }
  for (const { id, failure, reason } of finalRun.machines) {
    if (failure ?? reason) yield `The final run has left ${id}: ${failure?.message ?? reason}`;
  }
  for (const { name } of services.notServing) yield `${name} is left out of service.`;
  const { fleet } = services;
  for (const { name, settings } of scenario.machines) {
    const made = Object.entries(kit.settingsOf(fleet[name] ?? {}));
    if (made.some(([key, value]) => settings[key] !== value)) yield `${name} is left as it was.`;
  }
}

/** Runs that only compete wait for each other, and never give up for want of a place. */
function* nobodyGivesUpForNothing({ scenario, runs }) {
  const hasTrouble = scenario.acts.some(
    ({ sicknesses = [], commands, workers }) =>
      sicknesses.length > 0 || workers.some(Boolean) || commands.some(({ fate }) => fate),
  );
  const machines = runs.flatMap((run) => run.machines);
  if (hasTrouble || machines.some(({ status }) => ['failed', 'cancelled'].includes(status))) return;
  for (const { id, failure } of machines)
    if (failure) yield `${id} was skipped: ${failure.message}`;
}

function rollsOn(platform, kit, ownPromises) {
  const promises = [budgetIsKept, fleetConverges, nobodyGivesUpForNothing, oneFinalEventEach];
  return {
    ...platform,
    settingsOf: kit.settingsOf,
    drawScenario: (random) => drawRolls(random, kit),
    createServices: (world) => createServices(world, kit.look),
    brokenPromises: (outcome) =>
      [...promises, ...ownPromises].flatMap((promise) => [...promise(outcome, kit)]),
  };
}

/** A request that hangs would leave a sickness unseen for longer than the judge allows. */
const withoutHangs = (cloud) => ({ ...cloud, faultRates: { ...cloud.faultRates, hang: 0 } });

const IMAGES = { old: 'debian-11', new: 'debian-12', bad: 'ubuntu-2204-lts' };

export const rollsOnGce = rollsOn(
  gce,
  {
    settingsOf: ({ image, isLarge }) => ({
      location: ZONES[0],
      image: IMAGES[image],
      size: isLarge ? 'e2-small' : 'e2-micro',
    }),
    drawCloud: (random) =>
      withoutHangs({ ...drawCloud(random), quotas: {}, outOfStock: [], rateLimits: undefined }),
    look(cloud) {
      const { instances, disks } = cloud.snapshot(['instances', 'disks']);
      const entries = instances.map(
        ({ id, name, status, labels = {}, machineType, disks: [boot] }) => {
          const source =
            disks.find((disk) => disk.name === basename(boot?.source ?? ''))?.sourceImage ?? '';
          const image = Object.keys(IMAGES).find((one) =>
            source.includes(IMAGES[one].replace('-lts', '')),
          );
          const isLarge = basename(machineType) === 'e2-small';
          const isMarked = 'cloudctl-not-ready' in labels;
          return [name, { id, isUp: status === 'RUNNING', isMarked, image, isLarge }];
        },
      );
      return Object.fromEntries(entries);
    },
  },
  [oneMachinePerName, noOrphan],
);

export const rollsOnEc2 = rollsOn(
  ec2,
  {
    settingsOf: ({ image, isLarge }) => ({
      availability_zone: onEc2.ZONES[0],
      image: onEc2.IMAGES[image],
      size: isLarge ? 't3.small' : 't3.micro',
    }),
    drawCloud: (random) => withoutHangs({ ...onEc2.drawCloud(random), buckets: {} }),
    look(cloud) {
      const entries = machinesIn(cloud.snapshot()).map((instance) => {
        const { id, name, tags, type } = instance;
        const isMarked = 'cloudctl-not-ready' in tags;
        const isLarge = type === 't3.small';
        return [name, { id, isUp: isUp(instance), isMarked, image: imageOf(instance), isLarge }];
      });
      return Object.fromEntries(entries);
    },
  },
  [oneInstancePerName, nothingLeaks],
);

/** No map sets `memory`, so that tells which template a guest came from. */
const TEMPLATES = [
  { image: 'old', vmid: 9002, memory: '256' },
  { image: 'new', vmid: 9003, memory: '384' },
  { image: 'bad', vmid: 9004, memory: '640' },
];

function* nothingLeftKept({ guests }) {
  for (const guest of guests.filter(({ config }) => /kept=|successor=/.test(config.description))) {
    yield `${nameOf(guest)} is left over from a replacement.`;
  }
}

const proxmoxWithTemplates = {
  ...proxmox,
  createCloud(scenario) {
    const cluster = proxmox.createCloud(scenario);
    const guests = TEMPLATES.map(({ image, vmid, memory }) => ({
      vmid,
      name: `${image}-template`,
      template: true,
      config: { memory, agent: '1' },
    }));
    cluster.seed({ guests });
    return cluster;
  },
};

export const rollsOnProxmox = rollsOn(
  proxmoxWithTemplates,
  {
    settingsOf: ({ image, isLarge }) => ({
      location: NODES[0],
      technology: 'qemu',
      clone: true,
      clone_full: 1,
      clone_from: TEMPLATES.find((one) => one.image === image)?.vmid,
      cores: isLarge ? 4 : 2,
    }),
    drawCloud(random) {
      const cluster = withoutHangs(drawCluster(random));
      const timings = { ...cluster.timings, createMs: random.pick([1000, 3000]) };
      return { ...cluster, timings, outOfMemory: [], outOfSpace: [] };
    },
    look(cluster) {
      const entries = cluster.guests().map((guest) => {
        const { status, config } = guest;
        const machine = {
          // A VMID is given out again at once.
          id: config.net0,
          isUp: status === 'running' && !isUnfinished(guest),
          isMarked: /\bunready=/.test(config.description ?? ''),
          image: TEMPLATES.find(({ memory }) => memory === config.memory)?.image,
          isLarge: Number(config.cores) === 4,
        };
        return [nameOf(guest), machine];
      });
      return Object.fromEntries(entries);
    },
  },
  [oneGuestPerName, nothingLeftKept],
);
