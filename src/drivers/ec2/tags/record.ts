/**
 * Tags that record what the files gave an instance. They tell its own tags and security groups from
 * those that others have added, and spare a plan a call for each machine. This is a stored format.
 */
import { createHash } from 'node:crypto';
import { hexDigestOf } from '../../../base/digest.ts';
import type { Instance, InstanceNetworkInterface } from '../api/sdk.ts';
import { tagsOf, withTagChanges, type Tags } from './marks.ts';
import type { Ec2Settings } from '../settings.ts';

export const RECORDS = {
  tags: 'cloudctl-keys',
  groups: 'cloudctl-groups',
  /** This is the name of its image, which EC2 forgets once that is deregistered. */
  image: 'cloudctl-image',
  userData: 'cloudctl-userdata',
  /** The files of an adopted machine only name these interfaces, which salt-cloud has set to go with it. */
  namedInterfaces: 'cloudctl-named-interfaces',
} as const;

/** A tag's value has room for 51 of these, and an instance has at most 50 tags. */
const ENTRY_LENGTH = 5;
const MOST_ENTRIES = 51;

const entryOf = (name: string): string =>
  createHash('sha256').update(name).digest('base64url').slice(0, ENTRY_LENGTH);

/** Packs a set of names into one tag's value, which is null for an empty set. */
export function packNames(names: string[]): string | null {
  return [...new Set(names.map(entryOf))].toSorted().slice(0, MOST_ENTRIES).join('') || null;
}

export function isPacked(name: string, packed = ''): boolean {
  const entry = entryOf(name);
  for (let at = 0; at < packed.length; at += ENTRY_LENGTH) {
    if (packed.startsWith(entry, at)) return true;
  }
  return false;
}

/** Tells whether the interface is to be left when cloudctl terminates the instance. */
export function outlivesInstance(instance: Instance, nic: InstanceNetworkInterface): boolean {
  const named = tagsOf(instance)[RECORDS.namedInterfaces];
  return !nic.Attachment?.DeleteOnTermination || isPacked(nic.NetworkInterfaceId ?? '', named);
}

/** This stands for the group that EC2 gives an interface for which the files name none. */
export const DEFAULT_GROUP = 'default';

export const groupEntry = (deviceIndex: number, group: string): string => `${deviceIndex}:${group}`;

export const textRecord = (text: string): string => hexDigestOf(text, 16);

/** `groupIds` gives, by device index, the groups that the launch asks for each interface. */
export function launchRecord(
  settings: Ec2Settings,
  groupIds: Record<number, string[]>,
  imageName: string | undefined,
): Tags {
  const { tags, userData, inheritedGroups = [] } = settings;
  const groups = Object.entries(groupIds).flatMap(([index, ids]) =>
    (ids.length > 0 ? ids : [DEFAULT_GROUP])
      .map((id) => groupEntry(Number(index), id))
      .filter((entry) => !inheritedGroups.includes(entry)),
  );
  return withTagChanges(
    {},
    {
      [RECORDS.tags]: packNames(Object.keys(tags)),
      [RECORDS.groups]: packNames(groups),
      [RECORDS.image]: imageName ?? null,
      [RECORDS.userData]: userData ? textRecord(userData) : null,
    },
  );
}
