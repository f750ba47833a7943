import { randomUUID } from 'node:crypto';
import type { CallInfo } from '../../contract/host.ts';
import { DriverError, isFailure, type FailureKind } from '../../contract/errors.ts';
import { Backoff } from '../../../base/time.ts';
import { OperationWindow } from './operation-window.ts';
import { RateLimiter } from './rate-limiter.ts';
import { TokenBucket, type BucketNews } from './token-bucket.ts';

const PAUSES_TABLE = 'pauses';
/** A rate limit holds for up to a minute without anything being wrong. */
const RATE_WINDOW_MS = 60_000;
const LATE_REFUSAL_PAUSE_MS = 1000;
const READ_BACKOFF = { firstMs: 100, longestMs: 4000, mostPauses: 8 };

export type CallObserver = (method: string, outcome: 'ok' | FailureKind, ms: number) => void;

type Notice = { from: string } & ({ ms: number } | BucketNews);

/** The part of the store through which processes tell each other to pause. */
interface NoticeStore {
  watch(table: string, listener: (key: string, value: unknown) => void): Promise<() => void>;
  commit(change: { writes: { table: string; key: string; value: unknown }[] }): Promise<unknown>;
}

/** Every cloud call of one process passes here, whichever run makes it: limits are the account's. */
export class Pacer {
  private readonly id = randomUUID();
  private readonly retryTimeoutMs: () => number;
  private readonly onCall?: CallObserver;
  private readonly limiters = new Map<string, RateLimiter>();
  private readonly buckets = new Map<string, TokenBucket>();
  private readonly windows = new Map<string, OperationWindow>();
  private store?: NoticeStore;

  constructor(retryTimeoutMs: () => number, onCall?: CallObserver) {
    this.onCall = onCall;
    this.retryTimeoutMs = retryTimeoutMs;
  }

  /** From now on, a rate limit that one process meets pauses the others too. */
  shareThrough(store: NoticeStore): Promise<() => void> {
    this.store = store;
    return store.watch(PAUSES_TABLE, (key, value) => {
      const notice = value as Notice | undefined;
      if (!notice || notice.from === this.id) return;
      if ('ms' in notice) this.limiter(key).pause(notice.ms);
      else this.buckets.get(key)?.hear(notice);
    });
  }

  /** After `lastTryMs`, a passing fault is no longer retried. */
  async read<T>(
    account: string,
    call: CallInfo,
    send: () => Promise<T>,
    lastTryMs = Infinity,
  ): Promise<T> {
    const limiter = this.limiterFor(`${account}/${call.bucket}`, call);
    const backoff = new Backoff({ ...READ_BACKOFF, limitMs: this.retryTimeoutMs() });
    const lastTryAt = performance.now() + lastTryMs;
    for (;;) {
      try {
        return await limiter.run(() => this.observe(call, send));
      } catch (error) {
        if (isFailure(error, 'throttled') && !error.details.overdue) continue;
        const mayRetry = isFailure(error, 'transient') && performance.now() < lastTryAt;
        if (!mayRetry || !(await backoff.pause())) throw error;
      }
    }
  }

  write<Accepted, T>(
    account: string,
    call: CallInfo,
    send: () => Promise<Accepted>,
    follow: (accepted: Accepted) => Promise<T>,
  ): Promise<T> {
    const bucket = `${account}/${call.bucket}`;
    const window = this.window(`${bucket}/${call.method}`);
    return window.run(
      () => this.limiterFor(bucket, call).run(() => this.observe(call, send)),
      (accepted) => follow(accepted).catch((error: unknown) => this.slowDownAfter(bucket, error)),
    );
  }

  /**
   * The limiter cannot probe a limit that shows only after a call was accepted. So the bucket pauses,
   * and the write is retried as after any passing fault: with backoff, and up to a deadline.
   */
  private slowDownAfter(bucket: string, error: unknown): never {
    if (!isFailure(error, 'throttled') || !error.definite) throw error;
    this.limiter(bucket).pause(LATE_REFUSAL_PAUSE_MS);
    this.announce(bucket, { from: this.id, ms: LATE_REFUSAL_PAUSE_MS });
    throw new DriverError('transient', error.message, error.details);
  }

  private async observe<T>({ method }: CallInfo, send: () => Promise<T>): Promise<T> {
    const startedAt = performance.now();
    const tookMs = () => Math.round(performance.now() - startedAt);
    try {
      const result = await send();
      this.onCall?.(method, 'ok', tookMs());
      return result;
    } catch (error) {
      if (error instanceof DriverError) this.onCall?.(method, error.kind, tookMs());
      throw error;
    }
  }

  private get longestWaitMs(): number {
    return this.retryTimeoutMs() + RATE_WINDOW_MS;
  }

  private limiterFor(key: string, { tokens: published }: CallInfo): RateLimiter | TokenBucket {
    if (!published) return this.limiter(key);
    let bucket = this.buckets.get(key);
    if (!bucket) {
      const onNews = (news: BucketNews) => this.announce(key, { from: this.id, ...news });
      bucket = new TokenBucket({ published, longestWaitMs: this.longestWaitMs, onNews });
      this.buckets.set(key, bucket);
    }
    return bucket;
  }

  private limiter(key: string): RateLimiter {
    let limiter = this.limiters.get(key);
    if (!limiter) {
      const onPause = (ms: number) => this.announce(key, { from: this.id, ms });
      limiter = new RateLimiter({ longestWaitMs: this.longestWaitMs, onPause });
      this.limiters.set(key, limiter);
    }
    return limiter;
  }

  private window(key: string): OperationWindow {
    let window = this.windows.get(key);
    if (!window) {
      window = new OperationWindow(this.longestWaitMs);
      this.windows.set(key, window);
    }
    return window;
  }

  /** A process that misses the notice meets the limit itself, so a failure here is harmless. */
  private announce(key: string, value: Notice): void {
    this.store?.commit({ writes: [{ table: PAUSES_TABLE, key, value }] }).catch(() => undefined);
  }
}
