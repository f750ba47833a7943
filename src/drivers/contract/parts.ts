/** What a machine is made of, as far as an operator could lose it. */

/** These words are public, and stored. */
export const PART_KINDS = [
  'machine',
  'boot_disk',
  'volume',
  'local_ssd',
  'snapshot',
  'address',
  'minion_key',
  'backup_job',
  'replication_job',
  'ha_resource',
] as const;

export interface Part {
  kind: (typeof PART_KINDS)[number];
  name: string;
  /** What tells it from a later part of that name. Null for one that cannot be known yet. */
  id: string | null;
  /** A few words for the operator, such as an address's IP. */
  note?: string;
}

/** Parts of different kinds often share a name: a machine, its boot disk and its address. */
export type PartName = Pick<Part, 'kind' | 'name'>;

/** A part that a machine has now. */
export interface AttachedPart extends Part {
  /** Whether the cloud deletes it when the machine is deleted. */
  goesWithMachine: boolean;
}

/** What a create would do with parts that exist already. */
export interface Reuse {
  /** Why it must not be tried, such as a stranger's disk under the name of one that it would make. */
  obstacle?: string;
  /** What an earlier machine of the name has left, and the new one is given. */
  reused: Part[];
  /** Sentences for the plan. */
  notes: string[];
}

export const isSamePart = (one: Part, other: Part): boolean =>
  one.kind === other.kind && one.id === other.id;
