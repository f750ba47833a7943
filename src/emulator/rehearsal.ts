import { isForProxmox } from './core/exchange.ts';
import { createComputeCloud } from './gce/cloud.ts';
import type { CloudOptions } from './gce/options.ts';
import { listen, type Handler, type Listener } from './core/listen.ts';
import { openSharedStore } from './core/shared-store.ts';

const REHEARSAL: CloudOptions = {
  acceptAny: true,
  documentationIps: true,
  timings: { requestMs: 0, addressMs: 300, instanceMs: 1000, deleteMs: 600 },
  callLogSize: 0,
};

/**
 * Serves the clouds that are kept in `directory`. Every process that does so sees the same ones, and
 * any of them finishes the operations that another accepted.
 */
export async function startRehearsal(directory: string): Promise<Listener> {
  const store = openSharedStore(directory);
  const cloud = createComputeCloud(REHEARSAL, store);
  let proxmox: Handler | undefined;
  const handle: Handler = async (request, signal) => {
    if (!isForProxmox(request)) return cloud.handle(request, signal);
    const { rehearsalHandler } = await import('./proxmox/rehearsal.ts');
    proxmox ??= rehearsalHandler(store);
    return proxmox(request, signal);
  };
  const listener = await listen(handle, 0, '127.0.0.1');
  return {
    url: listener.url,
    async close() {
      await listener.close();
      await store.close();
    },
  };
}
