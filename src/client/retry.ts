import type { DaemonError } from './error.ts';

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;

/** A failure that may pass. The caller sees `error` only if it does not. */
export class RetryableFailure extends Error {
  override readonly name = 'RetryableFailure';
  readonly error: DaemonError;
  readonly retryAfterMs: number;

  constructor(error: DaemonError, retryAfterMs = 0) {
    super(error.message);
    this.error = error;
    this.retryAfterMs = retryAfterMs;
  }
}

/** Paces the attempts of one call through one outage. The client cannot import the one in base. */
export class ClientBackoff {
  private readonly retryMs: number;
  private deadline: number | undefined;
  private pauseMs = FIRST_PAUSE_MS;

  constructor(retryMs: number) {
    this.retryMs = retryMs;
  }

  /** Resolves when the next attempt is due, and rejects if there is to be none. */
  async pauseAfter(failure: unknown, signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    if (!(failure instanceof RetryableFailure)) throw failure;
    this.deadline ??= performance.now() + this.retryMs;
    const leftMs = this.deadline - performance.now();
    if (leftMs <= 0) throw failure.error;

    // The jitter keeps a restarted daemon from meeting all its clients at once.
    const pauseMs = failure.retryAfterMs + this.pauseMs * (0.5 + Math.random() / 2);
    this.pauseMs = Math.min(2 * this.pauseMs, LONGEST_PAUSE_MS);
    await pause(Math.min(pauseMs, leftMs), signal);
    signal?.throwIfAborted();
  }
}

/** Ends early on an abort. The dashboard runs this in a browser, which lacks Node's own. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, ms);
    signal?.addEventListener('abort', end);
  });
}
