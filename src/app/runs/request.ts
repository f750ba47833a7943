/** The one request for a run. The command line, REST and salt-api each translate theirs into it. */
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
  /** salt-api's `cloud.create` names a provider in place of a profile. */
  provider?: string;
}

const NAMES_IN_SUBJECT = 10;

/** Gives the first rule that the request breaks. */
export function contradictionIn(request: PlanRequest): string | undefined {
  const { action, map, map_name, map_file, profile, provider, names } = request;
  const sources = [map, map_name, map_file, profile, provider].filter(
    (source) => source !== undefined,
  ).length;
  const hasMap = (map ?? map_name ?? map_file) !== undefined;
  const creates = action === 'create';
  const remedy = (['update', 'replace', 'prune'] as const).find((field) => request[field]);

  const rules: [isBroken: boolean, message: string][] = [
    [sources > 1, 'Give only one of "map", "map_name" and "profile".'],
    [creates && sources === 0, 'Give "map", "map_name", or "profile" with "names".'],
    [action === 'adopt' && !hasMap, 'Give the map to adopt in "map" or "map_name".'],
    [!hasMap && !names, 'Give the machines in "names", or a map.'],
    [
      request.overrides !== undefined && !profile && !provider,
      '"overrides" goes with a "profile".',
    ],
    [Boolean(request.hard) && !(creates && hasMap), '"hard" goes with creating from a map.'],
    [Boolean(request.hard && names), '"hard" takes the whole map, so it cannot go with "names".'],
    [
      Boolean(request.release_addresses) && action !== 'destroy',
      '"release_addresses" goes with a destroy.',
    ],
    [remedy !== undefined && !(creates && hasMap), `"${remedy}" goes with creating from a map.`],
    [Boolean(request.prune && names), '"prune" takes the whole map, so it cannot go with "names".'],
    [Boolean(request.prune && request.hard), 'Give only one of "prune" and "hard".'],
    [request.from_map !== undefined && action !== 'adopt', '"from_map" goes with adopting.'],
    [request.inspect !== undefined && !request.dry_run, '"inspect" goes with "dry_run".'],
  ];
  return rules.find(([isBroken]) => isBroken)?.[1];
}

/** Says what a run is about, in a few words however many machines it has. */
export function subjectOf(request: PlanRequest): string {
  const { action, profile, provider, names = [] } = request;
  if (request.map !== undefined) return 'posted map';
  const map = request.map_file ?? request.map_name;
  if (map !== undefined) return `map ${map}`;
  if (provider !== undefined) return `provider ${provider}`;
  if (action === 'create') return `profile ${profile}`;
  const shown = `names ${names.slice(0, NAMES_IN_SUBJECT).join(' ')}`;
  const more = names.length - NAMES_IN_SUBJECT;
  return more > 0 ? `${shown} and ${more} more` : shown;
}
