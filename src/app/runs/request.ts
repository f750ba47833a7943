/**
 * Defines and checks the one request for a run, into which each front end translates its own.
 * Nothing here opens the store or a cloud.
 */
import { basename, resolve } from 'node:path';
import type { Diagnostic } from '../../base/diagnostic.ts';
import { RefusedError, refuseErrors } from '../../base/refused.ts';
import { OUTSIDE_SCOPE, whyProfileIsOutside, withinScope, type Scope } from '../../base/scope.ts';
import { suggest } from '../../base/suggest.ts';
import type { Configuration } from '../../config/configuration.ts';
import type { HeldMap } from '../../config/maps/held.ts';
import type { ProfileChoice } from '../../config/maps/posted.ts';
import type { MachineRequestOptions, Selection } from '../../config/model/selection.ts';
import { diagnosticsFor, heldMapsIn, type ScopedFiles } from '../scope/files.ts';
import type { RunRequestBody } from './request-schema.ts';

/** A request has the fields of POST /v1/runs, and those that only one front end can give. */
export interface PlanRequest extends RunRequestBody {
  /** The command line names a map by its path, as that was typed. */
  map_file?: string;
  /** The command line's `-b` gives a host's keys here. `profile` then names a driver. */
  host?: Record<string, unknown>;
  /** The command line's flags set these machine keys, which beat every file. */
  keys?: { location?: string; script_args?: string; keep_tmp?: boolean };
  /** The command line wants the arguments of each deploy in the run's result. */
  show_deploy_args?: boolean;
  /** The command line will ask a person before it starts the plan. */
  is_reviewed?: boolean;
}

/** Tells whether somebody is shown the request's plan, or has been. */
export const isReviewed = ({ dry_run, plan_digest, is_reviewed }: PlanRequest): boolean =>
  Boolean(dry_run || plan_digest || is_reviewed);

/** A rule's message names a field, an action, any field that gives a map, or any that gives machines. */
export type Term = keyof PlanRequest | 'destroy' | 'adopt' | 'any_map' | 'any_source';

/** A front end spells each term as its users write it: as a flag, or as a JSON key. */
export type Spelling = (term: Term) => string;

const JSON_TERMS: Partial<Record<Term, string>> = {
  destroy: '"action": "destroy"',
  adopt: '"action": "adopt"',
  any_map: '"map" or "map_name"',
  any_source: '"map", "map_name" or "profile"',
};

const asJson: Spelling = (term) => JSON_TERMS[term] ?? `"${term}"`;

const ONLY_FOR_CREATING_A_MAP = ['hard', 'update', 'replace', 'prune', 'canary'] as const;
const TAKING_DOWN = ['hard', 'update', 'replace', 'prune'] as const;
const ONLY_FOR_A_WHOLE_MAP = ['hard', 'prune'] as const;

type Rule = [isBroken: unknown, message: string];

/**
 * Gives the first rule that the request breaks. A command that starts no run has no `action`, and
 * is checked too, since it would otherwise seem to have done what the other fields ask.
 */
export function contradictionIn(request: Partial<PlanRequest>, spell = asJson): string | undefined {
  const { action, map, map_name, map_file, profile, provider, names } = request;
  const sources = [map, map_name, map_file, profile, provider].filter((one) => one !== undefined);
  const hasMap = (map ?? map_name ?? map_file) !== undefined;
  const creates = action === 'create';
  const aMap = spell('any_map');
  const onlyWith = (field: Term, term: Term) => `${spell(field)} works only with ${spell(term)}.`;

  const rules: Rule[] = [
    [sources.length > 1, `Give only one of ${spell('any_source')}.`],
    [creates && sources.length === 0, `Name what to create with ${spell('any_source')}.`],
    [
      provider !== undefined && !creates,
      `${spell('provider')} works only in a run that creates. To destroy one provider's machine, name it as PROVIDER:NAME.`,
    ],
    [action === 'adopt' && !hasMap, `Name the map to adopt with ${aMap}.`],
    [
      creates && !hasMap && !names,
      `${spell(provider === undefined ? 'profile' : 'provider')} needs the ${spell('names')} of the machines to create.`,
    ],
    [
      action === 'destroy' && !hasMap && !names,
      `${spell('destroy')} needs ${spell('names')}, or a map with ${aMap}.`,
    ],
    ...ONLY_FOR_A_WHOLE_MAP.map((field): Rule => [
      request[field] && names,
      `${spell(field)} takes a whole map, so it cannot be given ${spell('names')}.`,
    ]),
    ...ONLY_FOR_CREATING_A_MAP.map((field): Rule => [
      request[field] && !(creates && hasMap),
      `${spell(field)} works only with ${aMap}, in a run that creates.`,
    ]),
    [request.hard && request.prune, `${spell('hard')} and ${spell('prune')} exclude each other.`],
    [
      request.batch !== undefined && !request.update && !request.replace,
      `${spell('batch')} works only with ${spell('update')} or ${spell('replace')}, which take machines out of service.`,
    ],
    [
      request.no_hooks && action !== 'destroy' && !TAKING_DOWN.some((field) => request[field]),
      `${spell('no_hooks')} skips before_stop, so it works only where a machine is destroyed, replaced or stopped.`,
    ],
    [request.overrides && !profile && !provider, onlyWith('overrides', 'profile')],
    [request.release_addresses && action !== 'destroy', onlyWith('release_addresses', 'destroy')],
    [request.from_map !== undefined && action !== 'adopt', onlyWith('from_map', 'adopt')],
    [request.inspect !== undefined && !request.dry_run, onlyWith('inspect', 'dry_run')],
    [request.review && !request.dry_run, onlyWith('review', 'dry_run')],
    [request.canary_among && !request.canary, onlyWith('canary_among', 'canary')],
  ];
  return rules.find(([isBroken]) => isBroken)?.[1];
}

