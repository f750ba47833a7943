/** Decides, without I/O, whether a pass may take machines out of service. */
import { someTargets } from '../../base/wording.ts';
import { describeOutages, type Outage } from '../../plan/budget.ts';
import { machineToDrain } from '../../plan/drain.ts';
import { isUnknown } from '../../plan/drift.ts';
import { machineKey, type Action, type Plan } from '../../plan/plan.ts';
import { isNotReady } from './health.ts';
import { isRolling, isUnderWay, type MapRecord } from './records.ts';
import { foundBy } from './triage.ts';
import type { WindowState } from './window.ts';

export interface RollCase {
  plan: Plan;
  /** These are all the repairs that the plan calls for. */
  needed: Action[];
  /** Tells whether the machine's own back-off allows its repair. */
  isDue: (action: Action) => boolean;
  /** This record has the repairs and the health that the pass has just found. */
  record: MapRecord;
  /** An operator has stopped the machines with these keys. */
  stopped: Set<string>;
  window: WindowState;
}

interface Gate {
  due: Action[];
  /** This says what has stopped the roll, if that does not pass by itself. */
  problem?: string;
}

const keyOf = ({ target }: Action): string => machineKey(target);

export const takesDown = (action: Action): boolean => machineToDrain(action)?.state === 'running';

/** Such an action needs the window. A machine that bears the mark is out of service already. */
export const interruptsService = (action: Action): boolean =>
  takesDown(action) && !foundBy(action)?.notReady;

/**
 * Gives the repairs whose time has come. No machine that serves goes down while another shows that
 * the change may be bad, so that such a change does not spread pass by pass.
 */
export function gateRoll(given: RollCase): Gate {
  const { needed, isDue, window } = given;
  const serving = needed.filter(interruptsService);
  const others = needed.filter((action) => !interruptsService(action) && isDue(action));
  if (serving.length === 0) return { due: others };

  const sick = sickAmong(given);
  const problem = describeStop(given, sick, others) ?? describeUsedUp(given, others);
  const mayBeDown = (action: Action) =>
    takesDown(action) || (action.kind === 'create' && action.found !== undefined);
  const isHeld =
    !window.isOpen ||
    problem !== undefined ||
    sick.some((action) => !takesDown(action)) ||
    Object.values(given.record.repairs).some(isRolling) ||
    needed.some((action) => mayBeDown(action) && !isDue(action));

  const due = new Set([...others, ...(isHeld ? [] : nextAmong(given))]);
  const held = new Set(serving.filter((one) => !due.has(one)).map(({ target }) => target.name));
  return { due: needed.filter((one) => due.has(one) && !onlyFollows(one, held)), problem };
}

/** A machine that is out of service, or whose change has failed before, goes first and without the rest. */
function nextAmong({ needed, record }: RollCase): Action[] {
  const first = needed
    .filter(takesDown)
    .filter((one) => !interruptsService(one) || record.repairs[keyOf(one)]?.outages);
  const keys = new Set(first.flatMap((one) => [keyOf(one), ...(one.move?.partners ?? [])]));
  return needed.filter(
    (one) => interruptsService(one) && (keys.size === 0 || keys.has(keyOf(one))),
  );
}

/** Finds the machines that bear the mark, and those that the roll has changed and that are undeployed or have failed since. */
function sickAmong({ plan, record, stopped }: RollCase): Action[] {
  const rolled = new Set(record.rolled);
  return plan.actions.filter((action) => {
    const health = record.health[keyOf(action)];
    const hasRelapsed = rolled.has(keyOf(action)) && isNotReady(health) && !takesDown(action);
    const isUndeployed =
      action.kind === 'create' && action.found?.isSuccessor && action.found.pendingDeploy;
    return !stopped.has(keyOf(action)) && (health?.isMarked || hasRelapsed || isUndeployed);
  });
}

function describeStop({ record }: RollCase, sick: Action[], due: Action[]): string | undefined {
  const stuck = sick.filter((action) => {
    const repair = record.repairs[keyOf(action)];
    return !due.includes(action) && (!isUnderWay(repair) || repair?.error !== undefined);
  });
  const [key] = stuck.map(keyOf);
  if (key === undefined) return undefined;
  const cause = record.repairs[key]?.error ?? record.health[key]?.answer ?? '';
  return `The roll has stopped at ${someTargets(stuck)}, which ${stuck.length > 1 ? 'are' : 'is'} not ready. It goes on once that changes, or the files do. ${cause}`.trim();
}

/** The run would find the same, and skip every machine. */
function describeUsedUp({ plan, record }: RollCase, due: Action[]): string | undefined {
  const returning = new Set(due.filter(({ kind }) => kind !== 'update'));
  const outages = plan.actions.flatMap((action): Outage[] => {
    const [found, key] = [foundBy(action), keyOf(action)];
    const { name } = action.target;
    if (returning.has(action) || takesDown(action) || isUnderWay(record.repairs[key])) return [];
    if (action.kind === 'blocked' || found?.changing || action.settlesTo === 'start') return [];
    if (found?.state !== 'running') return [{ name, kind: found ? 'stopped' : 'missing' }];
    const detail = record.health[key]?.answer;
    return detail === undefined ? [] : [{ name, kind: 'failing', detail }];
  });
  const budget = plan.replaceBatch ?? 1;
  if (outages.length < budget) return undefined;
  return `The roll waits, because the map's budget of ${budget} out of service is used up by ${describeOutages(outages)} Bring that back, or raise "batch".`;
}

/** Such an update has nothing to do until a machine that it refers to has been changed. */
function onlyFollows(action: Action, held: Set<string>): boolean {
  if (action.kind !== 'update' || !action.drift.every(({ wanted }) => isUnknown(wanted)))
    return false;
  return action.spec.references?.create.some((name) => held.has(name)) ?? false;
}

/** Has the run leave each machine in service whose turn comes after the window has closed. */
export function withinWindow(plan: Plan, { isOpen, until }: WindowState): Plan {
  // A machine that bears the mark may be back in service when its turn comes, as after a reboot.
  const notAfter = isOpen ? until : Date.now();
  if (notAfter === undefined) return plan;
  // A machine that waits for an address finishes what its partner has begun.
  const isBound = (action: Action) => takesDown(action) && !action.move?.awaits?.length;
  const actions = plan.actions.map((one) => (isBound(one) ? { ...one, notAfter } : one));
  return { ...plan, actions };
}
