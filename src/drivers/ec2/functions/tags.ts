import { ArgumentError } from '../../contract/functions.ts';
import { listOf, matching, optional } from '../../kit/parameters.ts';
import { filtersOf } from '../api/filters.ts';
import type { RegionApi } from '../api/region.ts';
import type { Instance, TagDescription } from '../api/sdk.ts';
import type { InstanceRef } from '../instances/instances.ts';
import { refOf } from '../machine.ts';
import { NAME_TAG, RESERVED_TAG_PREFIX, type TagChanges } from '../tags/marks.ts';
import { RECORDS } from '../tags/record.ts';
import { writeTags } from '../tags/write.ts';
import { wireShape } from '../api/wire-shape.ts';
import {
  define,
  defineAction,
  idOf,
  named,
  TYPED_ID_MS,
  written,
  type OnProvider,
} from './calls.ts';

const RESOURCE = {
  resource_id: optional(matching('an id, such as vol-0a1b2c3d', /^[a-z-]+-[\da-z]+$/)),
  instance_id: optional(idOf('i')),
};
const KEYS = listOf(matching('a tag', /./), 'the names of tags');

type Resource = { resource_id?: string; instance_id?: string };

function resourceOf({ resource_id, instance_id }: Resource): string {
  const [id, other] = [resource_id, instance_id].filter((one) => one !== undefined);
  if (id === undefined || other)
    throw new ArgumentError('Give one of resource_id and instance_id.');
  return id;
}

export function checkUnreserved(keys: string[]): void {
  const mark = keys.find((key) => key.toLowerCase().startsWith(RESERVED_TAG_PREFIX));
  if (mark) throw new ArgumentError(`The tag "${mark}" is reserved for cloudctl's own marks.`);
}

function checkChangeable(keys: string[], isInstance: boolean): void {
  if (keys.length === 0) throw new ArgumentError('Give a tag, such as team=web.');
  checkUnreserved(keys);
  if (isInstance && keys.includes(NAME_TAG)) {
    throw new ArgumentError(`A machine is known by its "${NAME_TAG}" tag. Use the action rename.`);
  }
}

const isInstance = (id: string): boolean => id.startsWith('i-');

const tagsOn = (region: RegionApi, id: string) =>
  region.list('DescribeTags', { Filters: filtersOf({ 'resource-id': id }) });

/** Whoever had the digest of an instance's user data could test guesses at that. */
const show = (tags: TagDescription[]) =>
  tags.filter(({ Key }) => Key !== RECORDS.userData).map((tag) => wireShape(tag, {}));

const showOfInstance = ({ InstanceId: ResourceId, Tags = [] }: Instance) =>
  show(Tags.map((tag) => ({ ResourceId, ResourceType: 'instance', ...tag })));

/** Resolves to all the resource's tags, from a read that shows the changes. */
async function change(context: OnProvider, id: string, changes: TagChanges) {
  const { driver, region } = context;
  if (isInstance(id)) {
    const instance = await named(region, `instance ${id}`, () =>
      driver.instances.read(region.name, id),
    );
    return changeOfInstance(context, refOf(instance), changes);
  }
  await context.write((write) =>
    writeTags(driver.api, region.name, [id], changes, write, TYPED_ID_MS),
  );
  context.leave('The tags have been changed.');
  return region.until(`the tags of ${id}`, async () => {
    const tags = await tagsOn(region, id);
    const valueOf = (key: string) => tags.find(({ Key }) => Key === key)?.Value ?? null;
    return Object.entries(changes).every(([key, value]) => valueOf(key) === value) && show(tags);
  });
}

async function changeOfInstance(context: OnProvider, ref: InstanceRef, changes: TagChanges) {
  const tagged = await written(context, (write) =>
    context.driver.instances.setTags(ref, changes, write, ['labels', 'extra']),
  );
  return showOfInstance(tagged);
}

function tagsAmong({ resource_id: _one, instance_id: _other, ...tags }: Resource): TagChanges {
  return tags;
}

const removalOf = (keys: string[]): TagChanges =>
  Object.fromEntries(keys.map((key) => [key, null]));

export const tagFunctions = {
  get_tags: define({
    parameters: RESOURCE,
    readsOnly: true,
    check: resourceOf,
    run: async (args, { region }) => show(await tagsOn(region, resourceOf(args))),
  }),
  set_tags: define({
    parameters: RESOURCE,
    takesOthers: true,
    check: (args) => checkChangeable(Object.keys(tagsAmong(args)), isInstance(resourceOf(args))),
    run: (args, context) => change(context, resourceOf(args), tagsAmong(args)),
  }),
  del_tags: define({
    parameters: { ...RESOURCE, tags: KEYS },
    check: (args) => checkChangeable(args.tags, isInstance(resourceOf(args))),
    run: (args, context) => change(context, resourceOf(args), removalOf(args.tags)),
  }),
};

export const tagActions = {
  get_tags: defineAction({
    parameters: {},
    readsOnly: true,
    run: async (_args, { driver, machine }) => showOfInstance(await driver.instances.of(machine)),
  }),
  set_tags: defineAction({
    parameters: {},
    takesOthers: true,
    check(args) {
      if (Object.keys(RESOURCE).some((key) => key in args)) {
        throw new ArgumentError('An action tags its machines. For another resource, use -f.');
      }
      checkChangeable(Object.keys(args), true);
    },
    run: (args, context) => changeOfInstance(context, context.machine, args),
  }),
  del_tags: defineAction({
    parameters: { tags: KEYS },
    check: ({ tags }) => checkChangeable(tags, true),
    run: ({ tags }, context) => changeOfInstance(context, context.machine, removalOf(tags)),
  }),
};
