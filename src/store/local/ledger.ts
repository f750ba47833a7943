import type { Listeners } from '../listeners.ts';
import type { Commit, EncodedWrite, Ledger, Obstacle, LedgerOperation } from '../writer.ts';
import type { LocalDatabase } from './database.ts';
import type { LocalEventLog } from './event-log.ts';
import { recordKey, tableRange } from './keys.ts';
import type { LeaseTable } from './leases.ts';

interface Parts {
  database: LocalDatabase;
  leases: LeaseTable;
  log: LocalEventLog;
  /** The watchers of each table, which hear of a write once it is durable. */
  watchers: Listeners<EncodedWrite>;
}

/** Pages may be only half full, so what is stored can take twice its size. */
function roomFor(operations: LedgerOperation[]): number {
  let bytes = 0;
  for (const operation of operations) {
    if (operation.kind !== 'commit') continue;
    for (const write of operation.writes) bytes += write.bytes?.length ?? 0;
    for (const { body } of operation.events) bytes += body.length;
  }
  return 2 * bytes;
}

export function localLedger({ database, leases, log, watchers }: Parts): Ledger {
  const { records } = database;

  function commit({ guards, drops, writes, events, releases }: Commit): Obstacle {
    const lost = guards.find((lease) => !leases.isOurs(lease));
    if (lost) return lost.key;
    for (const table of drops) {
      const keys = [...records.getKeys(tableRange(table))];
      for (const key of keys) records.removeSync(key);
    }
    for (const { table, key, bytes } of writes) {
      if (bytes) records.putSync(recordKey(table, key), bytes);
      else records.removeSync(recordKey(table, key));
    }
    log.append(events);
    for (const lease of releases) leases.release(lease);
    return undefined;
  }

  function applyOne(operation: LedgerOperation, now: number): Obstacle {
    if (operation.kind === 'commit') return commit(operation);
    return leases.take(operation.lease, now) ? undefined : operation.lease.key;
  }

  return {
    apply(holder, operations) {
      const obstacles = database.write(() => {
        const now = Date.now();
        leases.beat(holder, now);
        return operations.map((operation) => applyOne(operation, now));
      }, roomFor(operations));
      operations.forEach((operation, index) => {
        if (operation.kind !== 'commit' || obstacles[index] !== undefined) return;
        for (const write of operation.writes) watchers.tell(write.table, write);
      });
      return obstacles;
    },

    retire(holder) {
      database.write(() => leases.forget(new Set([holder])));
    },
  };
}
