const STATUSES: Record<string, number> = {
  AuthFailure: 401,
  AccessDenied: 403,
  ExpiredToken: 403,
  InvalidClientTokenId: 403,
  UnauthorizedOperation: 403,
  DryRunOperation: 412,
  InsufficientInstanceCapacity: 500,
  InternalError: 500,
  RequestLimitExceeded: 503,
  ServiceUnavailable: 503,
  Unavailable: 503,
};

/** A refusal, which a client tells from others by its code. */
export class Ec2Error extends Error {
  readonly code: string;
  readonly status: number;

  constructor(code: string, message: string, status = STATUSES[code] ?? 400) {
    super(message);
    this.code = code;
    this.status = status;
  }
}

export const invalid = (message: string) => new Ec2Error('InvalidParameterValue', message);

export const badCombination = (message: string) =>
  new Ec2Error('InvalidParameterCombination', message);

export const missing = (parameter: string) =>
  new Ec2Error('MissingParameter', `The request must contain the parameter ${parameter}`);

export const wrongState = (id: string, doing: string) =>
  new Ec2Error(
    'IncorrectInstanceState',
    `The instance '${id}' is not in a state from which it can be ${doing}.`,
  );
