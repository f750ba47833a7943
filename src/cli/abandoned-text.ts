import type { PlanView } from '../engine/plan-view.ts';
import { someOf } from '../plan/wording.ts';
import { clip } from './text.ts';

type AbandonedRun = PlanView['abandoned_runs'][number];

/** Two lines for each. An older daemon's plan does not have the field. */
export function describeAbandoned({ abandoned_runs: runs = [] }: Partial<PlanView>): string[] {
  return runs
    .flatMap((run) => {
      const { id, subject, requested_by, created_at, unfinished } = run;
      const left = unfinished.length > 0 ? ` before it had finished ${someOf(unfinished)}` : '';
      const asked = `${subject}, by ${requested_by} on ${created_at.slice(0, 10)}`;
      return [`Run ${id} (${asked}) was abandoned${left}.`, fateOf(run)];
    })
    .map((line) => clip(line, Infinity));
}

function fateOf({ superseded_by: newer, resumes }: AbandonedRun): string {
  if (newer !== null) return `Run ${newer} has superseded it.`;
  return resumes
    ? 'A daemon or worker that takes it over before it has been idle for an hour finishes it.'
    : 'A daemon or worker that takes it over begins no destroy, replacement or restart.';
}
