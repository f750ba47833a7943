import { sleep } from '../base/time.ts';
import { DeployError } from './error.ts';

export class TimeUp extends DeployError {}

interface Limit {
  /** The start of a sentence: "The deploy script". */
  what: string;
  seconds: number;
  signals: (AbortSignal | undefined)[];
}

/** Stops waiting for `work` when the time is up, or with the reason of the first signal to abort. */
export async function within<Result>(
  { what, seconds, signals }: Limit,
  work: () => Promise<Result>,
): Promise<Result> {
  for (const signal of signals) signal?.throwIfAborted();
  // Following the signals through one of our own keeps listeners off those that machines share.
  const stop = AbortSignal.any(signals.filter((signal) => signal !== undefined));
  let release = () => {};
  const interruption = new Promise<never>((_, reject) => {
    const expire = () => reject(new TimeUp(`${what} did not finish within ${seconds} s.`));
    const timer = setTimeout(expire, Math.min(seconds * 1000, 2 ** 31 - 1));
    const abort = () => reject(stop.reason);
    stop.addEventListener('abort', abort);
    release = () => {
      clearTimeout(timer);
      stop.removeEventListener('abort', abort);
    };
  });
  try {
    return await Promise.race([work(), interruption]);
  } finally {
    release();
  }
}

/** Sleeps, but rejects with the signal's reason when that aborts. */
export async function pause(milliseconds: number, signal?: AbortSignal): Promise<void> {
  await sleep(milliseconds, signal && AbortSignal.any([signal]));
  signal?.throwIfAborted();
}
