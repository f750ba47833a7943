import { randomUUID } from 'node:crypto';
import { LEASE_TTL_MS } from '../backend.ts';
import {
  notEmptyError,
  overtakenError,
  PAGE_SIZE,
  type Page,
  type RawRecord,
  type Staging,
  type Transfer,
} from '../transfer.ts';
import { parseAddress, redisFailure, type RedisAddress } from './address.ts';
import { openRedisBackend } from './backend.ts';
import { RedisConnection } from './connection.ts';
import { redisKeys, type RedisKeys } from './keys.ts';
import { lua, Scripts, type Argument } from './script.ts';

/** The journal goes this long after the last sign of a backup, so a killed one leaves nothing. */
const JOURNAL_TTL_MS = 30_000;
/** Each change takes these elements of the journal: `write` or `drop`, the table, the key, the value. */
const CHANGE_LENGTH = 4;

/**
 * Takes an id for the journal, which it starts unless there is one. Returns the journal's id and
 * length, and the id of the newest event.
 */
const MARK = lua(`
if redis.call('EXISTS', journal) == 0 then redis.call('RPUSH', journal, ARGV[1]) end
redis.call('PEXPIRE', journal, ${JOURNAL_TTL_MS})
local newest = redis.call('XREVRANGE', events, '+', '-', 'COUNT', 1)[1]
return { redis.call('LINDEX', journal, 0), redis.call('LLEN', journal), newest and newest[1] or '0-1' }
`);

/** Takes the key that names the newest restore, this one's id, and pairs of a staged key and its place. */
const PUBLISH = lua(`
if redis.call('HGET', meta, 'restore') == ARGV[2] then return 'done' end
if redis.call('GET', ARGV[1]) ~= ARGV[2] then return 'overtaken' end
local silentSince = redis.call('TIME')[1] * 1000 - ${LEASE_TTL_MS}
if redis.call('XLEN', events) + redis.call('ZCOUNT', holders, silentSince, '+inf') > 0 then
  return 'used'
end
for i = 3, #ARGV, 2 do
  if redis.call('EXISTS', ARGV[i]) == 0 then return 'overtaken' end
  local place = ARGV[i + 1]
  if place ~= meta and place ~= events and redis.call('EXISTS', place) == 1 then return 'used' end
end
for i = 3, #ARGV, 2 do redis.call('RENAME', ARGV[i], ARGV[i + 1]) end
redis.call('HSET', meta, 'restore', ARGV[2])
redis.call('DEL', ARGV[1])
return 'done'
`);

type StreamEntry = [id: Buffer, fields: [name: Buffer, tag: Buffer, name: Buffer, data: Buffer]];

export class RedisTransfer implements Transfer {
  private readonly address: RedisAddress;
  private readonly connection: RedisConnection;
  private readonly keys: RedisKeys;
  private readonly scripts: Scripts;

  static async open(url: string, prefix: string): Promise<RedisTransfer> {
    const address = parseAddress(url);
    return new RedisTransfer(address, await RedisConnection.open(address), prefix);
  }

  private constructor(address: RedisAddress, connection: RedisConnection, prefix: string) {
    this.address = address;
    this.connection = connection;
    this.keys = redisKeys(prefix, address.database);
    this.scripts = new Scripts(connection, this.keys);
  }

  async isEmpty(): Promise<boolean> {
    const tables = await this.keysUnder(this.keys.table(''));
    return tables.length === 0 && (await this.call<number>('xlen', this.keys.events)) === 0;
  }

  /**
   * Reading everything in one script would stall every other process. So the tables are read in
   * small steps while writers keep a journal, whose changes then bring them all to one moment.
   */
  async *snapshot(): AsyncGenerator<Page> {
    const start = await this.mark();
    const keepJournal = async () => {
      const mark = await this.mark();
      this.checkUnbroken();
      if (mark.id === start.id) return mark;
      throw redisFailure(this.address, 'it was emptied, or the backup stood still for too long');
    };

    const prefix = this.keys.table('');
    for (const hash of await this.keysUnder(prefix)) {
      for await (const fields of this.scan('hscan', [hash])) {
        const table = hash.slice(prefix.length);
        const pairs = inGroups(fields, 2);
        yield { records: pairs.map(([key, bytes]) => [table, String(key), bytes ?? null]) };
        await keepJournal();
      }
    }

    const end = await keepJournal();
    const step = PAGE_SIZE * CHANGE_LENGTH;
    for (let first = start.length; first < end.length; first += step) {
      const last = Math.min(first + step, end.length) - 1;
      const elements = await this.call<Buffer[]>('lrange', this.keys.journal, first, last);
      await keepJournal();
      yield* changesIn(elements);
    }
    yield* this.eventsUpTo(end.newestEvent);
    this.checkUnbroken();
  }

