import { basename } from 'node:path';
import { z } from 'zod';
import type { MachineWithId } from '../../app/api/run.ts';
import type { PlanRequest } from '../../app/runs/request.ts';
import type { Configuration } from '../../config/configuration.ts';
import type { CatalogueKind } from '../../drivers/contract/functions.ts';
import { type NodeForm, queryNodes } from '../../app/functions/nodes.ts';
import { destroyResult, mapResult, profileResult } from '../../app/api/salt-results.ts';
import { HttpProblem } from '../problem.ts';
import { Name, Settings } from '../../app/api/schemas/common.ts';
import { RunRequestBody } from '../../app/runs/request-schema.ts';
import type { Role } from '../auth/tokens.ts';
import { bindArguments, type SaltCall } from './calls.ts';
import { act, isPowerAction, type CallContext } from './machines.ts';
import { callProvider, catalogue, checkAction, checkFunction } from './providers.ts';

type Result = Record<string, unknown>;

/** A call comes to a run, or to something that is answered on the spot. */
export type SaltJob = {
  role: Role;
  check?: (asker: CallContext) => Promise<void>;
  /** The result of its run also lists the names that mean no machine. */
  listsNotFound?: boolean;
} & (
  | { request: PlanRequest; result: (machines: MachineWithId[]) => Result }
  | { answer: (asker: CallContext) => Promise<Result> }
);

// A form has only text, so each of these takes that too.
const Flag = z.union([z.boolean(), z.stringbool()]);
const Names = z.preprocess(splitAtCommas, z.array(Name).min(1));
const Mapping = z.preprocess(parseJson, Settings);

const RUN_OPTIONS = { parallel: Flag.default(false), deploy: Flag.optional() };

