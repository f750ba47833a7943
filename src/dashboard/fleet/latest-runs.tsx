import type { RunSummaryJson } from '../api.ts';
import { countsOf, RunStatus, titleOf } from '../runs/words.tsx';
import { useResource } from '../session/hooks.ts';
import { briefly } from '../ui/format.ts';

/** The newest run, and any earlier one that is still going. */
export function LatestRuns() {
  const { value } = useResource<{ runs: RunSummaryJson[] }>('v1/runs', {
    on: ({ tag }) => tag.startsWith('cloudctl/run/'),
    everyMs: 30_000,
  });
  const runs = value?.runs.filter((run, index) => index === 0 || !run.finished_at) ?? [];
  if (runs.length === 0) return null;
  return (
    <ul class="strip" aria-label="Latest runs">
      {runs.map((run) => (
        <li key={run.id}>
          <a href={`#/runs/${run.id}`}>{titleOf(run)}</a>
          <RunStatus run={run} />
          <span class="muted remark">
            {countsOf(run)}
            <span class="wide-only"> · {briefly(run.created_at)}</span>
          </span>
        </li>
      ))}
    </ul>
  );
}
