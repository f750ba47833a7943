/** Decides what a pass makes of its plan. It calls no cloud and no store. */
import { someTargets } from '../../base/wording.ts';
import type { Configuration } from '../../config/configuration.ts';
import type { ReconcileSettings } from '../../config/main/reconcile.ts';
import type { EventDraft } from '../../events/event.ts';
import { needsOnlyProbe } from '../../plan/create.ts';
import type { Cure } from '../../plan/drift.ts';
import { wouldAwaitPlaybooks } from '../../plan/gates.ts';
import {
  machineKey,
  type Action,
  type NotedMachine,
  type Plan,
  type Target,
} from '../../plan/plan.ts';
import { isDue, review } from './back-off.ts';
import { compareDrift } from './drift.ts';
import { diagnose } from './healing.ts';
import { compareHealth, isNotReady, probableIn } from './health.ts';
import type { Round } from './probing.ts';
import { describeExcess, isShortOfMachines, obstacleToPruning, ripeAmong } from './pruning.ts';
import { isRolling, type MapRecord } from './records.ts';
import { gateRoll, interruptsService, takesDown } from './roll.ts';
import {
  awaitsPruning,
  isUnlisted,
  narrow,
  repairsIn,
  troubleWith,
  unownedIn,
  type OwnMachine,
} from './triage.ts';
import { checkUpgrade } from './upgrade.ts';
import type { WantedOf } from './wanted.ts';
import { windowOfHealing, type WindowState } from './window.ts';

export interface Situation {
  map: ReconcileSettings;
  /** This is the record as the previous pass left it. */
  record: MapRecord;
  /** An operator has stopped these machines. */
  stopped: Target[];
  window: WindowState;
}

interface Circumstances extends Situation {
  configuration: Configuration;
  round: Round;
  wantedOf: WantedOf;
  whyUnplayable?: string;
  isTemplated?: boolean;
  passId: string;
}

interface Assessment {
  /** These are to be stored, with the events that tell of them. */
  findings: Partial<MapRecord>;
  events: EventDraft[];
  problem?: string;
  /** These repairs are due. */
  repairing: Plan;
  /** These machines are to be healed, and no repair of them is due. */
  cures: Map<string, Cure>;
  /** Machines to prune. There are none while a repair is due. */
  ripe: NotedMachine[];
}

/** Without `heal`, a pass probes only a map whose roll is about to begin, and what is known not to be ready. */
export function toProbe(plan: Plan, { map, record, stopped, window }: Situation): OwnMachine[] {
  const stoppedKeys = new Set(stopped.map(machineKey));
  const machines = probableIn(plan, record).filter(
    (one) => !stoppedKeys.has(machineKey(one.target)),
  );
  if (map.heal) return machines;
  const mayRoll =
    window.isOpen &&
    !Object.values(record.repairs).some(isRolling) &&
    repairsIn(plan, stoppedKeys).some(interruptsService);
  if (mayRoll && record.error === undefined) return machines;
  // A roll that is held up may stay so for days, and then only what it has changed is watched.
  const watched = new Set(mayRoll ? record.rolled : []);
  return machines.filter((one) => {
    const key = machineKey(one.target);
    return (
      one.found.notReady ??
      (isNotReady(record.health[key]) || (watched.has(key) && !takesDown(one)))
    );
  });
}

