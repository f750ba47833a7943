import { useEffect, useState } from 'preact/hooks';
import type { CloudNode } from '../../client/types.ts';
import { path, type History, type MachineJson } from '../api.ts';
import { outcomeOf } from '../runs/words.tsx';
import { useResource } from '../session/hooks.ts';
import { moment } from '../ui/format.ts';
import { Failure, Fault, Loading, Notice } from '../ui/notices.tsx';
import { Facts, Panel } from '../ui/panel.tsx';
import { Status } from '../ui/status.tsx';
import { MachineControls } from './controls.tsx';
import { keyOf, pathOf, type Fleet } from './fleet.ts';
import {
  addressesOf,
  describeFailure,
  describeWork,
  labelsOf,
  seenStateOf,
  stateOf,
} from './words.ts';

interface MachinePanelProps {
  fleet: Fleet;
  machine: MachineJson;
  onClose: () => void;
}

export function MachinePanel({ fleet, machine, onClose }: MachinePanelProps) {
  // A question about one machine must not pass to another that takes its name.
  const key = machine.id && keyOf(machine);
  return (
    <Panel title={machine.name} onClose={onClose}>
      {key && <MachineControls key={`controls ${key}`} fleet={fleet} machine={machine} />}
      <Conditions machine={machine} />
      <Facts
        of={{
          State: <Status value={stateOf(machine)} />,
          'Public IP': addressesOf(machine, 'public_ips'),
          'Private IP': addressesOf(machine, 'private_ips'),
          Provider: `${machine.provider} (${machine.driver})`,
          Location: machine.location,
          Size: machine.size,
          Image: machine.image,
          Profile: machine.profile,
          Map: machine.map_id,
          Managed: machine.managed ? 'by cloudctl' : 'no',
          Labels: labelsOf(machine).join('\n'),
          Id: machine.id,
        }}
      />
      <h3>History</h3>
      <Story name={machine.name} news={machine.work?.run ?? machine.failure?.at} />
      {key && <CloudDetails key={`details ${key}`} machine={machine} />}
    </Panel>
  );
}

function Conditions({ machine }: { machine: MachineJson }) {
  const { state, stale, work, failure, not_ready, unknown, found_missing_at: foundAt } = machine;
  return (
    <>
      {failure && <Fault message={describeFailure(failure)} />}
      {work && (
        <Notice tone="busy">
          {describeWork(work)} {work.run && <a href={path`#/runs/${work.run}`}>See its steps</a>}
        </Notice>
      )}
      {stale && (
        <Notice tone="warn">
          <b>
            It was last seen {seenStateOf(machine)} on {moment(stale.seen_at)}.
          </b>{' '}
          {stale.reason}
        </Notice>
      )}
      {foundAt && <Notice tone="warn">Its map found it missing on {moment(foundAt)}.</Notice>}
      {state === 'missing' && !foundAt && !stale && !work && (
        <Notice tone="warn">A reconciled map lists it, and the cloud does not have it.</Notice>
      )}
      {not_ready && (
        <Notice tone="warn">
          It is not in service: it has {not_ready === 'new' ? 'never been ready' : 'been drained'}.
        </Notice>
      )}
      {unknown.state && <Notice tone="warn">Its state is unknown: {unknown.state}</Notice>}
      {unknown.addresses && (
        <Notice tone="warn">Its addresses are unknown: {unknown.addresses}</Notice>
      )}
    </>
  );
}

/** The cloud is asked each time that this is opened. */
function CloudDetails({ machine }: { machine: MachineJson }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>All that the cloud says</summary>
      {isOpen && <Extra route={pathOf(machine)} />}
    </details>
  );
}

function Extra({ route }: { route: string }) {
  const { value, error, reload } = useResource<CloudNode>(route, { isFinal: () => true });
  if (error) return <Failure error={error} onRetry={reload} />;
  if (!value) return <Loading>Asking the cloud</Loading>;
  return <pre>{JSON.stringify(value.extra, null, 2)}</pre>;
}

/** An action that fails raises no event, so new work or a new failure has it read again. */
function Story({ name, news }: { name: string; news?: string }) {
  const { value, error, reload } = useResource<History>(path`v1/machines/${name}/history`, {
    on: ({ data }) => data.name === name,
  });
  useEffect(reload, [news]);
  if (error) return <Failure error={error} onRetry={reload} />;
  if (!value) return <Loading>Reading its history</Loading>;
  if (value.history.length === 0) return <p class="muted">No kept run has touched it.</p>;
  return (
    <ol class="steps">
      {value.history.toReversed().map(({ run, machine }) => (
        <li key={run.id}>
          <a href={path`#/runs/${run.id}?search=${name}`}>{moment(run.created_at)}</a>
          <span>
            <Status value={outcomeOf(machine)} /> <span class="muted">by {run.requested_by}</span>{' '}
            {machine.error?.message.split('\n')[0]}
          </span>
        </li>
      ))}
    </ol>
  );
}