const ProfileArguments = z.strictObject({
  prof: Name,
  instances: Names,
  vm_overrides: Mapping.optional(),
  ...RUN_OPTIONS,
});
/** Any further key is a setting of the machines. */
const CreateArguments = z.looseObject({ provider: Name, instances: Names, ...RUN_OPTIONS });
const MapArguments = z
  .strictObject({
    path: z.string().optional(),
    map_data: z.union([z.string(), Settings]).optional(),
    hard: Flag.optional(),
    ...RUN_OPTIONS,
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
const NoArguments = z.strictObject({});

const FUNCTIONS = new Map<string, (call: SaltCall, configuration: Configuration) => SaltJob>([
  ['cloud.profile', profileJob],
  ['cloud.create', createJob],
  ['cloud.map_run', mapJob],
  ['cloud.destroy', destroyJob],
  ['cloud.action', actionJob],
  ['cloud.query', (call) => queryJob(call, 'short')],
  ['cloud.full_query', (call) => queryJob(call, 'full')],
  ['cloud.select_query', (call) => queryJob(call, 'select')],
  ['cloud.list_images', (call) => catalogueJob(call, 'images')],
  ['cloud.list_sizes', (call) => catalogueJob(call, 'sizes')],
  ['cloud.list_locations', (call) => catalogueJob(call, 'locations')],
]);

/** Checks a call, and does nothing yet. */
export function jobFor(call: SaltCall, configuration: Configuration): SaltJob {
  const { fun } = call;
  const job = FUNCTIONS.get(fun)?.(call, configuration);
  if (!job) {
    throw new HttpProblem(400, `"${fun}" is none of ${[...FUNCTIONS.keys()].join(', ')}.`);
  }
  if (call.isAsync && 'answer' in job) {
    throw new HttpProblem(
      400,
      `This ${fun} starts no run to look up later. Use the client "runner".`,
    );
  }
  return job;
}

function runJob(
  fields: z.input<typeof RunRequestBody>,
  result: (all: MachineWithId[]) => Result,
): SaltJob {
  const { data: request, error } = RunRequestBody.safeParse(fields);
  if (!request) throw new HttpProblem(400, z.prettifyError(error));
  return { role: request.hard ? 'admin' : 'provision', request, result };
}

/** Salt keys `vm_overrides` by the machine's name; its older releases took one set for all. */
function profileJob(call: SaltCall): SaltJob {
  const { prof, instances, vm_overrides, ...options } = bindArguments(call, ProfileArguments);
  const names = new Set(instances);
  const overrides = new Map(Object.entries(vm_overrides ?? {}));
  if (overrides.size > 0 && [...overrides.keys()].every((key) => names.has(key))) {
    const entries = [...names].map((name) => ({ [name]: overrides.get(name) ?? {} }));
    return runJob({ map: { [prof]: entries }, ...options }, profileResult);
  }
  const request = { profile: prof, names: [...names], overrides: vm_overrides, ...options };
  return runJob(request, profileResult);
}

/** Only admins may call this, since it reaches providers and settings that no profile offers. */
function createJob(call: SaltCall): SaltJob {
  const { provider, instances, parallel, deploy, ...keys } = bindArguments(call, CreateArguments);
  const names = [...new Set(instances)];
  const overrides = Object.fromEntries(
    Object.entries(keys).map(([key, value]) => [key, parseBoolean(value)]),
  );
  const request: PlanRequest = { action: 'create', provider, names, overrides, parallel, deploy };
  return { role: 'admin', request, result: profileResult };
}

function mapJob(call: SaltCall, configuration: Configuration): SaltJob {
  const { path, map_data, ...options } = bindArguments(call, MapArguments);
  if (path === undefined) return runJob({ map: map_data, ...options }, mapResult);
  // The path is only compared with a listing, and never opened.
  const held = configuration.listMaps().find((map) => map.path === path || map.file === path);
  return runJob({ map_name: held ? basename(held.file) : path, ...options }, mapResult);
}

function destroyJob(call: SaltCall): SaltJob {
  const { instances: names, parallel } = bindArguments(call, DestroyArguments);
  return runJob({ action: 'destroy', names, parallel }, destroyResult);
}

function actionJob(call: SaltCall): SaltJob {
  const {
    func,
    instance,
    instances = [],
    provider,
    ...rest
  } = bindArguments(call, ActionArguments);
  const given = Object.fromEntries(
    Object.entries(rest).map(([key, value]) => [key, asText(value)]),
  );
  const names = [...new Set(instances.concat(instance ?? []))];
  if ((names.length === 0) === (provider === undefined)) {
    throw new HttpProblem(
      400,
      'cloud.action needs either "provider", or "instance" or "instances".',
    );
  }
  if (provider !== undefined) {
    return {
      role: 'admin',
      check: (asker) => checkFunction(asker, provider, func, given),
      answer: (asker) => callProvider(asker, provider, func, given),
    };
  }

  const check = (asker: CallContext) => checkAction(asker, func, given);
  if (func !== 'destroy') {
    return { role: roleFor(func), check, answer: (asker) => act(asker, func, names, given) };
  }
  const job = runJob({ action: 'destroy', names, parallel: false }, destroyResult);
  return { ...job, check, listsNotFound: true };
}

/** A driver's own actions reach beyond any profile: `attach_disk` takes any disk of the project. */
function roleFor(action: string): Role {
  if (action === 'show_instance') return 'read';
  return isPowerAction(action) ? 'provision' : 'admin';
}

/** Spells a value as the command line would: words with commas between, or else a literal. */
function asText(value: unknown): string {
  if (typeof value === 'string') return value;
  const isWords = Array.isArray(value) && value.every((item) => typeof item === 'string');
  return isWords ? value.join(',') : JSON.stringify(value);
}

function catalogueJob(call: SaltCall, kind: CatalogueKind): SaltJob {
  const { provider } = bindArguments(call, CatalogueArguments);
  return { role: 'read', answer: (asker) => catalogue(asker, kind, provider) };
}

function queryJob(call: SaltCall, form: NodeForm): SaltJob {
  bindArguments(call, NoArguments);
  return { role: 'read', answer: (asker) => queryNodes(asker.context.runtime.openClouds(), form) };
}

function splitAtCommas(value: unknown): unknown {
  return typeof value === 'string' ? value.split(',').map((name) => name.trim()) : value;
}

/** A form has only text. Settings take numbers, lists and mappings as text, but not booleans. */
function parseBoolean(value: unknown): unknown {
  if (typeof value !== 'string' || !/^(true|false)$/i.test(value)) return value;
  return value.toLowerCase() === 'true';
}

function parseJson(value: unknown): unknown {
  try {
    return typeof value === 'string' ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}
