/** How a step takes its machine out of service, and brings it back if it survives after all. */
import { messageOf } from '../../base/errors.ts';
import { describeParts } from '../../base/plan-words.ts';
import type { LifecycleSettings } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { isSamePart } from '../../drivers/contract/parts.ts';
import { hookMarkOf } from '../../plan/drain.ts';
import { whyForeign } from '../../plan/drift.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { desiredStates, GONE } from '../../store/records/ledger.ts';
import { lifecycleRecords } from '../../store/records/lifecycles.ts';
import { activeRuns } from '../../store/records/runs.ts';
import type { Reason } from '../lifecycle/commands.ts';
import { recordOf } from '../lifecycle/sources.ts';
import type { LifecycleSubject } from '../lifecycle/subject.ts';
import { isInterruption, StepCancelled, StepFailure } from '../machine/errors.ts';
import { amend } from '../machine/intents.ts';
import { locateMachine, readAgain } from '../machine/settle.ts';
import { mustLeaveBalancers } from './balancers.ts';
import { checkStillWanted, whyTooLate, type SpecContext, type StepContext } from './context.ts';
import { reachGiver } from './moves.ts';

type DrainContext = StepContext & Partial<Pick<SpecContext, 'spec'>>;

/**
 * Takes the machine out of service, and resolves to it as it is then. `check` makes the checks that
 * would otherwise refuse only afterwards. It is not called for a machine with nothing to drain.
 */
export async function drainFirst(
  context: DrainContext,
  machine: Machine,
  reason: Reason,
  check?: () => Promise<void>,
): Promise<Machine> {
  const { lock, order, spec } = context;
  if (reason === 'restart' && machine.state === 'stopped') return machine;
  if (reason === 'restart' && !order.mend?.heals) checkLossesPlanned(context, machine);
  checkHooksPlanned(context, machine);
  const lateness = machine.state === 'running' && !machine.notReady && whyTooLate(context);
  if (lateness) throw lateness;
  await context.keepPlace(context);
  const subject = subjectToDrain(context, machine, reason);
  const isGated = subject.lifecycle ?? spec?.lifecycle ?? spec?.awaitsPlaybooks;
  if (!isGated && !(await mustLeaveBalancers({ lock, spec: subject }, machine, reason)))
    return machine;

  await check?.();
  if (order.goal === 'destroy') await rememberForRetry(context, machine);
  const { drain } = await import('../lifecycle/drain.ts');
  // A hook can take long, and much can be asked of the machine meanwhile.
  const checkWanted = () => checkStillWanted(context);
  const reachable = await reachGiver(subject);
  await drain({ ...reachable, checkWanted }, { skips: order.drain?.skips });
  await checkWanted();
  return readAgain(lock, machine);
}

/** The machine may have been started since the plan, and have put data where a stop discards it. */
function checkLossesPlanned({ order }: StepContext, { lostOnStop = [] }: Machine): void {
  const listed = order.stakes?.loses ?? [];
  const unlisted = lostOnStop.filter((part) => !listed.some((one) => isSamePart(one, part)));
  if (unlisted.length === 0) return;
  const message = `It was left alone, because a stop would lose what the plan did not list: ${describeParts(unlisted)}. Plan again.`;
  throw new StepFailure({ kind: 'conflict', message });
}

function checkHooksPlanned({ order }: StepContext, { hooksFrom = 'none' }: Machine): void {
  if (order.goal !== 'destroy' || order.drain || hooksFrom === 'none') return;
  const message = 'It has hooks that the plan did not know of, so it was left alone. Plan again.';
  throw new StepFailure({ kind: 'conflict', message });
}

