import { isFailure, type DriverError } from '../../contract/errors.ts';
import type { TokenLimit } from '../../contract/host.ts';
import { MOST_CALLS_AT_ONCE } from './rate-limiter.ts';
import { WaitQueue } from './wait-queue.ts';

/** After a refusal the cloud's bucket refills for this long, so that jitter is not refused too. */
const REFILL_S = 1.25;
/** This share of the calls that were accepted beyond the published bucket may be in flight. */
const DARING = 0.25;
/**
 * The pace doubles in so many seconds: while it is sought, while it is below the published one, and
 * once it is measured. Then it grows slowly at first, and only in case the limit has risen.
 */
const DOUBLING_S = { sought: 3, low: 15, measured: 50 };
/** A pace that is found this much higher than the last may be higher still. */
const LEAP = 1.3;
const MOST_PER_SECOND = 10_000;

/** One process tells the others that it has taken a token, or has found the bucket empty. */
export interface BucketNews {
  event: 'took' | 'empty';
  perSecond: number;
  isMeasured: boolean;
}

export interface TokenBucketOptions {
  published: TokenLimit;
  /** The cloud may refuse every call for this long before the waiting ones fail. */
  longestWaitMs: number;
  onNews(news: BucketNews): void;
}

/** The time since the cloud's bucket was last found empty. */
interface Spell extends Omit<BucketNews, 'event'> {
  since: number;
  /** This counts the calls of every process. */
  calls: number;
}

/**
 * Paces the calls that draw on one of a cloud's token buckets. An account may have a larger one than
 * is published, so calls go beyond that until one is refused. From then on they keep to the pace at
 * which the bucket refills, which is the number of calls between two refusals over the time between
 * them. The processes of a store count each other's calls, so together they keep the one pace.
 */
export class TokenBucket {
  private readonly options: TokenBucketOptions;
  private readonly queue = new WaitQueue(() => this.takePlace());
  private tokens: number;
  private filledAt = performance.now();
  private sending = 0;
  /** This counts the calls that were accepted with the published bucket overdrawn. */
  private acceptedBeyond = 0;
  private spell?: Spell;
  private refusedSince?: number;
  private timer?: NodeJS.Timeout;

  constructor(options: TokenBucketOptions) {
    this.options = options;
    this.tokens = options.published.size;
  }

  async run<T>(send: () => Promise<T>): Promise<T> {
    await this.queue.enter();
    const { spell } = this;
    try {
      const result = await send();
      this.refusedSince = undefined;
      if (!this.spell && this.tokens < 0) this.acceptedBeyond++;
      return result;
    } catch (error) {
      if (!isFailure(error, 'throttled')) this.refusedSince = undefined;
      // The refusal of a call that was sent before the last refusal says nothing new.
      else if (spell === this.spell) throw this.refused(error);
      throw error;
    } finally {
      this.sending--;
      this.queue.admit();
    }
  }

  hear({ event, perSecond, isMeasured }: BucketNews): void {
    this.refill();
    if (event === 'empty' || !this.spell) return this.begin({ perSecond, isMeasured });
    this.spell.calls++;
    this.tokens--;
  }

  private takePlace(): boolean {
    if (this.timer || this.sending >= MOST_CALLS_AT_ONCE) return false;
    this.refill();
    const { spell } = this;
    if (this.tokens < 1) {
      if (spell) return this.awaitToken();
      if (this.sending > this.acceptedBeyond * DARING) return false;
    }
    this.tokens--;
    this.sending++;
    if (spell) {
      spell.calls++;
      this.tell('took', spell);
    }
    return true;
  }

  /** The wait is drawn out at random, so that one process takes the token and the others hear of it. */
  private awaitToken(): false {
    const waitMs = ((1 - this.tokens + Math.random()) / this.pace) * 1000;
    this.timer = setTimeout(() => {
      this.refill();
      this.timer = undefined;
      this.queue.admit();
    }, Math.ceil(waitMs));
    return false;
  }

  /** A bucket that fills up with nobody waiting holds nothing back, so its spell is over. */
  private refill(): void {
    const now = performance.now();
    const { size } = this.options.published;
    const tokens = this.tokens + (Math.max(0, now - this.filledAt) / 1000) * this.pace;
    if (tokens >= size && !this.timer && this.sending === 0) {
      this.spell = undefined;
      this.acceptedBeyond = 0;
    }
    this.tokens = Math.min(size, tokens);
    this.filledAt = now;
  }

  private get pace(): number {
    const published = this.options.published.perSecond;
    if (!this.spell) return published;
    const { perSecond, isMeasured, since } = this.spell;
    const seconds = Math.max(0, (performance.now() - since) / 1000 - REFILL_S);
    const growth = isMeasured
      ? 1 + (seconds / DOUBLING_S.measured) ** 3
      : 2 ** (seconds / DOUBLING_S.sought);
    const recovered = Math.min(published, perSecond * 2 ** (seconds / DOUBLING_S.low));
    return Math.min(MOST_PER_SECOND, Math.max(perSecond * growth, recovered));
  }

  /** Returns the error to throw, which is marked overdue once the time for retries has run out. */
  private refused(error: DriverError): DriverError {
    const { published, longestWaitMs } = this.options;
    const now = performance.now();
    const last = this.spell;
    const measured = last
      ? ((last.calls - this.sending) * 1000) / Math.max(1, now - last.since)
      : Infinity;
    const least = Math.max(published.perSecond / 4, (last?.perSecond ?? 0) / 2);
    const next = {
      perSecond: Math.max(least, Math.min(this.pace, measured)),
      isMeasured: last !== undefined && measured < last.perSecond * LEAP,
    };
    this.begin(next);
    this.tell('empty', next);

    this.refusedSince ??= now;
    if (now - this.refusedSince < longestWaitMs) return error;
    const overdue = error.with({ overdue: true });
    this.refusedSince = undefined;
    this.queue.refuseAll(overdue);
    return overdue;
  }

  private begin(pace: Omit<BucketNews, 'event'>): void {
    this.filledAt = performance.now();
    this.spell = { ...pace, since: this.filledAt, calls: 0 };
    this.tokens = 1 - pace.perSecond * REFILL_S;
  }

  private tell(event: BucketNews['event'], { perSecond, isMeasured }: Omit<BucketNews, 'event'>) {
    this.options.onNews({ event, perSecond, isMeasured });
  }
}
