import { getGuestAttributes, getSerialPortOutput } from './instances.ts';
import * as catalogue from './catalogue.ts';
import type { Collection } from './collection.ts';
import { ComputeError } from './errors.ts';
import { images, newestOfFamily } from './images.ts';
import { listInstances, listReferrers } from './instance-groups.ts';
import { aggregatedList, list } from './lists.ts';
import type { Kind } from './kinds.ts';
import { KINDS } from './made.ts';
import { submit, WRITES, type OperationFault } from './operations.ts';
import type { RateGroup } from './options.ts';
import * as sources from './sources.ts';
import type { WireResource } from './wire.ts';
import type { ComputeCall, ComputeWorld } from './world.ts';

export interface ComputeRoute {
  method: string;
  group: RateGroup;
  serve(world: ComputeWorld, call: ComputeCall, sabotage?: OperationFault): object;
}

type Serve = ComputeRoute['serve'];
type Level = '' | 'global' | 'zones' | 'regions';

/** The routes, by HTTP method and the path below the project, with `*` for a location or a name. */
const ROUTES = new Map<string, ComputeRoute>();

function add(request: string, method: string, group: RateGroup, serve: Serve): void {
  ROUTES.set(request, { method, group, serve });
}

function baseOf(level: Level, plural: string): string {
  if (level === '') return plural;
  return level === 'global' ? `global/${plural}` : `${level}/*/${plural}`;
}

function addReads(level: Level, source: sources.Source, get: Serve): void {
  const { plural } = source;
  const base = baseOf(level, plural);
  add(`GET ${base}/*`, `${plural}.get`, 'reads', get);
  add(`GET ${base}`, `${plural}.list`, 'lists', (world, call) => list(world, call, source));
  if (level === 'zones' || level === 'regions') {
    add(`GET aggregated/${plural}`, `${plural}.aggregatedList`, 'heavyReads', (world, call) =>
      aggregatedList(world, call, source, level),
    );
  }
}

function addCatalogue(level: Level, message: string, items: catalogue.Catalogue): void {
  addReads(level, sources.catalogued(message, items), (world, call) =>
    catalogue.lookUp(items, world, call, call.name),
  );
}

function addStored<T extends WireResource>(
  level: Level,
  source: sources.Source,
  items: (world: ComputeWorld) => Collection<T>,
): void {
  addReads(level, source, (world, call) => items(world).get(call, call.name));
  addWrites(level, source.plural);
}

function addKind({ level, message, plural, catalogue: items }: Kind): void {
  const made = (world: ComputeWorld) => world.made[plural] as Collection<WireResource>;
  if (items) {
    addCatalogue(level, message, items);
    addWrites(level, plural);
  } else {
    addStored(level, sources.stored(message, plural, made), made);
  }
}

function addWrites(level: Level, collection: string): void {
  const base = baseOf(level, collection);
  const requests: Record<string, string> = {
    insert: `POST ${base}`,
    delete: `DELETE ${base}/*`,
    update: `PUT ${base}/*`,
    updateNetworkInterface: `PATCH ${base}/*/updateNetworkInterface`,
    updateShieldedInstanceConfig: `PATCH ${base}/*/updateShieldedInstanceConfig`,
  };
  for (const [method, write] of Object.entries(WRITES)) {
    const [plural, verb = ''] = method.split('.');
    if (plural !== collection) continue;
    add(requests[verb] ?? `POST ${base}/*/${verb}`, method, 'writes', (world, call, sabotage) =>
      submit(world, call, write, sabotage),
    );
  }
}

function addOperations(level: Level, service: string): void {
  const base = baseOf(level, 'operations');
  const get: Serve = (world, call) => world.operations.get(call, call.name);
  add(`GET ${base}/*`, `${service}.get`, 'operationReads', get);
  add(`POST ${base}/*/wait`, `${service}.wait`, 'heavyReads', get);
  add(`GET ${base}`, `${service}.list`, 'lists', (world, call) =>
    list(world, call, sources.operationSource),
  );
}

add('GET ', 'projects.get', 'reads', catalogue.getProject);
addCatalogue('', 'Zone', catalogue.zones);
addCatalogue('', 'Region', catalogue.regions);
addCatalogue('zones', 'MachineType', catalogue.machineTypes);
addCatalogue('zones', 'DiskType', catalogue.diskTypes);
addCatalogue('zones', 'AcceleratorType', catalogue.acceleratorTypes);
addCatalogue('global', 'Image', images);
add('GET global/images/family/*', 'images.getFromFamily', 'reads', (world, call) =>
  newestOfFamily(world, call, call.name),
);
KINDS.forEach(addKind);
addStored('zones', sources.instanceSource, (world) => world.instances);
addStored('zones', sources.diskSource, (world) => world.disks);
addStored('regions', sources.addressSource, (world) => world.addresses);
add(
  'GET zones/*/instances/*/getGuestAttributes',
  'instances.getGuestAttributes',
  'writes',
  getGuestAttributes,
);
add(
  'GET zones/*/instances/*/serialPort',
  'instances.getSerialPortOutput',
  'writes',
  getSerialPortOutput,
);
add('GET zones/*/instances/*/referrers', 'instances.listReferrers', 'lists', listReferrers);
add(
  'POST zones/*/instanceGroups/*/listInstances',
  'instanceGroups.listInstances',
  'lists',
  listInstances,
);
add(
  'GET aggregated/backendServices',
  'backendServices.aggregatedList',
  'heavyReads',
  (world, call) =>
    aggregatedList(
      world,
      call,
      sources.stored('BackendService', 'backendServices', ({ made }) => made.backendServices),
      'regions',
    ),
);
addOperations('zones', 'zoneOperations');
addOperations('regions', 'regionOperations');
addOperations('global', 'globalOperations');

export const METHODS = Array.from(ROUTES.values(), (route) => route.method);

export const GROUPS_BY_METHOD = new Map(
  Array.from(ROUTES.values(), ({ method, group }) => [method, group]),
);

const PATH =
  /^\/compute\/v1\/projects\/([\w.:-]{1,128})(?:\/(?:((?:zones|regions)\/[^/]+|global|aggregated)\/)?(images\/family|\w+)(?:\/([^/]+)(\/\w+)?)?)?\/?$/;

export function findRoute(httpMethod: string, path: string) {
  const [, project, scope = '', plural, name = '', verb = ''] =
    PATH.exec(path.replace(/%3A/gi, ':')) ?? [];
  const parts = [scope.replace(/\/.*/, '/*'), plural, name && '*'].filter(Boolean);
  const route = ROUTES.get(`${httpMethod} ${parts.join('/')}${verb}`);
  // The answer is no 404, which a client would take to mean that the resource is gone.
  if (!project || !route)
    throw new ComputeError(400, `The emulator does not serve ${httpMethod} ${path}`, 'badRequest');
  return { route, project, scope, name };
}
