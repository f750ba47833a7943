import type { Collection } from './collection.ts';
import type {
  AccessConfig,
  AttachedDisk,
  Instance,
  InstanceStatus,
  Labels,
  OperationError,
  Resource,
  Warning,
} from './wire.ts';
import type { ApiCall, World } from './world.ts';

/** What an accepted write still has to do. Plain data, because another process may finish it. */
export interface Work {
  targetLink: string;
  targetId: string;
  durationMs: number;
  warnings?: Warning[];
  /** Set when the operation is bound to fail. */
  failure?: OperationError;
  /** The operation reports its failure, but the work is done. */
  takesEffect?: boolean;
  previousStatus?: InstanceStatus;
  ip?: string;
  labels?: Labels;
  deletionProtection?: boolean;
  attached?: AttachedDisk;
  sizeGb?: string;
  members?: string[];
  /** Fields that take the place of the instance's own. */
  patch?: Partial<Instance>;
  /** The name of a network interface, and the access config that it gains. */
  nic?: string;
  access?: AccessConfig;
}

export interface Step {
  at: number;
  stage: 'halfway' | 'end';
  method: string;
  operationLink: string;
  work: Work;
}

/** A method that answers with an operation. The later stages run only while the target exists. */
export interface Write<T extends Resource = Resource> {
  targets(world: World): Pick<Collection<T>, 'at'>;
  /** Throws an ApiError having changed nothing, or makes the changes that show at once. */
  accept(world: World, call: ApiCall): Work;
  halfway?(world: World, target: T): void;
  /** Returns an error when it is too late to succeed. */
  succeed(world: World, target: T, work: Work): OperationError | void;
  /** Takes back what `accept` did. */
  fail?(world: World, target: T, work: Work): void;
}

export const workOn = (target: Resource, durationMs: number): Work => ({
  targetLink: target.selfLink,
  targetId: target.id,
  durationMs,
});
