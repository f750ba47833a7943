import { quoteOutput } from '../events/confidential.ts';

/** A failure that the user can put right. Neither part of it holds a key or a password. */
export class DeployError extends Error {
  override readonly name = 'DeployError';
  readonly reason: string;
  /** The last lines that the machine printed, if any. The message ends with them too. */
  readonly output: string;

  constructor(reason: string, output = '') {
    super(quoteOutput(reason, output));
    this.reason = reason;
    this.output = output;
  }
}

/** The machine itself has let nobody in, so the cause may lie in how it booted. */
export class NoLogin extends DeployError {}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && 'code' in error && codes.includes(String(error.code));
}