/** A retry has no map, and must not take a machine whose hook has failed for one without hooks. */
async function rememberForRetry({ lock, order }: StepContext, machine: Machine): Promise<void> {
  const settings = order.drain?.settings;
  if (!settings?.body.lifecycle?.beforeStop.length) return;
  const id = incarnationOf(machine);
  const stored = await lifecycleRecords.get(lock.backend.store, lock.key);
  if (stored?.machine === id && stored.hooksFrom !== undefined) return;
  const record = { machine: id, hooksFrom: 'entry', isOwn: true, settings } as const;
  lock.saveAlso(lifecycleRecords.put(lock.key, record));
}

function subjectToDrain(context: DrainContext, machine: Machine, reason: Reason): LifecycleSubject {
  const { lock, order, clouds, signals, commands, spec } = context;
  const { configuration, sealer } = clouds;
  const stored = order.drain?.settings;
  const settings: Partial<LifecycleSettings> =
    (stored ? sealer.revealLifecycle(stored, configuration) : spec) ?? {};
  const own = [...(settings.secrets ?? []), ...(spec?.secrets ?? [])].map(({ value }) => value);
  return {
    lock,
    clouds,
    machine,
    lifecycle: settings.lifecycle,
    loadBalancers: settings.loadBalancers,
    reason,
    secrets: [...own, ...configuration.listSecrets()],
    logName: order.id,
    signal: signals.cancellation,
    runOnScheduler: commands.runnerFor({
      asker: order.id,
      order: order.id,
      source: stored ? 'drain' : 'spec',
    }),
  };
}

/**
 * After a destroy that has failed or been cancelled, brings the machine that it drained back into
 * service. Resolves to what the step's result is to say of that.
 */
export async function undoDrain(context: StepContext, error: unknown): Promise<string | undefined> {
  const { lock, order, signals } = context;
  const { record, report } = lock;
  if (!report.progress.isOwedService || record.intent) return undefined;
  if (signals.refusalOf(order.target) || (await isLeftToNewerDestroy(context))) return undefined;
  try {
    const machine = await locateMachine(lock, [order.found?.location]);
    const isOut = machine?.notReady === 'drained' || machine?.managed === false;
    if (machine?.state !== 'running' || !isOut) return undefined;
    const { enterService } = await import('../lifecycle/enter.ts');
    // Whoever cancels a destroy wants the machine back, so only a later cancel ends this.
    const signal = error instanceof StepCancelled ? undefined : signals.cancellation;
    // Like an action, a destroy may know only the profile's load balancers, and changes no membership.
    const subject = await reachGiver(subjectToDrain(context, machine, 'restore'));
    await enterService({ ...subject, signal, loadBalancers: undefined });
    return 'It is back in service.';
  } catch (failure) {
    if (isInterruption(failure)) throw failure;
    report.warn(
      `It stays drained until "-a start" or the next run of its map. ${messageOf(failure)}`,
    );
    return undefined;
  }
}

async function isLeftToNewerDestroy({ lock, order }: StepContext): Promise<boolean> {
  const { store } = lock.backend;
  const desired = await desiredStates.get(store, lock.key);
  const isOfOthers = desired?.run !== lock.report.runId && desired?.run !== order.yields?.after;
  return (
    desired?.goal === GONE && isOfOthers && (await activeRuns.get(store, desired.run)) === true
  );
}

/** Brings the store's record and the machine's mark in line with the files. Only its own map may. */
export async function keepHooksCurrent(
  { lock, spec, clouds }: SpecContext,
  machine: Machine,
  { isNew = false } = {},
): Promise<void> {
  if (clouds.isEmulated || (!isNew && (spec.isPosted || whyForeign(machine, spec)))) return;
  const record = recordOf(clouds, spec, machine);
  if (record) lock.saveAlso(lifecycleRecords.put(lock.key, record));
  else if (!isNew) lock.saveAlso(lifecycleRecords.delete(lock.key));

  const hooksFrom = hookMarkOf(spec, machine);
  if (hooksFrom === machine.hooksFrom) return;
  await amend(lock, machine, 'mark hooks', async (write) =>
    lock.driver.setMarks?.(machine, { hooksFrom: hooksFrom ?? null }, write),
  );
}
