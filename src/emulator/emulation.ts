import { cloudFor } from './clouds.ts';
import type { EmulatedCloud } from './core/cloud.ts';
import { listen, type Handler, type Listener } from './core/listen.ts';
import { openSharedStore } from './core/shared-store.ts';

/**
 * Serves the clouds that are kept in `directory`, as `--emulate` does. Every process that does so
 * sees the same ones, and any of them finishes the operations that another accepted.
 */
export async function startEmulation(directory: string): Promise<Listener> {
  const store = openSharedStore(directory);
  const started = new Map<EmulatedCloud, Promise<Handler>>();
  // A cloud starts at its first request, since most commands use only one.
  const handle: Handler = async (request, signal) => {
    const cloud = cloudFor(request);
    const starting = started.get(cloud) ?? cloud.startEmulation(store);
    started.set(cloud, starting);
    return (await starting)(request, signal);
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
