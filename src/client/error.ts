import type { Problem } from './types.ts';

/** Why a call failed. An aborted call rejects with its signal's reason instead. */
export class DaemonError extends Error {
  override readonly name = 'DaemonError';
  /**
   * - `refused`: the daemon answered with `problem`.
   * - `unreachable`: nothing answered, or something that is not a daemon.
   * - `gap`: events are no longer kept, and there was no `onGap`.
   */
  readonly code: 'refused' | 'unreachable' | 'gap';
  readonly problem: Problem | undefined;

  constructor(
    code: DaemonError['code'],
    message: string,
    { problem, cause }: { problem?: Problem; cause?: unknown } = {},
  ) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    this.problem = problem;
  }
}
