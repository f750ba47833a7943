import { STATUS_CODES } from 'node:http';
import type { CloudResponse } from '../core/exchange.ts';
import type { WireOperation, OperationError } from './wire.ts';

const USUAL_REASONS: Record<number, string> = {
  400: 'invalid',
  401: 'authError',
  403: 'forbidden',
  404: 'notFound',
  409: 'alreadyExists',
  412: 'conditionNotMet',
  429: 'rateLimitExceeded',
};
const USAGE_REASONS = new Set(['rateLimitExceeded', 'quotaExceeded', 'accessNotConfigured']);

interface ErrorInfo {
  reason: string;
  metadata: Record<string, string>;
}

/** A refusal in the reply itself. It is thrown before the call has changed anything. */
export class ComputeError extends Error {
  readonly response: CloudResponse;

  constructor(status: number, message: string, cause?: string, info?: ErrorInfo) {
    super(message);
    const reason = cause ?? USUAL_REASONS[status] ?? 'backendError';
    const domain = USAGE_REASONS.has(reason) ? 'usageLimits' : 'global';
    const details = info && [
      {
        '@type': 'type.googleapis.com/google.rpc.ErrorInfo',
        domain: 'compute.googleapis.com',
        ...info,
      },
    ];
    const error = { code: status, message, errors: [{ message, domain, reason }], details };
    this.response = { status, body: JSON.stringify({ error }) };
  }
}

export function invalid(field: string, value: unknown, why: string): ComputeError {
  const shown = typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
  return new ComputeError(
    400,
    `Invalid value for field '${field}': '${shown}'. ${why}`,
    'invalid',
    {
      reason: 'INVALID_FIELD_VALUE',
      metadata: { field, value: shown },
    },
  );
}

export const required = (field: string) =>
  new ComputeError(400, `Required field '${field}' not specified`, 'required');

export const notFound = (path: string) =>
  new ComputeError(404, `The resource '${path}' was not found`);

export const alreadyExists = (path: string) =>
  new ComputeError(409, `The resource '${path}' already exists`);

export const notReady = (path: string) =>
  new ComputeError(400, `The resource '${path}' is not ready`, 'resourceNotReady');

export const inUseMessage = (kind: string, path: string, user: string) =>
  `The ${kind} resource '${path}' is already being used by '${user}'`;

export const inUse = (kind: string, path: string, user: string) =>
  new ComputeError(400, inUseMessage(kind, path, user), 'resourceInUseByAnotherResource');

export const unreachable = (zone: string) =>
  new ComputeError(503, `The zone '${zone}' is currently unavailable. Please try again.`);

export const INTERNAL_ERROR_MESSAGE = 'Internal error. Please try again or contact Google Support.';

export function stockOut(zonePath: string): OperationError {
  return {
    code: 'ZONE_RESOURCE_POOL_EXHAUSTED',
    message: `The zone '${zonePath}' does not have enough resources available to fulfill the request.  Try a different zone, or try again later.`,
  };
}

const OPERATION_STATUSES: [code: RegExp, status: number][] = [
  [/EXHAUSTED(_WITH_DETAILS)?$|CAPACITY|^INTERNAL_ERROR$/, 503],
  [/QUOTA|DENIED|PERMISSION|RATE_EXCEEDED/, 403],
  [/NOT_FOUND/, 404],
  [/ALREADY_EXISTS/, 409],
  [/CONDITION_NOT_MET/, 412],
];

/** The fields of an operation that ended with `error`. */
export function failureFields(error: OperationError): Partial<WireOperation> {
  const known = OPERATION_STATUSES.find(([code]) => code.test(error.code));
  const status = known && !error.code.startsWith('IP_') ? known[1] : 400;
  return {
    error: { errors: [error] },
    httpErrorStatusCode: status,
    httpErrorMessage: STATUS_CODES[status]?.toUpperCase(),
  };
}
