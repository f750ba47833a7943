import { ClockWatch } from '../../base/clock.ts';
import { type Lease, LEASE_GRACE_MS, LEASE_TTL_MS } from '../backend.ts';
import { type Ledger, type Obstacle, type LedgerOperation } from '../writer.ts';
import type { RedisConnection } from './connection.ts';
import type { RedisKeys } from './keys.ts';
import { APPLY, HELD, RETIRE } from './ledger-scripts.ts';
import type { Argument, Script, Scripts } from './script.ts';

export class RedisLedger implements Ledger {
  private readonly connection: RedisConnection;
  private readonly scripts: Scripts;
  private readonly keys: RedisKeys;
  /** Heartbeats go by the clock of Redis, which this watches. */
  private readonly clock = new ClockWatch();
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
    const answers = await this.run(APPLY, (timing) => [...names, batch, ...timing, ...body]);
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
    const answers = await this.run(HELD, (timing) => [...timing, ...keys]);
    return answers.map(Boolean);
  }

  /** `args` gets the TTL of a lease, and the time that Redis is expected to have. */
  private async run(script: Script, args: (timing: Argument[]) => Argument[]): Promise<number[]> {
    const [now, answers] = await this.scripts.run<[number, number[]]>(script, () => {
      return args([this.ttl(), this.clock.expected ?? '']);
    });
    this.clock.read(now);
    return answers;
  }

  private ttl(): number {
    const isGrace =
      this.connection.cameBackWithin(LEASE_GRACE_MS) || this.clock.steppedWithin(LEASE_GRACE_MS);
    return isGrace ? Number.MAX_SAFE_INTEGER : LEASE_TTL_MS;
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
