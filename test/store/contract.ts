import { describe } from 'vitest';
import { eventLogContract } from './contract/event-log.ts';
import { leasesContract } from './contract/leases.ts';
import { queueContract } from './contract/queue.ts';
import { storeContract } from './contract/store.ts';

/**
 * What every Backend promises. `newWorld(context)` gives a function that opens a backend on one
 * empty store, as another process would each time, and closes it when the test ends.
 */
export function backendContract(newWorld, { sharesTasks }) {
  describe.concurrent('store', () => storeContract(newWorld));
  describe.concurrent('leases', () => leasesContract(newWorld));
  describe.concurrent('event log', () => eventLogContract(newWorld));
  describe.concurrent('task queue', () => queueContract(newWorld, { sharesTasks }));
}
