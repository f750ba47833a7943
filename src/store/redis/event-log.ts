import type { EventLog, EventPage } from '../backend.ts';
import { decodeEvent } from '../format.ts';
import { LogTail, parseCursor } from '../log-tail.ts';
import type { RedisAddress } from './address.ts';
import { RedisConnection } from './connection.ts';
import type { RedisKeys } from './keys.ts';
import { lua, type Scripts } from './script.ts';

/** A read blocks for well under the silence after which a connection counts as lost. */
const BLOCK_MS = 2000;
/** One script removes at most this many events, so that others get their turn. */
const TRIM_STEP = 5000;

/** Every kept event lies above the floor, and every removed one at or below it. */
const BOUNDS = `
local floor = redis.call('HGET', meta, 'floor') or '0-0'
local newest = redis.call('XREVRANGE', events, '+', '-', 'COUNT', 1)[1]
local ending = newest and newest[1] or floor
`;

const END = lua(`${BOUNDS} return ending`);

const NEWEST = lua(`${BOUNDS} return newest and ending`);

/** Takes a number N, and returns the id of the Nth newest event. */
const NTH_NEWEST = lua(`
local entry = redis.call('XREVRANGE', events, '+', '-', 'COUNT', ARGV[1])[tonumber(ARGV[1])]
return entry and entry[1]
`);

/** Takes a limit and perhaps a cursor. Returns whether there is a gap, and the entries. */
const READ = lua(`${BOUNDS}
local function isBefore(a, b)
  local timeA, sequenceA = string.match(a, '(%d+)-(%d+)')
  local timeB, sequenceB = string.match(b, '(%d+)-(%d+)')
  if timeA == timeB then return tonumber(sequenceA) < tonumber(sequenceB) end
  return tonumber(timeA) < tonumber(timeB)
end

local limit, after = ARGV[1], ARGV[2]
local gap = after and (isBefore(after, floor) or isBefore(ending, after))
local start = (after and not gap) and '(' .. after or '-'
return { gap and 1 or 0, redis.call('XRANGE', events, start, '+', 'COUNT', limit) or {} }
`);

/** Takes the number to keep, and returns how many more there are to remove. */
const TRIM = lua(`
local length = redis.call('XLEN', events)
local excess = length - ARGV[1]
if excess <= 0 then return 0 end
local removed = redis.call('XRANGE', events, '-', '+', 'COUNT', math.min(excess, ${TRIM_STEP}))
redis.call('XTRIM', events, 'MAXLEN', length - #removed)
redis.call('HSET', meta, 'floor', removed[#removed][1])
return excess - #removed
`);

type Entry = [id: Buffer, fields: [name: Buffer, tag: Buffer, name: Buffer, data: Buffer]];

export class RedisEventLog implements EventLog {
  private readonly address: RedisAddress;
  private readonly scripts: Scripts;
  private readonly stream: string;
  private readonly tail: LogTail;
  /** A blocked connection serves nothing else, so the waiters share one of their own. */
  private blocking: RedisConnection | undefined;

  constructor(address: RedisAddress, scripts: Scripts, keys: RedisKeys) {
    this.address = address;
    this.scripts = scripts;
    this.stream = keys.events;
    this.tail = new LogTail({
      newest: async () => (await scripts.run<Buffer | null>(NEWEST, () => []))?.toString(),
      pause: (newest) => this.blockAfter(newest ?? '0-0'),
    });
  }

  async read(after: string | undefined, limit: number): Promise<EventPage> {
    if (after !== undefined) parseCursor(after);
    const args = after === undefined ? [limit] : [limit, after];
    const [gap, entries] = await this.scripts.run<[number, Entry[]]>(READ, () => args);
    return {
      events: entries.map(([id, [, tag, , data]]) => decodeEvent(String(id), String(tag), data)),
      gap: gap === 1,
    };
  }

  async end(): Promise<string> {
    return String(await this.scripts.run<Buffer>(END, () => []));
  }

  async beforeNewest(count: number): Promise<string | undefined> {
    return (await this.scripts.run<Buffer | null>(NTH_NEWEST, () => [count + 1]))?.toString();
  }

  waitBeyond(after: string, signal: AbortSignal): Promise<void> {
    return this.tail.waitBeyond(after, signal);
  }

  async trim(keep: number): Promise<void> {
    let excess: number;
    do {
      excess = await this.scripts.run<number>(TRIM, () => [keep]);
    } while (excess > 0);
  }

  close(): void {
    this.tail.close();
    this.blocking?.close();
  }

  private async blockAfter(id: string): Promise<void> {
    this.blocking ??= new RedisConnection(this.address);
    await this.blocking.send((redis) => {
      return redis.xread('COUNT', 1, 'BLOCK', BLOCK_MS, 'STREAMS', this.stream, id);
    });
  }
}
