import type { Unsubscribe } from '../backend.ts';
import { closedError } from '../errors.ts';
import { Listeners } from '../listeners.ts';
import type { RedisAddress } from './address.ts';
import { RedisConnection } from './connection.ts';

/** The subscriptions of one process, on one connection that is made when first needed. */
export class Hints {
  private readonly address: RedisAddress;
  private readonly listeners = new Listeners<Buffer>();
  private connection: RedisConnection | undefined;
  private closed = false;

  constructor(address: RedisAddress) {
    this.address = address;
  }

  async subscribe(channel: string, listener: (message: Buffer) => void): Promise<Unsubscribe> {
    if (this.closed) throw closedError();
    const connection = (this.connection ??= this.connect());
    const removeListener = this.listeners.add(channel, listener);
    const unsubscribe = (): void => {
      removeListener();
      if (!this.listeners.has(channel)) connection.redis.unsubscribe(channel).catch(() => {});
    };
    try {
      await connection.send((redis) => redis.subscribe(channel));
    } catch (error) {
      unsubscribe();
      throw error;
    }
    return unsubscribe;
  }

  close(): void {
    this.closed = true;
    this.connection?.close();
  }

  private connect(): RedisConnection {
    const connection = new RedisConnection(this.address);
    connection.redis.on('messageBuffer', (channel: Buffer, message: Buffer) => {
      this.listeners.tell(channel.toString(), message);
    });
    connection.redis.on('ready', () => {
      const channels = this.listeners.topics();
      // If this fails, so has the socket, and the next one tries again.
      if (channels.length > 0) connection.redis.subscribe(...channels).catch(() => {});
    });
    return connection;
  }
}
