import type { Backend } from '../backend.ts';
import { Listeners } from '../listeners.ts';
import { type EncodedWrite, Writer } from '../writer.ts';
import { LocalDatabase } from './database.ts';
import { LocalEventLog } from './event-log.ts';
import { checkKeyLength } from './keys.ts';
import { LeaseTable } from './leases.ts';
import { localLedger } from './ledger.ts';
import { TaskPool } from './queue.ts';
import { localStore } from './store.ts';

/** Records, leases and events in LMDB, shared by the processes of one host; tasks in memory. */
export async function openLocalBackend(directory: string): Promise<Backend> {
  const database = await LocalDatabase.open(directory);
  const leases = new LeaseTable(database);
  const log = new LocalEventLog(database);
  const watchers = new Listeners<EncodedWrite>();
  const writer = new Writer(localLedger({ database, leases, log, watchers }));
  const pool = new TaskPool();
  let closing: Promise<void> | undefined;

  async function close(): Promise<void> {
    pool.close();
    await writer.close();
    log.close();
    await database.close();
  }

  return {
    sharesTasks: false,
    store: localStore(database, writer, watchers),
    leases: {
      async acquire(key) {
        checkKeyLength('', key);
        return writer.acquire(key);
      },
      release: (lease) => writer.release([lease]),
      held: async (keys) => database.read(() => keys.map((key) => leases.isHeld(key, Date.now()))),
    },
    events: log,
    queue: async (runId) => pool.open(runId),
    warnings: async () => [],
    close: () => (closing ??= close()),
  };
}
