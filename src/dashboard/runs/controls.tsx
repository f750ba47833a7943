import type { ComponentChild } from 'preact';
import { useState } from 'preact/hooks';
import type { RunMachine } from '../../client/types.ts';
import { path, type RunSummaryJson } from '../api.ts';
import { StakesList } from '../plan/stakes.tsx';
import { useSession, useTask } from '../session/hooks.ts';
import { newIdempotencyKey } from '../session/session.ts';
import { Button } from '../ui/button.tsx';
import { Confirm } from '../ui/confirm.tsx';
import { count } from '../ui/format.ts';
import { Failure } from '../ui/notices.tsx';

const UNSUCCESSFUL = ['failed', 'skipped', 'cancelled'];

interface ControlProps {
  run: RunSummaryJson;
  machines: RunMachine[];
}

export function RunControls({ run, machines }: ControlProps) {
  const session = useSession();
  const offer = (control: ComponentChild, denial: string | undefined) =>
    denial ? <span class="muted push">{denial}</span> : control;
  if (run.finished_at === null) return offer(<Cancel run={run} />, session.denial('Cancelling'));
  if (run.status === 'succeeded') return null;
  if (run.completed_by) {
    return (
      <a class="push" href={path`#/runs/${run.completed_by}`}>
        See the retry that succeeded
      </a>
    );
  }

  const left = machines.filter(({ status }) => UNSUCCESSFUL.includes(status));
  // The daemon retries neither a modification nor a playbook.
  if (run.mends || left.length === 0) return <PlanAgain run={run} />;
  const hasPruned = run.action === 'create' && left.some(({ action }) => action === 'destroy');
  const denial = session.denial('Retrying', hasPruned ? 'admin' : 'provision');
  return offer(<Retry run={run} left={left} />, denial);
}

/** The link leads to the run's own map, or there is none. */
function PlanAgain({ run: { id, subject, map_name = '', options = [] } }: { run: RunSummaryJson }) {
  if (!map_name && subject !== 'posted map') {
    return <span class="muted push">To go on, repeat its command or request.</span>;
  }
  return (
    <a class="push" href={path`#/plan?run=${id}&map=${map_name}&with=${options.join(' ')}`}>
      Plan the map again
    </a>
  );
}

function Cancel({ run }: { run: RunSummaryJson }) {
  const session = useSession();
  const task = useTask();
  const [isAsking, setAsking] = useState(false);
  const [isSent, setSent] = useState(false);
  const cancel = async () => {
    await session.post(path`v1/runs/${run.id}/cancel`);
    setSent(true);
  };
  return (
    <>
      <Button class="push" isOff={task.isBusy || isSent} onClick={() => setAsking(true)}>
        {isSent ? 'Cancelling…' : 'Cancel run'}
      </Button>
      <Failure error={task.error} />
      {isAsking && (
        <Confirm
          title="Cancel this run?"
          verb="Cancel run"
          onConfirm={() => task.run(cancel)}
          onClose={() => setAsking(false)}
        >
          <p>Nothing more starts. What has been sent to the cloud is seen to its end.</p>
        </Confirm>
      )}
    </>
  );
}

function Retry({ run, left }: { run: RunSummaryJson; left: RunMachine[] }) {
  const session = useSession();
  const task = useTask();
  const [isAsking, setAsking] = useState(false);
  const [key] = useState(newIdempotencyKey);
  const retry = () => session.startRun(path`v1/runs/${run.id}/retry`, {}, key);

  const names = left.map(({ name }) => name);
  const toDestroy = left.filter(({ action }) => action === 'destroy').map(({ name }) => name);
  return (
    <>
      <Button class="push" isOff={task.isBusy} onClick={() => setAsking(true)}>
        {task.isBusy ? 'Planning…' : 'Retry'}
      </Button>
      <Failure error={task.error} />
      {isAsking && (
        <Confirm
          title="Retry this run?"
          verb="Retry"
          isHarmless={toDestroy.length === 0}
          phrase={toDestroy.length > 0 ? `destroy ${toDestroy.length}` : undefined}
          onConfirm={() => task.run(retry)}
          onClose={() => setAsking(false)}
        >
          <p class="names">
            A new run takes up what did not succeed, as it was asked for: {names.join(', ')}
          </p>
          {toDestroy.length > 0 && (
            <p class="names">
              It tries again to destroy {count(toDestroy.length, 'machine')}:{' '}
              <b>{toDestroy.join(', ')}</b>
            </p>
          )}
          <StakesList of={left} />
        </Confirm>
      )}
    </>
  );
}
