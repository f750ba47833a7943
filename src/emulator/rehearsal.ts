import { createComputeCloud } from './gce/cloud.ts';
import type { CloudOptions } from './gce/options.ts';
import { listen, type Listener } from './server.ts';
import { openSharedStore } from './shared-store.ts';

const REHEARSAL: CloudOptions = {
  acceptAny: true,
  documentationIps: true,
  timings: { requestMs: 0, addressMs: 300, instanceMs: 1000, deleteMs: 600 },
  callLogSize: 0,
};

/**
 * Serves the cloud that is kept in `directory`. Every process that does so sees the same cloud, and
 * any of them finishes the operations that another accepted.
 */
export async function startRehearsal(directory: string): Promise<Listener> {
  const store = openSharedStore(directory);
  const cloud = createComputeCloud(REHEARSAL, store);
  const listener = await listen((request, signal) => cloud.handle(request, signal), 0, '127.0.0.1');
  return {
    url: listener.url,
    async close() {
      await listener.close();
      await store.close();
    },
  };
}
