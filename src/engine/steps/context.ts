/** What every step works with, and the checks of whether its run may still begin anything. */
import type { DeploySettings } from '../../config/model/deploy.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import { machineKey } from '../../plan/plan.ts';
import { desiredStates, GONE, stops } from '../../store/records/ledger.ts';
import type { MachineOutcome, MachineProgress } from '../../store/records/run-state.ts';
import {
  activeRuns,
  ordersOf,
  runSummaries,
  type MachineOrder,
  type Modification,
} from '../../store/records/runs.ts';
import type { Clouds } from '../cloud/clouds.ts';
import type { DeployKit } from '../deploy/kit.ts';
import type { CommandRunners } from '../lifecycle/runners.ts';
import { RUN_CANCELLED, StepCancelled, StepFailure, StepOutlived } from '../machine/errors.ts';
import type { MachineLock } from '../machine/lock.ts';
import { recordStopped } from '../cloud/lag/driver.ts';
import { hasTakenEffect } from '../machine/settle.ts';
import { whyAbandoned } from '../run/abandonment.ts';
import type { FactSheets } from '../run/fact-sheets.ts';
import type { RunSignals } from '../run/signals.ts';

/** What a step works with. It holds the machine's lock from its start to its end. */
export interface StepContext {
  order: MachineOrder;
  signals: RunSignals;
  lock: MachineLock;
  kit: DeployKit;
  commands: CommandRunners;
  factSheets: FactSheets;
  clouds: Clouds;
  /** Throws unless the map's budget lets the machine go down now. */
  keepPlace: (context: StepContext) => Promise<void>;
}

export interface SpecContext extends StepContext {
  spec: MachineSpec;
}

export interface ModifyContext extends SpecContext {
  modification: Modification;
}

export interface DeployContext extends SpecContext {
  deployment: DeploySettings;
}

/** How the machine is to end. A step that returns nothing leaves that to the machine's other steps. */
export type StepResult = MachineOutcome | undefined;

/** Adds the machine's spec, with its secrets, which the report hides from now on. */
export function withSpec(context: StepContext): SpecContext {
  const { order, clouds, lock } = context;
  if (!order.spec) throw new Error('The run holds no spec for the machine.');
  const spec = clouds.sealer.reveal(order.spec, clouds.configuration);
  lock.report.useSpec(spec);
  return { ...context, spec };
}

/** Tells whether the instance step has ended, so that the machine exists as the run wants it. */
export const hasInstance = ({ stepsDone }: MachineProgress): boolean =>
  stepsDone.includes('instance');

/** Throws if the cloud has refused the provider's credential in this run. */
export function checkCredential({ order, signals }: StepContext): void {
  const refusal = signals.refusalOf(order.target);
  if (refusal) throw new StepFailure({ kind: 'credential', message: refusal });
}

/** Throws if the run may not start anything new for this machine. */
export async function checkStillWanted(context: StepContext): Promise<void> {
  const cancellation = await whyUnwanted(context);
  if (cancellation) throw cancellation;
  checkCredential(context);
}

/** Throws if nobody stands behind the run any more, so that it may take nothing from a machine that serves. */
export async function checkNotAbandoned(context: StepContext): Promise<void> {
  const cancellation = await abandoned(context);
  if (cancellation) throw cancellation;
}

/** Tells whether the order destroys, replaces or restarts its machine. */
export const takesDown = ({ goal, mend }: MachineOrder): boolean =>
  goal === 'destroy' || mend?.kind === 'replace' || mend?.mayRestart === true;

/** Resolves to the reason to stop, or to undefined while the run may go on with the machine. */
export async function whyUnwanted(context: StepContext): Promise<StepCancelled | undefined> {
  const { order, signals, lock } = context;
  const { replaced } = lock.report.progress;
  const isInstanceDone = hasInstance(lock.report.progress);
  // Whoever cancels a replacement does not want to be left with no machine.
  const hasVacated = order.mend && lock.report.progress.stepsDone.includes('vacate');
  if ((replaced || hasVacated) && !isInstanceDone) return overruled(context, { owesMachine: true });

  const abandonment = takesDown(order) && !isInstanceDone ? await abandoned(context) : undefined;
  if (signals.isCancelled) return new StepCancelled(RUN_CANCELLED);
  return (
    (await overruled(context, { owesMachine: false })) ?? (await superseded(context)) ?? abandonment
  );
}

/** Gives the reason not to take the machine down once its window has closed. One that is down goes on. */
export function whyTooLate({ order, lock }: StepContext): StepCancelled | undefined {
  const { isOwedService, stepsDone } = lock.report.progress;
  const hasBegun = isOwedService || stepsDone.includes('vacate') || lock.record.restart;
  if (hasBegun || Date.now() < (order.notAfter ?? Infinity)) return undefined;
  return new StepCancelled("Its map's window has closed, so it was left in service.");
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
  const desired = await desiredStates.get(store, lock.key);
  if (!desired || desired.run === lock.report.runId || desired.run === order.yields?.after) {
    return undefined;
  }
  if (owesMachine && desired.goal !== GONE) {
    // A newer run whose plan saw the old machine in place will not make the new one.
    const newer = await ordersOf(desired.run).get(store, order.id);
    if (newer && (!newer.spec || (newer.mend && newer.mend.kind !== 'replace'))) return undefined;
  }
  if (desired.goal !== order.wish) {
    const machineUnwanted = desired.goal === GONE;
    const what = machineUnwanted ? 'it destroyed' : 'something else of it';
    return new StepCancelled(`The newer run ${desired.run} wants ${what}.`, machineUnwanted);
  }
  // An abandoned run may wake long after a rerun has finished its job.
  if (signals.wasTakenOver && !(await activeRuns.get(store, desired.run))) {
    return new StepOutlived(`The newer run ${desired.run} has dealt with it.`);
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
  const hasChangeLeft = order.mend && !hasInstance(lock.report.progress);
  const asksTheSame =
    isListed &&
    newer.wish === order.wish &&
    (!hasChangeLeft || newer.mend?.kind === order.mend?.kind);
  if (asksTheSame) return undefined;
  const reason = `The newer run ${run} of its map does not ask for this.`;
  return new StepCancelled(reason, order.goal === 'create' && !isListed);
}

/**
 * A step resends the request that a dead process has left open, which may never have reached the
 * cloud. If that is a stop or a delete which this run may not begin, it is waited out instead, and
 * closed. Only a delete that took effect stays open, for the step to report.
 */
export async function withdrawUnwanted(context: StepContext): Promise<void> {
  const { lock, order } = context;
  const { record, report } = lock;
  const { restart } = record;
  const removal = record.intent?.purpose === 'remove' ? record.intent : undefined;
  if (!(removal || restart?.intent) || !(await whyUnwanted(context))) return;
  checkCredential(context);

  if (restart?.intent) {
    const { location } = restart.intent;
    const ref = { name: lock.target.name, location, incarnation: restart.machine };
    // A stale read that shows it running would cancel the debt of a start.
    if (await hasTakenEffect(lock, restart.intent)) await recordStopped(lock.driver, ref);
    restart.intent = undefined;
  }
  const chosen = order.destroy?.onlyAt ? order.found?.id : undefined;
  if (!removal || (await hasTakenEffect(lock, removal, chosen))) return;
  record.intent = undefined;
  // What was to be released with the machine stays with it.
  record.leftovers = record.leftovers.filter(({ madeBy }) => madeBy);
  report.note('An earlier request to remove it took no effect, and was not sent again.');
}
