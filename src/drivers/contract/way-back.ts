/** How a driver keeps a machine that is being replaced, so that it can be put back. */
import type { BalancerMarks } from '../../config/model/lifecycle.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import type { Machine, MachineRef, Write } from './driver.ts';

/** What the cloud holds of a machine that was set aside: one of its disks, or all of it. */
export interface Kept {
  /**
   * The kind and `id` are those that `partsOf` and the plan gave while the machine was in service.
   */
  kind: 'machine' | 'boot_disk' | 'volume';
  id: string;
  /** The part has this name in the cloud while it is kept. */
  name: string;
  location: string;
  /** The name of the machine that it was. */
  machine: string;
  /** The map id that the machine bore. */
  mapId?: string;
  /** The machine bore these marks, which a successor takes over from whichever store it is made. */
  balancers?: BalancerMarks;
}

/** All that it takes to put a machine back, as plain data. It is stored. */
export interface Predecessor {
  kept: Kept[];
  description?: unknown;
  /** The description may hold a secret, and so is stored under seal. */
  isConfidential?: boolean;
}

/** What a machine makes room for. */
export interface Succession<Settings = unknown> {
  /** This is absent if no new machine takes its name. */
  spec?: MachineSpec<Settings>;
  /** Another machine is to take an address of it that is not floating. */
  yieldsAddress: boolean;
}

export interface PutBackRequest extends Pick<Predecessor, 'kept' | 'description'> {
  machine: MachineRef;
  /** A first request has been refused, so addresses that were not reserved need not be the same. */
  takesAnyAddress: boolean;
}

/** Each write is safe to repeat, wherever an earlier one ended. */
export interface WayBackDriver<Settings = unknown> {
  /**
   * Reads what it takes to put the machine back, and changes nothing. Rejects if the machine could
   * not be put back.
   */
  describe(machine: Machine, succession?: Succession<Settings>): Promise<Predecessor>;
  /**
   * Takes the place of `destroy`. Afterwards the machine is neither listed nor found, its name and
   * addresses are free, and what `describe` named is marked as kept. That is given as `kept`.
   */
  setAside(machine: Machine, write: Write, kept?: Kept[]): Promise<void>;
  /**
   * Returns the spec of a machine that fits beside what is kept, and that is made with
   * `isSuccessor`.
   */
  successorOf(spec: MachineSpec<Settings>, kept: Kept[]): MachineSpec<Settings>;
  /** Adds to the spec what others had put on the described machine, such as their tags. */
  inherit?(spec: MachineSpec<Settings>, description: unknown): MachineSpec<Settings>;
  /** Afterwards the machine is found again, running or not. Under a new id, it has `isLeaving`. */
  putBack(request: PutBackRequest, write: Write): Promise<void>;
  /** Undoes what is left of `setAside` on a machine with `isLeaving`, and takes that mark off. */
  reinstate?(machine: Machine, write: Write): Promise<void>;
  /** Lists what is marked as kept in the account, perhaps as of the plan. Rejects if it cannot tell. */
  listKept(): Promise<Kept[]>;
  /** Deletes it if it is still marked as kept, and nobody has put it to use. */
  discard(kept: Kept, write: Write): Promise<void>;
  /** Takes `isSuccessor` off. */
  markFinished(successor: Machine, write: Write): Promise<void>;
}
