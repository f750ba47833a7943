import { DriverError, isFailure } from '../../contract/errors.ts';
import { WaitQueue } from './wait-queue.ts';

/** Bounds the sockets in use, and how many calls can be refused together when a limit is met. */
export const MOST_CALLS_AT_ONCE = 128;

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 3000;
/** When this many calls beyond a known limit succeed, a new window has begun unnoticed. */
const PROOF_OF_NEW_WINDOW = 2;

export interface RateLimiterOptions {
  /** The cloud may refuse every call for this long before the waiting ones fail. */
  longestWaitMs: number;
  /** Tells other processes of a pause that this one has begun. */
  onPause(ms: number): void;
}

/**
 * Paces the calls that share one rate limit. Clouds count calls in fixed windows and do not publish
 * the figures, so it sends freely until it is refused, then probes with single calls, and speeds up
 * again when one succeeds. Once it knows a window's size, it meets the next limit with a single call.
 */
export class RateLimiter {
  private readonly options: RateLimiterOptions;
  private readonly queue = new WaitQueue(() => this.takePlace());
  private sending = 0;
  private allowance = MOST_CALLS_AT_ONCE;
  private pauseTimer?: NodeJS.Timeout;
  /** Changes with each pause: an answer to a call sent before it says nothing new. */
  private round = 0;
  private refusals?: { since: number; count: number };
  private windowSize = Infinity;
  private acceptedInWindow = 0;

  constructor(options: RateLimiterOptions) {
    this.options = options;
  }

  async run<T>(send: () => Promise<T>): Promise<T> {
    await this.queue.enter();
    const { round } = this;
    try {
      const result = await send();
      if (round === this.round) this.accepted();
      return result;
    } catch (error) {
      if (round !== this.round || !(error instanceof DriverError)) throw error;
      if (isFailure(error, 'throttled') && error.details.limit?.on !== 'operations') {
        throw this.refused(error);
      }
      if (error.kind !== 'throttled') this.accepted();
      throw error;
    } finally {
      this.sending--;
      this.queue.admit();
    }
  }

  pause(ms: number): void {
    this.round++;
    this.allowance = 1;
    clearTimeout(this.pauseTimer);
    this.pauseTimer = setTimeout(() => {
      this.pauseTimer = undefined;
      this.queue.admit();
    }, ms);
  }

  private takePlace(): boolean {
    const leftInWindow = this.windowSize - this.acceptedInWindow;
    const room = Math.max(1, Math.min(this.allowance, leftInWindow));
    if (this.pauseTimer || this.sending >= room) return false;
    this.sending++;
    return true;
  }

  private accepted(): void {
    if (this.refusals) this.acceptedInWindow = 0;
    this.refusals = undefined;
    this.allowance = Math.min(MOST_CALLS_AT_ONCE, this.allowance + 1);
    this.acceptedInWindow++;
    if (this.acceptedInWindow >= this.windowSize + PROOF_OF_NEW_WINDOW) {
      this.acceptedInWindow -= this.windowSize;
    }
  }

  /** Returns the error to throw, which is marked overdue once the time for retries has run out. */
  private refused(error: DriverError): DriverError {
    this.windowSize = error.details.limit?.size ?? this.windowSize;
    const refusals = (this.refusals ??= { since: performance.now(), count: 0 });
    const pauseMs = Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** refusals.count++);
    this.pause(pauseMs);
    this.options.onPause(pauseMs);
    if (performance.now() - refusals.since < this.options.longestWaitMs) return error;

    const overdue = error.with({ overdue: true });
    this.refusals = undefined;
    this.queue.refuseAll(overdue);
    return overdue;
  }
}
