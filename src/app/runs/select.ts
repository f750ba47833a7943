/** Reads the machines that a request names. It opens neither the store nor a cloud. */
import { basename } from 'node:path';
import type { Diagnostic } from '../../base/diagnostic.ts';
import { RefusedError, refuseErrors } from '../../base/refused.ts';
import { suggest } from '../../base/suggest.ts';
import type { Configuration } from '../../config/configuration.ts';
import type { HeldMap } from '../../config/maps/held.ts';
import type { ProfileChoice } from '../../config/maps/posted.ts';
import type { MachineRequestOptions, Selection } from '../../config/model/selection.ts';
import { contradictionIn, type PlanRequest } from './request.ts';

/** Reads the maps, names and overrides that came over the network, which are not trusted. */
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

/** A request that has passed its rules, with the machines that it names. */
export interface CheckedRequest {
  request: PlanRequest;
  /** A destroy by name has none, since it goes by what the clouds have. */
  selection?: Selection;
  /** These are only warnings, since an error refuses the request. */
  diagnostics: Diagnostic[];
}

/** Refuses a request that breaks a rule, or whose files have errors. Only a daemon passes `reader`. */
export async function checkRequest(
  configuration: Configuration,
  request: PlanRequest,
  reader?: UntrustedReader,
): Promise<CheckedRequest> {
  const contradiction = contradictionIn(request);
  if (contradiction) throw new RefusedError('request', contradiction);
  const selection = await selectMachines(configuration, request, reader);
  const diagnostics = selection?.diagnostics ?? configuration.diagnostics('providers');
  refuseErrors(diagnostics);
  return { request, selection, diagnostics };
}

async function selectMachines(
  configuration: Configuration,
  request: PlanRequest,
  reader?: UntrustedReader,
): Promise<Selection | undefined> {
  const { action, map, map_name, profile, provider, names = [], overrides, host, keys } = request;
  const creates = action === 'create';
  // Only a create deploys, so a destroy or an adoption must not need the password of a deploy.
  const deploys = creates && request.deploy !== false;
  const options = { mapId: request.map_id, flags: { ...keys, ...(!deploys && { deploy: false }) } };
  const mapOptions = { ...options, names, withPlaybooks: creates && request.playbooks !== false };

  const path =
    map_name === undefined ? request.map_file : findHeldMap(configuration, map_name).path;
  if (path !== undefined) return configuration.readMap(path, mapOptions);
  if (map !== undefined) {
    if (!reader) throw new Error('A posted map needs a reader.');
    return reader.readMap(configuration, map, mapOptions);
  }

  const choice = provider === undefined ? profile : { provider };
  // With overrides, a destroy is that of a map which has those entries.
  if (choice === undefined || (action === 'destroy' && !overrides)) return undefined;
  if (reader) return reader.readProfile(configuration, choice, names, { ...options, overrides });
  if (typeof choice !== 'string') throw new Error('A provider without a profile needs a reader.');
  if (host) return configuration.readHost(choice, names, { ...options, overrides: host });
  return configuration.readProfile(choice, names, { ...options, overrides });
}

/** The name is only ever compared with a listing, so it cannot lead out of the folder. */
export function findHeldMap(configuration: Configuration, name: string): HeldMap {
  const maps = configuration.listMaps();
  const [map, other] = maps.filter((one) => one.name === name || basename(one.file) === name);
  if (!map) {
    const advice = suggest(
      name,
      maps.map((one) => one.name),
    );
    throw new RefusedError('missing', `The daemon holds no map named "${name}".${advice}`);
  }
  if (other) throw new RefusedError('state', `"${name}" could be ${map.file} or ${other.file}.`);
  return map;
}
