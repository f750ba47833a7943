import { hostname, userInfo } from 'node:os';
import type { Engine } from '../../engine/engine.ts';
import { RefusedError } from '../../engine/errors.ts';
import type { RunMachine } from '../../engine/run.ts';
import type { Plan } from '../../plan/plan.ts';
import { EXIT, Exit } from '../exit.ts';
import { withForwardingEngine } from '../forwarding.ts';
import { catchInterrupt } from '../interrupts.ts';
import type { Result } from '../outputters/outputter.ts';
import { watchRun } from '../progress/watch.ts';
import { sayWarning } from '../streams.ts';
import type { Invocation } from './invocation.ts';

/** What sets apart the modes that change something. */
export interface Change {
  subject: string;
  mapId?: string;
  plan(engine: Engine): Promise<Plan>;
  /** The text above the question. A mode without one does not ask. */
  planText?: (plan: Plan) => string;
  /** Said when the run turns out to have no machine. */
  nothingFound?: string;
  result(machines: RunMachine[]): Result;
}

/** Plans, asks, runs and reports. Resolves to the exit status. */
export function apply(invocation: Invocation, change: Change): Promise<number> {
  const { configuration, output } = invocation;
  return withForwardingEngine(invocation, async (engine) => {
    const plan = await change.plan(engine).catch(explainRefusal);
    for (const warning of plan.warnings) sayWarning(warning);
    if (!(await isApproved(invocation, change, plan))) {
      await output.result({});
      return EXIT.done;
    }

    const interrupt = catchInterrupt();
    // Even a plan with nothing to do is submitted, since it supersedes older unfinished runs.
    const submitted = await engine.submit(plan, {
      requestedBy: whoAmI(),
      subject: change.subject,
      mapId: change.mapId,
      parallel: invocation.parallel,
      poolSize: configuration.main.poolSize,
    });
    const run = await watchRun(engine, submitted, interrupt);

    if (run.machines.length === 0 && change.nothingFound) await output.tell(change.nothingFound);
    if (!output.summaryIsEnough) await output.result(change.result(run.machines));
    if (interrupt.aborted) return EXIT.interrupted;
    return run.status === 'succeeded' ? EXIT.done : EXIT.failed;
  });
}

function explainRefusal(error: unknown): never {
  if (!(error instanceof RefusedError)) throw error;
  throw new Exit(error.blame === 'request' ? EXIT.badInput : EXIT.failed, error.message);
}

async function isApproved(invocation: Invocation, change: Change, plan: Plan): Promise<boolean> {
  const changes = plan.actions.some(({ kind }) => kind === 'create' || kind === 'destroy');
  if (invocation.assumeYes || !change.planText || !changes) return true;
  // The plan text has no place for these, and they bear on the answer.
  for (const action of plan.actions) {
    if (action.kind === 'blocked') sayWarning(`${action.target.name}: ${action.failure.message}`);
  }
  return invocation.output.confirm(change.planText(plan));
}

function whoAmI(): string {
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    // A container may run under a user id that has no name.
    return `${process.getuid?.() ?? 'unknown'}@${hostname()}`;
  }
}
