import { messageOf } from '../../base/errors.ts';
import { DriverError, isFailure } from '../../drivers/contract/errors.ts';
import { splitAtOutput } from '../../events/confidential.ts';
import type { Failure } from '../../plan/plan.ts';
import type { Backend, Consumer, Lease, Task, TaskQueue } from '../../store/backend.ts';
import { BackendError } from '../../store/errors.ts';
import { hasEnded, isLeftDrained } from '../../store/records/run-state.ts';
import {
  ordersOf,
  progressOf,
  runSummaries,
  taskLease,
  untouched,
  type MachineOrder,
} from '../../store/records/runs.ts';
import { keepPlace } from '../budget/of-run.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { DeployKit } from '../deploy/kit.ts';
import { CommandRunners } from '../lifecycle/runners.ts';
import {
  isInterruption,
  RUN_CANCELLED,
  StepCancelled,
  StepFailure,
  StepOutlived,
} from '../machine/errors.ts';
import { sweep } from '../machine/leftovers.ts';
import { MachineLock, waitForLease } from '../machine/lock.ts';
import { MachineReport } from '../machine/report.ts';
import { settleMachine } from '../machine/settle.ts';
import { FactSheets } from '../run/fact-sheets.ts';
import { RunSignals } from '../run/signals.ts';
import { bringBack } from '../steps/bring-back.ts';
import { withdrawUnwanted, type StepContext } from '../steps/context.ts';
import { recallKept } from '../steps/kept.ts';
import { hasVacated } from '../steps/partners.ts';
import { closeReplacement } from '../steps/predecessor.ts';
import { checkNameIsOwn } from '../steps/scope.ts';
import { nextStep, stepNamed, type Step } from '../steps/table.ts';
import { undoMove } from '../steps/vacate.ts';
import { fallBack } from '../steps/way-back.ts';

/** It is called as a task begins, and what it returns is called as the task ends. */
export type TaskObserver = (step: string) => () => void;

interface ExecutorOptions {
  backend: Backend;
  runId: string;
  clouds: Clouds;
  onTask?: TaskObserver;
}

/** A claimed task holds the lease on its machine's progress, and what has happened so far. */
interface ClaimedTask {
  lease: Lease;
  order: MachineOrder;
  report: MachineReport;
}

/**
 * A process has one executor for each run that it schedules or works on. The executor takes the
 * run's tasks and carries them out. A task may be delivered twice, even at the same time.
 */
export class Executor {
  readonly queue: TaskQueue;
  readonly clouds: Clouds;
  readonly signals: RunSignals;
  readonly commands: CommandRunners;
  /** This is the latest failure of the backend under a task. It is cleared when a task succeeds. */
  backendFailure?: BackendError;
  private readonly options: ExecutorOptions;
  private readonly kit: DeployKit;
  private readonly factSheets: FactSheets;
  private requestedBy = 'unknown';
  private consumer?: Promise<Consumer>;

  private constructor(options: ExecutorOptions, queue: TaskQueue, signals: RunSignals) {
    this.options = options;
    this.queue = queue;
    this.clouds = options.clouds;
    this.signals = signals;
    this.kit = new DeployKit(options);
    this.commands = new CommandRunners(options);
    this.factSheets = new FactSheets(options.backend.store, options.runId, options.clouds);
  }

  static async open(options: ExecutorOptions): Promise<Executor> {
    const queue = await options.backend.queue(options.runId);
    const signals = await RunSignals.open(options.backend.store, options.runId);
    const executor = new Executor(options, queue, signals);
    const summary = await runSummaries.get(options.backend.store, options.runId);
    if (summary) executor.requestedBy = summary.requestedBy;
    await executor.kit.serveKeys();
    return executor;
  }

  get isConsuming(): boolean {
    return this.consumer !== undefined;
  }

