import { z } from 'zod';
import { Ec2Error, invalid } from '../model/errors.ts';
import { ALL_KINDS, kindOf, KINDS, type Kind, type Tags } from '../model/records.ts';
import type { Region } from '../model/world.ts';
import { action, some, text, texts } from './action.ts';
import { paged, PAGED } from './listing.ts';

const MAX_TAGS = 50;
const MAX_KEY_LENGTH = 127;
const MAX_VALUE_LENGTH = 256;

const TAG_LIST = z.array(z.strictObject({ Key: text, Value: text.optional() }));
type TagList = z.infer<typeof TAG_LIST>;

/** The parameter with which a request tags what it makes. */
export const TAGGED = {
  TagSpecification: z.array(z.strictObject({ ResourceType: text, Tag: TAG_LIST.optional() })),
};

interface Tagged {
  TagSpecification?: z.infer<typeof TAGGED.TagSpecification>;
}

export const needsOfTags = ({ TagSpecification }: Tagged): string[] =>
  TagSpecification ? ['ec2:CreateTags'] : [];

/** EC2 leaves the set out where it would be empty. */
export function tagSetOf(tags: Tags) {
  const entries = Object.entries(tags);
  return entries.length === 0 ? undefined : entries.map(([key, value]) => ({ key, value }));
}

function checkKey(key: string): void {
  if (key === '') throw invalid('Tag key cannot be empty');
  if (key.length > MAX_KEY_LENGTH)
    throw invalid(`Tag key exceeds the maximum length of ${MAX_KEY_LENGTH} characters`);
  if (/^aws:/i.test(key))
    throw invalid("Tag keys starting with 'aws:' are reserved for internal use");
}

function withTags(tags: Tags, list: TagList): Tags {
  for (const { Key, Value = '' } of list) {
    checkKey(Key);
    if (Value.length > MAX_VALUE_LENGTH)
      throw invalid(`Tag value exceeds the maximum length of ${MAX_VALUE_LENGTH} characters`);
  }
  const added = Object.fromEntries(list.map(({ Key, Value = '' }) => [Key, Value]));
  if (Object.keys(added).length < list.length) throw invalid('Duplicate tag key specified.');
  const all = { ...tags, ...added };
  if (Object.keys(all).filter((key) => !key.startsWith('aws:')).length > MAX_TAGS)
    throw new Ec2Error('TagLimitExceeded', `A resource can have at most ${MAX_TAGS} tags.`);
  return all;
}

/** Returns the tags for each of the `kinds` that a request makes, and refuses tags for any other. */
export function tagsFor<K extends Kind>(request: Tagged, ...kinds: K[]): Record<K, Tags> {
  const given = new Map<string, Tags>();
  for (const { ResourceType: type, Tag } of request.TagSpecification ?? []) {
    if (!kinds.some((kind) => KINDS[kind].resourceType === type))
      throw invalid(`'${type}' is not a valid taggable resource type for this operation.`);
    if (given.has(type)) throw invalid(`The resource type '${type}' is specified more than once.`);
    if (!Tag) throw invalid('Tag specification must have at least one tag');
    given.set(type, withTags({}, Tag));
  }
  const entries = kinds.map((kind) => [kind, given.get(KINDS[kind].resourceType) ?? {}]);
  return Object.fromEntries(entries) as Record<K, Tags>;
}

/** Changes the tags of every resource, or of none. */
function retag(region: Region, ids: string[], change: (tags: Tags) => Tags): void {
  const changes = ids.map((id) => {
    const kind = kindOf(id);
    if (!kind) throw new Ec2Error('InvalidID', `The ID '${id}' is not valid`);
    return { kind, id, tags: change(region.any(kind).need(id).tags) };
  });
  for (const { kind, id, tags } of changes) region.any(kind).change(id, { tags });
}

export const TAG_ACTIONS = {
  CreateTags: action(
    z.strictObject({ ResourceId: texts.max(1000), Tag: TAG_LIST }),
    (region, { ResourceId, Tag }) => retag(region, ResourceId, (tags) => withTags(tags, Tag)),
  ),

  /** A tag that is given with a value goes only if it has that value. With none given, all go. */
  DeleteTags: action(
    z.strictObject({ ResourceId: texts.max(1000), Tag: TAG_LIST.optional() }),
    (region, { ResourceId, Tag }) => {
      for (const { Key } of Tag ?? []) checkKey(Key);
      const goes = ([key, value]: [string, string]) =>
        Tag?.some(({ Key, Value = value }) => Key === key && Value === value) ??
        !key.startsWith('aws:');
      retag(region, ResourceId, (tags) =>
        Object.fromEntries(Object.entries(tags).filter((tag) => !goes(tag))),
      );
    },
  ),

  DescribeTags: action(some(PAGED), (region, query) => {
    const all = ALL_KINDS.flatMap((kind) =>
      region
        .any(kind)
        .allSeen()
        .flatMap(({ id: resourceId, tags }) =>
          Object.entries(tags).map(([key, value]) => ({
            id: `${resourceId}/${key}`,
            tags: { [key]: value },
            shown: { resourceId, resourceType: KINDS[kind].resourceType, key, value },
          })),
        ),
    );
    const { items, nextToken } = paged(region, all, query, {
      'resource-id': ({ shown }) => shown.resourceId,
      'resource-type': ({ shown }) => shown.resourceType,
      key: ({ shown }) => shown.key,
      value: ({ shown }) => shown.value,
    });
    return { tagSet: items.map(({ shown }) => shown), nextToken };
  }),
};
