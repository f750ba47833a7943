import type { Catalogue } from './catalogue.ts';
import type { Collection, CollectionEntry, Walk } from './collection.ts';
import { comparisonsOf, invalidFilter, valuesOf, type Filter } from './filter.ts';
import { linkTo, pathIn, type ProjectScope } from './format.ts';
import { addressOf, leasePrefix } from './ips.ts';
import { requestPrefix } from './operations.ts';
import type { WireOperation, WireResource } from './wire.ts';
import type { ComputeWorld } from './world.ts';

/** What a list draws on. */
export interface Source {
  /** The schema's name for an item, such as `MachineType`. */
  message: string;
  plural: string;
  /** Yields, in order, at least every item that the filter lets through. */
  walk(
    world: ComputeWorld,
    place: ProjectScope,
    walk: Walk,
    filter?: Filter,
  ): Iterable<CollectionEntry<WireResource>>;
  /** The scopes that may hold items. Default: every listed zone or region. */
  scopes?(world: ComputeWorld, project: string): string[];
  /** The filter that is really applied. */
  admit?(world: ComputeWorld, filter: Filter, text: string): Filter | undefined;
}

type Candidates = (WireResource | undefined)[];

/** Orders a few items as `Collection.walk` does. */
function walkAmong(
  place: ProjectScope,
  found: Candidates,
  { after, newestFirst }: Walk,
  age: (item: WireResource) => string,
) {
  const prefix = linkTo(`projects/${place.project}/${place.scope}${place.scope && '/'}`);
  const here = found.filter(
    (item): item is WireResource => item?.selfLink.startsWith(prefix) ?? false,
  );
  const byCursor = new Map(here.map((item) => [newestFirst ? age(item) : item.name, item]));
  const precedes = (a: string, b: string) => (newestFirst ? a > b : a < b);
  return [...byCursor]
    .filter(([cursor]) => after === undefined || precedes(after, cursor))
    .sort(([a], [b]) => (precedes(a, b) ? -1 : 1));
}

export function catalogued(message: string, catalogue: Catalogue): Source {
  return {
    message,
    plural: catalogue.plural,
    walk(world, place, walk) {
      const items = catalogue.names(world, place).map((name) => catalogue.find(world, place, name));
      return walkAmong(place, items, walk, (item) => `${item.creationTimestamp}${item.name}`);
    },
  };
}

/** `narrow` finds the candidates for a filter through an index, where there is one. */
export function stored<T extends WireResource>(
  message: string,
  plural: string,
  collection: (world: ComputeWorld) => Collection<T>,
  narrow?: (world: ComputeWorld, place: ProjectScope, filter: Filter) => Candidates | undefined,
): Source {
  return {
    message,
    plural,
    scopes: (world, project) => collection(world).scopes(project),
    walk(world, place, walk, filter) {
      const named =
        filter && valuesOf(filter, 'name')?.map((name) => collection(world).find(place, name));
      const candidates = named ?? (filter && narrow?.(world, place, filter));
      if (!candidates) return collection(world).walk(place, walk);
      return walkAmong(place, candidates, walk, (item) => item.id);
    },
  };
}

export const instanceSource = stored('Instance', 'instances', (world) => world.instances);

export const diskSource = stored('Disk', 'disks', (world) => world.disks);

export const addressSource = stored(
  'Address',
  'addresses',
  (world) => world.addresses,
  (world, place, filter) =>
    valuesOf(filter, 'address')
      ?.flatMap((ip) => [...world.leases.scan({ prefix: leasePrefix(place, ip) })])
      .map(([, lease]) => addressOf(world, lease)),
);

const CONFIRMED_FILTERS = ['clientOperationId =', 'operationType =', 'targetLink eq'];

function operationsByRequest(world: ComputeWorld, { project }: ProjectScope, filter: Filter) {
  return valuesOf(filter, 'clientOperationId')
    ?.flatMap((id) => [...world.requests.scan({ prefix: requestPrefix(project, id) })])
    .map(([, link]) => world.operations.at(link));
}

function wantsOnlyRunning(filter: Filter): boolean {
  const [only, ...more] = comparisonsOf(filter);
  return only?.field === 'status' && more.length === 0 && !only.test({ status: 'DONE' });
}

function* runningOperations(
  world: ComputeWorld,
  place: ProjectScope,
  after?: string,
): Iterable<CollectionEntry<WireOperation>> {
  const prefix = linkTo(pathIn(place, 'operations', ''));
  for (const [link] of world.running.scan({ prefix, after: after && prefix + after })) {
    const operation = world.operations.at(link);
    if (operation) yield [operation.name, operation];
  }
}

const allOperations = stored(
  'Operation',
  'operations',
  (world) => world.operations,
  operationsByRequest,
);

export const operationSource: Source = {
  ...allOperations,
  walk(world, place, walk, filter) {
    if (filter && wantsOnlyRunning(filter)) return runningOperations(world, place, walk.after);
    return allOperations.walk(world, place, walk, filter);
  },
  admit({ settings }, filter, text) {
    const { operationFilters } = settings.unconfirmed;
    const used = comparisonsOf(filter).map(({ field, operator }) => `${field} ${operator}`);
    const isConfirmed = used.length === 1 && CONFIRMED_FILTERS.includes(used.join());
    if (isConfirmed || operationFilters === 'honour') return filter;
    if (operationFilters === 'refuse') throw invalidFilter(text);
    return undefined;
  },
};
