import { createHash } from 'node:crypto';
import { reasonOf } from './address.ts';
import type { RedisConnection } from './connection.ts';
import type { RedisKeys } from './keys.ts';

export type Argument = string | number | Buffer;

/** Runs Lua in which `meta`, `events`, `leases`, `holders` and `journal` name those keys. */
export class Scripts {
  private readonly connection: RedisConnection;
  private readonly keys: string[];

  constructor(connection: RedisConnection, { meta, events, leases, holders, journal }: RedisKeys) {
    this.connection = connection;
    this.keys = [meta, events, leases, holders, journal];
  }

  /** Strings in the reply are Buffers. `args` is called anew each time the script is sent. */
  run<Reply>({ source, sha }: Script, args: () => Argument[]): Promise<Reply> {
    return this.connection.send(async (redis) => {
      const rest = [this.keys.length, ...this.keys, ...args()];
      try {
        return (await redis.callBuffer('evalsha', [sha, ...rest])) as Reply;
      } catch (error) {
        if (!reasonOf(error).startsWith('NOSCRIPT')) throw error;
        return (await redis.callBuffer('eval', [source, ...rest])) as Reply;
      }
    });
  }
}

export interface Script {
  source: string;
  sha: string;
}

export function lua(body: string): Script {
  const source = `local meta, events, leases, holders, journal = unpack(KEYS)\n${body}`;
  return { source, sha: createHash('sha1').update(source).digest('hex') };
}
