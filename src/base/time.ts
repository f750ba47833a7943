export const DAY_MS = 24 * 60 * 60 * 1000;

/** Resolves after `ms`, which may be Infinity, or as soon as `signal` aborts. It never rejects. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    // Tests replace the global timer, which those of `node:timers/promises` would escape.
    const timer = ms === Infinity ? undefined : setTimeout(end, ms);
    signal?.addEventListener('abort', end);

    function end() {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      resolve();
    }
  });
}

export interface BackoffOptions {
  firstMs: number;
  longestMs: number;
  /** The time after which to give up, counted from the first pause. */
  limitMs: number;
  mostPauses?: number;
  /** With this, a pause does not double: it is `firstMs` plus this share of the time waited. */
  shareOfWait?: number;
}

/** Pauses that grow, with jitter so that many waiters do not return together. */
export class Backoff {
  private readonly options: BackoffOptions;
  private pauses = 0;
  private startedAt?: number;

  constructor(options: BackoffOptions) {
    this.options = options;
  }

  /** Resolves to false, at once, when it is time to give up. */
  async pause(): Promise<boolean> {
    const { limitMs, mostPauses = Infinity } = this.options;
    if (this.waitedMs() >= limitMs || this.pauses >= mostPauses) return false;
    await sleep(this.nextPauseMs());
    return true;
  }

  /** Counts a pause and gives its length, for a caller that does the waiting itself. */
  nextPauseMs(): number {
    const { firstMs, longestMs, shareOfWait } = this.options;
    const grown =
      shareOfWait === undefined
        ? firstMs * 2 ** this.pauses
        : firstMs + shareOfWait * this.waitedMs();
    this.pauses++;
    return Math.min(longestMs, grown) * (0.5 + Math.random() / 2);
  }

  /** Leaves this much of the time since the first pause out of the limit. */
  discount(ms: number): void {
    if (this.startedAt !== undefined) this.startedAt += Math.max(0, ms);
  }

  private waitedMs(): number {
    this.startedAt ??= performance.now();
    return performance.now() - this.startedAt;
  }
}

/** Lets a loop sleep until there is news or its time is up. News is never missed. */
export class Alarm {
  private hasRung = false;
  private wake?: () => void;

  ring(): void {
    this.hasRung = true;
    this.wake?.();
  }

  async wait(ms: number): Promise<void> {
    if (!this.hasRung) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.wake = resolve;
        timer = setTimeout(resolve, ms);
      });
      clearTimeout(timer);
    }
    this.wake = undefined;
    this.hasRung = false;
  }
}
