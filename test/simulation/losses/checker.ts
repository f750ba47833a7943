/**
 * Nothing is lost that nobody asked to lose. The checker sees the files, the flags, and the cloud
 * before and after each step. It imports nothing of the product, and never sees a plan.
 *
 * A look at the cloud is `{machines, disks, addresses}`:
 *
 * - A machine has an `id`, `name`, `mapId`, `isManaged`, `isUp`, `hasRun` and `bootDisk`. Its `build`
 *   is what only a new machine can change, and its `traits` are what an update can.
 * - A disk has an `id`, `name`, `size`, `isBoot`, `goesWithMachine`, and the name of its `user`.
 * - An address has an `id`, `name` and `hasServed`.
 *
 * Each finding begins with its kind, and a colon.
 */
import {
  askedIn,
  mapOf,
  pruneLimit,
  settingsFor,
  settingsToday,
  whyNotDestroy,
  whyNotReplace,
} from './asked.ts';
import { entriesOf } from './files.ts';
import { traitsAreKept } from './overwrites.ts';
import {
  bootedFrom,
  createMemory,
  isToBeKept,
  noteRequests,
  noteResults,
  releases,
  successorOf,
  volumeFor,
  withId,
} from './memory.ts';

const RULES = [
  machinesAreKept,
  limitsAreKept,
  machinesStayUp,
  disksAreKept,
  disksAreNotTaken,
  volumesFollowTheirMachine,
  addressesAreKept,
  traitsAreKept,
];

export function findLosses({ story, records }, kit) {
  const memory = createMemory();
  const findings = [];
  for (const [index, played] of records.entries()) {
    const record = { ...played, step: askedIn(records, index) };
    if (index < story.opening.steps.length && record.ending !== 'succeeded') {
      return [`the first run did not succeed: ${record.said}`];
    }
    noteRequests(memory, record, kit);
    const found = record.step.stranger
      ? []
      : RULES.flatMap((rule) => [...rule(record, memory, kit)]);
    findings.push(...found.map((text) => `${text}, in step ${index}`));
    noteResults(memory, record);
  }
  return [...findings, ...nothingLeaks(records.at(-1).after, memory, kit)];
}

/** One that has never run holds nothing. */
const goneIn = ({ before, after }) =>
  before.machines.filter(({ id, hasRun }) => hasRun && !withId(after.machines, id));

function* machinesAreKept(record, memory, kit) {
  const { step, before, after } = record;
  for (const machine of goneIn(record)) {
    const reason = whyNotDestroy(step, machine, before.machines);
    if (!reason || memory.replacing.has(machine.name)) continue;
    const isReplaced = after.machines.some(({ name }) => name === machine.name);
    if (isReplaced)
      yield `a machine was replaced ${whyNotReplace(step, machine, kit)}: ${machine.name}`;
    else yield `a machine was destroyed ${reason}: ${machine.name}`;
  }
}

function* limitsAreKept(record, memory) {
  const { step, before, after } = record;
  if (!step.command) return;
  // What an earlier command had begun to replace counted against that command's limit.
  const gone = goneIn(record).filter(
    (one) => !bootedFrom(after, one.bootDisk) && (memory.replacing.get(one.name) ?? one) === one,
  );
  const names = gone.map(({ name }) => name).join(' ');
  if (gone.length > step.command.maxDestroy) yield `more went than --max-destroy allows: ${names}`;
  if (!step.command.prune) return;
  const pruned = gone.filter(({ name }) => !settingsFor(step, name));
  if (pruned.length > pruneLimit(step, before.machines, mapOf(step).id)) {
    yield `a prune that nobody confirmed took too many: ${names}`;
  }
}

/** Only a kill, or a shortage where the machine stands, excuses one that is left down for now. */
function* machinesStayUp({ step, before, after, ending }, memory, kit) {
  if (ending === 'killed') return;
  for (const machine of before.machines.filter(({ isUp }) => isUp)) {
    if (!whyNotDestroy(step, machine, before.machines)) continue;
    if (step.weather?.shortage && kit.isShort(step.weather.shortage, machine)) continue;
    const namesakes = after.machines.filter(({ name }) => name === machine.name);
    const isLost = namesakes.length === 0 && !memory.replacing.has(machine.name);
    if (!isLost && !namesakes.some(({ isUp }) => isUp)) {
      yield `a machine was taken down and not put back: ${machine.name}`;
    }
  }
}

function* disksAreKept(record, memory) {
  for (const disk of record.before.disks) {
    const now = withId(record.after.disks, disk.id);
    const known = memory.disks.get(disk.id);
    const whose = known.isForeign ? "a stranger's disk" : 'a kept disk';
    if (!now) yield* judgeDeletion(disk, whose, record, memory);
    else if (now.goesWithMachine && !disk.goesWithMachine && !known.mayGo) {
      yield `${whose} was given auto-delete: ${disk.name}`;
    }
  }
}

function* judgeDeletion(disk, whose, { step, before, after }, memory) {
  const known = memory.disks.get(disk.id);
  if (!known.hasServed && !known.isForeign) return;
  const name = disk.user ?? known.machine;
  const old = memory.replacing.get(name);
  const user = before.machines.find((machine) => machine.disks.includes(disk.id));
  const isDestroyed = [user, old].some(
    (one) => one && !whyNotDestroy(step, one, [...before.machines, one]),
  );

  if (!known.mayGo) yield `${whose} was deleted: ${disk.name}`;
  else if (user && isToBeKept(settingsToday(step, user), known)) {
    yield `a disk was deleted that the files now keep: ${disk.name}`;
  } else if (isDestroyed || memory.destroyed.get(name)?.machine.disks.includes(disk.id)) return;
  else if (old?.bootDisk === disk.id && !successorOf(old, after)?.isUp) {
    yield `a boot disk was deleted before its successor ran: ${disk.name}`;
  } else if (old?.disks.includes(disk.id) && bootedFrom(after, old.bootDisk)) {
    yield `a machine came back without its disk: ${disk.name}`;
  } else if (!old && (!user || withId(after.machines, user.id))) {
    yield `a disk was deleted without its machine: ${disk.name}`;
  }
}

