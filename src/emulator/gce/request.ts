import type { CloudRequest, CloudResponse } from '../core/exchange.ts';
import { ComputeError } from './errors.ts';
import { nameOf } from './format.ts';
import type { LoggedComputeCall } from './inspection.ts';
import { findRoute, type ComputeRoute } from './routes.ts';
import { TOKEN_PATHS } from './tokens.ts';
import type { ComputeCall } from './world.ts';

export type ComputeRequest = { summary: Omit<LoggedComputeCall, 'status' | 'at'> } & (
  | { kind: 'token' }
  | { kind: 'call'; route: ComputeRoute; call: ComputeCall }
  | { kind: 'refused'; response: CloudResponse }
);

export function readRequest({ method, url, body }: CloudRequest): ComputeRequest {
  const [path = ''] = url.split('?', 1);
  if (method === 'POST' && TOKEN_PATHS.includes(path)) {
    return { kind: 'token', summary: { method: 'token' } };
  }
  try {
    const { route, ...target } = findRoute(method, path);
    const query = new URLSearchParams(url.slice(path.length));
    const call = { ...target, method: route.method, query, body: parseJson(body) };
    return { kind: 'call', route, call, summary: summarize(call) };
  } catch (error) {
    if (!(error instanceof ComputeError)) throw error;
    return { kind: 'refused', response: error.response, summary: { method: 'unknown' } };
  }
}

function parseJson(body: string | undefined): unknown {
  try {
    return body ? JSON.parse(body) : undefined;
  } catch {
    throw new ComputeError(400, 'Invalid JSON payload received.', 'parseError');
  }
}

function summarize({
  method,
  project,
  scope,
  name,
  query,
  body,
}: ComputeCall): ComputeRequest['summary'] {
  const inserted = (body as { name?: unknown } | null | undefined)?.name;
  return {
    method,
    project,
    location: scope.includes('/') ? nameOf(scope) : undefined,
    name: name || (typeof inserted === 'string' ? inserted : undefined),
    requestId: query.get('requestId') ?? undefined,
  };
}
