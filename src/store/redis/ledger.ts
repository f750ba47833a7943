import { type Lease, LEASE_TTL_MS } from '../backend.ts';
import { FORGET_HOLDER_MS, type Ledger, type Obstacle, type LedgerOperation } from '../writer.ts';
import type { RedisConnection } from './connection.ts';
import type { RedisKeys } from './keys.ts';
import { APPLY, HELD, RETIRE } from './ledger-scripts.ts';
import type { Argument, Scripts } from './script.ts';

/** No holder could be heard while Redis was away, so each gets this long to send a heartbeat. */
const GRACE_AFTER_OUTAGE_MS = 2500;

export class RedisLedger implements Ledger {
  private readonly connection: RedisConnection;
  private readonly scripts: Scripts;
  private readonly keys: RedisKeys;
  private batch = 0;

  constructor(connection: RedisConnection, scripts: Scripts, keys: RedisKeys) {
    this.connection = connection;
    this.scripts = scripts;
    this.keys = keys;
  }

  async apply(holder: string, operations: LedgerOperation[]): Promise<Obstacle[]> {
    const keys = this.keys;
    const names = [holder, keys.receipt(holder), keys.table(''), keys.writtenChannel('')];
    const batch = ++this.batch;
    const body = operations.flatMap(flatten);
    const answers = await this.scripts.run<number[]>(APPLY, () => {
      return [...names, batch, this.ttl(), ...body];
    });
    return operations.map((operation, index) => {
      const leases = operation.kind === 'acquire' ? [operation.lease] : operation.guards;
      const position = answers[index];
      return position ? leases[position - 1]?.key : undefined;
    });
  }

  async retire(holder: string): Promise<void> {
    await this.scripts.run(RETIRE, () => [holder, this.keys.receipt(holder)]);
  }

  async held(keys: string[]): Promise<boolean[]> {
    const answers = await this.scripts.run<number[]>(HELD, () => [this.ttl(), ...keys]);
    return answers.map(Boolean);
  }

  private ttl(): number {
    return this.connection.cameBackWithin(GRACE_AFTER_OUTAGE_MS) ? FORGET_HOLDER_MS : LEASE_TTL_MS;
  }
}

/** Each list is preceded by its count, and a commit by its length, so that it can be skipped. */
function flatten(operation: LedgerOperation): Argument[] {
  if (operation.kind === 'acquire') return ['acquire', ...flattenLease(operation.lease)];
  const { guards, drops, writes, events, releases } = operation;
  const body = [
    guards.length,
    ...guards.flatMap(flattenLease),
    drops.length,
    ...drops,
    writes.length,
    ...writes.flatMap(({ table, key, bytes }) => [table, key, bytes ? asBuffer(bytes) : '']),
    events.length,
    ...events.flatMap(({ tag, body }) => [tag, asBuffer(body)]),
    releases.length,
    ...releases.flatMap(flattenLease),
  ];
  return ['commit', body.length, ...body];
}

function flattenLease({ key, token }: Lease): string[] {
  return [key, token];
}

/** ioredis would send any other array of bytes as text. */
function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes);
}
