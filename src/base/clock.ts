/**
 * A clock can be set back or forward at any moment. So a wait within one process goes by
 * `performance.now()`, and `Date.now()` serves only for a time that is stored, shown or shared.
 */
import os from 'node:os';

/** A smaller change is taken for drift, or for the delay of a reading. */
export const LEAST_STEP_MS = 3000;
const MOST_REMEMBERED = 10_000;

/** This holds when the process first met each stored time that lay in the future. */
const firstMet = new Map<number, number>();

/**
 * Tells how long ago a stored time was. One that lies in the future was written before the clock
 * was set back, or by a host whose clock is ahead, and counts from when this process first met it.
 */
export function ageOf(time: number): number {
  const age = Date.now() - time;
  if (age < 0 && !firstMet.has(time)) {
    if (firstMet.size >= MOST_REMEMBERED) firstMet.clear();
    firstMet.set(time, performance.now());
  }
  const metAt = firstMet.get(time);
  return metAt === undefined ? age : Math.max(age, performance.now() - metAt, 0);
}

/** Gives a stored time as `performance.now()` would have given it. */
export const steadyTimeOf = (time: number): number => performance.now() - ageOf(time);

/**
 * Gives a function that tells how much time has passed in the world since this call. That includes the
 * time for which the host was suspended, which `performance.now()` leaves out. A suspension moves both
 * the clock and the host's uptime, and setting the clock moves only the former.
 */
export function startStopwatch(): () => number {
  const [steady, clock, up] = [performance.now(), Date.now(), os.uptime()];
  return () => {
    const [awakeMs, clockMs] = [performance.now() - steady, Date.now() - clock];
    if (clockMs - awakeMs < LEAST_STEP_MS) return awakeMs;
    return Math.max(awakeMs, Math.min(clockMs, (os.uptime() - up) * 1000));
  };
}

/** Notices when a clock is set, by comparing its readings with the time that has really passed. */
export class ClockWatch {
  private offset?: number;
  private steppedAt = -Infinity;

  /** Gives what the clock reads now unless it has been set, or undefined before the first reading. */
  get expected(): number | undefined {
    return this.offset === undefined ? undefined : Math.round(performance.now() + this.offset);
  }

  /** Takes a reading, and returns by how much the clock was set forward since the last, or 0. */
  read(now: number): number {
    const step = now - (this.expected ?? now);
    this.offset = now - performance.now();
    if (Math.abs(step) < LEAST_STEP_MS) return 0;
    this.steppedAt = performance.now();
    return step;
  }

  steppedWithin(milliseconds: number): boolean {
    return performance.now() - this.steppedAt < milliseconds;
  }
}
