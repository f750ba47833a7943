import { finalRunTellsTheTruth, oneFinalEventEach } from '../run-promises.ts';
import { destroysOf, lostStore } from '../story.ts';
import { MISSING_SOURCE } from './scenario.ts';

/** Each yields a sentence for every way in which the outcome of a schedule breaks it. */
const PROMISES = [
  oneGuestPerName,
  nothingForeignTouched,
  guestsAreAsAsked,
  oneFinalEventEach,
  (outcome) => finalRunTellsTheTruth(outcome, (name, status) => stateOf(outcome, name, status)),
  failuresHaveCauses,
];

export const brokenPromises = (outcome) => PROMISES.flatMap((promise) => [...promise(outcome)]);

export const nameOf = ({ config }) => config.name ?? config.hostname;
const isOurs = (name) => /^(kept-\d+-)?m\d+$/.test(name);
export const isUnfinished = ({ config }) => config.description?.includes('stage=');

function stateOf({ scenario, guests, finalRun }, name, status) {
  const guest = guests.find((one) => nameOf(one) === name);
  const reported = finalRun.machines.find(({ id }) => id === name);
  if (!guest) return undefined;

  // A destroy stops a guest first. If it dies then, the guest exists, and is shown as stopped.
  const isShownStopped = status === 'existing' && reported.machine.state === 'stopped';
  if (!isUnfinished(guest)) {
    return isShownStopped && destroysOf(scenario).length > 0 ? 'running' : guest.status;
  }
  // Without the store nothing proves that a guest never served, so it is left, and the failure says so.
  const message = reported?.failure?.message ?? '';
  const isOwnedUp = status === 'skipped' || /half made|Cannot tell/.test(message);
  return lostStore(scenario) && isOwnedUp ? undefined : 'half made';
}

/** At no time, and not only at the end. */
export function* oneGuestPerName({ history, events }) {
  const living = new Map();
  for (const { event, name, vmid } of history.filter((entry) => isOurs(entry.name))) {
    living.delete(vmid);
    if (event === 'deleted') continue;
    const twin = [...living.keys()].find((other) => living.get(other) === name);
    if (twin) yield `${name} has a twin: ${twin} and ${vmid}.`;
    living.set(vmid, name);
  }
  for (const name of new Set<string>(history.map((entry) => entry.name))) {
    const announced = events.filter(({ tag }) => tag === `salt/cloud/${name}/created`).length;
    const made = history.filter((one) => one.name === name && one.event === 'created').length;
    if (announced > made) yield `${name} was made ${made} times and announced ${announced} times.`;
  }
}

export function* nothingForeignTouched({ history, guests }) {
  for (const { event, name } of history) {
    if (event === 'deleted' && !isOurs(name)) yield `${name} was deleted.`;
  }
  for (const guest of guests.filter((one) => !isOurs(nameOf(one)))) {
    const { vmid, status, config } = guest;
    const name = nameOf(guest);
    const wasRunning = /^(bystander|intruder)/.test(name);
    if (name === undefined) yield `Guest ${vmid} was left without a name.`;
    else if (wasRunning !== (status === 'running')) yield `${name} is now ${status}.`;
    else if (config.cores !== '1' || config.description) yield `${name} was reconfigured.`;
  }
}

/** A create that was interrupted between two of its calls has made the rest of them too. */
function* guestsAreAsAsked({ scenario, guests }) {
  for (const { name, settings } of scenario.machines) {
    const guest = guests.find((one) => nameOf(one) === name);
    if (!guest || isUnfinished(guest)) continue;
    const { config, node } = guest;
    if (config.cores !== '2') yield `${name} has ${config.cores} cores.`;
    if (!nodesOf(settings).includes(node)) yield `${name} is on ${node}.`;
    for (const [disk, size] of Object.entries<string>(settings.resize ?? {})) {
      if (!config[disk].includes(`size=${size}`)) yield `${name} has ${config[disk]}.`;
    }
  }
}

const nodesOf = (settings) => [settings.location, ...(settings.fallback_locations ?? [])];

/** Passing faults, crashes and other runs are no excuse. */
function* failuresHaveCauses({ scenario, runs }) {
  const full = [...scenario.cloud.outOfMemory, ...scenario.cloud.outOfSpace];
  for (const run of runs) {
    for (const { id, failure } of run.machines.filter((machine) => machine.failure)) {
      const { settings } = scenario.machines.find(({ name }) => name === id);
      const required = run.machines.find((other) => other.id === settings.requires?.[0]);
      const isStuck = lostStore(scenario) && failure.message.includes('half made');
      const hasCause = {
        'no-capacity': isStuck || nodesOf(settings).every((node) => full.includes(node)),
        'not-found': settings.clone_from === MISSING_SOURCE,
        // Only the store can put a name to a clone that is still being written.
        unlisted: lostStore(scenario),
        dependency: required?.failure || required?.status === 'cancelled',
      }[failure.kind];
      if (!hasCause) yield `${id} failed in run ${run.id}: ${failure.kind}: ${failure.message}`;
    }
  }
}
