import { HostError } from '../../base/errors.ts';
import type { Failure } from '../../plan/plan.ts';
import { BackendError, LeaseLostError } from '../../store/errors.ts';

/** Ends a step with its machine failed, for a cause that is the engine's rather than a driver's. */
export class StepFailure extends HostError {
  override readonly name = 'StepFailure';
  readonly failure: Failure;

  constructor(failure: Failure, cause?: unknown) {
    super(failure.message, { cause });
    this.failure = failure;
  }
}

/** Ends a step that is no longer wanted, before it has sent anything new. */
export class StepCancelled extends HostError {
  override readonly name = 'StepCancelled';
  /** A newer run wants the machine gone, so nothing reserved for it will ever be used. */
  readonly machineUnwanted: boolean;

  constructor(reason: string, machineUnwanted = false) {
    super(reason);
    this.machineUnwanted = machineUnwanted;
  }
}

/** A newer run has ended, so no step of it is left to use or release what this one has reserved. */
export class StepOutlived extends StepCancelled {}

/** These end no machine: the task is delivered again, here or elsewhere. */
export const isInterruption = (error: unknown): boolean =>
  error instanceof BackendError || error instanceof LeaseLostError;

export const RUN_CANCELLED = 'The run was cancelled.';
