import type { FastifyRateLimitStore } from '@fastify/rate-limit';

const MOST_CALLERS = 5000;

/**
 * Counts each caller's requests in the present window. The library's own store goes by the clock,
 * so a clock that is set back would keep a window open, and shut every busy token out.
 */
export class RateWindows implements FastifyRateLimitStore {
  /** The window that ends first comes first. */
  private readonly windows = new Map<string, { count: number; endsAt: number }>();

  incr(...[key, answer, windowMs]: Parameters<FastifyRateLimitStore['incr']>): void {
    const now = performance.now();
    for (const [caller, { endsAt }] of this.windows) {
      if (endsAt > now && this.windows.size <= MOST_CALLERS) break;
      this.windows.delete(caller);
    }
    const window = this.windows.get(key) ?? { count: 0, endsAt: now + windowMs };
    this.windows.set(key, window);
    answer(null, { current: ++window.count, ttl: window.endsAt - now });
  }

  child(): RateWindows {
    return new RateWindows();
  }
}
