import type { RunSummaryJson } from '../api.ts';
import { useResource } from '../session/hooks.ts';
import { ReadFailure } from '../session/read-failure.tsx';
import type { Column } from '../ui/columns.ts';
import { Search } from '../ui/filters.tsx';
import { briefly, count, duration, searchFor } from '../ui/format.ts';
import { Empty, Loading } from '../ui/notices.tsx';
import { useParameter } from '../ui/route.ts';
import { Table } from '../ui/table.tsx';
import { countsOf, RunStatus, titleOf } from './words.tsx';

/** The most that the API gives at once. */
const MOST_RUNS = 1000;

const COLUMNS: Column<RunSummaryJson>[] = [
  { title: 'Request', text: titleOf },
  { title: 'Status', text: (run) => run.status, draw: (run) => <RunStatus run={run} /> },
  { title: 'Machines', kind: 'prose', text: countsOf },
  {
    title: 'Started',
    text: (run) => briefly(run.created_at),
    sortKey: (run) => run.created_at,
  },
  { title: 'By', priority: 'medium', text: (run) => run.requested_by },
  {
    title: 'Took',
    priority: 'low',
    text: (run) => (run.finished_at ? duration(run.created_at, run.finished_at) : ''),
    sortKey: (run) =>
      String(Date.parse(run.finished_at ?? run.created_at) - Date.parse(run.created_at)),
  },
  { title: 'Id', priority: 'low', kind: 'code', text: (run) => run.id },
];

const wordsOf = (run: RunSummaryJson) =>
  [titleOf(run), run.status, countsOf(run), run.requested_by, run.id].join(' ');

export function RunList() {
  const [search, setSearch] = useParameter('search');
  const { value, error, reload } = useResource<{ runs: RunSummaryJson[]; next: string | null }>(
    `v1/runs?limit=${MOST_RUNS}`,
    { on: ({ tag }) => tag.startsWith('cloudctl/run/'), everyMs: 30_000 },
  );
  const runs = value?.runs ?? [];
  const rows = runs.filter(searchFor(search, wordsOf));
  return (
    <div class="page">
      <section class="list">
        <div class="toolbar">
          <h1>Runs</h1>
          <Search label="Search runs" value={search} onChange={setSearch} />
          <span class="muted push">
            {value?.next && 'The newest '}
            {value && count(runs.length, 'run')}
          </span>
        </div>
        <ReadFailure error={error} onRetry={reload} />
        <Table
          label="Runs"
          columns={COLUMNS}
          rows={rows}
          filters={[search]}
          keyOf={({ id }) => id}
          onOpen={({ id }) => (location.hash = `#/runs/${id}`)}
        >
          {!value && !error && <Loading>Reading the runs</Loading>}
          {!value && error && <Empty title="The runs are unknown">They could not be read.</Empty>}
          {runs.length > 0 && <Empty title="No run matches">Try fewer words.</Empty>}
          {value && runs.length === 0 && (
            <Empty title="No runs yet">
              <a href="#/plan">Plan a map</a> to start one.
            </Empty>
          )}
        </Table>
      </section>
    </div>
  );
}
