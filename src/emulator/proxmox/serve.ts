import type { CloudRequest, CloudResponse } from '../core/exchange.ts';
import { authenticate, isRoot } from './access.ts';
import { ClusterError, errorResponse, invalid, notImplemented } from './errors.ts';
import { verify } from './formats.ts';
import { checkQuorum, reach } from './nodes.ts';
import type { ClusterSettings } from './options.ts';
import { pathOf, readParameters, type RequestParameters } from './request.ts';
import { findRoute, type ClusterRoute } from './routes.ts';
import type { TaskFault, ClusterWorld } from './world.ts';

/** A request, read as far as it can be without the cluster's state. */
export interface ClusterRequest {
  request: CloudRequest;
  answering: string;
  /** The path and query below `/api2/json`. */
  url: string;
  route?: ClusterRoute;
  path: RequestParameters;
  parameters: RequestParameters;
  /** Why its body could not be read. */
  refusal?: ClusterError;
}

export function receive(
  request: CloudRequest,
  answering: string,
  settings: ClusterSettings,
): ClusterRequest {
  const url = pathOf(request);
  const found = url === undefined ? undefined : findRoute(request.method, url);
  const incoming = { request, answering, url: url ?? request.url, path: {}, ...found };
  try {
    return { ...incoming, parameters: readParameters(request, settings) };
  } catch (error) {
    if (!(error instanceof ClusterError)) throw error;
    return { ...incoming, parameters: {}, refusal: error };
  }
}

/** A refusal is a response, so that a transaction around this keeps the steps that came due. */
export function serve(
  world: ClusterWorld,
  incoming: ClusterRequest,
  sabotage?: TaskFault,
): CloudResponse {
  try {
    return { status: 200, body: JSON.stringify({ data: answer(world, incoming, sabotage) }) };
  } catch (error) {
    if (!(error instanceof ClusterError)) throw error;
    return errorResponse(error, world.settings);
  }
}

function answer(world: ClusterWorld, incoming: ClusterRequest, sabotage?: TaskFault): unknown {
  const { request, answering, route, path, refusal } = incoming;
  if (refusal) throw refusal;
  const isLogin = route?.name === 'ticket';
  const caller = isLogin ? '' : authenticate(world, request);
  const interfaces = route?.name === 'lxc.interfaces' ? world.settings.lxcInterfaces : undefined;
  if (!route || interfaces === 'missing') throw notImplemented(request.method, incoming.url);

  const { node = answering } = path;
  if (interfaces !== 'unforwarded') reach(world, node);
  const parameters = withoutRepeatsOfPath(incoming);
  verify(route.schema, parameters);
  const call = { caller, answering, node, path, parameters, sabotage };
  if (parameters.skiplock === '1' && !isRoot(call)) {
    throw invalid({ skiplock: 'Only root may use this option.' });
  }
  if (request.method !== 'GET' && !isLogin) checkQuorum(world);
  return route.serve(world, call);
}

/** A parameter may repeat a part of the path, but not contradict it. */
function withoutRepeatsOfPath({ path, parameters }: ClusterRequest): RequestParameters {
  const rest = { ...parameters };
  for (const [key, value] of Object.entries(path)) {
    if ((rest[key] ?? value) !== value) {
      throw invalid({
        [key]: 'duplicate parameter (already defined in URI) with conflicting values!',
      });
    }
    delete rest[key];
  }
  return rest;
}
