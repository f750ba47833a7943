import type { Scope } from '../base/scope.ts';
import { sleep } from '../base/time.ts';
import type { Configuration } from '../config/configuration.ts';
import type { Plan } from '../plan/plan.ts';
import type { Backend, Lease, RecordWrite, Unsubscribe } from '../store/backend.ts';
import { BackendError, LeaseLostError } from '../store/errors.ts';
import { trimHistory } from '../store/records/retention.ts';
import type {
  PlaybookRun,
  RunSummary,
  StoredMachine,
  StoredRun,
} from '../store/records/run-state.ts';
import {
  activeRuns,
  loadOrders,
  loadRun,
  lookupsOf,
  runLease,
  runSummaries,
} from '../store/records/runs.ts';
import type { Used } from './cloud/accounts.ts';
import type { Clouds } from './cloud/clouds.ts';
import { CloudSetup, type SetupOptions } from './cloud/setup.ts';
import { echoOutput } from './deploy/output.ts';
import { Planner } from './observe/planner.ts';
import { cancelSignal, takeOverSignal } from './run/signals.ts';
import { Executor, type TaskObserver } from './schedule/executor.ts';
import { hasLiveWorkers } from './schedule/presence.ts';
import { Scheduler } from './schedule/scheduler.ts';
import { storeRun, type Alongside } from './schedule/store-run.ts';
import type { SubmitOptions } from './schedule/submit.ts';

const FOLLOW_MS = 500;

export interface EngineOptions extends SetupOptions {
  backend: Backend;
  /** The engine leaves every task to other processes, even while there are none. */
  leavesTasks?: boolean;
  onTask?: TaskObserver;
}

export interface RunListeners {
  /** This is called for every machine at the start, and then on each change. */
  onProgress?: (machine: StoredMachine) => void;
  /** This is called on each change of a playbook, and perhaps without one. */
  onPlaybook?: (playbook: PlaybookRun) => void;
  /** This gets the output of deploys as it comes, unless `display_ssh_output` is off. */
  onOutput?: (text: string) => void;
}

/** Each process has one engine. A caller plans with `planner`, then calls `submit` and `runToEnd`. */
export class Engine {
  readonly backend: Backend;
  readonly takesTasks: boolean;
  private readonly onTask?: TaskObserver;
  private readonly setup: CloudSetup;
  /** A run that is planned and scheduled here keeps its drivers, with their tokens. */
  private readonly cloudsOfPlans = new WeakMap<Plan, Clouds>();
  private readonly submitted = new Map<string, { lease: Lease; clouds: Clouds }>();
  private readonly executors = new Map<string, Promise<Executor>>();
  private sharingPauses?: Promise<Unsubscribe>;

  constructor(options: EngineOptions) {
    this.backend = options.backend;
    this.takesTasks = !options.leavesTasks;
    this.onTask = options.onTask;
    this.setup = new CloudSetup(options);
  }

  get configuration(): Configuration {
    return this.setup.configuration;
  }

  /** Runs that are under way in this process keep the configuration that they began with. */
  reconfigure(fresh: Configuration, drivers: EngineOptions['drivers']): Promise<void> {
    return this.setup.reconfigure(fresh, drivers);
  }

  /** Gives the configuration for a run, with what Vault holds now. */
  readVault(): Promise<Configuration> {
    return this.setup.readVault();
  }

  /** Machines must be read after this, from the configuration that the engine has then. */
  identify(used: Used): Promise<void> {
    return this.setup.identify(used);
  }

  openClouds(scope?: Scope): Clouds {
    return this.setup.open({ scope });
  }

  /** Gives a planner for one plan. The run of that plan keeps the drivers that it opened. */
  planner(scope?: Scope): Planner {
    const clouds = this.setup.open({ configuration: this.configuration.forRun(), scope });
    return new Planner(this.backend, clouds, (plan) => this.cloudsOfPlans.set(plan, clouds));
  }

  /**
   * Stores the run, in one commit with whatever `alongside` gives. From here on it supersedes older
   * runs, and survives this process.
   */
  async submit(plan: Plan, request: SubmitOptions, alongside?: Alongside): Promise<RunSummary> {
    const clouds = this.cloudsOfPlans.get(plan) ?? this.openClouds(plan.scope);
    const { summary, lease } = await storeRun(this.backend, { plan, request, clouds, alongside });
    this.submitted.set(summary.id, { lease, clouds });
    return summary;
  }

  /** Sees a submitted run to its end. While another process schedules it, this one looks on. */
  async runToEnd(runId: string, options: RunListeners = {}): Promise<StoredRun> {
    const { onProgress, onOutput, onPlaybook = () => undefined } = options;
    const { store, leases } = this.backend;
    const shown = new Map<string, number>();
    const show = (machine: StoredMachine) => {
      if ((shown.get(machine.id) ?? -1) >= machine.revision) return;
      shown.set(machine.id, machine.revision);
      onProgress?.(machine);
    };

    const stopEcho = onOutput && (await echoOutput(store, runId, onOutput));
    let lease = this.submitted.get(runId)?.lease;
    try {
      for (;;) {
        const scheduled = lease && (await this.schedule(runId, lease, show, onPlaybook));
        const run = scheduled ?? (await loadRun(store, runId));
        if (!run) throw runVanished(runId);
        if (!scheduled) {
          run.machines.forEach(show);
          run.playbooks.forEach(onPlaybook);
        }
        if (run.finishedAt !== undefined) return run;
        await sleep(FOLLOW_MS);
        lease = await leases.acquire(runLease(runId));
      }
    } finally {
      stopEcho?.();
      this.submitted.delete(runId);
      this.stopWorkingOn(runId);
    }
  }

