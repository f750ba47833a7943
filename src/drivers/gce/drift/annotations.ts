/** Labels, tags and metadata. Others write these too, so only those that cloudctl set are removed. */
import type { Difference } from '../../contract/drift.ts';
import type { Instance } from '../api/sdk.ts';
import { keysOf, ownKeysIn, withOwnKeys, type Annotations, type OwnKeys } from '../own-keys.ts';
import { differing, sortedSet } from './difference.ts';

type Entries = Record<string, string>;

export const isAnnotation = (field: string): boolean =>
  /^(?:(?:labels|metadata)\..+|tags)$/.test(field);

export function metadataOf({ metadata }: Instance): Entries {
  return Object.fromEntries((metadata?.items ?? []).map(({ key, value }) => [key, value ?? '']));
}

export function annotationsOf(instance: Instance): Annotations {
  const { labels, tags } = instance;
  return { labels: labels ?? {}, tags: sortedSet(tags?.items), metadata: metadataOf(instance) };
}

export function compareAnnotations(wanted: Annotations, instance: Instance): Difference[] {
  const found = annotationsOf(instance);
  const own = ownKeysIn(found.metadata);
  const compareEntries = (kind: 'labels' | 'metadata') => {
    const values = new Map(Object.entries(wanted[kind]));
    const present = new Map(Object.entries(found[kind]));
    return sortedSet([...keysOf(wanted)[kind], ...own[kind]]).flatMap((key) =>
      differing(`${kind}.${key}`, values.get(key), present.get(key), 'in-place'),
    );
  };
  return [
    ...compareEntries('labels'),
    ...differing('tags', tagsFor(wanted, found), found.tags, 'in-place'),
    ...compareEntries('metadata'),
  ];
}

function tagsFor(wanted: Annotations, found: Annotations): string[] {
  const own = ownKeysIn(found.metadata).tags;
  return sortedSet([...wanted.tags, ...found.tags.filter((tag) => !own.includes(tag))]);
}

/**
 * What the instance should have once those fields are corrected. The mark in its metadata gains the keys
 * that this sets, and keeps a label or tag for as long as the instance still has it, so it is true
 * at every moment if the metadata is written both first and last.
 */
export function modifiedAnnotations(
  wanted: Annotations,
  instance: Instance,
  fields: string[],
): Annotations {
  const found = annotationsOf(instance);
  const asked = compareAnnotations(wanted, instance).filter(({ field }) => fields.includes(field));
  const [labels, labelsSet] = modifyEntries('labels', found.labels, asked);
  const [metadata, metadataSet] = modifyEntries('metadata', found.metadata, asked);
  const tags = fields.includes('tags') ? tagsFor(wanted, found) : found.tags;

  const earlier = ownKeysIn(found.metadata);
  const own: OwnKeys = {
    labels: [...earlier.labels.filter((key) => Object.hasOwn(found.labels, key)), ...labelsSet],
    tags: [
      ...earlier.tags.filter((tag) => found.tags.includes(tag)),
      ...tags.filter((tag) => !found.tags.includes(tag)),
    ],
    metadata: [...earlier.metadata.filter((key) => Object.hasOwn(metadata, key)), ...metadataSet],
  };
  return { labels, tags, metadata: withOwnKeys(metadata, own) };
}

function modifyEntries(
  kind: 'labels' | 'metadata',
  entries: Entries,
  differences: Difference[],
): [modified: Entries, keysSet: string[]] {
  const modified = new Map(Object.entries(entries));
  const keysSet: string[] = [];
  for (const { field, wanted } of differences) {
    if (!field.startsWith(`${kind}.`)) continue;
    const key = field.slice(kind.length + 1);
    if (typeof wanted === 'string') {
      modified.set(key, wanted);
      keysSet.push(key);
    } else {
      modified.delete(key);
    }
  }
  return [Object.fromEntries(modified), keysSet];
}
