/** A driver manages addresses and disks through these types. */
import type { AddressNeed, MachineSpec } from '../../config/model/spec.ts';
import type { FindOptions, Machine, Write } from './driver.ts';

/** Something that costs money and can outlive a machine. */
export interface ResourceRef {
  kind: 'address' | 'disk';
  /** The region of an address, the location of a disk. */
  scope: string;
  /** A resource that has no name, or shares it with another in its scope, goes by its id. */
  name: string;
  /**
   * Where names can repeat or be missing, a call that is given an id finds, and acts on, that
   * resource alone, whatever its name.
   */
  id?: string;
}

export interface Resource extends ResourceRef {
  id: string;
  /** A machine is not ready while the cloud is still making it. */
  ready: boolean;
  ip?: string;
  role?: AddressNeed['role'];
  /** Names of whatever holds it. */
  users: string[];
  /** The ownership mark: for which machine, and by which write, cloudctl made it. */
  mark?: { machine: string; write: string };
  /** It has no `mark`, but the next machine of this name would be given it. */
  leftBy?: string;
  /** The machine for which it is marked as kept, as the way back of a replacement. */
  keptFor?: string;
  /** Whatever else the driver needs in order to attach it. */
  extra?: Record<string, unknown>;
}

/** A disk beyond the boot disk that is made with a machine. */
export interface Volume {
  name: string;
  image: string | null;
  snapshot: string | null;
}

/** Addresses and disks. A cloud that has none to manage leaves this out. */
export interface ResourceDriver<Settings = unknown> {
  /** Given no id, it rejects as `conflict` rather than choose among several of the name. */
  find(ref: ResourceRef, options?: FindOptions): Promise<Resource | undefined>;
  findAddressByIp(region: string, ip: string): Promise<Resource | undefined>;
  /**
   * Lists the reserved addresses that the machine holds, and its boot disk if that would outlive
   * it.
   */
  heldBy(machine: Machine, kinds: ResourceRef['kind'][]): Promise<Resource[]>;
  /** Lists everything of those kinds in the account, whoever made it. */
  list(kinds: ResourceRef['kind'][]): Promise<{ resources: Resource[]; unreachable: string[] }>;
  /**
   * Describes, in a sentence or two each, the machines that the cloud has made by itself in the place
   * of one of cloudctl's, and that bear no mark. `orphans` warns of them.
   */
  describeStrays?(): Promise<string[]>;
  /**
   * Names the disks that `create` makes, which a failed create may leave behind. A driver leaves this
   * out if its create leaves none, and never has an older disk deleted with the new machine.
   */
  disksOf?(spec: MachineSpec<Settings>, location: string): ResourceRef[];
  volumesOf(spec: MachineSpec<Settings>): Volume[];
  /**
   * Reserves the address, and marks it with `write.id`. Resolves to undefined if it was made but
   * has been deleted since.
   */
  reserve(
    need: AddressNeed & { name: string },
    spec: MachineSpec<Settings>,
    write: Write,
  ): Promise<Resource | undefined>;
  /** Does not check who uses it. Resolves once it is gone, even if it already was. */
  release(ref: ResourceRef, write: Write): Promise<void>;
}
