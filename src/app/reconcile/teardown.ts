/** Decides what a pass makes of the plan that destroys a whole map. No I/O. */
import { someOf } from '../../base/wording.ts';
import type { ReconcileSettings } from '../../config/main/reconcile.ts';
import { machineKey, type Action, type Plan } from '../../plan/plan.ts';
import { mayRepair, review } from './back-off.ts';
import type { MapRecord } from './records.ts';
import { runsUnderWay } from './wanted.ts';

const WAY_OUT = 'It is destroyed once its protection is lifted.';

export const isProtected = (action: Action): boolean =>
  action.kind === 'blocked' && action.refused !== undefined;

export function describeSpared({ spared = [] }: Plan): string | undefined {
  if (spared.length === 0) return undefined;
  return (
    `Not destroyed: ${someOf(spared)}. Each bears the map's id, but the map does not list it, and ` +
    'either this store did not make it or a held map names it. If one is to go, use "cloudctl -d NAME".'
  );
}

export function assessTeardown(plan: Plan, record: MapRecord, map: ReconcileSettings) {
  const repairs = review(record.repairs, plan.actions, map);
  // A cancelled run may yet make a machine that the plan has not seen.
  const isBusy = runsUnderWay(repairs).length > 0;
  const due = plan.actions.filter(
    ({ kind, target }) => kind === 'destroy' && mayRepair(repairs[machineKey(target)], map),
  );
  const isWaiting = isBusy || plan.actions.length > 0;
  const obstacle = plan.hasGaps ? plan.warnings[0] : plan.actions.map(obstacleTo).find(Boolean);
  // The map is about to be forgotten, so only the log and the bus can keep what it has left.
  const problem = obstacle ?? (isWaiting ? undefined : describeSpared(plan));
  const findings: Partial<MapRecord> = {
    repairs,
    drift: {},
    health: {},
    healing: {},
    rolled: [],
    awaitingWindow: [],
    opensAt: undefined,
    missing: undefined,
    stopped: [],
    unowned: [],
    spared: plan.spared ?? [],
    isWaiting,
    failures: problem ? record.failures + 1 : 0,
    backsOff: plan.hasGaps === true && plan.actions.length === 0,
  };
  return { findings, problem, destroying: { ...plan, actions: isBusy ? [] : due } };
}

function obstacleTo(action: Action): string | undefined {
  if (action.kind !== 'blocked') return undefined;
  const cause = `${action.target.name}: ${action.failure.message}`;
  return isProtected(action) ? `${cause} ${WAY_OUT}` : cause;
}