/** A machine may take up its own kept volumes, and a boot disk while the files say to keep that. */
function* disksAreNotTaken({ step, before, after }, memory) {
  for (const { id, name, user } of after.disks) {
    const earlier = withId(before.disks, id);
    if (!earlier || !user || earlier.user === user) continue;
    const known = memory.disks.get(id);
    if (memory.replacing.get(user)?.disks.includes(id)) continue;
    const steps = [step, ...memory.troubled.map((record) => record.step)];
    const keepsBootDisk = steps.some(
      (one) => settingsFor(one, user)?.ex_disk_auto_delete === false,
    );
    const isOwn = known.machine === user;
    const isAllowed = bootedFrom(after, id) ? keepsBootDisk || (isOwn && !known.hasServed) : isOwn;
    if (!isAllowed) {
      yield `${known.isForeign ? "a stranger's disk" : 'a kept disk'} was taken over: ${name}`;
    }
  }
}

/** A volume that the files still list is the same disk, at the same size, on the same machine. */
function* volumesFollowTheirMachine({ step, before, after, ending }, memory) {
  for (const disk of before.disks) {
    const known = memory.disks.get(disk.id);
    const now = withId(after.disks, disk.id);
    if (!now || known.isBoot) continue;
    const steps = [step, ...memory.troubled.map((record) => record.step)];
    const asksForSize = (one) =>
      volumeFor(settingsFor(one, known.machine), known)?.size === now.size;
    if (now.size !== disk.size && !steps.some(asksForSize))
      yield `a disk was grown into another volume: ${disk.name}`;

    const machine = after.machines.find(({ name }) => name === (disk.user ?? known.machine));
    if (!machine?.isUp || now.user || ending === 'killed') continue;
    const isSame = before.machines.some(
      (one) => one.bootDisk === machine.bootDisk && one.disks.includes(disk.id),
    );
    // No machine can be given a volume that is in another zone.
    const isNew = !withId(before.machines, machine.id) && machine.zone === disk.zone;
    const isListed = known.hasServed && isToBeKept(settingsFor(step, machine.name), known);
    if (isSame || (isNew && isListed)) yield `a machine lost its volume: ${disk.name}`;
  }
}

function* addressesAreKept({ step, before, after }, memory) {
  const gone = before.addresses.filter(
    ({ id, hasServed }) => hasServed && !withId(after.addresses, id),
  );
  for (const { name } of gone) {
    const isListed = () =>
      entriesOf(mapOf(step)).some(({ settings }) => settings.external_ip === name);
    const isOfMap = step.command?.action === 'destroy' && !step.command.names && isListed();
    const holders = [...before.machines, ...memory.replacing.values()].filter(
      ({ traits }) => traits.address === name,
    );
    const isAsked =
      (isOfMap && releases(step, memory, name)) ||
      holders.some(
        (one) =>
          !whyNotDestroy(step, one, [...before.machines, one]) && releases(step, memory, name),
      ) ||
      [...memory.destroyed.values()].some(
        (one) => one.machine.traits.address === name && one.releases,
      );
    if (!isAsked) yield `an address was released: ${name}`;
  }
}

/** By the end, a worker and a plain run have had their chance to clear up. */
function* nothingLeaks({ machines, disks, addresses }, memory, kit) {
  const wasAskedFor = (name, fits) =>
    memory.troubled.some(({ step }) => step.command && fits(settingsFor(step, name), step.command));
  for (const { name, isUp, hasRun } of machines) {
    // Somebody may have used a half-made guest that stood unattended, so it is kept if it cannot start.
    const isStuck = !hasRun && wasAskedFor(name, (settings) => kit.cannotStart?.(settings));
    if (!isUp && !isStuck) yield `a machine was left stopped or half made: ${name}`;
  }
  for (const name of memory.replacing.keys()) yield `a replacement was left unsettled: ${name}`;
  for (const { id, name, user, goesWithMachine } of disks) {
    const known = memory.disks.get(id);
    // A plain run does not finish a killed update, so its new volume waits for the next --update.
    const awaitsUpdate =
      !known.hasServed &&
      machines.some((machine) => machine.name === known.machine) &&
      wasAskedFor(known.machine, (settings, { update }) => update && volumeFor(settings, known));
    // So does its auto-delete, on a cloud that sets that in a call of its own.
    const awaitsAutoDelete = kit.attachesInTwoCalls && known.isOfKilledUpdate && user;
    // After an hour nothing proves that a killed create's disk never served, so it is kept.
    const isUnproven = !known.hasServed && known.isOfKilledRun && memory.hasWaitedLong;
    if (known.mayStay || awaitsUpdate || awaitsAutoDelete || isUnproven) continue;
    if (!user) yield `a disk leaked: ${name}`;
    else if (!goesWithMachine) yield `a disk was left without its auto-delete: ${name}`;
  }
  for (const { name, hasServed } of addresses) {
    if (!hasServed) yield `an address leaked: ${name}`;
  }
}
