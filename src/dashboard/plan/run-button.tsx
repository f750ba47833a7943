import { useState } from 'preact/hooks';
import type { PlanJson, PlanAction } from '../api.ts';
import { useSession, useTask } from '../session/hooks.ts';
import { Button } from '../ui/button.tsx';
import { Failure } from '../ui/notices.tsx';
import { destroyedBy, needsQuestion, PlanQuestion } from './question.tsx';

const IDLE: PlanAction['action'][] = ['keep', 'absent', 'blocked'];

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

  const start = () =>
    task.run(async () => {
      await session.startRun('v1/runs', { ...request, plan_digest: plan.digest }, key);
      onStarted();
    });
  return (
    <>
      <Button
        class={destroyedBy(plan).length > 0 ? 'danger push' : 'primary push'}
        isOff={task.isBusy}
        onClick={() => (needsQuestion(plan) ? setAsking(true) : start())}
      >
        {task.isBusy ? 'Starting…' : 'Run this plan'}
      </Button>
      <Failure error={task.error} />
      {isAsking && <PlanQuestion plan={plan} onConfirm={start} onClose={() => setAsking(false)} />}
    </>
  );
}
