import { groupBy } from '../../base/collections.ts';
import { outcomeOf } from '../../base/run-words.ts';
import { Alarm } from '../../base/time.ts';
import { draftEvent } from '../../events/draft.ts';
import type { Backend, Lease, Task } from '../../store/backend.ts';
import type {
  MachineProgress,
  PlaybookRun,
  StoredRun,
  StoredMachine,
  RunStatus,
  RunSummary,
} from '../../store/records/run-state.ts';
import {
  activeRuns,
  progressOf,
  runSummaries,
  taskLease,
  toRunMachine,
  type MachineOrder,
} from '../../store/records/runs.ts';
import type { PlayerOptions } from '../playbooks/player.ts';
import { noteActivity } from '../run/abandonment.ts';
import { UNSTATED_BUDGET } from '../budget/of-run.ts';
import { Admission } from './admission.ts';
import type { Executor } from './executor.ts';
import { BatchPlaybooks } from './batch-playbooks.ts';
import { Schedule } from './schedule.ts';

const TICK_MS = 1000;
/** Hints of progress can be lost. The store is read after a quiet tick, and at least this often. */
const AUDIT_MS = 10_000;
/** The run gives up when its tasks have failed to write for this many ticks on end. */
const MOST_FAILING_TICKS = 3;

export interface SchedulerOptions {
  backend: Backend;
  summary: RunSummary;
  orders: MachineOrder[];
  lease: Lease;
  executor: Executor;
  /** Asked at the start and on each tick, until it says yes. */
  mustTakeTasks: () => Promise<boolean>;
  onProgress: (machine: StoredMachine) => void;
  onPlaybook: (playbook: PlaybookRun) => void;
}

/** Queues one run's steps as the schedule allows, and ends the run. It rejects with LeaseLostError if another process has it. */
export class Scheduler {
  private readonly options: SchedulerOptions;
  private readonly schedule: Schedule;
  private readonly orders: Map<string, MachineOrder>;
  private readonly batches: BatchPlaybooks;
  private readonly alarm = new Alarm();
  /** Only a run that replaces or restarts machines has this. */
  private admission?: Admission;
  private isStarted = false;
  private heardAt = performance.now();
  private auditedAt = performance.now();
  private hasProgressedSinceAudit = false;
  private failingTicks = 0;

  constructor(options: SchedulerOptions) {
    const { parallel, poolSize = Infinity, replaceBatch = UNSTATED_BUDGET } = options.summary;
    this.options = options;
    this.schedule = new Schedule(options.orders, parallel ? poolSize : 1, replaceBatch);
    this.batches = new BatchPlaybooks(this.playerOptions(), this.schedule, () => this.alarm.ring());
    this.orders = new Map(options.orders.map((order) => [order.id, order]));
  }

  async run(): Promise<StoredRun> {
    const { backend, summary, executor, onProgress } = this.options;
    const table = progressOf(summary.id);
    const unwatch = await table.watch(backend.store, (id, progress) => this.observe(id, progress));
    executor.signals.onChange = () => this.alarm.ring();
    try {
      await executor.commands.serve(this.options.orders, this.options.lease);
      for (const [id, progress] of await table.all(backend.store)) this.observe(id, progress);
      this.machines().forEach(onProgress);
      await this.openAdmission();
      this.isStarted = true;
      if (!this.schedule.isFinished) await this.dispatchUntilFinished();
      return await this.finish();
    } finally {
      unwatch();
      executor.commands.stopServing();
    }
  }

  private async openAdmission(): Promise<void> {
    const { options, schedule } = this;
    if (!options.orders.some(({ rollout }) => rollout)) return;
    const onChange = () => this.alarm.ring();
    this.admission = await Admission.open({
      ...options,
      schedule,
      onChange,
    });
  }

  private async dispatchUntilFinished(): Promise<void> {
    const { backend, summary, lease } = this.options;
    const running = runSummaries.put(summary.id, { ...summary, status: 'running' });
    await Promise.all([
      backend.store.commit({ guards: [lease], writes: [running] }),
      this.takeTasksIfNeeded(),
    ]);

    let tickAt = performance.now() + TICK_MS;
    let hasCancelled = false;
    while (!this.schedule.isFinished) {
      if (!this.options.executor.signals.isCancelled) {
        await this.dispatch(this.schedule.take());
        this.batches.startIfDue();
        this.admission?.advance();
      } else if (!hasCancelled) {
        hasCancelled = true;
        await this.cancelTheRest();
      }
      await this.alarm.wait(tickAt - performance.now());
      if (performance.now() >= tickAt && !this.schedule.isFinished) {
        await this.tick();
        tickAt = performance.now() + TICK_MS;
      }
    }
  }

  private observe(id: string, progress: MachineProgress | undefined): void {
    const order = this.orders.get(id);
    if (!order || !progress || !this.schedule.observe(id, progress)) return;
    this.heardAt = performance.now();
    this.hasProgressedSinceAudit = this.isStarted;
    if (this.isStarted) this.options.onProgress(toRunMachine(order, progress));
    if (progress.status !== 'working') this.alarm.ring();
  }

  private async dispatch(tasks: Task[]): Promise<void> {
    if (tasks.length > 0) await this.options.executor.queue.add(tasks);
  }