export function assess(plan: Plan, circumstances: Circumstances): Assessment {
  const { configuration, map, record, stopped, window, round, whyUnplayable } = circumstances;
  const about = { run: circumstances.passId, map: map.name };
  const stoppedKeys = new Set(stopped.map(machineKey));
  const needed = repairsIn(plan, stoppedKeys);
  const strays = map.prune ? (plan.notedMachines ?? []) : [];
  const repairs = review(record.repairs, [...needed, ...strays], map);
  const drifting = compareDrift(record.drift, plan, about);
  const { drift } = drifting;
  const seen = compareHealth(record, plan, round.answers, about);
  const diagnosis = diagnosisOf(plan, circumstances, seen.health);
  const { health, healing } = diagnosis;

  // A map that has lost too many machines is not to be trusted with the others either.
  const excess = describeExcess(strays, map);
  // Were a copy to create its machines, it would pass for the original from then on.
  const isHeld = excess !== undefined || (map.prune && plan.mayBeCopy === true);
  const upgrade = checkUpgrade(plan, strays, { ...circumstances, name: map.name });
  const isUnplayable = (action: Action) => Boolean(whyUnplayable) && wouldAwaitPlaybooks(action);
  const now = { ...record, repairs, health };
  const roll = gateRoll({
    plan,
    needed,
    isDue: (one) =>
      !isHeld &&
      !upgrade.held.has(one) &&
      !isUnplayable(one) &&
      isDue(one, repairs, map) &&
      !staysSick(one, now),
    record: now,
    stopped: stoppedKeys,
    window,
  });
  const repairing = narrow(plan, roll.due);
  const repaired = new Set(repairing.actions.map(({ target }) => target.name));
  const dueCures = [...diagnosis.cures].filter(
    ([name]) => !isHeld && !upgrade.problem && !repaired.has(name),
  );
  const mayHeal = windowOfHealing(map, window).isOpen;
  const cures = new Map(mayHeal ? dueCures : []);

  const obstacle = upgrade.problem ?? excess ?? obstacleToPruning(configuration, map, plan);
  const isBusy = repaired.size + cures.size > 0 || Object.values(repairs).some(isRolling);
  const isSettled = !isBusy && !isShortOfMachines(plan, stoppedKeys);
  const ripe = isSettled && !obstacle ? ripeAmong(strays, { drift, repairs }, map) : [];

  const troubled = plan.actions.filter((action) => !(map.prune && awaitsPruning(action)));
  const problem =
    upgrade.problem ??
    excess ??
    troubled.map(troubleWith).find(Boolean) ??
    describeUnplayed(needed.filter(isUnplayable), whyUnplayable) ??
    (sentencesOf(roll.problem, diagnosis.problem) || obstacle);
  const shutOut = window.isOpen ? [] : [...needed.filter(interruptsService), ...strays];
  const awaitingWindow = new Set([
    ...shutOut.map(({ target }) => target.name),
    ...(mayHeal ? [] : dueCures.map(([name]) => name)),
  ]);
  const findings = {
    rendering: upgrade.rendering,
    awaitsResume: upgrade.problem === undefined ? undefined : true,
    repairs,
    drift,
    health,
    healing,
    nextToProbe: round.next,
    rolled: needed.some(takesDown) || Object.values(repairs).some(isRolling) ? record.rolled : [],
    awaitingWindow: [...awaitingWindow],
    opensAt: window.isOpen ? undefined : window.until,
    stopped: stopped.map(({ name }) => name),
    unowned: unownedIn(plan),
    spared: plan.spared ?? [],
    isWaiting: needed.length + strays.length > 0 || Object.values(health).some(isNotReady),
    failures: problem ? record.failures + 1 : 0,
    backsOff: plan.actions.every(isUnlisted),
  };
  const events = [...drifting.events, ...seen.events];
  return { findings, events, problem, repairing, cures, ripe: window.isOpen ? ripe : [] };
}

function diagnosisOf(
  plan: Plan,
  { map, record, round, wantedOf, whyUnplayable }: Circumstances,
  health: MapRecord['health'],
): ReturnType<typeof diagnose> {
  if (!map.heal) return { health, healing: {}, cures: new Map() };
  const afterMs = map.heal.after * 1000;
  const { answers } = round;
  const found = diagnose({ plan, record: { ...record, health }, answers, afterMs, wantedOf });
  if (whyUnplayable === undefined || found.cures.size === 0) return found;
  const problem = `Nothing is healed while the playbooks cannot run. ${whyUnplayable}`;
  return { ...found, cures: new Map(), problem };
}

/** A run has waited for the machine in vain, so no other begins until a pass sees its probe pass. */
function staysSick(action: Action, { repairs, health }: MapRecord): boolean {
  const key = machineKey(action.target);
  const wasWaitedFor = repairs[key]?.failure === 'not-ready';
  return wasWaitedFor && needsOnlyProbe(action) && health[key]?.answer !== undefined;
}

function describeUnplayed(actions: Action[], why?: string): string | undefined {
  if (actions.length === 0) return undefined;
  const names = someTargets(actions);
  return `Nothing is done for ${names} while the playbooks cannot run. ${why}`;
}

const sentencesOf = (...parts: (string | undefined)[]): string => parts.filter(Boolean).join(' ');
