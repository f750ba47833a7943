import type { RunSummaryJson } from '../api.ts';
import { useResource } from '../session/hooks.ts';
import { ReadFailure } from '../session/read-failure.tsx';
import { Search } from '../ui/filters.tsx';
import { briefly, count, duration, searchFor } from '../ui/format.ts';
import { Empty, Loading } from '../ui/notices.tsx';
import { useParameter } from '../ui/route.ts';
import { Table, type Column } from '../ui/table.tsx';
import { countsOf, RunStatus, titleOf } from './words.tsx';

/** The most that the API gives at once. */
const MOST_RUNS = 1000;

const COLUMNS: Column<RunSummaryJson>[] = [
  { title: 'Request', width: 4, text: titleOf },
  {
    title: 'Status',
    width: 1,
    least: 90,
    text: (run) => run.status,
    draw: (run) => <RunStatus run={run} />,
  },
  { title: 'Machines', width: 5, from: 'medium', text: countsOf },
  {
    title: 'Started',
    width: 2.5,
    text: (run) => run.created_at,
    draw: (run) => briefly(run.created_at),
  },
  { title: 'By', width: 2, from: 'medium', text: (run) => run.requested_by },
  {
    title: 'Took',
    width: 1.8,
    from: 'wide',
    text: (run) =>
      String(Date.parse(run.finished_at ?? run.created_at) - Date.parse(run.created_at)),
    draw: (run) => run.finished_at && duration(run.created_at, run.finished_at),
  },
  { title: 'Id', width: 3, from: 'wide', isCode: true, text: (run) => run.id },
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
