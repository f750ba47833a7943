import { STATUS_CODES } from 'node:http';
import { hasZodFastifySchemaValidationErrors } from 'fastify-type-provider-zod';
import { BackendError, BadCursorError, LeaseLostError } from '../store/errors.ts';
import { DriverError } from '../drivers/contract/errors.ts';
import { RefusedError } from '../base/refused.ts';
import type { Failure } from '../plan/plan.ts';
import { redact } from '../events/serializer.ts';

export const PROBLEM_TYPE = 'application/problem+json';

const STATUS_BY_BLAME = { request: 422, missing: 404, state: 409, cloud: 502, scope: 403 };

/** Gives the status for an action or a function that has failed in that way. */
export const statusOfFailure = (kind: Failure['kind']): number =>
  kind === 'conflict' || kind === 'hook' ? 409 : 502;

/** Thrown from a route or a hook, it becomes an RFC 9457 response. */
export class HttpProblem extends Error {
  override readonly name = 'HttpProblem';
  readonly status: number;
  readonly extensions: Record<string, unknown>;

  constructor(status: number, detail: string, extensions: Record<string, unknown> = {}) {
    super(detail);
    this.status = status;
    this.extensions = extensions;
  }

  toJSON() {
    const { status, message, extensions } = this;
    const detail = redact(message, []);
    return { type: 'about:blank', title: STATUS_CODES[status], status, detail, ...extensions };
  }
}

/** Gives undefined for an error that is a fault of the daemon itself. */
export function problemOf(error: unknown): HttpProblem | undefined {
  if (error instanceof HttpProblem) return error;
  if (error instanceof BadCursorError) return new HttpProblem(400, error.message);
  if (error instanceof DriverError) return new HttpProblem(502, error.message);
  if (error instanceof BackendError || error instanceof LeaseLostError) {
    return new HttpProblem(503, error.message);
  }
  if (error instanceof RefusedError) {
    return new HttpProblem(STATUS_BY_BLAME[error.blame], error.message, { ...error.details });
  }
  if (hasZodFastifySchemaValidationErrors(error)) {
    const part = error.validationContext === 'querystring' ? 'query' : error.validationContext;
    const faults = error.validation.map(({ instancePath, message }) => {
      const path = instancePath.split('/').filter(Boolean);
      return `${[part, ...path].join('.')}: ${message}`;
    });
    return new HttpProblem(400, faults.slice(0, 10).join('; '));
  }
  return isClientError(error) ? new HttpProblem(error.statusCode, error.message) : undefined;
}

/** Fastify and its plugins mark what is the caller's fault with a status. */
function isClientError(error: unknown): error is Error & { statusCode: number } {
  if (!(error instanceof Error && 'statusCode' in error)) return false;
  return typeof error.statusCode === 'number' && error.statusCode >= 400 && error.statusCode < 500;
}
