import { decode, encode } from '../../events/codec.ts';
import type { EventDraft } from '../../events/event.ts';
import type { EventLog, EventPage } from '../backend.ts';
import { decodeEvent } from '../format.ts';
import { LogTail, parseCursor } from '../log-tail.ts';
import type { LocalDatabase } from './database.ts';

const POLL_INTERVAL_MS = 15;

/**
 * Events are numbered from 1 without holes. An id also holds the time at which the store was
 * created, which tells a cursor of a deleted store from one of this store.
 */
export class LocalEventLog implements EventLog {
  private readonly database: LocalDatabase;
  private readonly created: number;
  private readonly tail: LogTail;
  private endPause = (): void => {};
  private appendedSinceLook = false;

  constructor(database: LocalDatabase) {
    this.database = database;
    this.created = database.read(() => database.meta.get('created') ?? 0);
    this.tail = new LogTail({ newest: () => this.newest(), pause: () => this.pause() });
  }

  /** Call it inside `write`. */
  append(drafts: EventDraft[]): void {
    if (drafts.length === 0) return;
    const { events, meta } = this.database;
    let sequence = this.last();
    for (const { tag, body } of drafts) events.putSync(++sequence, encode([tag, body]));
    meta.putSync('last-event', sequence);
    this.appendedSinceLook = true;
    this.endPause();
  }

  async read(after: string | undefined, limit: number): Promise<EventPage> {
    const cursor = after === undefined ? undefined : parseCursor(after);
    return this.database.read(() => {
      const isKept =
        cursor?.time === this.created &&
        cursor.sequence >= this.first() - 1 &&
        cursor.sequence <= this.last();
      const start = isKept ? cursor.sequence + 1 : 0;
      const events = this.database.events.getRange({ start, limit }).map(({ key, value }) => {
        const [tag, body] = decode(value) as [string, Uint8Array];
        return decodeEvent(this.id(key), tag, body);
      });
      return { events: [...events], gap: cursor !== undefined && !isKept };
    });
  }

  async end(): Promise<string> {
    return this.database.read(() => this.id(this.last()));
  }

  async beforeNewest(count: number): Promise<string | undefined> {
    return this.database.read(() => {
      const sequence = this.last() - count;
      return sequence >= this.first() ? this.id(sequence) : undefined;
    });
  }

  waitBeyond(after: string, signal: AbortSignal): Promise<void> {
    return this.tail.waitBeyond(after, signal);
  }

  async trim(keep: number): Promise<void> {
    this.database.write(() => {
      const lastRemoved = this.last() - keep;
      for (let sequence = this.first(); sequence <= lastRemoved; sequence++) {
        this.database.events.removeSync(sequence);
      }
    });
  }

  close(): void {
    this.tail.close();
    this.endPause();
  }

  private id(sequence: number): string {
    return `${this.created}-${sequence}`;
  }

  private last(): number {
    return this.database.meta.get('last-event') ?? 0;
  }

  /** Returns the position of the oldest event, or one past the last if the log is empty. */
  private first(): number {
    const [first] = this.database.events.getKeys({ limit: 1 });
    return first ?? this.last() + 1;
  }

  private newest(): string | undefined {
    this.appendedSinceLook = false;
    return this.database.read(() => {
      const last = this.last();
      return this.database.events.doesExist(last) ? this.id(last) : undefined;
    });
  }

  /** Other processes' events are found by polling; ours end the pause at once. */
  private async pause(): Promise<void> {
    if (this.appendedSinceLook) return;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.endPause = resolve;
      timer = setTimeout(resolve, POLL_INTERVAL_MS);
    });
    clearTimeout(timer);
  }
}