  /** A machine that a dead worker had begun gets its step, which settles it and starts nothing. */
  private async cancelTheRest(): Promise<void> {
    const { executor } = this.options;
    await Promise.all(this.schedule.unended().map((id) => executor.cancelIfIdle(id)));
    await this.readProgress(this.schedule.unended());

    await this.dispatch(this.schedule.interrupted());
  }

  private async tick(): Promise<void> {
    const { backend, lease, executor } = this.options;
    this.failingTicks = executor.backendFailure ? this.failingTicks + 1 : 0;
    if (executor.backendFailure && this.failingTicks >= MOST_FAILING_TICKS) {
      throw executor.backendFailure;
    }

    await backend.store.commit({ guards: [lease] });
    await this.takeTasksIfNeeded();
    if (executor.signals.isCancelled) await this.cancelTheRest();

    const isQuiet = performance.now() - Math.max(this.heardAt, this.auditedAt) >= TICK_MS * 2;
    if (isQuiet || performance.now() - this.auditedAt >= AUDIT_MS) await this.audit();
  }

  private async takeTasksIfNeeded(): Promise<void> {
    const { executor, mustTakeTasks } = this.options;
    if (!executor.isConsuming && (await mustTakeTasks())) await executor.consume();
  }

  /** Catches up with lost hints, and queues again any task that the backend has lost. */
  private async audit(): Promise<void> {
    const { backend, summary, executor } = this.options;
    const before = this.schedule.inFlight();
    const held = await backend.leases.held(before.map((one) => taskLease(summary.id, one.machine)));
    const unheld = new Set(before.filter((_, index) => !held[index]).map(({ machine }) => machine));

    // A run whose tasks nobody takes is idle, even though it is being scheduled.
    const isActive = this.hasProgressedSinceAudit || held.includes(true) || this.batches.isPlaying;
    this.hasProgressedSinceAudit = false;
    if (isActive) await noteActivity(summary, executor.signals);

    await this.readProgress([...unheld]);
    await this.dispatch(this.schedule.inFlight().filter(({ machine }) => unheld.has(machine)));
    this.auditedAt = performance.now();
  }

  private async readProgress(ids: string[]): Promise<void> {
    const { backend, summary } = this.options;
    const progress = await progressOf(summary.id).getMany(backend.store, ids);
    ids.forEach((id, index) => this.observe(id, progress[index]));
  }

  private machines(): StoredMachine[] {
    return this.options.orders.map((one) => toRunMachine(one, this.schedule.progressOf(one.id)));
  }

  private playerOptions(): PlayerOptions {
    const { clouds, signals } = this.options.executor;
    return { ...this.options, clouds, cancellation: signals.cancellation };
  }

  private async runPlaybooks(machines: StoredMachine[]): Promise<PlaybookRun[]> {
    await this.batches.idle();
    const { finishPlaybooks } = await import('../playbooks/phase.ts');
    return finishPlaybooks({ ...this.playerOptions(), machines });
  }

  private async finish(): Promise<StoredRun> {
    const { backend, summary, lease, executor } = this.options;
    const machines = this.machines();
    const tally = tallyOf(machines);
    const { counts } = tally;
    await this.admission?.close();
    const playbooks = summary.hasPlaybooks ? await this.runPlaybooks(machines) : [];
    const status = statusOf(counts, playbooks, executor.signals.isCancelled);
    const finished: RunSummary = { ...summary, status, ...tally, finishedAt: Date.now() };

    await executor.drain();
    await executor.queue.remove();
    await backend.store.commit({
      guards: [lease],
      writes: [runSummaries.put(summary.id, finished), activeRuns.delete(summary.id)],
      events: [
        draftEvent('run.finished', {
          maps: summary.maps,
          run: summary.id,
          action: summary.action,
          status,
          counts,
        }),
      ],
      releases: [lease],
    });
    return { ...finished, machines, playbooks };
  }
}

/** The list of runs reads no machines, so the summary has what it says of them. */
function tallyOf(machines: StoredMachine[]) {
  const countBy = (wordOf: (machine: StoredMachine) => string): Record<string, number> =>
    Object.fromEntries([...groupBy(machines, wordOf)].map(([word, { length }]) => [word, length]));
  const hasModified = machines.some((machine) => outcomeOf(machine) !== machine.status);
  const unusedAddressCount = machines.flatMap(({ unusedAddresses }) => unusedAddresses).length;
  return {
    counts: countBy(({ status }) => status),
    ...(hasModified && { outcomes: countBy(outcomeOf) }),
    ...(unusedAddressCount > 0 && { unusedAddressCount }),
  };
}

function statusOf(
  counts: NonNullable<RunSummary['counts']>,
  playbooks: PlaybookRun[],
  isCancelled: boolean,
): RunStatus {
  if (isCancelled && counts.cancelled) return 'cancelled';
  if (counts.failed || counts.skipped) return 'failed';
  if (playbooks.some(({ status }) => status === 'failed')) return 'failed';
  if (playbooks.some(({ status }) => status === 'cancelled')) return 'cancelled';
  return counts.cancelled ? 'cancelled' : 'succeeded';
}
