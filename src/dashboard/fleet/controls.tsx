import { useState } from 'preact/hooks';
import { describeParts } from '../../base/plan-words.ts';
import type { MachineJson, PlanJson } from '../api.ts';
import { PlanQuestion } from '../plan/question.tsx';
import { useSession, useTask } from '../session/hooks.ts';
import { newIdempotencyKey } from '../session/session.ts';
import { Button } from '../ui/button.tsx';
import { Confirm } from '../ui/confirm.tsx';
import { Failure, Notice } from '../ui/notices.tsx';
import type { Fleet } from './fleet.ts';

const INTERRUPTIONS = {
  stop: { verb: 'Stop', effect: 'It stays stopped until it is started again.' },
  reboot: { verb: 'Reboot', effect: 'This can be a hard reset, with no shutdown.' },
};

export function MachineControls({ fleet, machine }: { fleet: Fleet; machine: MachineJson }) {
  const { name, state, stale, work, lost_on_stop: lost } = machine;
  const session = useSession();
  const [question, setQuestion] = useState<keyof typeof INTERRUPTIONS>();
  const denial = session.denial('Starting, stopping or destroying');
  if (denial) return <p class="muted">{denial}</p>;

  const isOff = stale !== null || work?.has_begun === true;
  return (
    <>
      <div class="actions">
        <Button
          isOff={isOff || state === 'running'}
          onClick={() => void fleet.switchPower(machine, 'start')}
        >
          Start
        </Button>
        <Button isOff={isOff || state === 'stopped'} onClick={() => setQuestion('stop')}>
          Stop
        </Button>
        <Button isOff={isOff || state !== 'running'} onClick={() => setQuestion('reboot')}>
          Reboot
        </Button>
        <Destroy machine={machine} />
      </div>
      {question && (
        <Confirm
          title={`${INTERRUPTIONS[question].verb} ${name}?`}
          verb={INTERRUPTIONS[question].verb}
          phrase={question === 'stop' && lost ? name : undefined}
          onConfirm={() => void fleet.switchPower(machine, question)}
          onClose={() => setQuestion(undefined)}
        >
          <p>{INTERRUPTIONS[question].effect}</p>
          {question === 'stop' && lost && (
            <Notice tone="warn">The data on its {describeParts(lost)} is lost.</Notice>
          )}
        </Confirm>
      )}
    </>
  );
}

/** Plans the destroy, asks about that plan, and holds the run to it. */
function Destroy({ machine: { name, provider, id, stale, work } }: { machine: MachineJson }) {
  const session = useSession();
  const task = useTask();
  const [plan, setPlan] = useState<PlanJson>();
  const request = { action: 'destroy', names: [`${provider}:${id}/${name}`] };

  async function propose() {
    const answer = await session.post<PlanJson>('v1/runs', { ...request, dry_run: true });
    const [first] = answer.actions;
    if (answer.actions.some(({ action }) => action === 'destroy')) setPlan(answer);
    else
      throw new Error(`It cannot be destroyed. ${first?.error?.message ?? 'It does not exist.'}`);
  }
  const start = ({ digest }: PlanJson) =>
    session.startRun('v1/runs', { ...request, plan_digest: digest }, newIdempotencyKey());

  return (
    <>
      <Button
        class="push"
        isOff={task.isBusy || stale !== null || work?.action === 'destroy'}
        onClick={() => task.run(propose)}
      >
        {task.isBusy ? 'Planning…' : 'Destroy'}
      </Button>
      <Failure error={task.error} />
      {plan && (
        <PlanQuestion
          plan={plan}
          onConfirm={() => task.run(() => start(plan))}
          onClose={() => setPlan(undefined)}
        />
      )}
    </>
  );
}
