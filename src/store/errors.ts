import { HostError } from '../base/errors.ts';

/** The backend cannot be reached, opened or written. The message names the setting to check. */
export class BackendError extends HostError {
  override readonly name = 'BackendError';
}

export function closedError(): BackendError {
  return new BackendError('The backend has been closed.');
}

export class LeaseLostError extends HostError {
  override readonly name = 'LeaseLostError';

  constructor(key: string) {
    super(`The lease on ${key} has passed to another process.`);
  }
}

export class BadCursorError extends Error {
  override readonly name = 'BadCursorError';

  constructor(cursor: string) {
    super(`"${cursor}" is not an event id. Use "start" or the id of an earlier event.`);
  }
}
