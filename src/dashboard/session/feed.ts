import type { DaemonConnection } from '../../client/connection.ts';
import type { DaemonError } from '../../client/error.ts';
import { subscribe } from '../../client/events.ts';
import type { CloudEvent } from '../../client/types.ts';
import { Observable } from './observable.ts';

export const KEPT_EVENTS = 5000;

/** `gap`: events were missed. `resumed`: the daemon is back, and has those since the break. */
export type News = CloudEvent | 'gap' | 'resumed';

/** Only the daemon can say that a token is no good. A proxy's page says nothing of it. */
const mayPass = ({ problem }: DaemonError) => problem?.status !== 401;

/** The tab's one event stream. A browser opens few connections to a host, so all pages share it. */
export class Feed extends Observable {
  state: 'connecting' | 'live' | 'reconnecting' = 'connecting';
  hasGap = false;
  hasEarlier = false;
  private readonly listeners = new Set<(news: News) => void>();
  private events: CloudEvent[] = [];

  /** Lists the recent events, newest first. */
  recent(): CloudEvent[] {
    // The log may have been read past where the stream is.
    const byId = new Map(this.events.slice(-KEPT_EVENTS).map((event) => [event.id, event]));
    return [...byId.values()].reverse();
  }

  /** Puts the newest of the daemon's log before the events that this tab has seen. */
  async readEarlier(connection: DaemonConnection, signal: AbortSignal): Promise<void> {
    const earlier: CloudEvent[] = [];
    const options = { last: KEPT_EVENTS, follow: false, signal, mayPass, onGap() {} };
    const log = subscribe(connection, options);
    for await (const event of log) earlier.push(event);
    const seen = new Set(this.events.map(({ id }) => id));
    const overlap = earlier.findIndex(({ id }) => seen.has(id));
    this.events = [...(overlap < 0 ? earlier : earlier.slice(0, overlap)), ...this.events];
    this.hasEarlier = true;
    this.changed();
  }

  /** Returns the function that ends it. */
  listen(listener: (news: News) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Resumes after every break. Rejects when the daemon refuses the token, or on an abort. */
  async follow(connection: DaemonConnection, signal: AbortSignal): Promise<void> {
    const onGap = () => {
      this.hasGap = true;
      this.tell('gap');
    };
    const onFlow = (isFlowing: boolean) => {
      const isBack = isFlowing && this.state === 'reconnecting';
      this.state = isFlowing ? 'live' : 'reconnecting';
      if (isBack) this.tell('resumed');
      this.changed();
    };
    for await (const event of subscribe(connection, { signal, onGap, onFlow, mayPass })) {
      this.keep(event);
      this.tell(event);
    }
  }

  /** Drops the oldest in batches, so that an event costs no copy. */
  private keep(event: CloudEvent): void {
    this.events.push(event);
    if (this.events.length >= 2 * KEPT_EVENTS) this.events = this.events.slice(-KEPT_EVENTS);
  }

  private tell(news: News): void {
    for (const listener of this.listeners) listener(news);
    this.changed();
  }
}
