import { basename } from 'node:path';
import { z } from 'zod';
import type { Configuration } from '../../config/configuration.ts';
import type { RunMachine } from '../../engine/run.ts';
import { destroyResult, mapResult, profileResult } from '../../engine/salt-results.ts';
import { Problem } from '../problem.ts';
import { Name, Settings } from '../schemas/common.ts';
import { RunRequest } from '../schemas/run-request.ts';
import type { Role } from '../tokens.ts';
import { bindArguments, type Call } from './calls.ts';
import { act, isMachineAction, notFound, query, type Asker } from './machines.ts';
import { isUnsupported, unsupported } from './unsupported.ts';

type Result = Record<string, unknown>;

/** What a call comes to: a run, or something that is answered on the spot. */
export type Job = { role: Role } & (
  | { request: RunRequest; result: (machines: RunMachine[]) => Result }
  | { answer: (asker: Asker) => Promise<Result> }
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
const ActionArguments = z.strictObject({
  func: z.string(),
  instances: Names.optional(),
  instance: Name.optional(),
  provider: Name.optional(),
});
const NoArguments = z.strictObject({});

const FUNCTIONS = new Map<string, (call: Call, configuration: Configuration) => Job>([
  ['cloud.profile', profileJob],
  ['cloud.map_run', mapJob],
  ['cloud.destroy', destroyJob],
  ['cloud.action', actionJob],
  ['cloud.query', (call) => queryJob(call, 'short')],
  ['cloud.full_query', (call) => queryJob(call, 'full')],
]);

/** Checks a call, and does nothing yet. */
export function jobFor(call: Call, configuration: Configuration): Job {
  const { fun } = call;
  const job = FUNCTIONS.get(fun)?.(call, configuration);
  if (!job) {
    if (isUnsupported(fun)) throw unsupported(fun);
    throw new Problem(400, `"${fun}" is none of ${[...FUNCTIONS.keys()].join(', ')}.`);
  }
  if (call.isAsync && 'answer' in job) {
    throw new Problem(400, `This ${fun} starts no run to look up later. Use the client "runner".`);
  }
  return job;
}

function runJob(fields: z.input<typeof RunRequest>, result: (all: RunMachine[]) => Result): Job {
  const { data: request, error } = RunRequest.safeParse(fields);
  if (!request) throw new Problem(400, z.prettifyError(error));
  return { role: request.hard ? 'admin' : 'provision', request, result };
}

/** Salt keys `vm_overrides` by the machine's name; its older releases took one set for all. */
function profileJob(call: Call): Job {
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

function mapJob(call: Call, configuration: Configuration): Job {
  const { path, map_data, ...options } = bindArguments(call, MapArguments);
  if (path === undefined) return runJob({ map: map_data, ...options }, mapResult);
  // The path is only compared with a listing, and never opened.
  const held = configuration.listMaps().find((map) => map.path === path || map.file === path);
  return runJob({ map_name: held ? basename(held.file) : path, ...options }, mapResult);
}

function destroyJob(call: Call): Job {
  const { instances: names, parallel } = bindArguments(call, DestroyArguments);
  return runJob({ action: 'destroy', names, parallel }, destroyResult);
}

function actionJob(call: Call): Job {
  // Before the other arguments, which for another action would be unknown ones.
  const func = call.positional[0] ?? call.named.func;
  if (typeof func === 'string' && func !== 'destroy' && !isMachineAction(func)) {
    throw unsupported('cloud.action', `the action "${func}"`);
  }
  const { func: action, instance, instances = [], provider } = bindArguments(call, ActionArguments);
  if (provider !== undefined) throw unsupported('cloud.action', 'an action on a provider');
  const names = [...new Set(instances.concat(instance ?? []))];
  if (names.length === 0) throw new Problem(400, 'cloud.action needs "instance" or "instances".');

  if (!isMachineAction(action)) {
    return runJob({ action: 'destroy', names, parallel: false }, (machines) => {
      const found = new Set(machines.map(({ target }) => target.name));
      return { ...destroyResult(machines), ...notFound(names, found) };
    });
  }
  return {
    role: action === 'show_instance' ? 'read' : 'provision',
    answer: (asker) => act(asker, action, names),
  };
}

function queryJob(call: Call, form: 'short' | 'full'): Job {
  bindArguments(call, NoArguments);
  return { role: 'read', answer: (asker) => query(asker, form) };
}

function splitAtCommas(value: unknown): unknown {
  return typeof value === 'string' ? value.split(',').map((name) => name.trim()) : value;
}

function parseJson(value: unknown): unknown {
  try {
    return typeof value === 'string' ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}
