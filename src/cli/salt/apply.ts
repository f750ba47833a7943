import { isWork, type PlanView } from '../../app/api/plan.ts';
import { machinesOf, type MachineWithId } from '../../app/api/run.ts';
import { withPlaybooks } from '../../app/api/salt-results.ts';
import type { PlanRequest } from '../../app/runs/request.ts';
import { EXIT } from '../exit.ts';
import { catchInterrupt } from '../interrupts.ts';
import type { Result } from '../render/outputters/outputter.ts';
import { watchRun } from '../render/progress/watch.ts';
import { sayWarning } from '../streams.ts';
import type { Invocation } from './invocation.ts';
import type { ResultWriter } from './output.ts';

/** What differs between the modes that start a run, such as `-m` and `-d`. */
export interface ChangeMode {
  request: Omit<PlanRequest, keyof Invocation['common'] | 'names'>;
  /** Gives the text above the question. A mode without one does not ask. */
  planText?: (plan: PlanView) => string;
  /** The command says this if the run turns out to have no machine. */
  nothingFound?: string;
  result(machines: MachineWithId[]): Result;
}

/** Plans, asks, runs and reports. Resolves to the exit status. */
export function apply(invocation: Invocation, change: ChangeMode): Promise<number> {
  const { service, common, names, assumeYes, output } = invocation;
  const planText = assumeYes ? undefined : change.planText;
  const isReviewed = planText !== undefined;
  const request = { ...common, ...change.request, names: names.length > 0 ? names : undefined };
  return service.propose({ ...request, is_reviewed: isReviewed }, async (proposal) => {
    const { plan } = proposal;
    for (const warning of plan.warnings) sayWarning(warning);
    if (planText && !(await isApproved(output, plan, planText(plan)))) {
      await output.result({});
      return EXIT.done;
    }

    const interrupt = catchInterrupt();
    // Even a plan with nothing to do is started, since it supersedes older unfinished runs.
    const started = await proposal.start({ isReliedOn: isReviewed });
    const run = await watchRun(started, interrupt, {
      echoesDeploys: !common.parallel,
      withDeployArgs: common.show_deploy_args,
    });
    const machines = machinesOf(run);

    if (machines.length === 0 && change.nothingFound) await output.tell(change.nothingFound);
    if (!output.summaryIsEnough) {
      await output.result(withPlaybooks(change.result(machines), run));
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
