import { useEffect, useMemo } from 'preact/hooks';
import { ACTION_KINDS, SWITCH_KINDS } from '../../base/run-words.ts';
import type { RunPlaybook } from '../../client/types.ts';
import type { RunSummaryJson } from '../api.ts';
import { useObserved, useSession } from '../session/hooks.ts';
import { ReadFailure } from '../session/read-failure.tsx';
import { Search, Shares, Tally } from '../ui/filters.tsx';
import { searchFor } from '../ui/format.ts';
import { Empty, Failure, Loading, Notice } from '../ui/notices.tsx';
import { Panel } from '../ui/panel.tsx';
import { useOpened, useParameter } from '../ui/route.ts';
import { Status } from '../ui/status.tsx';
import { Table } from '../ui/table.tsx';
import { ActionView } from './action.tsx';
import { columnsFor, wordsOf } from './columns.tsx';
import { RunControls } from './controls.tsx';
import { Heading } from './heading.tsx';
import { LiveRun, type RunRow } from './live-run.ts';
import { MachineSteps, PlaybookResults } from './details.tsx';
import { Relatives, UnusedAddresses } from './remarks.tsx';
import { batchesOf, Roll } from './roll.tsx';
import { outcomeOf } from './words.tsx';

export function RunPage({ id }: { id: string }) {
  const session = useSession();
  const live = useObserved(useMemo(() => new LiveRun(session, id), [session, id]));
  useEffect(() => live.watch(), [live]);
  const { run, machines, error, isUnknown } = live;
  const [first] = machines;
  if (run && [...ACTION_KINDS, ...SWITCH_KINDS].some((kind) => kind === run.action)) {
    return <ActionView run={run} machine={first} error={error} />;
  }
  if (run) return <RunView run={run} machines={machines} playbooks={run.playbooks} error={error} />;
  return (
    <div class="page">
      <section class="list">
        {isUnknown ? (
          <Empty title="No such run">
            {error?.message} <a href="#/runs">See all runs</a>
          </Empty>
        ) : (
          <Failure error={error} />
        )}
        {!error && <Loading>Reading the run</Loading>}
      </section>
    </div>
  );
}

interface RunViewProps {
  run: RunSummaryJson;
  machines: RunRow[];
  playbooks: RunPlaybook[];
  error: Error | undefined;
}

function RunView({ run, machines, playbooks, error }: RunViewProps) {
  const [search, setSearch] = useParameter('search');
  const [status, setStatus] = useParameter('status');
  const [opened, setOpened] = useOpened();
  const statuses = useMemo(() => machines.map(outcomeOf), [machines]);
  const batches = useMemo(() => batchesOf(machines), [machines]);
  const rows = useMemo(() => {
    const matches = searchFor(search, wordsOf);
    return machines.filter((row) => (!status || outcomeOf(row) === status) && matches(row));
  }, [machines, search, status]);

  const machine = machines.find(({ key }) => key === opened);
  const playbook = playbooks.find(({ name }) => `playbook:${name}` === opened);
  const failedPlaybook = playbooks.find((one) => one.status === 'failed');
  const close = () => setOpened('');

  return (
    <div class="page">
      <section class="list">
        <Heading run={run}>
          <RunControls run={run} machines={machines} />
        </Heading>
        <Relatives run={run} />
        <Shares among={statuses} />
        <Roll run={run} machines={machines} batches={batches} />
        <div class="remarks">
          <ReadFailure error={error} />
          {failedPlaybook && (
            <Notice tone="bad">
              <b>Playbook {failedPlaybook.name}:</b> {failedPlaybook.error?.split('\n')[0]}
            </Notice>
          )}
          <UnusedAddresses machines={machines} />
        </div>
        <div class="toolbar">
          <Search label="Search this run" value={search} onChange={setSearch} />
          <Tally label="Status" value={status} onChange={setStatus} among={statuses} />
          <div class="actions push">
            {playbooks.map(({ name, status }) => (
              <button key={name} onClick={() => setOpened(`playbook:${name}`)}>
                Playbook {name} <Status value={status} />
              </button>
            ))}
          </div>
        </div>
        <Table
          label="Machines of the run"
          columns={columnsFor(run, machines, batches)}
          rows={rows}
          filters={[search, status]}
          keyOf={({ key }) => key}
          onOpen={({ key }) => setOpened(key)}
        >
          <Empty title={machines.length > 0 ? 'No machine matches' : 'It has no machines'} />
        </Table>
      </section>
      {machine && (
        <Panel key={opened} title={machine.name} isWide onClose={close}>
          <MachineSteps run={run.id} machine={machine} batch={batches.get(machine.key)} />
        </Panel>
      )}
      {playbook && (
        <Panel key={opened} title={`Playbook ${playbook.name}`} isWide onClose={close}>
          <PlaybookResults run={run.id} playbook={playbook} />
        </Panel>
      )}
    </div>
  );
}
