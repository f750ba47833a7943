/** What went wrong, in terms of the engine's choices. Each kind has one response. */
export type FailureKind =
  /** A reset, a timeout, a server error or something not ready yet: try again. */
  | 'transient'
  /** A rate limit, or too many operations in flight: slow down. */
  | 'throttled'
  /** This location cannot make the machine: try another. */
  | 'no-capacity'
  /** A resource quota is used up: stop whatever needs it. */
  | 'quota'
  /** The account refuses us altogether: stop everything on it. */
  | 'credential'
  /** One permission is missing. */
  | 'denied'
  /** The name is taken. */
  | 'conflict'
  | 'not-found'
  | 'invalid';

/** An amount of one quota. `scope` is a region, a zone or `global`. */
export interface QuotaAmount {
  metric: string;
  scope: string;
  amount: number;
}

export interface FailureDetails {
  /**
   * This is true when the write is known not to have happened and never will. Only then may the
   * engine make a new request. A failed read is never definite.
   */
  definite?: boolean;
  /**
   * A resend was refused and the cloud has no trace of an earlier send. That is definite only once
   * the earlier send can no longer be on its way.
   */
  unlessLate?: boolean;
  /** The quota behind a `quota` failure, when the cloud names it. */
  quota?: { metric: string };
  /** The time allowed for waiting has already been spent, so it is not to be tried again. */
  overdue?: boolean;
  /**
   * This says what kind of limit a `throttled` failure met, and its size when the cloud names it.
   */
  limit?: { on: 'rate' | 'operations'; size?: number };
  /** The message ends in this advice, which takes the place of any that the kind would suggest. */
  remedy?: string;
  cause?: unknown;
}

export class DriverError extends Error {
  override readonly name = 'DriverError';
  readonly kind: FailureKind;
  readonly details: FailureDetails;

  constructor(kind: FailureKind, message: string, details: FailureDetails = {}) {
    super(message, { cause: details.cause });
    this.kind = kind;
    this.details = details;
  }

  get definite(): boolean {
    return this.details.definite === true;
  }

  /** The same failure, with what has been learned about it since. */
  with(details: FailureDetails): DriverError {
    return new DriverError(this.kind, this.message, { ...this.details, ...details });
  }
}
recogniseCopies(DriverError, 'DriverError');

/** Something that exists stands in a write's way, so the write was not made. */
export const definiteConflict = (message: string): DriverError =>
  new DriverError('conflict', message, { definite: true });

export function isFailure(error: unknown, ...kinds: FailureKind[]): error is DriverError {
  return error instanceof DriverError && kinds.includes(error.kind);
}

/**
 * Makes `instanceof` hold between copies of a class. A driver plugin may bring its own cloudctl,
 * and the command is a bundle, so one process can have several of each error class.
 */
export function recogniseCopies(original: { prototype: object }, name: string): void {
  const brand = Symbol.for(`cloudctl.${name}`);
  Object.defineProperty(original.prototype, brand, { value: true });
  Object.defineProperty(original, Symbol.hasInstance, {
    value(this: unknown, value: unknown): boolean {
      // A subclass inherits this method, and must not claim its siblings.
      if (this !== original) return Function.prototype[Symbol.hasInstance].call(this, value);
      return typeof value === 'object' && value !== null && brand in value;
    },
  });
}
