import { randomUUID } from 'node:crypto';
import type { Job, Worker } from 'bullmq';
import { sleep } from '../../base/time.ts';
import type { Consumer, Task } from '../backend.ts';
import { RETRY_DELAY_MS, succeeds, type TaskHandler } from '../tasks.ts';
import type { RedisConnection } from './connection.ts';
import { hastened } from '../haste.ts';

/** A consumer looks this often for dead consumers' tasks, and for tasks whose hint was lost. */
export const PATROL_INTERVAL_MS = 1000;
/**
 * A lock is short enough that even 10,000 tasks of a dead consumer have moved on within ten
 * seconds.
 */
export const LOCK_MS = hastened(5000);
const RENEW_INTERVAL_MS = hastened(1500);
const FIRST_WAVE = 4;
const LARGEST_WAVE = 256;

/**
 * BullMQ's check for stalled jobs writes keys even to a queue that was removed a moment before.
 * Such a queue has no job counter, and is not paused as one that is still being removed would be.
 */
const ERASE_IF_REMOVED = `
local counter, meta, lastCheck = unpack(KEYS)
if redis.call('EXISTS', counter) == 0 and redis.call('HEXISTS', meta, 'paused') == 0 then
  redis.call('DEL', meta, lastCheck)
end
`;

interface Parts {
  worker: Worker<Task>;
  connection: RedisConnection;
  handler: TaskHandler;
  /** This is called once, when the consumer has stopped. */
  onStop(): void;
}

/**
 * Drives a BullMQ worker by hand. BullMQ's own loop fetches one job a round trip, and needs a
 * connection for each queue; this one fetches in waves, on the connection that all queues share.
 *
 * A failed call is dropped, since the queue heals itself: the next patrol fetches again, and a
 * job that was not renewed or settled is delivered anew when its lock lapses.
 */
export class RedisConsumer implements Consumer {
  private readonly parts: Parts;
  private readonly inHand = new Map<Job<Task>, Promise<void>>();
  private readonly timers = new Set<NodeJS.Timeout>();
  private fetching: Promise<void> | undefined;
  private mayHaveTasks = false;
  private taking = true;
  private stopped = false;

  constructor(parts: Parts) {
    this.parts = parts;
    void this.patrol();
    void this.renewLocks();
  }

  /** There may be tasks to take. */
  wake(): void {
    this.mayHaveTasks = true;
    if (this.taking) this.fetching ??= this.fetch();
  }

  async close(): Promise<void> {
    this.taking = false;
    await this.fetching;
    await Promise.all(this.inHand.values());
    this.abandon();
  }

  /** Stops at once. The tasks in hand pass to other consumers when their locks lapse. */
  abandon(): void {
    if (this.stopped) return;
    this.stopped = true;
    this.taking = false;
    for (const timer of this.timers) clearTimeout(timer);
    this.parts.onStop();
  }

  private async fetch(): Promise<void> {
    let size = FIRST_WAVE;
    while (this.taking && this.mayHaveTasks) {
      this.mayHaveTasks = false;
      const taken = await Promise.all(Array.from({ length: size }, () => this.takeOne()));
      const wasFull = taken.every(Boolean);
      this.mayHaveTasks ||= wasFull;
      size = wasFull ? Math.min(size * 4, LARGEST_WAVE) : FIRST_WAVE;
    }
    this.fetching = undefined;
  }

  private async takeOne(): Promise<boolean> {
    const { worker, connection } = this.parts;
    // The call is not resent, because a consumer that is being closed must not wait for Redis to
    // come back.
    const job = await connection
      .sendOnce(() => worker.getNextJob(randomUUID(), { block: false }))
      .catch(() => undefined);
    if (!job || this.stopped) return false;
    this.inHand.set(job, this.run(job));
    return true;
  }

  private async run(job: Job<Task>): Promise<void> {
    const token = String(job.token);
    if (await succeeds(this.parts.handler, job.data)) {
      await this.attempt(() => job.moveToCompleted(null, token, false));
    } else {
      // BullMQ's own delay goes by the clock, and so would last for as long as that is set back.
      await sleep(RETRY_DELAY_MS);
      await this.attempt(() => job.moveToWait(token));
      this.wake();
    }
    this.inHand.delete(job);
  }

  private async patrol(): Promise<void> {
    const { worker } = this.parts;
    this.wake();
    await this.attempt(async (redis) => {
      if (!(await redis.exists(worker.toKey('active')))) return;
      const recovered = await worker.getBackend().moveStalledJobsToWait();
      if (recovered.length > 0) this.wake();
      const keys = ['id', 'meta', 'stalled-check'].map((name) => worker.toKey(name));
      await redis.eval(ERASE_IF_REMOVED, keys.length, ...keys);
    });
    this.later(PATROL_INTERVAL_MS, () => void this.patrol());
  }

  private async renewLocks(): Promise<void> {
    const { worker } = this.parts;
    const jobs = [...this.inHand.keys()];
    const ids = jobs.map((job) => String(job.id));
    const tokens = jobs.map((job) => String(job.token));
    if (ids.length > 0) await this.attempt(() => worker.extendJobLocks(ids, tokens, LOCK_MS));
    this.later(RENEW_INTERVAL_MS, () => void this.renewLocks());
  }

  private async attempt(command: Parameters<RedisConnection['send']>[0]): Promise<void> {
    await this.parts.connection.send(command).catch(() => {});
  }

  private later(delayMs: number, action: () => void): void {
    if (this.stopped) return;
    const timer = setTimeout(() => {
      this.timers.delete(timer);
      action();
    }, delayMs);
    this.timers.add(timer);
  }
}
