export const sleep = (ms: number): Promise<void> =>
  new Promise((resolve) => setTimeout(resolve, ms));

export interface BackoffOptions {
  firstMs: number;
  longestMs: number;
  /** Counted from the first pause. */
  limitMs: number;
  mostPauses?: number;
}

/** Pauses that double, with jitter so that many waiters do not return together. */
export class Backoff {
  private readonly options: BackoffOptions;
  private pauses = 0;
  private deadline?: number;

  constructor(options: BackoffOptions) {
    this.options = options;
  }

  /** Resolves to false, at once, when it is time to give up. */
  async pause(): Promise<boolean> {
    const { firstMs, longestMs, limitMs, mostPauses = Infinity } = this.options;
    this.deadline ??= Date.now() + limitMs;
    if (Date.now() >= this.deadline || this.pauses >= mostPauses) return false;

    const length = Math.min(longestMs, firstMs * 2 ** this.pauses++);
    await sleep(length * (0.5 + Math.random() / 2));
    return true;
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
