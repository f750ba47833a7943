import { isFailure, type DriverError } from '../../contract/errors.ts';
import { MOST_CALLS_AT_ONCE } from './rate-limiter.ts';
import { WaitQueue } from './wait-queue.ts';

const RETRY_MS = 1000;
const GROWTH = 1.02;

/**
 * Bounds the writes of one kind that are in flight at the cloud. It has no limit until the cloud
 * refuses one more, takes the number then in flight as its size, and tries a little more after each
 * full window without a refusal.
 */
export class OperationWindow {
  private readonly longestWaitMs: number;
  private readonly queue = new WaitQueue(() => this.takePlace());
  private size = Infinity;
  private unsent = 0;
  private accepted = 0;
  private endedSinceResize = 0;
  private refusedSince?: number;
  private retryTimer?: NodeJS.Timeout;

  constructor(longestWaitMs: number) {
    this.longestWaitMs = longestWaitMs;
  }

  async run<Accepted, T>(
    send: () => Promise<Accepted>,
    follow: (accepted: Accepted) => Promise<T>,
  ): Promise<T> {
    const sent = await this.send(send);
    try {
      return await follow(sent);
    } finally {
      this.accepted--;
      if (++this.endedSinceResize >= this.size) this.resize(Math.ceil(this.size * GROWTH));
      this.queue.admit();
    }
  }

  private async send<Accepted>(send: () => Promise<Accepted>): Promise<Accepted> {
    await this.queue.enter();
    try {
      const sent = await send();
      this.accepted++;
      this.refusedSince = undefined;
      return sent;
    } catch (error) {
      const isFull = isFailure(error, 'throttled') && error.details.limit?.on === 'operations';
      throw isFull ? this.refused(error) : error;
    } finally {
      this.unsent--;
      this.queue.admit();
    }
  }

  private takePlace(): boolean {
    if (this.retryTimer || this.unsent >= MOST_CALLS_AT_ONCE) return false;
    if (this.unsent + this.accepted >= this.size) return false;
    this.unsent++;
    return true;
  }

  private resize(size: number): void {
    this.size = size;
    this.endedSinceResize = 0;
  }

  /** Returns the error to throw, which is marked overdue once the time for retries has run out. */
  private refused(error: DriverError): DriverError {
    this.resize(Math.max(1, this.accepted));
    if (this.accepted > 0) return error;

    // Other clients fill the cloud's window, so no operation of ours will end and make room.
    this.retryTimer ??= setTimeout(() => {
      this.retryTimer = undefined;
      this.queue.admit();
    }, RETRY_MS);
    this.refusedSince ??= performance.now();
    if (performance.now() - this.refusedSince < this.longestWaitMs) return error;

    const overdue = error.with({ overdue: true });
    this.queue.refuseAll(overdue);
    return overdue;
  }
}
