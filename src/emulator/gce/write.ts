import type { Collection } from './collection.ts';
import type {
  AccessConfig,
  WireAttachedDisk,
  WireInstance,
  InstanceStatus,
  Labels,
  OperationError,
  WireResource,
  Warning,
} from './wire.ts';
import type { ComputeCall, ComputeWorld } from './world.ts';

/** What an accepted write still has to do. Plain data, because another process may finish it. */
export interface PendingWork {
  targetLink: string;
  targetId: string;
  durationMs: number;
  warnings?: Warning[];
  /** The failure is set when the operation is bound to fail. */
  failure?: OperationError;
  /** The operation reports its failure, but the work is done. */
  takesEffect?: boolean;
  previousStatus?: InstanceStatus;
  ip?: string;
  labels?: Labels;
  deletionProtection?: boolean;
  attached?: WireAttachedDisk;
  sizeGb?: string;
  members?: string[];
  /** Fields that take the place of the instance's own. */
  patch?: Partial<WireInstance>;
  /** The name of a network interface, and the access config that it gains. */
  nic?: string;
  access?: AccessConfig;
}

export interface OperationStep {
  at: number;
  stage: 'halfway' | 'end';
  method: string;
  operationLink: string;
  work: PendingWork;
}

/** A method that answers with an operation. The later stages run only while the target exists. */
export interface AcceptedWrite<T extends WireResource = WireResource> {
  targets(world: ComputeWorld): Pick<Collection<T>, 'at'>;
  /** Throws a ComputeError having changed nothing, or makes the changes that show at once. */
  accept(world: ComputeWorld, call: ComputeCall): PendingWork;
  halfway?(world: ComputeWorld, target: T): void;
  /** Returns an error when it is too late to succeed. */
  succeed(world: ComputeWorld, target: T, work: PendingWork): OperationError | void;
  /** Takes back what `accept` did. */
  fail?(world: ComputeWorld, target: T, work: PendingWork): void;
}

export const workOn = (target: WireResource, durationMs: number): PendingWork => ({
  targetLink: target.selfLink,
  targetId: target.id,
  durationMs,
});
