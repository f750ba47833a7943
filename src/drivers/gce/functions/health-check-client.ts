import type { ComputeApi } from '../api/compute-api.ts';

export interface HttpHealthCheck {
  id?: string;
  name?: string;
  selfLink?: string;
  creationTimestamp?: string;
  description?: string;
  host?: string;
  requestPath?: string;
  port?: number;
  checkIntervalSec?: number;
  timeoutSec?: number;
  unhealthyThreshold?: number;
  healthyThreshold?: number;
}

interface Request {
  httpHealthCheck?: string;
  httpHealthCheckResource?: HttpHealthCheck;
  requestId?: string;
}

/** Target pools take only this older kind of check, for which the SDK has no client. */
export function healthCheckClient(api: ComputeApi) {
  function send(method: string, { httpHealthCheck, httpHealthCheckResource, requestId }: Request) {
    const item = httpHealthCheck ? `/${httpHealthCheck}` : '';
    const query = requestId ? `?requestId=${requestId}` : '';
    return api.rest(method, `global/httpHealthChecks${item}${query}`, httpHealthCheckResource);
  }

  return {
    get: async (request: Request) => [await send('GET', request)],
    insert: async (request: Request) => [{ latestResponse: await send('POST', request) }],
    delete: async (request: Request) => [{ latestResponse: await send('DELETE', request) }],
  };
}
