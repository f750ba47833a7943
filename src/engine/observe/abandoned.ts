import type { Backend } from '../../store/backend.ts';
import type { AbandonedRun } from '../../plan/plan.ts';
import { hasEnded } from '../../store/records/run-state.ts';
import { resumesInFull } from '../schedule/abandonment.ts';
import { peekSignals } from '../schedule/signals.ts';
import { activeRuns, liveRuns, loadRun } from '../../store/records/runs.ts';

/** The unfinished runs that no process conducts, oldest first. */
export async function findAbandoned(backend: Backend): Promise<AbandonedRun[]> {
  const { store } = backend;
  const ids = await activeRuns.keys(store);
  if (ids.length === 0) return [];
  const live = await liveRuns(backend);

  const abandoned: AbandonedRun[] = [];
  for (const id of ids.filter((one) => !live.has(one)).sort()) {
    const [run, signals] = await Promise.all([loadRun(store, id), peekSignals(store, id)]);
    if (!run || run.finishedAt !== undefined) continue;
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
