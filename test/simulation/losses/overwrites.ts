/** The checker's rule for what can be overwritten: labels, tags, metadata, size, address and owner. */
import { mapOf, settingsFor, whyNotChange, whyNotDestroy } from './asked.ts';
import { entriesOf } from './files.ts';
import { bootedFrom, successorOf } from './memory.ts';

/** The files own these one by one, so one that they no longer list is to be removed. */
const isListItem = (trait) => /^(label|tag|metadata) /.test(trait);

export function* traitsAreKept(record, memory, kit) {
  const { step, before, after } = record;
  const standing = before.machines.filter(
    ({ hasRun, name }) => hasRun && !memory.replacing.has(name),
  );
  for (const old of [...standing, ...memory.replacing.values()]) {
    const now = bootedFrom(after, old.bootDisk);
    // A machine that a replacement has set aside is judged when it is back.
    if (now && (now.isUp || !memory.replacing.has(old.name))) {
      yield* judgeOwner(old, now, [...memory.troubled, record]);
      yield* judgeTraits(old, now, record, memory, kit);
    }
    const successor = memory.replacing.has(old.name) && successorOf(old, after);
    const settings = settingsFor(step, old.name);
    if (!successor || !settings || bootedFrom(before, successor.bootDisk)) continue;
    for (const trait of kit.exposures?.(old.traits, successor.traits) ?? []) {
      const steps = [step, ...memory.troubled.map((one) => one.step)];
      const isSet = (one) => trait in kit.traitsOf(settingsFor(one, old.name) ?? {});
      if (!steps.some(isSet)) yield `a replacement exposed a machine: ${old.name}, ${trait}`;
    }
  }
}

function* judgeOwner(old, now, records) {
  const adopts = ({ step }) =>
    step.command?.action === 'adopt' &&
    mapOf(step).id === now.mapId &&
    [undefined, step.command.fromMap].includes(old.mapId);
  if (old.mapId !== now.mapId && !records.some(adopts)) {
    yield `a machine passed to another map: ${old.name}`;
  }
}

const isReserved = (address) => !['None', 'ephemeral'].includes(address);

/**
 * A prune hands a machine's address to its taker first, and may get no further. The taker gives up
 * its ephemeral address for that, and has one again if the move is undone.
 */
function isInMove({ step, before }, machine) {
  if (step.command?.action !== 'create') return false;
  const givers = before.machines.filter(
    (one) => isReserved(one.traits.address) && !whyNotDestroy(step, one, before.machines),
  );
  return givers.some((giver) => {
    const taker = entriesOf(mapOf(step)).find(
      ({ settings }) => settings.external_ip === giver.traits.address,
    );
    const isTaker = taker?.name === machine.name && !isReserved(machine.traits.address);
    return isTaker || (taker && giver.id === machine.id);
  });
}

function* judgeTraits(old, now, record, memory, kit) {
  // A plain run finishes, as its own files say, a create that was killed just before it.
  const killed = memory.troubled.at(-1);
  const isUnfinished = killed?.after === record.before && !bootedFrom(killed.before, old.bootDisk);
  const finishes = (step) =>
    isUnfinished && step.command?.action === 'create' && settingsFor(step, old.name);
  const updates = [...memory.troubled, record].filter(
    ({ step }) => !whyNotChange(step, old, 'update') || finishes(step),
  );
  const wasUp = bootedFrom(record.before, old.bootDisk)?.isUp;
  for (const trait of new Set([...Object.keys(old.traits), ...Object.keys(now.traits)])) {
    const value = now.traits[trait];
    if (value === old.traits[trait]) continue;
    const mayHaveMoved = [...memory.troubled, record].some((one) => isInMove(one, old));
    if (trait === 'address' && mayHaveMoved) continue;
    const what = `${old.name}, ${trait}: ${old.traits[trait]} became ${value}`;

    const asksForIt = ({ step, before, ending }) => {
      const wanted = kit.traitsOf(settingsFor(step, old.name));
      const found = bootedFrom(before, old.bootDisk)?.traits[trait];
      if (!(trait in wanted)) return isListItem(trait) && value === undefined;
      // A change that was cut short may be half made, and may be taken back.
      const isHalfMade = ending === 'killed' && trait === 'address' && value === 'None';
      return value === wanted[trait] || value === found || isHalfMade;
    };
    if (memory.foreignTraits.get(old.bootDisk)?.has(trait) && isListItem(trait)) {
      yield `a stranger's label, tag or metadata was removed: ${what}`;
    } else if (updates.length === 0) {
      yield `a machine was changed ${whyNotChange(record.step, old, 'update')}: ${what}`;
    } else if (!updates.some(asksForIt)) {
      yield `a setting that the files leave out was overwritten: ${what}`;
    } else if (record.step.takeover && wasUp && kit.needsRestart(trait, old)) {
      yield `a machine was restarted by a takeover: ${what}`;
    }
  }
}
