/** What a machine is made of, as far as an operator could lose it. */

/** These words are public, and stored. */
export const PART_KINDS = [
  'machine',
  'boot_disk',
  'volume',
  'local_ssd',
  'snapshot',
  'address',
  'interface',
  'minion_key',
  'backup_job',
  'replication_job',
  'ha_resource',
] as const;

export interface Part {
  kind: (typeof PART_KINDS)[number];
  name: string;
  /**
   * The id tells the part from a later one of that name. It is null for a part that cannot be known
   * yet.
   */
  id: string | null;
  /** A few words for the operator, such as an address's IP. */
  note?: string;
}

/** Parts of different kinds often share a name: a machine, its boot disk and its address. */
export type PartName = Pick<Part, 'kind' | 'name'>;

/** A part that a machine has now. */
export interface AttachedPart extends Part {
  /** This is true if the cloud deletes the part when the machine is deleted. */
  goesWithMachine: boolean;
  /** These addresses of the machine share the part's fate, so a plan does not list them apart. */
  ips?: string[];
}

/** What a create would do with parts that exist already. */
export interface Reuse {
  /**
   * This says why the create must not be tried, such as a stranger's disk under the name of one
   * that it would make.
   */
  obstacle?: string;
  /** An earlier machine of the name has left these parts, and the new one is given them. */
  reused: Part[];
  /** Sentences for the plan. */
  notes: string[];
}

export const isSamePart = (one: Part, other: Part): boolean =>
  one.kind === other.kind && one.id === other.id;
