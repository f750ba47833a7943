import type { Handler } from '../core/listen.ts';
import type { Store } from '../core/store.ts';
import { createProxmoxCluster } from './cluster.ts';
import { control, REHEARSAL_ENDPOINTS } from './control.ts';
import type { ClusterOptions } from './options.ts';

const REHEARSAL: ClusterOptions = {
  acceptAny: true,
  timings: { createMs: 600, taskMs: 100, bootMs: 200, statisticsMs: 0 },
  maxFullClones: Infinity,
  callLogSize: 0,
};

export function rehearsalHandler(store: Store): Handler {
  const cluster = createProxmoxCluster(REHEARSAL, store);
  return async (request, signal) =>
    request.url.startsWith('/emulator/')
      ? control(cluster, request, REHEARSAL_ENDPOINTS)
      : cluster.handle(request, signal);
}
