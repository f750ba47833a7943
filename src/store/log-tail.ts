import { Batcher } from './batcher.ts';
import { BadCursorError } from './errors.ts';

export interface TailSource {
  /** The id of the newest event; undefined while the log is empty. */
  newest(): string | undefined | Promise<string | undefined>;
  /** Resolves when an event may have followed that one, and within seconds in any case. */
  pause(newest: string | undefined): Promise<void>;
}

interface Waiter {
  after: string;
  wake(): void;
  fail(error: unknown): void;
}

/** Watches the end of the event log once, for any number of waiters. */
export class LogTail {
  private readonly source: TailSource;
  private readonly newest: Batcher<void, string | undefined>;
  private readonly parked = new Set<Waiter>();
  private following = false;
  private closed = false;

  constructor(source: TailSource) {
    this.source = source;
    this.newest = new Batcher(async (requests) => {
      const newest = await source.newest();
      return requests.map(() => newest);
    });
  }

  async waitBeyond(after: string, signal: AbortSignal): Promise<void> {
    parseCursor(after);
    if (signal.aborted) return;
    let wake = (): void => {};
    let fail = (_error: unknown): void => {};
    const ended = new Promise<void>((resolve, reject) => {
      wake = resolve;
      fail = reject;
    });
    const waiter = { after, wake, fail };
    signal.addEventListener('abort', wake);
    this.admit(waiter, signal).catch(fail);
    try {
      await ended;
    } finally {
      signal.removeEventListener('abort', wake);
      this.parked.delete(waiter);
    }
  }

  /** Wakes every waiter, whose next read will say that the backend is closed. */
  close(): void {
    this.closed = true;
    for (const waiter of this.parked) waiter.wake();
    this.parked.clear();
  }

  private async admit(waiter: Waiter, signal: AbortSignal): Promise<void> {
    const newest = await this.newest.ask();
    if (signal.aborted || this.closed || hasNews(waiter, newest)) {
      waiter.wake();
      return;
    }
    this.parked.add(waiter);
    if (!this.following) void this.follow(newest);
  }

  private async follow(start: string | undefined): Promise<void> {
    this.following = true;
    let newest = start;
    try {
      while (this.parked.size > 0) {
        await this.source.pause(newest);
        newest = await this.newest.ask();
        for (const waiter of this.parked) {
          if (!hasNews(waiter, newest)) continue;
          this.parked.delete(waiter);
          waiter.wake();
        }
      }
    } catch (error) {
      for (const waiter of this.parked) waiter.fail(error);
      this.parked.clear();
    }
    this.following = false;
  }
}

/** A cursor beyond the end has news too: reading from it starts over, and reports a gap. */
function hasNews({ after }: Waiter, newest: string | undefined): boolean {
  return newest !== undefined && newest !== after;
}

/**
 * An id has no leading zeros, so that equal ids are equal strings, and few enough digits for a
 * double.
 */
const EVENT_ID = /^(0|[1-9]\d{0,14})-(0|[1-9]\d{0,14})$/;

/** On both backends an event id is a time in milliseconds and a sequence number. */
export function parseCursor(cursor: string): { time: number; sequence: number } {
  const match = EVENT_ID.exec(cursor);
  if (!match) throw new BadCursorError(cursor);
  return { time: Number(match[1]), sequence: Number(match[2]) };
}
