/**
 * What people do to maps, on purpose or by accident. Each edit changes the draft in place, and
 * returns the flag that would make a run act on it. It returns nothing if it does not apply.
 *
 * A draft is `{random, kit, map, other, newName, newSize}`: `map` is the one that is run next.
 */
import { entriesOf, filesOf, settingsIn } from './files.ts';

/** Removes one item from the list, and returns it. */
export const takeOne = (random, list) => list.splice(random.between(0, list.length - 1), 1)[0];

function withFile(edit) {
  return (draft) => {
    const files = filesOf(draft.map).filter(({ entries }) => entries.length > 0);
    return files.length > 0 ? edit(draft.random.pick(files), draft) : undefined;
  };
}

const dropMachine = withFile(({ entries }, { random }) => {
  takeOne(random, entries);
  return 'prune';
});

const truncate = withFile(({ entries }, { random }) => {
  entries.length = entries.length > 1 && random.chance(0.8) ? 1 : 0;
  return 'prune';
});

const reorderMachines = withFile(({ entries }) => {
  entries.reverse();
  return 'prune';
});

const renameMachine = withFile(({ entries }, { random, newName }) => {
  random.pick(entries).name = newName();
  return 'prune';
});

const moveToOtherMap = withFile(({ entries }, { random, other }) => {
  const entry = takeOne(random, entries);
  const file = random.pick(filesOf(other));
  if (!settingsIn(other, entry.name)) file.entries.push(entry);
  if (random.chance(0.4)) file.damage = random.pick(['torn', 'torn', 'empty']);
  return 'prune';
});

const moveBetweenFiles = withFile(({ entries }, { random, map }) => {
  const entry = takeOne(random, entries);
  random.pick(filesOf(map)).entries.push(entry);
  return 'prune';
});

const damageFile = withFile((file, { random, map }) => {
  (map.part ?? file).damage = random.pick(['empty', 'empty', 'torn']);
  return 'prune';
});

function dropInclude({ map }) {
  if (!map.part) return undefined;
  map.part = undefined;
  return 'prune';
}

function changeId({ random, map, other }) {
  map.id = random.pick([other.id, other.id, 'renamed', undefined]);
  return random.pick(['prune', 'adopt', 'destroy']);
}

/** The map comes to list a machine of the other map, which may or may not let go of it. */
function takeFromOtherMap(draft) {
  const { random, kit, map, other } = draft;
  const entry = structuredClone(random.pick(other.entries));
  if (!entry || settingsIn(map, entry.name)) return undefined;
  if (random.chance(0.5)) other.entries = other.entries.filter(({ name }) => name !== entry.name);
  map.entries.push(entry);
  return random.pick([random.pick(kit.edits)(entry.settings, draft), 'destroy', 'adopt']);
}

export const editSettings = (draft) => {
  const { random, kit, map, favourite } = draft;
  // Losses mostly take several edits of one machine.
  const settings =
    (random.chance(0.7) && settingsIn(map, favourite)) || random.pick(entriesOf(map))?.settings;
  return settings && random.pick(kit.edits)(settings, draft);
};

export const MAP_EDITS = [
  dropMachine,
  dropMachine,
  truncate,
  truncate,
  reorderMachines,
  renameMachine,
  moveToOtherMap,
  moveToOtherMap,
  moveBetweenFiles,
  damageFile,
  dropInclude,
  changeId,
  takeFromOtherMap,
  takeFromOtherMap,
];

/** An edit of a machine's settings that leaves one of these keys out. */
export function dropping(...keys) {
  return (settings, { random }) => {
    const key = random.pick(keys.filter((one) => one in settings));
    delete settings[key];
    return key && random.pick(['update', 'update', 'replace']);
  };
}

/** An edit of a machine's settings that gives the key another of these values. */
export function changing(key, values, flag) {
  return (settings, { random }) => {
    const present = JSON.stringify(settings[key]);
    settings[key] = random.pick(values.filter((value) => JSON.stringify(value) !== present));
    return flag;
  };
}
