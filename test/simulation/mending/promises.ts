/** Promises about mending, which hold on every cloud. They go by what the timeline saw. */
import { isDeepStrictEqual } from 'node:util';
import { oneFinalEventEach } from '../run-promises.ts';
import { commandsOf, LONGEST_DELAY_MS } from '../story.ts';
import { MAP, OTHER_MAP } from './story.ts';
import { fleetsBetween } from './timeline.ts';

const PROMISES = [
  oneFinalEventEach,
  rerunFinishesTheJob,
  successMeansMended,
  otherMapsUntouched,
  destroyedOnlyForCause,
  stopsAreRespected,
  batchIsKept,
  failuresHaveCauses,
  refusalsHaveCauses,
];

/** `kit.traitsOf(settings)` gives what the timeline should see, and `kit.remedies` what mends it. */
export function brokenByMending(outcome, kit, ownPromises) {
  return [...PROMISES, ...ownPromises].flatMap((promise) => [...promise(outcome, kit)]);
}

export const isAskedOf = (scenario, name, ...actions) =>
  commandsOf(scenario).some(
    ({ action, names }) => actions.includes(action) && names.includes(name),
  );

function differences(kit, settings, machine) {
  const wanted = Object.entries(kit.traitsOf(settings));
  return wanted.filter(([trait, value]) => machine.traits[trait] !== value).map(([trait]) => trait);
}

function* rerunFinishesTheJob({ scenario, timeline, deeds, finalRun, errors }, kit) {
  for (const error of errors) yield `A worker failed: ${error.stack}`;
  if (finalRun.status !== 'succeeded') yield `The final run is ${finalRun.status}.`;

  const { fleet } = timeline.at(-1);
  for (const { name, role, settings } of scenario.cast) {
    const machine = fleet[name];
    if (role === 'dropped') {
      if (machine && !deeds.at(-1).refusal) yield `${name} was not pruned.`;
    } else if (!machine) {
      yield `${name} is left missing.`;
    } else {
      // Some clouds stop a machine in order to destroy it, and the destroy may get no further.
      if (!machine.isUp && !isAskedOf(scenario, name, 'stop', 'destroy'))
        yield `${name} is left stopped.`;
      // A change in place for another version of the map may arrive after the run that undid it.
      const mayBeLate = (trait) => scenario.hasDelays && trait === 'isRevised';
      const drift = machine.mapId === MAP ? differences(kit, settings, machine) : [];
      const left = drift.filter((trait) => !mayBeLate(trait));
      if (left.length > 0) yield `${name} is left with another ${left.join(', ')}.`;
    }
  }
}

function* successMeansMended({ scenario, timeline, deeds, runs }, kit) {
  for (const { command, runId } of deeds.filter((deed) => deed.command.options && deed.runId)) {
    const run = runs.find(({ id }) => id === runId);
    for (const { id: name, status, stepsDone, endedAt } of run.machines) {
      // A machine that needed no step is reported as the plan saw it.
      if (!['created', 'existing'].includes(status) || stepsDone.length === 0) continue;
      const { settings } = scenario.machines.find((machine) => machine.name === name);
      const isUnmended = (machine) =>
        !machine ||
        (!machine.isUp && !isAskedOf(scenario, name, 'stop', 'destroy')) ||
        (machine.mapId === MAP &&
          differences(kit, settings, machine).some(
            (trait) => command.options[kit.remedies[trait]],
          ));
      // Its last read of the machine was a moment before its end.
      const fleets = fleetsBetween(timeline, endedAt - 15_000, endedAt);
      if (fleets.every((fleet) => isUnmended(fleet[name]))) {
        yield `${name} is ${status} in run ${runId}, and was not mended.`;
      }
    }
  }
}

/** A change in place that was sent before an adoption may arrive after it. */
function* otherMapsUntouched({ scenario, timeline }) {
  for (const { name } of scenario.cast) {
    if (isAskedOf(scenario, name, 'stop', 'destroy')) continue;
    const taken = timeline.find(
      ({ fleet }) => fleet[name]?.mapId === OTHER_MAP && fleet[name].isUp,
    );
    if (!taken) continue;
    const graceMs = scenario.hasDelays && isAskedOf(scenario, name, 'adopt') ? LONGEST_DELAY_MS : 0;
    let expected = taken.fleet[name];
    for (const { at, fleet } of timeline.slice(timeline.indexOf(taken))) {
      if (at <= taken.at + graceMs) expected = { ...expected, traits: fleet[name]?.traits };
      if (isDeepStrictEqual(fleet[name], expected)) continue;
      yield `${name} belongs to another map, and was touched.`;
      break;
    }
  }
}

/** A cancel destroys a successor that has only just come up, to put the old machine back. */
const wasUndone = (runs, name) =>
  runs.some(({ machines }) =>
    machines.some(
      ({ id, notes }) => id === name && notes.some(({ text }) => /to put the old/.test(text)),
    ),
  );

