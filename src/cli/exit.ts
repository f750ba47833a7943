import { redact } from '../events/serializer.ts';
import { sayError } from './streams.ts';

export const EXIT = {
  done: 0,
  failed: 1,
  badInput: 2,
  changes: 3,
  interrupted: 130,
  /** `cloudctl ssh` fails as OpenSSH does, since every other status may be the command's. */
  noSession: 255,
} as const;

/** Ends the command with that status. It has no message when the user has been told already. */
export class Exit extends Error {
  override readonly name = 'Exit';
  readonly code: number;

  constructor(code: number, message = '') {
    super(message);
    this.code = code;
  }
}

export const badInput = (message: string): Exit => new Exit(EXIT.badInput, message);

/** Tells the user what ended the command. */
export function exitCodeFor(error: unknown): number {
  if (error instanceof Exit) {
    if (error.message) sayError(error.message, { isFatal: true });
    return error.code;
  }
  sayError(describeError(error), { isFatal: true });
  return EXIT.failed;
}

/** A library's message may quote a key, a token or the password of a URL. */
export function describeError(error: unknown): string {
  if (!(error instanceof Error)) return redact(String(error), []);
  const text = process.env.CLOUDCTL_DEBUG ? error.stack : error.message;
  return redact(text || error.name, []);
}
