import type { Difference } from '../../drift.ts';
import type { Instance } from '../api/sdk.ts';
import { PROFILE_METADATA_KEY, RESERVED_LABEL_PREFIX } from '../marks.ts';
import type { GceSettings } from '../settings.ts';
import { differing, sortedSet } from './difference.ts';

type Entries = Record<string, string>;

/** What gcloud, the console and Google's agents write to a machine, and the switches that they read. */
const GOOGLE_METADATA = [
  /^(?:ssh-keys|sshKeys|windows-keys|block-project-ssh-keys|created-by|instance-template)$/,
  /^enable-(?:oslogin.*|osconfig|os-inventory|guest-attributes|windows-ssh)$/,
  /^(?:disable-legacy-endpoints|VmDnsSetting)$/i,
  /^(?:google|goog|gce|osconfig|serial-port)-/,
];

const isForeignLabel = (key: string): boolean =>
  key.startsWith('goog-') || key.startsWith(RESERVED_LABEL_PREFIX);

export function metadataOf({ metadata }: Instance): Entries {
  return Object.fromEntries((metadata?.items ?? []).map(({ key, value }) => [key, value ?? '']));
}

export function compareLabels({ labels }: GceSettings, instance: Instance): Difference[] {
  return compareEntries('labels', labels, instance.labels ?? {}, isForeignLabel);
}

export function compareMetadata({ metadata }: GceSettings, instance: Instance): Difference[] {
  const { [PROFILE_METADATA_KEY]: _profile, ...wanted } = metadata;
  const isForeign = (key: string) =>
    key === PROFILE_METADATA_KEY || GOOGLE_METADATA.some((pattern) => pattern.test(key));
  return compareEntries('metadata', wanted, metadataOf(instance), isForeign);
}

export function compareTags({ tags }: GceSettings, instance: Instance): Difference[] {
  return differing('tags', sortedSet(tags), sortedSet(instance.tags?.items), 'in-place');
}

/** A foreign key counts only where the files set it. */
function compareEntries(
  field: string,
  wantedEntries: Entries,
  foundEntries: Entries,
  isForeign: (key: string) => boolean,
): Difference[] {
  const wanted = new Map(Object.entries(wantedEntries));
  const found = new Map(Object.entries(foundEntries));
  const keys = sortedSet([...wanted.keys(), ...[...found.keys()].filter((key) => !isForeign(key))]);
  return keys.flatMap((key) =>
    differing(`${field}.${key}`, wanted.get(key), found.get(key), 'in-place'),
  );
}

/** `entries` with those differences of labels or metadata mended, and all else as it is. */
export function mendEntries(entries: Entries, differences: Difference[]): Entries {
  const mended = new Map(Object.entries(entries));
  for (const { field, wanted } of differences) {
    const key = field.slice(field.indexOf('.') + 1);
    if (typeof wanted === 'string') mended.set(key, wanted);
    else mended.delete(key);
  }
  return Object.fromEntries(mended);
}
