/** Whether a run may still begin something for a machine. */
import { machineKey } from '../../plan/plan.ts';
import { desiredStates, GONE } from '../../store/records/ledger.ts';
import { activeRuns, ordersOf, runSummaries, type MachineOrder } from '../../store/records/runs.ts';
import { stops } from '../../store/records/stops.ts';
import { RUN_CANCELLED, StepCancelled } from '../machine/stops.ts';
import { whyAbandoned } from '../run/abandonment.ts';
import type { StepContext } from './context.ts';

/** Whether the order destroys, replaces or restarts its machine. */
export const takesDown = ({ goal, mend }: MachineOrder): boolean =>
  goal === 'destroy' || mend?.kind === 'replace' || mend?.mayRestart === true;

/** Undefined while the run may go on with the machine. */
export async function whyUnwanted(context: StepContext): Promise<StepCancelled | undefined> {
  const { order, signals, lock } = context;
  const { replaced, stepsDone } = lock.report.progress;
  const isInstanceDone = stepsDone.includes('instance');
  // Whoever cancels a replacement does not want to be left with no machine.
  if (replaced && !isInstanceDone) return overruled(context, { owesMachine: true });

  const abandonment = takesDown(order) && !isInstanceDone ? await abandoned(context) : undefined;
  if (signals.isCancelled) return new StepCancelled(RUN_CANCELLED);
  return (
    (await overruled(context, { owesMachine: false })) ?? (await superseded(context)) ?? abandonment
  );
}

async function abandoned({ lock, signals }: StepContext): Promise<StepCancelled | undefined> {
  const { backend, report } = lock;
  const summary = await runSummaries.get(backend.store, report.runId);
  const reason = summary ? await whyAbandoned(backend, summary, signals) : RUN_CANCELLED;
  return reason === undefined ? undefined : new StepCancelled(reason);
}

/** An operator or a newer run has asked for something else of this very machine. */
async function overruled(
  { order, signals, lock }: StepContext,
  { owesMachine }: { owesMachine: boolean },
): Promise<StepCancelled | undefined> {
  const { store } = lock.backend;
  if (order.yields && order.goal === 'create' && (await stops.get(store, lock.key))) {
    return new StepCancelled('An operator has stopped it.');
  }
  const wish = await desiredStates.get(store, lock.key);
  if (!wish || wish.run === lock.report.runId || wish.run === order.yields?.after) {
    return undefined;
  }
  if (owesMachine && wish.goal !== GONE) {
    // A newer run whose plan saw the old machine in place will not make the new one.
    const newer = await ordersOf(wish.run).get(store, order.id);
    if (newer && (!newer.spec || (newer.mend && newer.mend.kind !== 'replace'))) return undefined;
  }
  if (wish.goal !== order.wish) {
    const machineUnwanted = wish.goal === GONE;
    const what = machineUnwanted ? 'it destroyed' : 'something else of it';
    return new StepCancelled(`The newer run ${wish.run} wants ${what}.`, machineUnwanted);
  }
  // An abandoned run may wake long after a rerun has finished its job.
  if (signals.wasTakenOver && !(await activeRuns.get(store, wish.run))) {
    return new StepCancelled(`The newer run ${wish.run} has dealt with it.`);
  }
  return undefined;
}

/** After a newer run of the whole map, only what that run asks for too goes on. */
async function superseded({
  order,
  signals,
  lock,
}: StepContext): Promise<StepCancelled | undefined> {
  const { supersededBy: run } = signals;
  if (run === undefined) return undefined;
  const newer = await ordersOf(run).get(lock.backend.store, order.id);
  const isListed = newer !== undefined && machineKey(newer.target) === lock.key;
  const hasMendLeft = order.mend && !lock.report.progress.stepsDone.includes('instance');
  const asksTheSame =
    isListed &&
    newer.wish === order.wish &&
    (!hasMendLeft || newer.mend?.kind === order.mend?.kind);
  if (asksTheSame) return undefined;
  const reason = `The newer run ${run} of its map does not ask for this.`;
  return new StepCancelled(reason, order.goal === 'create' && !isListed);
}
