import type { Store } from '../backend.ts';
import { Batcher } from '../batcher.ts';
import { decodeRecord } from '../format.ts';
import type { Writer } from '../writer.ts';
import type { RedisConnection } from './connection.ts';
import type { Hints } from './hints.ts';
import type { RedisKeys } from './keys.ts';
import { lua, type Scripts } from './script.ts';

/** Takes pairs of a table's key and a field. */
const GET = lua(`
local values = {}
for i = 1, #ARGV, 2 do
  values[#values + 1] = redis.call('HGET', ARGV[i], ARGV[i + 1])
end
return values
`);

/** The entries are read through Lua, because ioredis would turn the reply into an object. */
const ENTRIES = lua(`return redis.call('HGETALL', ARGV[1])`);

const LENGTH_BYTES = 4;

interface Parts {
  connection: RedisConnection;
  scripts: Scripts;
  keys: RedisKeys;
  hints: Hints;
  writer: Writer;
}

export function redisStore({ connection, scripts, keys, hints, writer }: Parts): Store {
  const reads = new Batcher((places: [hash: string, field: string][]) => {
    return scripts.run<(Buffer | null)[]>(GET, () => places.flat());
  });

  return {
    async get(table, key) {
      return decodeRecord(await reads.ask([keys.table(table), key]));
    },

    async getMany(table, fields) {
      if (fields.length === 0) return [];
      const values = await connection.send((redis) => {
        return redis.callBuffer('hmget', [keys.table(table), ...fields]);
      });
      return (values as (Buffer | null)[]).map(decodeRecord);
    },

    async entries(table) {
      return decodeEntries(await scripts.run<Buffer[]>(ENTRIES, () => [keys.table(table)]));
    },

    keys: (table) => connection.send((redis) => redis.hkeys(keys.table(table))),

    commit: (change) => writer.commit(change),

    watch(table, listener) {
      return hints.subscribe(keys.writtenChannel(table), (message) => {
        for (const [key, value] of decodeEntries(splitMessage(message))) listener(key, value);
      });
    },
  };
}

/** Keys and values take turns. An empty value stands for a deleted record. */
function decodeEntries(parts: Buffer[]): [string, unknown][] {
  return Array.from({ length: parts.length / 2 }, (_, index) => {
    const value = parts[2 * index + 1];
    return [String(parts[2 * index]), value?.length ? decodeRecord(value) : undefined];
  });
}

/** A message is a series of byte strings, each preceded by its length. */
function splitMessage(message: Buffer): Buffer[] {
  const parts: Buffer[] = [];
  let offset = 0;
  while (offset < message.length) {
    const start = offset + LENGTH_BYTES;
    offset = start + message.readUInt32BE(offset);
    parts.push(message.subarray(start, offset));
  }
  return parts;
}
