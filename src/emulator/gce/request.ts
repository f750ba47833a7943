import type { CloudRequest, CloudResponse } from '../core/exchange.ts';
import { ApiError } from './errors.ts';
import { nameOf } from './format.ts';
import type { Call } from './inspection.ts';
import { findRoute, type Route } from './routes.ts';
import { TOKEN_PATHS } from './tokens.ts';
import type { ApiCall } from './world.ts';

export type Incoming = { summary: Omit<Call, 'status' | 'at'> } & (
  | { kind: 'token' }
  | { kind: 'call'; route: Route; call: ApiCall }
  | { kind: 'refused'; response: CloudResponse }
);

export function readRequest({ method, url, body }: CloudRequest): Incoming {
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
    if (!(error instanceof ApiError)) throw error;
    return { kind: 'refused', response: error.response, summary: { method: 'unknown' } };
  }
}

function parseJson(body: string | undefined): unknown {
  try {
    return body ? JSON.parse(body) : undefined;
  } catch {
    throw new ApiError(400, 'Invalid JSON payload received.', 'parseError');
  }
}

function summarize({ method, project, scope, name, query, body }: ApiCall): Incoming['summary'] {
  const inserted = (body as { name?: unknown } | null | undefined)?.name;
  return {
    method,
    project,
    location: scope.includes('/') ? nameOf(scope) : undefined,
    name: name || (typeof inserted === 'string' ? inserted : undefined),
    requestId: query.get('requestId') ?? undefined,
  };
}
