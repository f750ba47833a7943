/** Says what each function of Salt's cloud runner asks for. salt-api and Salt's modules share it. */
import { z } from 'zod';
import { RefusedError } from '../../base/refused.ts';
import type { CatalogueKind } from '../../drivers/contract/functions.ts';
import type { MachineWithId } from '../api/run.ts';
import { destroyResult, mapResult, profileResult } from '../api/salt-results.ts';
import { Name, Settings } from '../api/schemas/common.ts';
import type { CallArguments } from '../../drivers/kit/arguments.ts';
import { NODE_LISTS, type NodeForm } from '../functions/nodes.ts';
import type { PlanRequest } from '../runs/request.ts';
import {
  asText,
  bindArguments,
  Flag,
  Mapping,
  Names,
  parseBoolean,
  type SaltCall,
} from './arguments.ts';

export interface RunMeaning {
  kind: 'run';
  /** Its `map_file` is the caller's own text, which a daemon must not open. */
  request: PlanRequest;
  result: (machines: MachineWithId[]) => Record<string, unknown>;
}

export type Meaning =
  | RunMeaning
  | { kind: 'query'; form: NodeForm }
  | { kind: 'catalogue'; catalogue: CatalogueKind; provider: string }
  | { kind: 'action'; name: string; args: CallArguments; names: string[] }
  | { kind: 'function'; name: string; args: CallArguments; provider: string };

const RUN_OPTIONS = { parallel: Flag.default(false), deploy: Flag.optional() };

const ProfileArguments = z.strictObject(
  {
    prof: Name,
    instances: Names,
    vm_overrides: Mapping.optional(),
    ...RUN_OPTIONS,
    map_id: Name.optional(),
  },
  {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? `There is no argument "${issue.keys[0]}". A machine's keys go in "vm_overrides".`
        : undefined,
  },
);
/** Any further key is a setting of the machines. */
const CreateArguments = z.looseObject({ provider: Name, instances: Names, ...RUN_OPTIONS });
const MapArguments = z
  .strictObject({
    path: z.string().min(1).optional(),
    map_data: z.union([z.string(), Settings]).optional(),
    hard: Flag.optional(),
    ...RUN_OPTIONS,
    map_id: Name.optional(),
  })
  .refine(({ path, map_data }) => (path === undefined) !== (map_data === undefined), {
    error: 'Give either "path" or "map_data".',
  });
const DestroyArguments = z.strictObject({ instances: Names, parallel: RUN_OPTIONS.parallel });
/** Any further key is an argument of the action or function. */
const ActionArguments = z.looseObject({
  func: z.string(),
  instances: Names.optional(),
  instance: Name.optional(),
  provider: Name.optional(),
});
const CatalogueArguments = z.strictObject({ provider: Name.default('all') });
const QueryArguments = z.strictObject({ query_type: z.enum([...NODE_LISTS.keys()]).optional() });

const FUNCTIONS = new Map<string, (call: SaltCall) => Meaning>([
  ['cloud.profile', profile],
  ['cloud.create', create],
  ['cloud.map_run', mapRun],
  ['cloud.destroy', destroy],
  ['cloud.action', action],
  ['cloud.query', (call) => query(call, 'short')],
  ['cloud.full_query', (call) => query(call, 'full')],
  ['cloud.select_query', (call) => query(call, 'select')],
  ['cloud.list_images', (call) => list(call, 'images')],
  ['cloud.list_sizes', (call) => list(call, 'sizes')],
  ['cloud.list_locations', (call) => list(call, 'locations')],
]);

/** Throws a RefusedError for an unknown function or a bad argument. */
export function meaningOf(call: SaltCall): Meaning {
  const read = FUNCTIONS.get(call.fun);
  if (read) return read(call);
  const known = [...FUNCTIONS.keys()].join(', ');
  throw new RefusedError('request', `"${call.fun}" is none of ${known}.`);
}

export function destruction(names: string[], parallel = false): RunMeaning {
  return { kind: 'run', request: { action: 'destroy', names, parallel }, result: destroyResult };
}

function creation(fields: Omit<PlanRequest, 'action'>, result = profileResult): RunMeaning {
  return { kind: 'run', request: { action: 'create', ...fields }, result };
}

/** Salt keys `vm_overrides` by the machine's name; its older releases took one set for all. */
function profile(call: SaltCall): Meaning {
  const { profile: otherProf, names: otherInstances, ...named } = call.named;
  named.prof ??= otherProf ?? null;
  named.instances ??= otherInstances ?? null;
  const bound = bindArguments({ ...call, named }, ProfileArguments);
  const { prof, instances, vm_overrides, ...options } = bound;

  const names = new Set(instances);
  const overrides = new Map(Object.entries(vm_overrides ?? {}));
  if (overrides.size > 0 && [...overrides.keys()].every((key) => names.has(key))) {
    const entries = [...names].map((name) => ({ [name]: overrides.get(name) ?? {} }));
    return creation({ map: { [prof]: entries }, ...options });
  }
  return creation({ profile: prof, names: [...names], overrides: vm_overrides, ...options });
}

function create(call: SaltCall): Meaning {
  const { provider, instances, parallel, deploy, ...keys } = bindArguments(call, CreateArguments);
  const overrides = Object.fromEntries(
    Object.entries(keys).map(([key, value]) => [key, parseBoolean(value)]),
  );
  return creation({ provider, names: [...new Set(instances)], overrides, parallel, deploy });
}

function mapRun(call: SaltCall): Meaning {
  const { path, map_data, ...options } = bindArguments(call, MapArguments);
  const source = path === undefined ? { map: map_data } : { map_file: path };
  return creation({ ...source, ...options }, mapResult);
}

function destroy(call: SaltCall): Meaning {
  const { instances, parallel } = bindArguments(call, DestroyArguments);
  return destruction(instances, parallel);
}

function action(call: SaltCall): Meaning {
  const bound = bindArguments(call, ActionArguments);
  const { func: name, instance, instances = [], provider, ...rest } = bound;
  const args = Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, asText(value)]));
  const names = [...new Set(instances.concat(instance ?? []))];
  if ((names.length === 0) === (provider === undefined)) {
    const message = 'cloud.action needs either "provider", or "instance" or "instances".';
    throw new RefusedError('request', message);
  }
  if (provider === undefined) return { kind: 'action', name, args, names };
  return { kind: 'function', name, args, provider };
}

function list(call: SaltCall, catalogue: CatalogueKind): Meaning {
  return { kind: 'catalogue', catalogue, ...bindArguments(call, CatalogueArguments) };
}

/** As in Salt, the three queries differ only in their default `query_type`. */
function query(call: SaltCall, byDefault: NodeForm): Meaning {
  const { query_type = '' } = bindArguments(call, QueryArguments);
  return { kind: 'query', form: NODE_LISTS.get(query_type) ?? byDefault };
}
