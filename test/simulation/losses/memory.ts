/** What the checker remembers from step to step: who made each thing, and what was said of it. */
import { entriesOf, isDamaged, isHeld } from './files.ts';
import {
  HOUR_MS,
  mapOf,
  settingsFor,
  whyNotChange,
  whyNotDestroy,
  whyNotReplace,
} from './asked.ts';

export function createMemory() {
  return {
    /** By a disk's id: the `machine` that it was made for, and whether it `mayGo` and `mayStay`. */
    disks: new Map(),
    /** By a boot disk's id: the traits that strangers gave its machine. */
    foreignTraits: new Map(),
    /** By name: the machine as it was before a replacement took it down, while that is unsettled. */
    replacing: new Map(),
    /** By name: what a destroy that has deleted the machine may still delete. */
    destroyed: new Map(),
    /** The addresses of which a map that was run has said `delete_address`. */
    disposable: new Set(),
    /** Records of commands that may have left a change half made. */
    troubled: [],
    /** Whether a takeover has come an hour or more after a kill. */
    hasWaitedLong: false,
  };
}

export const isTroubled = ({ step, ending }) =>
  ending === 'killed' ||
  (['failed', 'cancelled'].includes(ending) && step.weather?.shortage !== undefined);

export const withId = (things, id) => things.find((thing) => thing.id === id);
export const bootedFrom = ({ machines }, disk) => machines.find((one) => one.bootDisk === disk);

/** The entry that means the disk: one that is named after its place, or else one of its size. */
export function volumeFor(settings, known) {
  const volumes = settings?.volumes ?? [];
  const hasPlaceName = ({ name }) => name?.startsWith('sd');
  return (
    volumes.find((one) => hasPlaceName(one) && known.name.includes(`-${one.name}`)) ??
    volumes.find((one) => !hasPlaceName(one) && one.size === known.size)
  );
}

/** What the files say of the disk: true to keep it, false to delete it with its machine. */
export function isToBeKept(settings, known) {
  if (known.isBoot) {
    const autoDelete = settings?.ex_disk_auto_delete;
    return autoDelete === undefined ? undefined : !autoDelete;
  }
  const volume = volumeFor(settings, known);
  return volume && !volume.auto_delete;
}

/** Whether a destroy is to release the address. The key outlasts its entry, but not its own removal. */
export function releases(step, memory, address) {
  if (step.command.releaseAddresses) return true;
  const isOfMap = step.command.action === 'destroy' && !step.command.names;
  const maps = isOfMap ? [mapOf(step)] : step.maps.filter((map) => isHeld(map) && !isDamaged(map));
  const entries = maps
    .flatMap(entriesOf)
    .filter(({ name, settings }) => settings.external_ip === address && address === `${name}-ip`);
  if (entries.length === 0) return memory.disposable.has(address);
  return entries.some(({ settings }) => settings.delete_address);
}

/** Notes what the step asks for, before the checker judges what it did. */
export function noteRequests(memory, { step, before }, kit) {
  for (const { settings } of step.command?.map === undefined ? [] : entriesOf(mapOf(step))) {
    if (settings.delete_address) memory.disposable.add(settings.external_ip);
  }
  for (const disk of before.disks) {
    const known = memory.disks.get(disk.id);
    const settings = settingsFor(step, disk.user ?? known.machine);
    const isKept = isToBeKept(settings, known);
    if (isKept === false && disk.user) known.mayGo = true;
    // An unnamed volume that is kept may stand for any of the machine's.
    const keepsSome = !known.isBoot && settings?.volumes?.some((one) => !one.auto_delete);
    if (isKept || keepsSome) known.mayStay = true;
  }
  for (const machine of before.machines.filter(({ hasRun }) => hasRun)) {
    const { name, bootDisk } = machine;
    if (!whyNotReplace(step, machine, kit) && !memory.replacing.has(name)) {
      memory.replacing.set(name, machine);
      memory.disks.get(bootDisk).outlivesMachine = !withId(before.disks, bootDisk).goesWithMachine;
    }
    // A label that the files set is theirs from then on, whoever set it first.
    if (!whyNotChange(step, machine, 'update') || step.command?.action === 'adopt') {
      const settings = settingsFor(step, name);
      for (const trait of Object.keys(settings ? kit.traitsOf(settings) : {})) {
        memory.foreignTraits.get(bootDisk)?.delete(trait);
      }
    }
  }
}

