/** Decides when a map is checked again, and when a machine is repaired again. */
import type { Store } from '../../store/backend.ts';
import type { ReconcileSettings } from '../../config/main/reconcile.ts';
import { isDisruptive } from '../../plan/order.ts';
import { machineKey, type Action, type NotedMachine } from '../../plan/plan.ts';
import { causeOf, hasEnded, hasSucceeded } from '../../store/records/run-state.ts';
import { loadRun } from '../../store/records/runs.ts';
import { isOfRoll, RENDERING, type MapRecord, type Repair } from './records.ts';
import type { WantedOf } from './wanted.ts';

const LONGEST_REPAIR_PAUSE_MS = 30 * 60_000;
/** Machines are most often lost in an outage, so its end must not go unnoticed for long. */
const LONGEST_CHECK_PAUSE_MS = 5 * 60_000;
const MOST_OUTAGES = 3;

type Repairs = MapRecord['repairs'];
type Pace = Pick<ReconcileSettings, 'interval'>;
type Need = Pick<NotedMachine, 'target' | 'found'>;

/** The pause is one interval after the first try, and twice as long after each further one. */
function pauseAfter(tries: number, map: Pace, longestMs = LONGEST_REPAIR_PAUSE_MS) {
  const intervalMs = map.interval * 1000;
  return Math.max(intervalMs, Math.min(longestMs, intervalMs * 2 ** (tries - 1)));
}

export function nextCheckAt(record: MapRecord, map: Pace) {
  const { checkedAt, failures, backsOff, opensAt = 0 } = record;
  if (checkedAt === undefined) return undefined;
  const next = checkedAt + pauseAfter(backsOff ? failures : 1, map, LONGEST_CHECK_PAUSE_MS);
  // A long interval could miss the window every time.
  return opensAt > checkedAt ? Math.min(next, opensAt) : next;
}

export function mayRepair(repair: Repair | undefined, map: ReconcileSettings): boolean {
  if (!repair) return true;
  const { endedAt, attempts } = repair;
  return endedAt !== undefined && Date.now() >= endedAt + pauseAfter(attempts, map);
}

/** A change that does not take must not cost a machine its uptime again and again. */
export const isGivenUp = (repair: Repair | undefined): boolean =>
  repair !== undefined && repair.outages >= MOST_OUTAGES;

/** Gives the trouble of the map itself, or else that of the machine that has been tried most often. */
export function troubleOf({ failures, error, repairs }: MapRecord): {
  failures: number;
  error?: string;
} {
  const [worst] = Object.values(repairs)
    .filter(({ isNeeded, attempts }) => isNeeded && attempts > 0)
    .filter((repair) => repair.endedAt !== undefined || repair.error !== undefined)
    .sort((a, b) => b.attempts - a.attempts);
  if (failures > 0 || !worst) return { failures, error };
  const cause = worst.error ?? 'It needs repair again.';
  const change = worst.kind === 'replace' ? 'replaced' : 'restarted';
  const outlook = `It is not ${change} again until its entry changes or the map is resumed.`;
  return {
    failures: worst.endedAt === undefined ? worst.attempts - 1 : worst.attempts,
    error: isGivenUp(worst) ? `${worst.name}: ${outlook} ${cause}` : `${worst.name}: ${cause}`,
  };
}

const causesOutage = (action: Action): boolean =>
  isDisruptive(action) && 'found' in action && action.found?.state === 'running';

export function isDue(action: Action, repairs: Repairs, map: ReconcileSettings): boolean {
  const repair = repairs[machineKey(action.target)];
  return mayRepair(repair, map) && !(isGivenUp(repair) && causesOutage(action));
}

const kindOf = (action: Action): Repair['kind'] =>
  action.kind === 'update' && causesOutage(action) ? 'restart' : action.kind;

