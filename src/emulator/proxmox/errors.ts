import type { CloudResponse } from '../core/exchange.ts';
import type { ClusterSettings } from './options.ts';

/** A refusal. Inside a task, its message becomes the exit status. */
export class ClusterError extends Error {
  readonly status: number;
  readonly errors?: Record<string, string>;

  constructor(status: number, message: string, errors?: Record<string, string>) {
    super(message);
    this.status = status;
    this.errors = errors;
  }
}

/** Nearly everything that goes wrong is a 500, a missing guest included. */
export const failure = (message: string) => new ClusterError(500, message);

export const invalid = (errors: Record<string, string>) =>
  new ClusterError(400, 'Parameter verification failed.', errors);

export const forbidden = (detail: string) =>
  new ClusterError(403, `Permission check failed (${detail})`);

export const notImplemented = (method: string, path: string) =>
  new ClusterError(501, `Method '${method} ${path}' not implemented`);

export function errorResponse(error: ClusterError, { errorStyle }: ClusterSettings): CloudResponse {
  const { status, errors, message: reason } = error;
  // These come from the web server in front of the API, which writes no JSON.
  if (status === 401 || status >= 595) return { status, reason, body: '' };
  const message = errorStyle === 'message' ? `${reason}\n` : undefined;
  return { status, reason, body: JSON.stringify({ data: null, message, errors }) };
}