  /** Begins to take the run's tasks from its queue, unless it has begun already. */
  async consume(): Promise<void> {
    this.consumer ??= this.queue.consume(async (task) => {
      const onEnd = this.options.onTask?.(task.step);
      try {
        await this.execute(task);
        this.backendFailure = undefined;
      } catch (error) {
        if (error instanceof BackendError) this.backendFailure = error;
        throw error;
      } finally {
        onEnd?.();
      }
    });
    try {
      await this.consumer;
    } catch (error) {
      this.consumer = undefined;
      throw error;
    }
  }

  /** Takes no more tasks, and resolves once those in hand have ended. */
  async drain(): Promise<void> {
    const consumer = await this.consumer?.catch(() => undefined);
    await consumer?.close();
  }

  async close(): Promise<void> {
    try {
      await this.drain();
      await this.queue.close();
    } finally {
      this.signals.close();
      await this.kit.close();
    }
  }

  /** Ends a machine of a cancelled run, unless a worker has it or has sent anything for it. */
  async cancelIfIdle(machine: string): Promise<void> {
    const { backend, runId } = this.options;
    const lease = await backend.leases.acquire(taskLease(runId, machine));
    if (!lease) return;
    await this.withTask(lease, machine, async (claimed) => {
      const { progress } = claimed.report;
      const isOut = hasVacated(progress) || isLeftDrained(progress);
      if (progress.status !== 'waiting' || isOut) return false;
      claimed.report.cancelled(RUN_CANCELLED);
      await this.saveProgress(claimed, [lease]);
      return true;
    });
  }

  /** Has a machine that no step is working on show what it waits for. */
  async showWaiting(machine: string, activity: string): Promise<void> {
    const { backend, runId } = this.options;
    const lease = await backend.leases.acquire(taskLease(runId, machine));
    if (!lease) return;
    await this.withTask(lease, machine, async (claimed) => {
      if (claimed.report.progress.status !== 'waiting') return false;
      claimed.report.waiting(activity);
      await this.saveProgress(claimed, [lease]);
      return true;
    });
  }

  /** Rejects only when the task has to be delivered again. */
  private async execute({ machine, step }: Task): Promise<void> {
    const { backend, runId } = this.options;
    const lease = await waitForLease(backend, taskLease(runId, machine));
    await this.withTask(lease, machine, async (claimed) => {
      if (claimed.report.progress.stepsDone.includes(step)) return false;
      await this.perform(claimed, step);
      return true;
    });
  }

  /** `work` resolves to true if it has given the lease back with its last commit. */
  private async withTask(
    lease: Lease,
    machine: string,
    work: (claimed: ClaimedTask) => Promise<boolean>,
  ): Promise<void> {
    const { backend, runId } = this.options;
    let isReleased = false;
    try {
      const [order, progress = untouched()] = await Promise.all([
        ordersOf(runId).get(backend.store, machine),
        progressOf(runId).get(backend.store, machine),
      ]);
      if (!order || hasEnded(progress)) return;
      const report = new MachineReport(runId, order, progress, this.clouds.configuration);
      isReleased = await work({ lease, order, report });
    } finally {
      if (!isReleased) await backend.leases.release(lease);
    }
  }

  private async perform(claimed: ClaimedTask, step: string): Promise<void> {
    const { backend, runId } = this.options;
    const { clouds, signals, kit, commands, factSheets } = this;
    const { lease, order, report } = claimed;
    try {
      const options = {
        backend,
        driver: await clouds.driverFor(order.target),
        prober: clouds.prober,
        timeouts: clouds.timeouts,
        report,
        origin: { caller: this.requestedBy, machine: order.target.name, mapId: order.mapId },
        task: {
          lease,
          write: (progress: MachineReport['progress']) => progressOf(runId).put(order.id, progress),
        },
        whileWaiting: () => this.whileWaiting(claimed),
      };
      await MachineLock.hold(options, async (lock) => {
        await checkNameIsOwn({ clouds, lock });
        await runStep({ order, signals, lock, kit, commands, clouds, factSheets, keepPlace }, step);
      });
    } catch (error) {
      // The step never got to its machine: it has no driver, or was cancelled in the queue.
      if (isInterruption(error)) throw error;
      conclude(report, error);
      await this.saveProgress(claimed, [lease]);
    }
  }