/** Counts an attempt at each of those actions. */
export function withAttempts(
  repairs: Repairs,
  actions: Action[],
  { run, wantedOf, heals }: { run: string; wantedOf: WantedOf; heals: boolean },
): Repairs {
  const counted = { ...repairs };
  for (const action of actions) {
    const key = machineKey(action.target);
    const { attempts = 0, outages = 0, error, isNeeded } = repairs[key] ?? {};
    counted[key] = {
      name: action.target.name,
      attempts: attempts + 1,
      outages,
      run,
      kind: heals ? 'heal' : kindOf(action),
      wanted: wantedOf(key),
      error,
      isNeeded,
    };
  }
  return counted;
}

/** Notes how the attempts that were under way have ended. */
export async function followUp(store: Store, repairs: Repairs): Promise<Repairs> {
  const open = Object.entries(repairs).filter(([, { endedAt }]) => endedAt === undefined);
  const ids = new Set(open.map(([, { run }]) => run));
  const runs = await Promise.all([...ids].map((id) => loadRun(store, id)));
  const machines = new Map(
    runs.flatMap((run) =>
      (run?.machines ?? []).map((one) => [`${run?.id} ${machineKey(one.target)}`, one] as const),
    ),
  );

  const stopped = new Set(
    runs.flatMap((run) =>
      run?.machines.some(({ status }) => status === 'failed' || status === 'cancelled')
        ? run.id
        : [],
    ),
  );

  const followed = { ...repairs };
  for (const [key, repair] of open) {
    const machine = machines.get(`${repair.run} ${key}`);
    if (machine && !hasEnded(machine)) continue;
    const wasTried = machine?.status !== 'cancelled' && machine?.status !== 'skipped';
    // A machine that a roll has not reached is in no trouble of its own.
    const isUnreached =
      machine?.status === 'skipped' && isOfRoll(repair) && stopped.has(repair.run);
    followed[key] = {
      ...repair,
      attempts: repair.attempts - (machine?.status === 'cancelled' || isUnreached ? 1 : 0),
      outages: repair.outages + (wasTried && isOfRoll(repair) ? 1 : 0),
      endedAt: machine?.endedAt ?? Date.now(),
      error: isUnreached ? undefined : machine?.failure && causeOf(machine),
      isNeeded: false,
      wasTried,
      failure: machine?.failure?.kind,
      hasStarted: machine?.changes?.includes('started'),
      hasReplaced: machine?.replaced,
      hasEntered: machine && hasSucceeded(machine) && machine.unready !== undefined,
    };
  }
  return followed;
}

/**
 * A repair counts as done only once the machine has stayed well for twice the pause, so that one
 * which is preempted again at once is backed off like one that fails.
 */
export function review(repairs: Repairs, needed: Need[], map: ReconcileSettings): Repairs {
  const needs = new Map(needed.map((need) => [machineKey(need.target), need]));
  const reviewed: Repairs = {};
  for (const [key, repair] of Object.entries(repairs)) {
    const { endedAt, attempts } = repair;
    const need = needs.get(key);
    if (endedAt === undefined) reviewed[key] = repair;
    else if (need) {
      // Trouble with its updates says nothing of whether a machine that is gone can be made.
      const isNewTrouble = ['update', 'restart', 'heal'].includes(repair.kind) && !need.found;
      if (!isNewTrouble) reviewed[key] = { ...repair, isNeeded: true };
    } else if (Date.now() < endedAt + 2 * pauseAfter(attempts, map)) {
      reviewed[key] = { ...repair, isNeeded: false, error: undefined };
    }
  }
  return reviewed;
}

/** A resume ends every back-off, and accepts what an upgrade has held back. Attempts that are under way are still followed. */
export function withoutBackOff(record: MapRecord): MapRecord {
  const open = Object.entries(record.repairs)
    .filter(([, { endedAt }]) => endedAt === undefined)
    .map(([key, repair]) => [key, { ...repair, attempts: 1, outages: 0 }] as const);
  return {
    ...record,
    rendering: record.awaitsResume ? RENDERING : record.rendering,
    failures: 0,
    healing: {},
    repairs: Object.fromEntries(open),
  };
}