  /** Schedules a run whose process has died. Resolves to undefined if another process has it. */
  async takeOver(runId: string, onTaken: () => void): Promise<StoredRun | undefined> {
    const { store, leases } = this.backend;
    const [isScheduled] = await leases.held([runLease(runId)]);
    if (isScheduled || !(await activeRuns.get(store, runId))) return undefined;
    // The mark comes first, or a worker that sees the lease held would think that the command lives.
    await store.commit({ writes: [takeOverSignal(runId)] });
    const lease = await leases.acquire(runLease(runId));
    if (!lease) return undefined;
    try {
      // It may have ended, and so let go of its lease, in the meantime.
      if (!(await activeRuns.get(store, runId))) {
        await leases.release(lease);
        return undefined;
      }
      const { signals } = await this.executorOf(runId);
      await signals.refresh();
    } catch (error) {
      await leases.release(lease);
      throw error;
    }
    onTaken();
    return this.schedule(runId, lease, () => undefined);
  }

  /** Nothing new is started; what has been sent is seen to its end. */
  async cancel(runId: string, alongside: RecordWrite[] = []): Promise<void> {
    const { store } = this.backend;
    if (!(await activeRuns.get(store, runId))) return;
    await store.commit({ writes: [cancelSignal(runId), ...alongside] });
  }

  /** Takes the run's tasks, until `stopWorkingOn`. */
  async workOn(runId: string): Promise<void> {
    const executor = await this.executorOf(runId);
    await executor.consume();
  }

  /** Takes no more of the run's tasks. Those in hand go on: see `drain`. */
  stopWorkingOn(runId: string): void {
    const executor = this.executors.get(runId);
    this.executors.delete(runId);
    // Whatever broke the executor has been reported by the call that needed it.
    executor?.then((opened) => opened.close()).catch(() => undefined);
  }

  /** Takes no more tasks, and resolves once those in hand have ended. */
  async drain(): Promise<void> {
    await Promise.allSettled([...this.executors.values()].map(async (one) => (await one).drain()));
  }

  async close(): Promise<void> {
    for (const runId of this.executors.keys()) this.stopWorkingOn(runId);
    const unsubscribe = await this.sharingPauses?.catch(() => undefined);
    unsubscribe?.();
  }

  /** Schedules the run under its lease. Resolves to undefined if it has ended or passed to another process. */
  private async schedule(
    runId: string,
    lease: Lease,
    onProgress: (machine: StoredMachine) => void,
    onPlaybook: (playbook: PlaybookRun) => void = () => undefined,
  ): Promise<StoredRun | undefined> {
    const { backend } = this;
    try {
      const summary = await runSummaries.get(backend.store, runId);
      if (!summary || summary.finishedAt !== undefined) return undefined;
      const [orders, executor] = await Promise.all([
        loadOrders(backend.store, runId),
        this.executorOf(runId),
      ]);
      executor.signals.isSubmittedHere = this.submitted.has(runId);
      const mustTakeTasks = async () =>
        this.takesTasks && !(backend.sharesTasks && (await hasLiveWorkers(backend)));
      const options = { backend, summary, orders, lease, executor, mustTakeTasks, onProgress };
      const run = await new Scheduler({ ...options, onPlaybook }).run();

      // The run has ended well or badly by now, and old history can wait for the next one.
      await trimHistory(backend, this.configuration.main).catch(() => undefined);
      return run;
    } catch (error) {
      if (error instanceof LeaseLostError) return undefined;
      throw error;
    } finally {
      backend.leases.release(lease).catch(() => undefined);
    }
  }

  private executorOf(runId: string): Promise<Executor> {
    let executor = this.executors.get(runId);
    if (!executor) {
      executor = this.openExecutor(runId);
      this.executors.set(runId, executor);
      executor.catch(() => this.executors.delete(runId));
    }
    return executor;
  }

  private async openExecutor(runId: string): Promise<Executor> {
    const { backend } = this;
    this.sharingPauses ??= this.setup.pacer.shareThrough(backend.store).catch((error: unknown) => {
      this.sharingPauses = undefined;
      throw error;
    });
    await this.sharingPauses;
    const clouds =
      this.submitted.get(runId)?.clouds ??
      this.setup.open({
        configuration: await this.readVault(),
        scope: (await runSummaries.get(backend.store, runId))?.scope,
        lookups: Object.fromEntries(await lookupsOf(runId).all(backend.store)),
      });
    return Executor.open({ backend, runId, clouds, onTask: this.onTask });
  }
}

function runVanished(runId: string): BackendError {
  return new BackendError(
    `The store no longer holds run ${runId}: it was emptied, or Redis restarted without ` +
      'persistence. Run the same command again; it goes by what the cloud has.',
  );
}
