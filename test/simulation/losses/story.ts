/**
 * People edit two maps and run them, one command at a time, in a cloud that strangers use too.
 *
 * A story has an `opening`, whose steps create the maps' machines, and then its own `steps`. Each
 * step has the `maps` as they then stand, and one of these:
 *
 * - `command`: what somebody runs, with `-y` unless it `isReviewed`, and what befalls it. One that
 *   `isDetached` stands for a request that a daemon has accepted.
 * - `stranger`: what somebody does in the cloud without cloudctl.
 * - `takeover`: a worker starts, `afterMs` later, and finds whatever was abandoned.
 *
 * For the length of a step, its `weather` may bring passing `faults` and a lasting `shortage`.
 */
import { createRandom } from '../random.ts';
import { editSettings, MAP_EDITS } from './edits.ts';
import { entriesOf, filesOf } from './files.ts';

/** Making the first machines costs as much as the rest of a story, so neighbours share that. */
const SEEDS_PER_OPENING = 5;
const HOUR_MS = 3_600_000;
const OTHER_PATHS = ['maps/bank.yml', 'maps/bank.yml', 'maps/team/bank.yml', 'home/bank.yml'];

/**
 * `kit` has what depends on the cloud:
 *
 * - `drawSettings(draft, name)`: a machine's keys.
 * - `edits`: each changes a machine's settings, as those of edits.ts change a map.
 * - `rebuild`: the edit that calls for a new machine.
 * - `drawMeddling(random, name)`: what a stranger does to that machine.
 * - `drawSquatting(random, name)`: what a stranger makes under a name that a map is about to list.
 * - `drawCloud(random)`, `drawFaults(random)` and `drawShortage(random)`: the emulator's options.
 */
export function drawStory(random, seed, kit) {
  const openingSeed = Math.ceil(seed / SEEDS_PER_OPENING);
  let names = 0;
  let size = 99;
  const story = {
    random: createRandom(-openingSeed),
    kit,
    steps: [],
    favourite: 'm0',
    newName: () => `m${names++}`,
    // A volume is known by its size. A new one is the smallest, so that it cannot be read as growth.
    newSize: () => size--,
  };
  story.maps = drawMaps(story);
  for (const [index, map] of story.maps.entries()) {
    if (entriesOf(map).length > 0) add(story, { command: { action: 'create', map: index } });
  }
  const opening = { seed: openingSeed, steps: story.steps, cloud: kit.drawCloud(story.random) };

  Object.assign(story, { random, steps: [] });
  random.times(random.between(2, 3), () => drawEpisode(story));
  return { opening, steps: story.steps };
}

const add = ({ steps, maps }, step) => steps.push({ ...step, maps: structuredClone(maps) });

function drawEntry(story) {
  const name = story.newName();
  return { name, settings: story.kit.drawSettings(story, name) };
}

function drawMaps(story) {
  const { random } = story;
  const drawEntries = (counts) => random.times(random.pick(counts), () => drawEntry(story));
  const shop = { path: 'maps/shop.yml', id: 'shop', entries: drawEntries([1, 1, 2, 4]) };
  if (random.chance(0.35)) shop.part = { path: 'parts/shop.yml', entries: drawEntries([1]) };
  const id = random.pick(['bank', 'bank', undefined, 'shop']);
  return [shop, { path: random.pick(OTHER_PATHS), id, entries: drawEntries([0, 1]) }];
}

/** Something changes, somebody runs a command, and if that is killed, somebody may clear up. */
function drawEpisode(story) {
  const { random, kit } = story;
  if (random.chance(0.8)) for (const file of story.maps.flatMap(filesOf)) delete file.damage;
  const unedited = structuredClone(story.maps);
  const index = random.chance(0.85) ? 0 : 1;
  const draft = { ...story, map: story.maps[index], other: story.maps[1 - index] };

  const flags = random.times(random.pick([1, 1, 2]), () => drawChange(draft));
  const command = { map: index, ...drawCommand(draft, flags), ...drawFate(random) };
  const weather = drawWeather(random, kit, flags);
  // Only the store knows of unfinished work. All else must be known from the cloud.
  const hasNewStore = !story.steps.some(mayLeaveWork) && random.chance(0.1);
  add(story, { command, weather, hasNewStore });
  if (command.killedAtMoment === undefined) return;

  if (random.chance(0.7)) story.maps = unedited;
  if (random.chance(0.3)) add(story, { command: { action: 'create', map: index } });
  if (!command.isDetached && random.chance(0.3)) return;
  const takeover = { afterMs: random.pick([0, 2 * HOUR_MS, 30 * 24 * HOUR_MS]) };
  add(story, { takeover, weather: random.chance(0.3) ? weather : undefined });
}

