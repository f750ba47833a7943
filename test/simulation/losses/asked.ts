/**
 * What a command's files and flags ask to lose or change. It goes by the manual's rules alone, and
 * knows nothing of plans. Each `whyNot` function gives the reason, or nothing if it was asked for.
 */
import { entriesOf, isDamaged, isHeld, settingsIn } from './files.ts';

export const HOUR_MS = 3_600_000;

/**
 * The step whose files and flags count. A takeover asks for nothing, but it goes on with a daemon's
 * own run, unless that has been idle for an hour or a newer run of its map has superseded it.
 */
export function askedIn(records, index) {
  const { step } = records[index];
  if (!step.takeover || step.takeover.afterMs >= HOUR_MS) return step;
  const earlier = records.slice(0, index);
  const since = earlier.slice(earlier.findLastIndex((one) => one.step.takeover) + 1);
  const killed = since.findLast((one) => one.ending === 'killed')?.step;
  if (!killed?.command.isDetached) return step;

  const last = since.at(-1);
  const isSuperseded =
    !['killed', 'refused'].includes(last.ending) &&
    !killed.command.names &&
    mapOf(last.step).id === mapOf(killed).id;
  return isSuperseded ? step : { ...killed, weather: step.weather };
}

export const mapOf = ({ maps, command }) => maps[command.map];

/** The keys that the command's map has for the machine. */
export function settingsFor(step, name) {
  const map = step.command && mapOf(step);
  return map && settingsIn(map, name);
}

/** The keys that have a say when the machine goes. A destroy by name has them from the one map that lists it. */
export function settingsToday(step, { name }) {
  if (!step.command?.names) return settingsFor(step, name);
  const [map, ...others] = step.maps.filter((one) => isHeld(one) && settingsIn(one, name));
  return map && !isDamaged(map) && others.length === 0 ? settingsIn(map, name) : undefined;
}

const firstReason = (rules) => rules.find(([applies]) => applies)?.[1];

export function whyNotDestroy(step, machine, fleet) {
  const { command } = step;
  if (!command) return 'by a takeover';
  if (command.names) return command.names.includes(machine.name) ? undefined : 'unnamed';

  const map = mapOf(step);
  const isListed = settingsIn(map, machine.name) !== undefined;
  if (command.action === 'destroy') {
    return firstReason([
      [!isListed, 'by a map that does not list it'],
      [machine.mapId !== undefined && machine.mapId !== map.id, 'by another map'],
    ]);
  }

  const others = step.maps.filter((other) => other !== map && isHeld(other));
  // A map that is wholly empty lists nothing, and nobody can tell that it ever did.
  const claimants = others.filter((one) => one.damage !== 'empty' && settingsIn(one, machine.name));
  const reason = firstReason([
    [!command.prune && !command.hard, 'with no flag for that'],
    [isDamaged(map), 'because a file was empty or torn'],
    [isListed, 'though its map lists it'],
    [claimants.some(isDamaged), 'though a map that lists it is unreadable'],
  ]);
  if (reason || command.hard) return reason;

  const carriers = fleet.filter(({ mapId }) => mapId === map.id);
  return firstReason([
    [map.id === undefined || machine.mapId !== map.id, 'by another map'],
    [claimants.some((other) => !isEditionOf(map, other)), 'though another map lists it'],
    [!carriers.some(({ name }) => settingsIn(map, name)), 'by a map that shares only its id'],
  ]);
}

const isEditionOf = (map, other) =>
  other.id === map.id && entriesOf(other).some(({ name }) => settingsIn(map, name));

/** `flag` is `update` or `replace`. */
export function whyNotChange(step, machine, flag) {
  if (!step.command) return 'by a takeover';
  if (!step.command[flag]) return 'with no flag for that';
  return firstReason([
    [!settingsFor(step, machine.name), 'by a map that does not list it'],
    [!machine.isManaged, 'before it was adopted'],
    [machine.mapId === undefined && mapOf(step).id !== undefined, 'before it was adopted'],
    [machine.mapId !== mapOf(step).id, 'by another map'],
  ]);
}

export function whyNotReplace(step, machine, kit) {
  const reason = whyNotChange(step, machine, 'replace');
  if (reason) return reason;
  return kit.buildOf(settingsFor(step, machine.name)) === machine.build ? 'needlessly' : undefined;
}

/** The most machines that a prune may take. */
export function pruneLimit({ command }, fleet, mapId) {
  if (command.maxDestroy !== undefined || command.isReviewed) return Infinity;
  return Math.max(2, fleet.filter((machine) => machine.mapId === mapId).length / 10);
}