function* destroyedOnlyForCause({ scenario, timeline, runs }, kit) {
  for (const { name, role, settings } of scenario.cast) {
    if (role === 'dropped' || isAskedOf(scenario, name, 'destroy')) continue;
    let excused = wasUndone(runs, name) ? 1 : 0;
    const served = timeline.map(({ fleet }) => fleet[name]).filter((machine) => machine?.isUp);
    for (const [index, machine] of served.entries()) {
      const isReplaced = (served[index + 1] ?? machine).id !== machine.id;
      const needs = differences(kit, settings, machine).map((trait) => kit.remedies[trait]);
      if (isReplaced && !needs.includes('replace') && excused-- <= 0)
        yield `${name} was replaced needlessly.`;
    }
  }
}

const isRunning = (seen, machine) => seen?.isUp && seen.id === machine?.id;

function* stopsAreRespected({ timeline, deeds }) {
  const { fleet } = timeline.at(-1);
  for (const { command, stoppedAt } of deeds.filter((deed) => deed.stoppedAt)) {
    const [name] = command.names;
    const stopped = fleetsBetween(timeline, stoppedAt, stoppedAt).at(-1)[name];
    // One that was half made has yet to have its first start.
    const hadRun = timeline.some(
      ({ at, fleet: earlier }) => at < stoppedAt && isRunning(earlier[name], stopped),
    );
    if (hadRun && isRunning(fleet[name], stopped)) yield `${name} was stopped, and runs.`;
  }
}

function* batchIsKept({ scenario, timeline, deeds }) {
  const watched = scenario.cast
    .filter(({ role }) => role === 'kept')
    .map(({ name }) => name)
    .filter((name) => !isAskedOf(scenario, name, 'stop', 'destroy'));
  for (const { at, fleet } of timeline) {
    const asked = deeds.map(
      ({ agreedAt, command }) => (agreedAt <= at && command.options?.batch) || 0,
    );
    const batch = Math.max(scenario.main.replace_batch, ...asked);
    const down = watched.filter((name) => !fleet[name]?.isUp);
    if (down.length > batch) {
      yield `${down.join(', ')} are down at ${at - timeline[0].at} ms, in a batch of ${batch}.`;
      return;
    }
  }
}

/** A map that rivals have robbed of all its machines cannot be told from another team's. */
function* refusalsHaveCauses({ scenario, deeds }) {
  const isRobbed = scenario.cast
    .filter(({ role }) => role === 'kept')
    .every(({ name }) => isAskedOf(scenario, name, 'destroy', 'adopt'));
  for (const { refusal } of deeds.filter((deed) => deed.refusal)) {
    if (!isRobbed || !/lists none of the machines/.test(refusal)) yield refusal;
  }
}

/** The Proxmox driver asks one node five times, so that it cannot hold up the others. */
function hasRunOfFailedReads(calls) {
  const failures = new Map();
  return calls.some(({ request, status }) => {
    if (!request?.startsWith('GET')) return false;
    failures.set(request, status === 200 ? 0 : (failures.get(request) ?? 0) + 1);
    return failures.get(request) >= 5;
  });
}

const wasEverDestroyed = (runs, name) =>
  runs.some(({ machines }) =>
    machines.some(({ id, isGone, replaced }) => id === name && (isGone || replaced)),
  );

/** Passing faults and crashes are no excuse. Another run is, for a plan that it has outdated. */
function* failuresHaveCauses({ scenario, runs, calls }, kit) {
  const hadBadWeather = scenario.acts.some(({ weather }) => weather !== kit.fair);
  for (const run of runs) {
    const hasOtherTrouble = run.machines.some(
      ({ status, failure }) =>
        ['failed', 'cancelled'].includes(status) || /out of service/.test(failure?.message),
    );
    for (const { id, failure } of run.machines.filter((machine) => machine.failure)) {
      // A plan that overlaps a destroy sees a machine and then its absence or successor, and blocks.
      if (
        wasEverDestroyed(runs, id) &&
        /^It (could not be compared|is not rebuilt)/.test(failure.message)
      )
        continue;
      const hasCause = {
        'no-capacity': hadBadWeather,
        conflict:
          /since the plan was made|(now|no longer) belongs|starting or stopping|To take it|could not compare it yet/.test(
            failure.message,
          ),
        invalid: /but it is stopped/.test(failure.message) && isAskedOf(scenario, id, 'stop'),
        dependency: hasOtherTrouble,
        transient: failure.message.startsWith('Cannot tell what') && hasRunOfFailedReads(calls),
      }[failure.kind];
      if (!hasCause) yield `${id} failed in run ${run.id}: ${failure.kind}: ${failure.message}`;
    }
  }
}