/** Notes what the step has made and left open, once the checker has judged it. */
export function noteResults(memory, record) {
  const { step, before, after } = record;
  if (isTroubled(record)) memory.troubled.push(record);

  for (const disk of after.disks.filter(({ id }) => !memory.disks.has(id))) {
    const isOfKilledRun = record.ending === 'killed' && !disk.user;
    const isAdded = before.machines.some(({ id }) =>
      withId(after.machines, id)?.disks.includes(disk.id),
    );
    const isOfKilledUpdate = record.ending === 'killed' && step.command.update && isAdded;
    const origin = { isOfKilledRun, isOfKilledUpdate };
    memory.disks.set(disk.id, { ...describeNewDisk(memory, step, disk), ...origin });
  }
  // The next update that lists the volume has to finish what a killed one began.
  for (const machine of record.ending === 'succeeded' ? after.machines : []) {
    if (whyNotChange(step, machine, 'update')) continue;
    for (const known of machine.disks.map((id) => memory.disks.get(id))) {
      const isToGo = isToBeKept(settingsFor(step, machine.name), known) === false;
      if (isToGo) known.isOfKilledUpdate = false;
    }
  }
  if (step.takeover?.afterMs >= HOUR_MS) memory.hasWaitedLong = true;
  for (const id of after.machines.flatMap(({ hasRun, disks }) => (hasRun ? disks : []))) {
    memory.disks.get(id).hasServed = true;
  }
  for (const { name, bootDisk, traits } of step.stranger ? after.machines : []) {
    const old = memory.replacing.get(name);
    if (old?.bootDisk === bootDisk) memory.replacing.set(name, { ...old, traits });
    const earlier = bootedFrom(before, bootDisk)?.traits ?? {};
    const added = Object.keys(traits).filter((trait) => traits[trait] !== earlier[trait]);
    const known = memory.foreignTraits.get(bootDisk) ?? [];
    memory.foreignTraits.set(bootDisk, new Set([...known, ...added]));
  }
  for (const [name, old] of memory.replacing) {
    const isBack = bootedFrom(after, old.bootDisk)?.isUp;
    const { mayGo, outlivesMachine } = memory.disks.get(old.bootDisk);
    const isKept = (!mayGo || outlivesMachine) && successorOf(old, after)?.isUp;
    if (isBack || isKept || !withId(after.disks, old.bootDisk)) memory.replacing.delete(name);
  }
  for (const machine of before.machines) {
    if (withId(after.machines, machine.id) || whyNotDestroy(step, machine, before.machines))
      continue;
    memory.destroyed.set(machine.name, {
      machine,
      releases: releases(step, memory, machine.traits.address),
    });
  }
}

export const successorOf = (old, { machines }) =>
  machines.find(({ name, bootDisk }) => name === old.name && bootDisk !== old.bootDisk);

function describeNewDisk(memory, step, disk) {
  const { name, isBoot, size, goesWithMachine } = disk;
  if (step.stranger) {
    return {
      name,
      isBoot,
      size,
      machine: disk.user,
      isForeign: true,
      mayGo: goesWithMachine,
      mayStay: true,
    };
  }
  const known = { name, isBoot, size, machine: disk.user ?? disk.madeFor };
  // A killed command may have ordered it, with files that have changed since.
  const said = [step, ...memory.troubled.map((record) => record.step)]
    .map((one) => settingsFor(one, known.machine))
    .filter(Boolean)
    .map((settings) => isToBeKept(settings, known) ?? (isBoot ? false : undefined));
  const words = step.command && said[0] !== undefined ? said.slice(0, 1) : said;
  return { ...known, mayGo: words.includes(false), mayStay: words.includes(true) };
}
