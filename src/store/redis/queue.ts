import { createRedisBackend, Queue, Worker } from 'bullmq';
import type { Consumer, Task, TaskQueue } from '../backend.ts';
import { closedError } from '../errors.ts';
import { type TaskHandler, taskId } from '../tasks.ts';
import { reasonOf } from './address.ts';
import type { RedisConnection } from './connection.ts';
import { LOCK_MS, PATROL_INTERVAL_MS, RedisConsumer } from './consumer.ts';
import type { Hints } from './hints.ts';
import type { RedisKeys } from './keys.ts';

/** Consumers can start on the first tasks while the rest are being added. */
const TASKS_PER_ADD = 500;

interface Parts {
  connection: RedisConnection;
  hints: Hints;
  keys: RedisKeys;
  /** Aborts when the backend is closed. */
  closed: AbortSignal;
}

/** One run's BullMQ queue. It opens no connection, and has no keys until a task is added. */
export class RedisQueue implements TaskQueue {
  private readonly parts: Parts;
  private readonly name: string;
  private readonly channel: string;
  private readonly queue: Queue<Task>;
  private readonly consumers = new Set<RedisConsumer>();

  constructor(runId: string, parts: Parts) {
    this.parts = parts;
    this.name = encodeURIComponent(runId);
    this.channel = parts.keys.tasksChannel(runId);
    this.queue = new Queue<Task>(this.name, { ...this.sharedOptions(), skipMetasUpdate: true });
    this.queue.on('error', ignore);
  }

  async add(tasks: Task[]): Promise<void> {
    const { connection } = this.parts;
    for (let start = 0; start < tasks.length; start += TASKS_PER_ADD) {
      const jobs = tasks.slice(start, start + TASKS_PER_ADD).map(({ machine, step }) => ({
        name: step,
        data: { machine, step },
        opts: { jobId: taskId({ machine, step }), removeOnComplete: true },
      }));
      await connection.send(() => this.queue.addBulk(jobs));
      connection.sendOnce((redis) => redis.publish(this.channel, '')).catch(ignore);
    }
  }

  async consume(handler: TaskHandler): Promise<Consumer> {
    const { connection, hints, closed } = this.parts;
    // Waking this handle's other consumers too is harmless, and the new one starts awake.
    const unsubscribe = await hints.subscribe(this.channel, () => {
      for (const consumer of this.consumers) consumer.wake();
    });
    if (closed.aborted) throw closedError();
    const worker = this.createWorker();
    const abandon = (): void => consumer.abandon();
    const onStop = (): void => {
      this.consumers.delete(consumer);
      closed.removeEventListener('abort', abandon);
      unsubscribe();
      worker.close(true).catch(ignore);
    };
    const consumer = new RedisConsumer({ worker, connection, handler, onStop });
    closed.addEventListener('abort', abandon);
    this.consumers.add(consumer);
    return consumer;
  }

  async remove(): Promise<void> {
    await this.parts.connection.send(async () => {
      try {
        await this.queue.obliterate({ force: true });
      } catch (error) {
        // Obliterating begins with a pause, whose mark is gone if another process finished first.
        if (!reasonOf(error).includes('non-paused')) throw error;
      }
    });
  }

  async close(): Promise<void> {
    for (const consumer of this.consumers) void consumer.close();
    await this.queue.close();
  }

  private sharedOptions() {
    const { connection, keys } = this.parts;
    return {
      connection: connection.redis,
      prefix: keys.queues,
      // The backend checked the server when it opened, and waits for it in `send`.
      skipVersionCheck: true,
      skipWaitingForReady: true,
    };
  }

  private createWorker(): Worker<Task> {
    const options = {
      ...this.sharedOptions(),
      lockDuration: LOCK_MS,
      // A little less than a patrol's interval, or every second patrol would be skipped.
      stalledInterval: PATROL_INTERVAL_MS - 100,
      maxStalledCount: Number.MAX_SAFE_INTEGER,
    };
    // Made without the blocking connection that a worker would otherwise open.
    const worker = new Worker<Task>(this.name, null, options, (name, opts) => {
      return createRedisBackend(name, opts);
    });
    return worker.on('error', ignore);
  }
}

/** BullMQ repeats the connection's errors, which reach callers through `send`. */
function ignore(): void {}
