import { Backoff } from '../../../base/time.ts';

/** What has taken long will take longer, so it is asked about less often. */
const POLLING = { firstMs: 50, longestMs: 2000, shareOfWait: 1 / 4 };

/** The pause before the next look at a task, which needs no jitter: it has no rival for a lock. */
export function pauseAfter(waitedMs: number): number {
  return Math.min(POLLING.longestMs, POLLING.firstMs + POLLING.shareOfWait * waitedMs);
}

export const pollingBackoff = (limitMs: number): Backoff => new Backoff({ ...POLLING, limitMs });

/** Lets many callers share one read, though never one that began before they asked. */
export function sharedRead<T>(read: () => Promise<T>): () => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () => {
    if (next) return next;
    next = last.then(() => {
      next = undefined;
      return read();
    });
    last = next.catch(() => undefined);
    return next;
  };
}
