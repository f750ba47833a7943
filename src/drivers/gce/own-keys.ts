/**
 * The mark that says which labels, tags and metadata keys cloudctl has set on an instance, since it
 * may remove no others. It is metadata because a label has room for only 63 characters, and it holds
 * no values. Later versions read it, so it may only gain fields.
 */
import { PROFILE_METADATA_KEY } from './marks.ts';
import type { GceSettings } from './settings.ts';

export const OWN_KEYS_MARK = 'cloudctl-keys';
const ANNOTATION_KINDS = ['labels', 'tags', 'metadata'] as const;

export type AnnotationKind = (typeof ANNOTATION_KINDS)[number];
export type Annotations = Pick<GceSettings, AnnotationKind>;
export type OwnKeys = Record<AnnotationKind, string[]>;
type Entries = Record<string, string>;

export function keysOf({ labels, tags, metadata }: Annotations): OwnKeys {
  const { [PROFILE_METADATA_KEY]: _profile, [OWN_KEYS_MARK]: _mark, ...others } = metadata;
  return { labels: Object.keys(labels), tags, metadata: Object.keys(others) };
}

/** An instance without the mark has none. */
export function ownKeysIn(metadata: Entries): OwnKeys {
  const fields = new URLSearchParams(metadata[OWN_KEYS_MARK]?.replaceAll(' ', '&'));
  const read = (kind: AnnotationKind) => fields.get(kind)?.split(',') ?? [];
  return { labels: read('labels'), tags: read('tags'), metadata: read('metadata') };
}

/** The metadata with a mark such as `labels=role,team tags=web`, or with none if it would be empty. */
export function withOwnKeys(metadata: Entries, own: OwnKeys): Entries {
  const { [OWN_KEYS_MARK]: _earlier, ...others } = metadata;
  const mark = ANNOTATION_KINDS.filter((kind) => own[kind].length > 0)
    .map((kind) => `${kind}=${[...new Set(own[kind])].toSorted().join(',')}`)
    .join(' ');
  return mark ? { ...others, [OWN_KEYS_MARK]: mark } : others;
}
