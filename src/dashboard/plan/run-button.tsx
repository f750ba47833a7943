import { useState } from 'preact/hooks';
import type { PlanJson, PlanAction } from '../api.ts';
import { useSession, useTask } from '../session/hooks.ts';
import { Button } from '../ui/button.tsx';
import { Confirm } from '../ui/confirm.tsx';
import { count, someOf } from '../ui/format.ts';
import { Failure, Notice } from '../ui/notices.tsx';
import { StakesList } from './stakes.tsx';

const IDLE: PlanAction['action'][] = ['keep', 'absent', 'blocked'];
const MOST_NAMES = 30;

interface RunButtonProps {
  review: { request: object; plan: PlanJson; key: string };
  onStarted: () => void;
}

/** Sends the reviewed request with the plan's digest, so the daemon refuses to do any more. */
export function RunButton({ review: { request, plan, key }, onStarted }: RunButtonProps) {
  const session = useSession();
  const task = useTask();
  const [isAsking, setAsking] = useState(false);
  const hasWork =
    plan.playbooks.length > 0 ||
    plan.actions.some(({ action, deploy_only }) => deploy_only || !IDLE.includes(action));
  if (!plan.digest || !hasWork) return null;

  const named = (kind: PlanAction['action']) =>
    plan.actions.filter(({ action }) => action === kind);
  const destroyed = named('destroy');
  const replaced = named('replace');
  const restarted = named('update').filter(({ drift }) =>
    drift.some(({ remedy }) => remedy === 'restart'),
  );
  const others = plan.actions.filter(
    (one) =>
      one.action !== 'destroy' &&
      one.action !== 'replace' &&
      (one.loses.length > 0 || restarted.includes(one)),
  );
  const lost = destroyed.length + replaced.length;

  const start = () =>
    task.run(async () => {
      await session.startRun('v1/runs', { ...request, plan_digest: plan.digest }, key);
      onStarted();
    });
  return (
    <>
      <Button
        class={lost > 0 ? 'danger push' : 'primary push'}
        isOff={task.isBusy}
        onClick={() => (lost + others.length > 0 ? setAsking(true) : start())}
      >
        {task.isBusy ? 'Starting…' : 'Run this plan'}
      </Button>
      <Failure error={task.error} />
      {isAsking && (
        <Confirm
          {...questionFor(lost, restarted.length)}
          phrase={lost > 0 ? `destroy ${lost}` : undefined}
          onConfirm={start}
          onClose={() => setAsking(false)}
        >
          <AffectedMachines of={destroyed}>Destroyed for good</AffectedMachines>
          <AffectedMachines of={replaced}>Destroyed, then built anew</AffectedMachines>
          <AffectedMachines of={restarted}>Stopped, changed and started</AffectedMachines>
          <StakesList of={[...destroyed, ...replaced, ...others]} />
          <div class="remarks">
            {plan.warnings.map((warning) => (
              <Notice key={warning} tone="warn">
                {warning}
              </Notice>
            ))}
          </div>
        </Confirm>
      )}
    </>
  );
}

function questionFor(lost: number, restarted: number) {
  if (lost > 0) return { title: `Destroy ${count(lost, 'machine')}?`, verb: 'Destroy and run' };
  if (restarted > 0) return { title: 'Restart machines?', verb: 'Restart and run' };
  return { title: 'Give these up?', verb: 'Give up and run' };
}

function AffectedMachines({ of, children }: { of: PlanAction[]; children: string }) {
  if (of.length === 0) return null;
  const names = of.map(({ name }) => name);
  return (
    <p>
      {children}: <b>{someOf(names, MOST_NAMES)}</b>
    </p>
  );
}
