import type { Consumer, Task, TaskQueue } from '../backend.ts';
import { RETRY_DELAY_MS, succeeds, type TaskHandler, taskId } from '../tasks.ts';

interface Runner {
  handler: TaskHandler;
  inHand: Set<Promise<void>>;
}

/** What every handle on one run's queue shares. */
interface RunQueue {
  /** The ids of tasks that are waiting, active or resting after a failure. */
  unfinished: Set<string>;
  waiting: Task[];
  retries: Set<NodeJS.Timeout>;
  runners: Set<Runner>;
}

/** The tasks of this process's runs. They die with it: the store says what is left to do. */
export class TaskPool {
  private readonly queues = new Map<string, RunQueue>();

  open(runId: string): TaskQueue {
    const consumers: Consumer[] = [];
    return {
      add: async (tasks) => this.add(runId, tasks),
      consume: async (handler) => {
        const consumer = this.consume(runId, handler);
        consumers.push(consumer);
        return consumer;
      },
      remove: async () => this.empty(runId),
      close: async () => {
        for (const consumer of consumers.splice(0)) void consumer.close();
      },
    };
  }

  close(): void {
    for (const [runId, queue] of this.queues) {
      queue.runners.clear();
      this.empty(runId);
    }
  }

  private queue(runId: string): RunQueue {
    const queue = this.queues.get(runId) ?? {
      unfinished: new Set(),
      waiting: [],
      retries: new Set(),
      runners: new Set(),
    };
    this.queues.set(runId, queue);
    return queue;
  }

  private add(runId: string, tasks: Task[]): void {
    const { unfinished, waiting } = this.queue(runId);
    for (const { machine, step } of tasks) {
      const id = taskId({ machine, step });
      if (unfinished.has(id)) continue;
      unfinished.add(id);
      waiting.push({ machine, step });
    }
    this.dispatchSoon(runId);
  }

  private consume(runId: string, handler: TaskHandler): Consumer {
    const runner: Runner = { handler, inHand: new Set() };
    const { runners } = this.queue(runId);
    runners.add(runner);
    this.dispatchSoon(runId);
    return {
      close: async () => {
        runners.delete(runner);
        await Promise.all(runner.inHand);
        this.forgetIfUnused(runId);
      },
    };
  }

  private empty(runId: string): void {
    const queue = this.queue(runId);
    for (const timer of queue.retries) clearTimeout(timer);
    queue.retries.clear();
    queue.waiting = [];
    // A new set, by which the tasks still in hand know that they were removed.
    queue.unfinished = new Set();
    this.forgetIfUnused(runId);
  }

  private forgetIfUnused(runId: string): void {
    const queue = this.queues.get(runId);
    if (queue?.runners.size === 0 && queue.unfinished.size === 0) this.queues.delete(runId);
  }

  /**
   * Dispatches on the next turn, so that no handler starts inside its caller's `add` or `consume`.
   */
  private dispatchSoon(runId: string): void {
    setImmediate(() => {
      const queue = this.queues.get(runId);
      const [runner] = queue?.runners ?? [];
      if (!queue || !runner) return;
      for (const task of queue.waiting.splice(0)) {
        const running = this.run(runId, runner.handler, task).then(() => {
          runner.inHand.delete(running);
        });
        runner.inHand.add(running);
      }
    });
  }

  private async run(runId: string, handler: TaskHandler, task: Task): Promise<void> {
    const queue = this.queue(runId);
    const { unfinished } = queue;
    if (await succeeds(handler, task)) {
      unfinished.delete(taskId(task));
      return;
    }
    const wasRemoved = queue.unfinished !== unfinished;
    if (wasRemoved) return;
    const retry = setTimeout(() => {
      queue.retries.delete(retry);
      queue.waiting.push(task);
      this.dispatchSoon(runId);
    }, RETRY_DELAY_MS);
    queue.retries.add(retry);
  }
}
