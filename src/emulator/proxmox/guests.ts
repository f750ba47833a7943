import { sortable } from '../core/store.ts';
import { NAME_KEY } from './config-keys.ts';
import { bytesOf, isCloudInit, ownDrivesOf } from './drives.ts';
import { failure } from './errors.ts';
import { readProperties } from './formats.ts';
import type {
  Changes,
  Config,
  Figures,
  ClusterGuest,
  GuestType,
  GuestEvent,
  ClusterWorld,
} from './world.ts';

const FIRST_ID = 100;
/** Every id from the first up to this many is taken, which spares `nextFreeId` a scan. */
const TAKEN_RUN = 'taken-run';

/** How a call or a job names a guest. */
export type GuestAddress = Pick<ClusterGuest, 'type' | 'vmid' | 'node'>;

export const noun = (type: GuestType) => (type === 'qemu' ? 'VM' : 'CT');
export const isTemplate = (guest: ClusterGuest) => guest.config.template === '1';
export const isRunning = (guest: ClusterGuest) => guest.status !== 'stopped';

export const findGuest = (world: ClusterWorld, vmid: number) => world.guests.get(sortable(vmid));

/** A guest that has moved to another node is as missing as one that is gone. */
export function guestAt(world: ClusterWorld, { type, vmid, node }: GuestAddress): ClusterGuest {
  const guest = findGuest(world, vmid);
  if (guest?.type === type && guest.node === node) return guest;
  const folder = type === 'qemu' ? 'qemu-server' : 'lxc';
  throw failure(`Configuration file 'nodes/${node}/${folder}/${vmid}.conf' does not exist`);
}

export function blankGuest({ type, vmid, node }: GuestAddress, config: Config): ClusterGuest {
  return {
    vmid,
    type,
    node,
    status: 'stopped',
    config,
    pending: {},
    agent: 'working',
    snapshots: [],
    nics: [],
  };
}

export function saveGuest(world: ClusterWorld, guest: ClusterGuest): void {
  const key = sortable(guest.vmid);
  const before = world.guests.get(key);
  const report = world.reports.get(key);
  if (world.now >= (report?.dueAt ?? 0)) {
    const shown = before ? figuresOf(world, before) : report?.shown;
    const dueAt = world.now + world.settings.timings.statisticsMs;
    world.reports.put(key, { shown, dueAt });
  }
  if (!before && guest.base) world.count(`linked/${guest.base}`, 1);
  world.guests.put(key, guest);
}

export function removeGuest(world: ClusterWorld, guest: ClusterGuest): void {
  const key = sortable(guest.vmid);
  if (world.settings.reusedIdKeepsStatistics) {
    world.reports.put(key, { shown: reportedFigures(world, guest), dueAt: world.now });
  } else {
    world.reports.delete(key);
  }
  world.guests.delete(key);
  if (guest.base) world.count(`linked/${guest.base}`, -1);
  world.count(TAKEN_RUN, Math.min(0, guest.vmid - FIRST_ID - world.count(TAKEN_RUN, 0)));
}

export const hasLinkedClones = (world: ClusterWorld, { vmid }: ClusterGuest) =>
  world.count(`linked/${vmid}`, 0) > 0;

export function nextFreeId(world: ClusterWorld): number {
  while (findGuest(world, FIRST_ID + world.count(TAKEN_RUN, 0))) world.count(TAKEN_RUN, 1);
  return FIRST_ID + world.count(TAKEN_RUN, 0);
}

export function checkIdFree(world: ClusterWorld, type: GuestType, vmid: number): void {
  const owner = findGuest(world, vmid);
  if (!owner) return;
  const taken = `${noun(owner.type)} ${vmid} already exists on node '${owner.node}'`;
  throw failure(`unable to create ${noun(type)} ${vmid} - ${taken}`);
}

export function record(world: ClusterWorld, event: GuestEvent['event'], guest: ClusterGuest): void {
  const { vmid, node, config, type } = guest;
  const entry = { at: world.now, event, vmid, node, name: config[NAME_KEY[type]] };
  world.history.put(sortable(world.count('history', 1)), entry);
}

export function lockTimeout(type: GuestType, vmid: number): string {
  const file =
    type === 'qemu'
      ? `/var/lock/qemu-server/lock-${vmid}.conf`
      : `/run/lock/lxc/pve-config-${vmid}.lock`;
  return `can't lock file '${file}' - got timeout`;
}

/** A real server first waits some seconds for the lock file. This one gives up at once. */
export function checkUnlocked({ type, vmid, config, heldBy }: ClusterGuest): void {
  if (config.lock) throw failure(`${noun(type)} is locked (${config.lock})`);
  if (heldBy) throw failure(lockTimeout(type, vmid));
}

export function withChanges(config: Config, changes: Changes): Config {
  const entries = Object.entries({ ...config, ...changes });
  return Object.fromEntries(
    entries.filter((entry): entry is [string, string] => entry[1] !== null),
  );
}

export function figuresOf(world: ClusterWorld, guest: ClusterGuest): Figures {
  const { type, vmid, config, startedAt = world.now } = guest;
  const disk = ownDrivesOf(config).find((drive) => !isCloudInit(drive));
  const { current: memory = 512 } = readProperties(config.memory ?? '', 'current');
  return {
    name: config[NAME_KEY[type]] ?? (type === 'qemu' ? `VM ${vmid}` : `CT${vmid}`),
    status: isRunning(guest) ? 'running' : 'stopped',
    template: Number(isTemplate(guest)),
    maxcpu: Number(config.cores ?? 1) * Number(config.sockets ?? 1),
    maxmem: Number(memory) * 1024 ** 2,
    maxdisk: bytesOf(disk?.options.size),
    uptime: Math.floor((world.now - startedAt) / 1000),
  };
}

/** The figures that the rest of the cluster has, if any. */
export function reportedFigures(world: ClusterWorld, guest: ClusterGuest): Figures | undefined {
  const heardAt = world.offlineSince.get(guest.node) ?? world.now;
  const isSilent = world.offlineSince.has(guest.node);
  if (isSilent && world.now - heardAt >= world.settings.timings.statisticsExpiryMs)
    return undefined;
  const report = world.reports.get(sortable(guest.vmid));
  return report && heardAt < report.dueAt ? report.shown : figuresOf(world, guest);
}
