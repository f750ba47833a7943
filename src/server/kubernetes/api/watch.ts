import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Logger } from 'pino';
import { messageOf } from '../../../base/errors.ts';
import { Backoff, sleep } from '../../../base/time.ts';
import type { Connection } from './connection.ts';
import { ListReply, readReply, refusal, WatchEvent } from './replies.ts';
import { ApiError, type Resource, type Watch, type WatchListener } from './types.ts';

export const WATCH_TIMING = {
  /** The server is asked to end each watch after this long, which is before most proxies would. */
  watchMs: 45_000,
  /** A watch that the server has not ended this much later has hung. */
  graceMs: 15_000,
  /** A watch works once it has stayed open this long, since a refusal may come inside a 200. */
  steadyMs: 1000,
  pageMs: 60_000,
  firstPauseMs: 500,
  longestPauseMs: 15_000,
};
/** One resource may take more than a megabyte. */
const PAGE_SIZE = 50;

interface WatchParts {
  connection: Connection;
  /** This is the path of the namespace's collection. */
  path: string;
  listener: WatchListener;
  log: Logger;
  timing: typeof WATCH_TIMING;
  onFailure(): void;
  onStop(): void;
}

/**
 * Lists a collection, and watches it from there. Every failure leads to a new list, since a server
 * that was restored from a backup would watch from a version that it never had, and say nothing.
 */
export class CollectionWatch implements Watch {
  readonly resources = new Map<string, Resource>();
  trouble: string | undefined = 'The API server has not been asked yet.';
  private readonly parts: WatchParts;
  private readonly stopping = new AbortController();
  /** It is set from a failure until a watch works again. */
  private outage?: { backoff: Backoff; logged: Set<string> };
  private hasWorked = false;

  constructor(parts: WatchParts) {
    this.parts = parts;
    void this.follow();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    this.parts.onStop();
  }

  private get listener(): WatchListener | undefined {
    return this.stopping.signal.aborted ? undefined : this.parts.listener;
  }

  private async follow(): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      try {
        let version = await this.list();
        for (;;) version = await this.watchFrom(version);
      } catch (error) {
        if (!signal.aborted) await sleep(this.noteFailure(messageOf(error)), signal);
      }
    }
  }

  /** Nothing is reported until the last page has come. Gives the version to watch from. */
  private async list(): Promise<string> {
    const { connection, path, timing } = this.parts;
    const request = { path, timeoutMs: timing.pageMs, signal: this.stopping.signal };
    const listed = new Map<string, Resource>();
    const query: Record<string, string> = { limit: String(PAGE_SIZE) };
    for (;;) {
      const page = await connection.send({ ...request, method: 'GET', query }, text);
      const { items, metadata } = readReply(ListReply, page);
      for (const resource of items) listed.set(resource.metadata.name, resource);
      if (!metadata.continue) {
        this.replaceAll(listed);
        return metadata.resourceVersion;
      }
      query.continue = metadata.continue;
    }
  }

  private replaceAll(listed: Map<string, Resource>): void {
    this.trouble = undefined;
    for (const [name, known] of this.resources) if (!listed.has(name)) this.remove(known);
    for (const resource of listed.values()) this.put(resource);
    this.listener?.onListed?.();
  }

  /** Resolves when the server ends the watch in good order, with the version to go on from. */
  private watchFrom(resourceVersion: string): Promise<string> {
    const { connection, path, timing } = this.parts;
    const timeoutSeconds = String(Math.ceil(timing.watchMs / 1000));
    const query = { watch: '1', allowWatchBookmarks: 'true', resourceVersion, timeoutSeconds };
    const limits = { timeoutMs: timing.watchMs + timing.graceMs, signal: this.stopping.signal };
    return connection.send({ method: 'GET', path, query, ...limits }, async (reply) => {
      let version = resourceVersion;
      let isSteady = false;
      const timer = setTimeout(() => {
        isSteady = true;
        this.noteSuccess();
      }, timing.steadyMs);
      try {
        for await (const line of linesOf(reply)) version = this.apply(line);
      } finally {
        clearTimeout(timer);
      }
      if (!isSteady) throw new ApiError('The API server ended the watch at once.');
      return version;
    });
  }

  /** Gives the version that the event has brought the cache to. */
  private apply(line: string): string {
    const { type, object } = readReply(WatchEvent, line);
    if (type === 'ERROR') throw refusal(object.code, object);
    if (type === 'DELETED') this.remove(object);
    else if (type !== 'BOOKMARK') this.put(object);
    return object.metadata.resourceVersion;
  }

  private put(resource: Resource): void {
    const { name, uid, resourceVersion } = resource.metadata;
    const known = this.resources.get(name);
    if (known && known.metadata.uid !== uid) this.remove(known);
    else if (known?.metadata.resourceVersion === resourceVersion) return;
    this.resources.set(name, resource);
    this.listener?.onChange(resource);
  }

  private remove(resource: Resource): void {
    if (this.resources.delete(resource.metadata.name)) this.listener?.onDelete(resource);
  }

  private noteSuccess(): void {
    const isNews = !this.hasWorked || Boolean(this.outage?.logged.size);
    if (isNews) this.parts.log.info('Watching a namespace.');
    this.hasWorked = true;
    this.outage = undefined;
  }

  /** Logs each cause once in an outage, and gives the time to wait. */
  private noteFailure(error: string): number {
    const { log, timing } = this.parts;
    // Watches break and versions expire in a healthy cluster too, so only a second failure counts.
    const isRoutine = this.hasWorked && !this.outage;
    const pauses = { firstMs: timing.firstPauseMs, longestMs: timing.longestPauseMs };
    this.outage ??= { backoff: new Backoff({ ...pauses, limitMs: Infinity }), logged: new Set() };
    const { backoff, logged } = this.outage;
    // Versions, ports and times differ between two failures of one cause.
    const cause = error.replace(/(?<!answered \d*)\d/g, '');
    if (isRoutine) log.debug({ error }, 'A watch broke off, and will be made again.');
    else if (!logged.has(cause)) {
      logged.add(cause);
      log.error({ error }, 'A namespace cannot be watched. Its maps stay as they were last seen.');
    }
    this.trouble = error;
    this.parts.onFailure();
    return backoff.nextPauseMs();
  }
}

/** A last line that has no end is left out: the next watch brings its event again. */
async function* linesOf(reply: IncomingMessage): AsyncGenerator<string> {
  let rest = '';
  for await (const chunk of reply.setEncoding('utf8') as AsyncIterable<string>) {
    const lines = chunk.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? '';
    yield* lines.filter((line) => line.trim() !== '');
  }
}