/** A daemon's reader reads the maps, names and overrides that came over the network, which are not trusted. */
export interface UntrustedReader {
  readMap(
    configuration: Configuration,
    map: string | object,
    options: MachineRequestOptions & { names?: string[] },
  ): Promise<Selection>;
  readProfile(
    configuration: Configuration,
    profile: ProfileChoice,
    names: string[],
    options: MachineRequestOptions & { overrides?: Record<string, unknown> },
  ): Promise<Selection>;
}

/** The request has passed its rules, and the machines that it names have been read. */
export interface CheckedRequest {
  request: PlanRequest;
  /** A destroy by name has none, since it goes by what the clouds have. */
  selection?: Selection;
  /** These are only warnings, since an error refuses the request. */
  diagnostics: Diagnostic[];
}

/** Refuses a request that breaks a rule, or whose files have errors. Only a daemon passes `reader` and `scope`. */
export async function checkRequest(
  configuration: Configuration,
  request: PlanRequest,
  reader?: UntrustedReader,
  scope?: Scope,
): Promise<CheckedRequest> {
  const contradiction = contradictionIn(request);
  if (contradiction) throw new RefusedError('request', contradiction);
  if (scope) checkWithin(scope, request);
  const selection = await selectMachines({ configuration, scope }, request, reader);
  const found = selection?.diagnostics ?? configuration.diagnostics('providers');
  const diagnostics = request.map_name === undefined ? found : diagnosticsFor(scope, found);
  const excess = diagnostics.find(({ summary }) => summary === OUTSIDE_SCOPE);
  if (excess) throw new RefusedError('scope', excess.detail);
  refuseErrors(diagnostics);
  return { request, selection, diagnostics };
}

/** The planner checks the machines. These fields would reach beyond any scope, or tell of what is there. */
function checkWithin(scope: Scope, { hard, provider, profile }: PlanRequest): void {
  const refusal =
    (hard && 'A hard map reaches every machine, so no scope covers it. Use --prune.') ||
    (provider !== undefined && 'Within a scope, a machine is created from a profile.') ||
    (profile !== undefined && whyProfileIsOutside(scope, profile));
  if (refusal) throw new RefusedError('scope', refusal);
}

async function selectMachines(
  files: ScopedFiles,
  request: PlanRequest,
  reader?: UntrustedReader,
): Promise<Selection | undefined> {
  const { action, map, map_name, profile, provider, names = [], overrides, host, keys } = request;
  const { configuration, scope } = files;
  const creates = action === 'create';
  // Only a create deploys, so a destroy or an adoption must not need the password of a deploy.
  const deploys = creates && request.deploy !== false;
  const flags = { ...keys, ...(!deploys && { deploy: false }) };
  const options = { mapId: request.map_id, flags, scope, withWritten: isReviewed(request) };
  const mapOptions = { ...options, names, withPlaybooks: creates && request.playbooks !== false };

  const path = map_name === undefined ? request.map_file : findHeldMap(files, map_name).path;
  if (path !== undefined) return configuration.readMap(path, mapOptions);
  if (map !== undefined) {
    if (!reader) return configuration.readMapData(map, { ...mapOptions, refusesCommands: true });
    return reader.readMap(configuration, map, mapOptions);
  }

  const choice = provider === undefined ? profile : { provider };
  // With overrides, a destroy is that of a map which has those entries.
  if (choice === undefined || (action === 'destroy' && !overrides)) return undefined;
  if (reader) return reader.readProfile(configuration, choice, names, { ...options, overrides });
  if (host && profile)
    return configuration.readHost(profile, names, { ...options, overrides: host });
  return configuration.readProfile(choice, names, { ...options, overrides, refusesCommands: true });
}

/** Gives the name by which a daemon knows the request's map, if the directory holds that. */
export function heldNameOf(configuration: Configuration, { map_name, map_file }: PlanRequest) {
  if (map_file === undefined) return map_name;
  const held = configuration.listMaps().find(({ path }) => path === resolve(map_file));
  return held && basename(held.file);
}

/** The name is only ever compared with a listing, so it cannot lead out of the folder. */
export function findHeldMap(files: ScopedFiles, name: string): HeldMap {
  const [map, other] = heldMapsIn(files, name);
  if (!map) {
    const advice = suggest(
      name,
      heldMapsIn(files).map((one) => one.name),
    );
    const message = `The daemon holds no map${withinScope(files.scope)} named "${name}".${advice}`;
    throw new RefusedError('missing', message);
  }
  if (other) throw new RefusedError('state', `"${name}" could be ${map.file} or ${other.file}.`);
  return map;
}
