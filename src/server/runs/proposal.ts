import type { Selection } from '../../config/model/selection.ts';
import { hasErrors, type Diagnostic } from '../../base/diagnostic.ts';
import type { Engine } from '../../engine/index.ts';
import { subjectOf } from '../../app/runs/subject.ts';
import type { Plan } from '../../plan/plan.ts';
import { formatQuery } from '../../plan/targets.ts';
import { findHeldMap } from '../held-maps.ts';
import { providersFor } from '../../app/machines/locate.ts';
import { CHOOSE_BY_QUERY } from '../targets.ts';
import type { PostedMapReader } from '../posted/reader.ts';
import { Problem } from '../problem.ts';
import type { RunRequest } from '../../app/api/schemas/run-request.ts';

/** Only salt-api's `cloud.create` names a `provider`, which stands in for a profile. */
export type RunOrder = RunRequest & { provider?: string };

/** A plan, and what its run is to be recorded as. */
export interface Proposal {
  plan: Plan;
  subject: string;
  mapId?: string;
  parallel: boolean;
  /** Only warnings. */
  diagnostics: Diagnostic[];
}

export async function propose(
  engine: Engine,
  reader: PostedMapReader,
  request: RunOrder,
): Promise<Proposal> {
  const { parallel } = request;
  const selection = await select(engine, reader, request);
  const diagnostics = selection?.diagnostics ?? engine.configuration.diagnostics('providers');
  refuseErrors(diagnostics);

  const plan = await makePlan(engine, request, selection);
  const subject =
    request.map === undefined ? subjectOf({ ...request, map: request.map_name }) : 'posted map';
  return { plan, subject, mapId: selection?.mapId, parallel, diagnostics };
}

function makePlan(engine: Engine, request: RunOrder, selection?: Selection): Promise<Plan> {
  const {
    action,
    profile,
    names = [],
    hard,
    update,
    replace,
    prune,
    max_destroy: maxDestroy,
  } = request;
  if (action === 'adopt' && selection)
    return engine.planAdopt(selection, { fromMap: request.from_map });
  if (action === 'create' && selection) {
    const inspect = request.dry_run && request.inspect !== false;
    const isReviewed = Boolean(request.dry_run || request.plan_digest);
    const options = { hard, inspect, update, replace, prune, maxDestroy, isReviewed };
    return engine.planCreate(selection, options);
  }
  const doomed = selection ?? { names, profile };
  return engine.planDestroy(doomed, { releaseAddresses: request.release_addresses, maxDestroy });
}

export interface Removal {
  name: string;
  provider?: string;
  location?: string;
  releaseAddresses?: boolean;
}

export async function proposeRemoval(engine: Engine, removal: Removal): Promise<Proposal> {
  const { name, provider, location, releaseAddresses } = removal;
  refuseErrors(engine.configuration.diagnostics('providers'));
  // It rejects an unknown provider, which would otherwise be read as part of the name.
  providersFor(engine.configuration, provider);
  const names = [formatQuery({ provider, place: location, name })];
  const plan = await engine.planDestroy({ names }, { releaseAddresses });

  for (const action of plan.actions) {
    if (action.kind !== 'blocked' || action.failure.kind !== 'twin') continue;
    throw new Problem(409, `${name}: ${action.failure.message} ${CHOOSE_BY_QUERY}`);
  }
  const subject = subjectOf({ action: 'destroy', names });
  return { plan, subject, parallel: true, diagnostics: [] };
}

/** Undefined for a destroy by name. With `overrides`, it is that of a map of those entries. */
async function select(
  { configuration }: Engine,
  reader: PostedMapReader,
  order: RunOrder,
): Promise<Selection | undefined> {
  const { action, map, map_name, profile, provider, names = [], overrides, deploy } = order;
  const options = {
    mapId: order.map_id,
    flags: deploy === false || action === 'adopt' ? { deploy: false } : {},
    withPlaybooks: action === 'create' && order.playbooks !== false,
  };
  if (map !== undefined) return reader.readMap(configuration, map, { ...options, names });
  if (map_name !== undefined) {
    return configuration.readMap(findHeldMap(configuration, map_name).path, { ...options, names });
  }
  if (provider !== undefined) {
    return reader.readProfile(configuration, { provider }, names, { ...options, overrides });
  }
  if (profile === undefined || (action === 'destroy' && !overrides)) return undefined;
  return reader.readProfile(configuration, profile, names, { ...options, overrides });
}

export function refuseErrors(diagnostics: Diagnostic[]): void {
  if (!hasErrors(diagnostics)) return;
  const [first, ...others] = diagnostics.filter(({ severity }) => severity === 'error');
  const more = others.length > 0 ? ` See "diagnostics" for ${others.length} more.` : '';
  throw new Problem(422, `${first?.summary}: ${first?.detail}${more}`, { diagnostics });
}
