import { setImmediate as yieldToPromises } from 'node:timers/promises';
import { vi } from 'vitest';
import { loadGax } from '../../src/drivers/gce/api/gax.ts';

// One of its packages draws a random number as it loads, which would change a process's first story.
loadGax();

const START = Date.UTC(2030, 0, 1);
/** No schedule needs this long. One that does has hung. */
const LONGEST_MS = 20 * 60_000;

let hangsAt = Infinity;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Drops every timer and sets the clock forward. It is for times when no process is alive. */
export function leap(ms) {
  const then = Date.now() + ms;
  // This also winds the clock back to its start. Setting it would leave `performance.now()` behind.
  vi.clearAllTimers();
  vi.advanceTimersByTime(then - Date.now());
  hangsAt = then + LONGEST_MS;
}

/** Runs `story` on a clock that jumps to the next timer whenever nothing else can happen. */
export async function inVirtualTime(random, story, longestMs = LONGEST_MS) {
  const realRandom = Math.random;
  Math.random = random.next;
  hangsAt = START + longestMs;
  vi.useFakeTimers({
    now: START,
    toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date', 'performance'],
  });

  try {
    let hasEnded = false;
    const ending = story().finally(() => (hasEnded = true));
    ending.catch(() => {});
    for (;;) {
      await yieldToPromises();
      if (hasEnded) return await ending;
      if (Date.now() > hangsAt) throw new Error('The schedule hangs.');
      vi.advanceTimersToNextTimer();
    }
  } finally {
    vi.clearAllTimers();
    vi.useRealTimers();
    Math.random = realRandom;
  }
}