const mayLeaveWork = ({ command, weather }) =>
  Boolean(weather?.shortage ?? command?.killedAtMoment ?? command?.cancelsAtMs);

/** Returns the flag that would make a run act on the change. */
function drawChange(draft) {
  const { random, kit } = draft;
  const editMap = () => random.pick(MAP_EDITS)(draft);
  const editOne = () => editSettings(draft);
  const rebuild = () => editSettings({ ...draft, kit: { edits: [kit.rebuild] } });
  const changes = [editMap, editMap, editMap, editOne, editOne, editOne, rebuild, meddle, squat];
  return random.pick([...changes, remake])(draft) ?? drawChange(draft);
}

function meddle(draft) {
  const { random, kit, favourite } = draft;
  add(draft, { stranger: kit.drawMeddling(random, favourite) });
  return random.pick(['update', 'update', 'replace']);
}

function squat(draft) {
  const { random, kit, map } = draft;
  const entry = drawEntry(draft);
  const stranger = kit.drawSquatting(random, entry.name);
  add(draft, { stranger });
  map.entries.push(entry);
  if (stranger.deed !== 'makeMachine' || random.chance(0.3)) return 'update';
  add(draft, { command: { action: 'adopt', map: draft.maps.indexOf(map) } });
  return random.pick(['update', 'update', 'replace']);
}

/** A machine is destroyed, so that the next run meets whatever it has left behind. */
function remake(draft) {
  add(draft, { command: { action: 'destroy', names: [draft.favourite] } });
  return editSettings(draft) ?? 'update';
}

function drawCommand({ random, map, other, favourite }, flags) {
  if (flags.includes('adopt')) {
    return { action: 'adopt', fromMap: random.chance(0.7) && map.id ? other.id : undefined };
  }
  const isSerial = random.chance(0.4);
  const isReviewed = random.chance(0.2);
  const maxDestroy = random.chance(0.1) ? random.between(0, 4) : undefined;
  const common = { isSerial, isReviewed, maxDestroy };
  if (flags.includes('destroy') || random.chance(0.12)) {
    const names = !flags.includes('destroy') && random.chance(0.5) ? [favourite] : undefined;
    return { ...common, action: 'destroy', names, releaseAddresses: random.chance(0.3) };
  }
  if (flags.includes('prune') && random.chance(0.1)) {
    return { ...common, action: 'create', hard: true };
  }
  const isGiven = (flag) => random.chance(flags.includes(flag) ? 0.9 : 0.3);
  const [update, replace, prune] = ['update', 'replace', 'prune'].map(isGiven);
  return { ...common, action: 'create', update, replace, prune: prune && map.id !== undefined };
}

/** A moment is the start or the end of a durable write or a cloud call, counted from the plan. */
function drawFate(random) {
  const fate = random.pick(['none', 'none', 'none', 'none', 'killed', 'killed', 'cancelled']);
  return {
    isDetached: fate === 'killed' && random.chance(0.25),
    killedAtMoment: fate === 'killed' ? random.between(1, random.pick([25, 60, 120])) : undefined,
    cancelsAtMs: fate === 'cancelled' ? random.between(1, 1000) : undefined,
  };
}

function drawWeather(random, kit, flags) {
  const isShort = random.chance(flags.includes('prune') ? 0.05 : 0.3);
  return {
    faults: random.chance(0.15) ? kit.drawFaults(random) : undefined,
    shortage: isShort ? kit.drawShortage(random) : undefined,
  };
}