  private async whileWaiting(claimed: ClaimedTask): Promise<void> {
    const { report } = claimed;
    const activity = 'waiting for another run';
    if (report.progress.status !== 'waiting') return;
    if (this.signals.isCancelled) throw new StepCancelled(RUN_CANCELLED);
    if (report.progress.activity === activity) return;
    report.waiting(activity);
    await this.saveProgress(claimed, []);
  }

  private saveProgress({ lease, order, report }: ClaimedTask, releases: Lease[]): Promise<void> {
    const { backend, runId } = this.options;
    const { progress, events } = report.take();
    const writes = [progressOf(runId).put(order.id, progress)];
    return backend.store.commit({ guards: [lease], writes, events, releases });
  }
}

/** Runs one step, and ends the machine if the step has failed or was its last. */
async function runStep(context: StepContext, name: string): Promise<void> {
  const { record, report } = context.lock;
  let step: Step | undefined;
  try {
    step = stepNamed(name);
    recallKept(context);
    await withdrawUnwanted(context);
    const outcome = await step.run(context);
    if (outcome) report.reached(outcome);
    moveOn(context, step);
  } catch (error) {
    if (isInterruption(error)) throw error;
    const aftermath = [await fallBack(context, error), await undoMove(context, error)];
    await cleanUpAfter(context, error);
    aftermath.push(await bringBack(context, error));
    step?.afterFailure?.(context);
    conclude(report, error, aftermath.filter(Boolean).join(' '));
  }
  const unused = record.intent ? [] : record.leftovers.filter(({ kind }) => kind === 'address');
  report.stepDone(
    name,
    unused.map((address) => `${address.scope}/${address.name}`),
  );
}

/** Leaves the machine waiting for its next step, or ends it if it has none. */
function moveOn(context: StepContext, done: Step): void {
  const {
    order,
    lock: { report },
  } = context;
  const progress = { ...report.progress, stepsDone: [...report.progress.stepsDone, done.name] };
  const next = done.isLast ? undefined : nextStep({ order, progress });
  if (next) return report.waiting(next.describeWait?.(order) ?? `waiting to ${next.name}`);
  report.succeeded();
  closeReplacement(context);
}

/** Releases what was made for a machine that will now definitely not use it. */
async function cleanUpAfter({ lock, order, signals }: StepContext, error: unknown): Promise<void> {
  const cause = error instanceof StepFailure ? error.cause : error;
  if (isFailure(cause, 'credential')) return signals.refuse(order.target, cause);
  if (order.goal === 'destroy' || signals.refusalOf(order.target)) return;

  // After a cancel, the same command may well be run again, and will want the same addresses.
  const isUnwanted = error instanceof StepCancelled && error.machineUnwanted;
  if (error instanceof StepCancelled && !isUnwanted && !(error instanceof StepOutlived)) return;
  // No later run may ever come to settle the request for a machine that its map has dropped.
  if (isUnwanted && signals.supersededBy) await settleMachine(lock);
  const isUntouched = order.mend !== undefined && !lock.report.progress.replaced;
  await sweep(lock, { machineExists: isUntouched || lock.record.known !== undefined });
}

/** `aftermath` says what has become of a machine that was being changed. */
function conclude(report: MachineReport, error: unknown, aftermath?: string): void {
  const withAftermath = (text: string) => {
    // Output comes last, since all that follows it is hidden from those who may not see it.
    const [own, ...quoted] = splitAtOutput(text);
    const isQuoted = quoted[0].startsWith(' ');
    if (!aftermath) return text;
    return isQuoted ? `${own} ${aftermath}${quoted.join('')}` : `${text} ${aftermath}`;
  };
  if (error instanceof StepCancelled) return report.cancelled(withAftermath(error.message));
  const failure = failureOf(error);
  report.failed({ ...failure, message: withAftermath(failure.message) });
}

function failureOf(error: unknown): Failure {
  if (error instanceof StepFailure) return error.failure;
  if (error instanceof DriverError) return { kind: error.kind, message: error.message };
  return { kind: 'internal', message: `Unexpected error: ${messageOf(error)}` };
}
