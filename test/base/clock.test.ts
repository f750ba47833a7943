import os from 'node:os';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ageOf, startStopwatch } from '../../src/base/clock.ts';
import { Backoff } from '../../src/base/time.ts';
import { RateWindows } from '../../src/server/auth/rate-windows.ts';

const HOUR = 3_600_000;
const setClock = (ms) => vi.setSystemTime(Date.now() + ms);

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test('a stored time goes on ageing after the clock is set back', () => {
  const time = Date.now();
  setClock(-HOUR);
  expect(ageOf(time)).toBe(0);
  vi.advanceTimersByTime(5000);
  expect(ageOf(time)).toBe(5000);
});

test('a stopwatch counts a suspension, and no setting of the clock', (context) => {
  const uptime = vi.spyOn(os, 'uptime').mockReturnValue(0);
  context.onTestFinished(() => uptime.mockRestore());
  const elapsedMs = startStopwatch();
  setClock(HOUR);
  expect(elapsedMs()).toBe(0);
  uptime.mockReturnValue(HOUR / 1000);
  expect(elapsedMs()).toBe(HOUR);
});

test.for([-HOUR, HOUR])('a step of %i ms moves no limit of a retry or a rate', async (ms) => {
  const backoff = new Backoff({ firstMs: 1, longestMs: 1, limitMs: 60_000 });
  const windows = new RateWindows();
  async function tryAgain() {
    const count = new Promise((resolve) => {
      windows.incr('ci', (_, { current }) => resolve(current), 60_000, 9);
    });
    const pause = backoff.pause();
    vi.advanceTimersByTime(1);
    return [await pause, await count];
  }

  expect(await tryAgain()).toEqual([true, 1]);
  setClock(ms);
  expect(await tryAgain()).toEqual([true, 2]);
  vi.advanceTimersByTime(60_000);
  expect(await tryAgain()).toEqual([false, 1]);
});