  async stage(): Promise<Staging> {
    const id = randomUUID();
    const { restoring } = this.keys;
    await this.call('set', restoring, id);
    await this.removeUnder(`${restoring}:`);

    const prefix = `${restoring}:${id}`;
    const backend = await openRedisBackend(this.address.url, prefix);
    return {
      backend,
      publish: async () => {
        await backend.close();
        await this.publish(id, redisKeys(prefix, this.address.database));
      },
      close: async () => {
        await backend.close();
        await this.removeUnder(`${prefix}:`).catch(() => undefined);
      },
    };
  }

  close(): void {
    this.connection.close();
  }

  private async publish(id: string, staged: RedisKeys): Promise<void> {
    const { keys } = this;
    const prefix = staged.table('');
    const tables = await this.keysUnder(prefix);
    const moves = [
      [staged.meta, keys.meta],
      [staged.events, keys.events],
      ...tables.map((hash) => [hash, keys.table(hash.slice(prefix.length))]),
    ].flat();
    if (!(await this.isEmpty())) throw notEmptyError();
    this.checkUnbroken();
    const answer = String(await this.scripts.run(PUBLISH, () => [keys.restoring, id, ...moves]));
    if (answer !== 'done') throw answer === 'used' ? notEmptyError() : overtakenError();
  }

  /** A Redis that has restarted may have lost writes, and a scan cannot go on where it was. */
  private checkUnbroken(): void {
    if (!this.connection.cameBackWithin(Infinity)) return;
    throw redisFailure(this.address, 'it was away for a while, so the copy may not be whole');
  }

  private async mark() {
    const reply = await this.scripts.run<[Buffer, number, Buffer]>(MARK, () => [randomUUID()]);
    return { id: String(reply[0]), length: reply[1], newestEvent: String(reply[2]) };
  }

  private async *eventsUpTo(last: string): AsyncGenerator<Page> {
    for (let from = '-'; ;) {
      const range = [this.keys.events, from, last, 'COUNT', PAGE_SIZE];
      const entries = await this.call<StreamEntry[]>('xrange', ...range);
      const newest = entries.at(-1);
      if (!newest) return;
      yield { events: entries.map(([id, [, tag, , data]]) => [String(id), String(tag), data]) };
      from = `(${String(newest[0])}`;
    }
  }

  private async keysUnder(prefix: string): Promise<string[]> {
    const pattern = `${prefix.replaceAll(/[*?[\]\\]/g, '\\$&')}*`;
    const found = new Set<string>();
    for await (const keys of this.scan('scan', [], ['MATCH', pattern])) {
      for (const key of keys) found.add(String(key));
    }
    return [...found];
  }

  private async removeUnder(prefix: string): Promise<void> {
    await Promise.all((await this.keysUnder(prefix)).map((key) => this.call('unlink', key)));
  }

  private async *scan(command: string, key: string[], filter: string[] = []) {
    let cursor = '0';
    do {
      const args = [...key, cursor, ...filter, 'COUNT', PAGE_SIZE];
      const [next, found] = await this.call<[Buffer, Buffer[]]>(command, ...args);
      yield found;
      cursor = String(next);
    } while (cursor !== '0');
  }

  private call<Reply>(command: string, ...args: Argument[]): Promise<Reply> {
    return this.connection.send((redis) => redis.callBuffer(command, args) as Promise<Reply>);
  }
}

function inGroups(elements: Buffer[], size: number): Buffer[][] {
  const length = elements.length / size;
  return Array.from({ length }, (_, index) => elements.slice(index * size, (index + 1) * size));
}

function* changesIn(journal: Buffer[]): Generator<Page> {
  const records: RawRecord[] = [];
  for (const [kind, table, key, bytes] of inGroups(journal, CHANGE_LENGTH)) {
    if (String(kind) === 'write') {
      records.push([String(table), String(key), bytes?.length ? bytes : null]);
    } else {
      yield { records: records.splice(0) };
      yield { drop: String(table) };
    }
  }
  yield { records };
}
