import { withPlaybooks } from '../../app/api/playbook.ts';
import type { RunMachine } from '../../store/records/run-state.ts';
import type { ResultOptions } from '../../app/api/salt-results.ts';
import { isWork, type PlanView } from '../../app/api/plan.ts';
import { EXIT } from '../exit.ts';
import { catchInterrupt } from '../interrupts.ts';
import type { Result } from '../render/outputters/outputter.ts';
import { watchRun } from '../render/progress/watch.ts';
import type { Request } from '../service.ts';
import { sayWarning } from '../streams.ts';
import type { Invocation } from './invocation.ts';
import type { ResultWriter } from './output.ts';

/** What sets apart the modes that change something. */
export interface ChangeMode {
  request: Omit<Request, keyof Invocation['common']>;
  /** The text above the question. A mode without one does not ask. */
  planText?: (plan: PlanView) => string;
  /** Said when the run turns out to have no machine. */
  nothingFound?: string;
  result(machines: RunMachine[], options: ResultOptions): Result;
}

/** Plans, asks, runs and reports. Resolves to the exit status. */
export function apply(invocation: Invocation, change: ChangeMode): Promise<number> {
  const { service, common, assumeYes, output } = invocation;
  const planText = assumeYes ? undefined : change.planText;
  const isReviewed = planText !== undefined;
  return service.propose({ ...common, ...change.request, isReviewed }, async (proposal) => {
    const { plan } = proposal;
    for (const warning of plan.warnings) sayWarning(warning);
    if (planText && !(await isApproved(output, plan, planText(plan)))) {
      await output.result({});
      return EXIT.done;
    }

    const interrupt = catchInterrupt();
    // Even a plan with nothing to do is started, since it supersedes older unfinished runs.
    const started = await proposal.start({ isReliedOn: isReviewed });
    const run = await watchRun(started, interrupt);

    if (run.machines.length === 0 && change.nothingFound) await output.tell(change.nothingFound);
    if (!output.summaryIsEnough) {
      await output.result(withPlaybooks(change.result(run.machines, common), run));
    }
    if (interrupt.aborted) return EXIT.interrupted;
    return run.status === 'succeeded' ? EXIT.done : EXIT.failed;
  });
}

async function isApproved(
  output: ResultWriter,
  { actions, playbooks }: PlanView,
  text: string,
): Promise<boolean> {
  if (!actions.some(isWork) && playbooks.length === 0) return true;
  // The plan text has no place for these, and they bear on the answer.
  for (const { name, error } of actions) {
    if (error) sayWarning(`${name}: ${error.message}`);
  }
  return output.confirm(text);
}
