/**
 * A run is abandoned when nobody stands behind it any more. Such a run still creates machines and
 * settles what was in flight, but takes no machine down: the files that it was planned from may
 * have changed since.
 */
import { ageOf } from '../../base/clock.ts';
import { coversAll, type Scope } from '../../base/scope.ts';
import type { AbandonedRun } from '../../plan/plan.ts';
import type { Backend } from '../../store/backend.ts';
import { hasEnded, type RunSummary } from '../../store/records/run-state.ts';
import { activeRuns, liveRuns, loadRun, runLease } from '../../store/records/runs.ts';
import { peekSignals, type RunSignals } from './signals.ts';

const LONGEST_IDLE_MS = 60 * 60 * 1000;
const ACTIVITY_EVERY_MS = 60_000;

const ADVICE = 'Check the plan, and ask again if that is still wanted.';
const PROCESS_GONE = `The process that asked for the run is gone, so the machine was spared. ${ADVICE}`;
const IDLE = `The run stood idle for over an hour, so the machine was spared. ${ADVICE}`;

/** Version 0.1.0 did not record whether a run is detached, but its commands sign as `user@host`. */
function isDetached({ isDetached: recorded, requestedBy }: RunSummary): boolean {
  return recorded ?? !(requestedBy.includes('@') || requestedBy === 'reconciler');
}

function hasLapsed({ createdAt }: RunSummary, { activity }: Pick<RunSignals, 'activity'>): boolean {
  return activity?.hasLapsed === true || ageOf(activity?.at ?? createdAt) > LONGEST_IDLE_MS;
}

/**
 * Tells whether a process that took the run over now would begin its destroys, replacements and
 * restarts.
 */
function resumesInFull(summary: RunSummary, signals: Pick<RunSignals, 'activity'>): boolean {
  return isDetached(summary) && !hasLapsed(summary, signals);
}

/** Records that work is being done for the run. Work after an idle hour does not make up for it. */
export async function noteActivity(summary: RunSummary, signals: RunSignals): Promise<void> {
  if (ageOf(signals.activity?.at ?? summary.createdAt) < ACTIVITY_EVERY_MS) return;
  await signals.recordActivity({ at: Date.now(), hasLapsed: hasLapsed(summary, signals) });
}

/** Explains why the run may take no machine down, as the store has it now. */
export async function whyAbandoned(
  { leases }: Backend,
  summary: RunSummary,
  signals: RunSignals,
): Promise<string | undefined> {
  // A takeover is marked before its lease is taken, so the lease has to be read before the mark.
  const [isScheduled] = await leases.held([runLease(summary.id)]);
  await signals.refresh();
  const hasItsProcess = !signals.wasTakenOver && (signals.isSubmittedHere || isScheduled);
  if (!hasItsProcess && !isDetached(summary)) return PROCESS_GONE;
  return hasLapsed(summary, signals) ? IDLE : undefined;
}

/** Finds the unfinished runs that no process schedules, oldest first. */
export async function findAbandoned(backend: Backend, scope?: Scope): Promise<AbandonedRun[]> {
  const { store } = backend;
  const ids = await activeRuns.keys(store);
  if (ids.length === 0) return [];
  const live = await liveRuns(backend);

  const abandoned: AbandonedRun[] = [];
  for (const id of ids.filter((one) => !live.has(one)).sort()) {
    const [run, signals] = await Promise.all([loadRun(store, id), peekSignals(store, id)]);
    if (!run || run.finishedAt !== undefined || !coversAll(scope, run.maps)) continue;
    const { subject, requestedBy, createdAt, machines } = run;
    const { supersededBy, isCancelled } = signals;
    abandoned.push({
      id,
      subject,
      requestedBy,
      createdAt,
      unfinished: machines.filter((one) => !hasEnded(one)).map(({ target }) => target.name),
      supersededBy,
      resumes: !isCancelled && supersededBy === undefined && resumesInFull(run, signals),
    });
  }
  return abandoned;
}
