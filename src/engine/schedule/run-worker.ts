import type { Consumer, TaskQueue } from '../../store/backend.ts';
import { BackendError } from '../../store/errors.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { DeployKit } from '../deploy/kit.ts';
import { RunSignals } from '../run/signals.ts';
import { Executor, type ExecutorOptions } from './executor.ts';

/** One process's part in one run: its queue, its signals, and the tasks that it takes, if any. */
export class RunWorker {
  readonly queue: TaskQueue;
  readonly clouds: Clouds;
  readonly signals: RunSignals;
  readonly executor: Executor;
  /** The latest failure of the backend under a task. It is cleared when a task succeeds. */
  backendFailure?: BackendError;
  private readonly kit: DeployKit;
  private consumer?: Promise<Consumer>;

  private constructor(options: ExecutorOptions, queue: TaskQueue) {
    this.queue = queue;
    this.clouds = options.clouds;
    this.signals = options.signals;
    this.kit = options.kit;
    this.executor = new Executor(options);
  }

  static async open(options: Omit<ExecutorOptions, 'signals' | 'kit'>): Promise<RunWorker> {
    const queue = await options.backend.queue(options.runId);
    const signals = await RunSignals.open(options.backend.store, options.runId);
    const kit = new DeployKit(options);
    await kit.serveKeys();
    return new RunWorker({ ...options, signals, kit }, queue);
  }

  get isConsuming(): boolean {
    return this.consumer !== undefined;
  }

  async consume(): Promise<void> {
    this.consumer ??= this.queue.consume(async (task) => {
      try {
        await this.executor.execute(task);
        this.backendFailure = undefined;
      } catch (error) {
        if (error instanceof BackendError) this.backendFailure = error;
        throw error;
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
}
