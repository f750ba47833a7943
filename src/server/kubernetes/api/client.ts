import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { text } from 'node:stream/consumers';
import type { Logger } from 'pino';
import { Counter, Gauge, type Registry } from 'prom-client';
import { messageOf } from '../../../base/errors.ts';
import { Connection, type ApiRequest } from './connection.ts';
import { NoSuchResource, readReply, ResourceReply } from './replies.ts';
import type { SettingsReader } from './settings.ts';
import {
  ApiError,
  type ApiServer,
  type MergePatch,
  type Resource,
  type ResourceEvent,
  type ResourceKind,
  type Watch,
  type WatchListener,
} from './types.ts';
import { CollectionWatch, WATCH_TIMING } from './watch.ts';

const CALL_MS = 30_000;
const LONGEST_EVENT_MESSAGE = 1024;

export interface ClientParts {
  log: Logger;
  metrics: Registry;
  timing?: typeof WATCH_TIMING;
}

export class ApiClient implements ApiServer {
  readonly url: string;
  private readonly parts: ClientParts;
  private readonly connection: Connection;
  private readonly namespaceOf = new Map<Watch, string>();
  private readonly failures: Counter<'namespace'>;
  /** The last event was lost in each of these namespaces, and the log has said so. */
  private readonly losingEvents = new Set<string>();

  constructor(readSettings: SettingsReader, parts: ClientParts) {
    this.parts = parts;
    this.connection = new Connection(readSettings, parts.log);
    this.url = this.connection.url;
    const common = { labelNames: ['namespace'] as const, registers: [parts.metrics] };
    const watching: Gauge = new Gauge({
      ...common,
      name: 'cloudctl_kubernetes_watching',
      help: '1 while this process follows the resources of a namespace',
      collect: () => {
        watching.reset();
        for (const [{ trouble }, namespace] of this.namespaceOf) {
          watching.set({ namespace }, Number(!trouble));
        }
      },
    });
    this.failures = new Counter({
      ...common,
      name: 'cloudctl_kubernetes_watch_failures_total',
      help: 'Lists and watches that failed or broke off',
    });
  }

  /** It is true while some namespace cannot be watched. */
  get isStale(): boolean {
    return [...this.namespaceOf.keys()].some(({ trouble }) => trouble);
  }

  watch(kind: ResourceKind, namespace: string, listener: WatchListener): Watch {
    const { log, timing = WATCH_TIMING } = this.parts;
    this.failures.inc({ namespace }, 0);
    const watch: Watch = new CollectionWatch({
      connection: this.connection,
      path: pathOf(kind, namespace),
      listener,
      log: log.child({ namespace }),
      timing,
      onFailure: () => this.failures.inc({ namespace }),
      onStop: () => this.namespaceOf.delete(watch),
    });
    this.namespaceOf.set(watch, namespace);
    return watch;
  }

  get(kind: ResourceKind, namespace: string, name: string): Promise<Resource | undefined> {
    return this.callResource({ method: 'GET', path: pathOf(kind, namespace, name) });
  }

  async patch(kind: ResourceKind, resource: Resource, patch: MergePatch) {
    const { namespace, name, resourceVersion } = resource.metadata;
    const path = `${pathOf(kind, namespace, name)}${patch.status ? '/status' : ''}`;
    const body = { ...patch, metadata: { ...patch.metadata, resourceVersion } };
    try {
      return await this.callResource({ method: 'PATCH', path, body });
    } catch (error) {
      if (error instanceof ApiError && error.status === 409) return undefined;
      throw error;
    }
  }

  async recordEvent(resource: Resource, event: ResourceEvent): Promise<void> {
    const { namespace } = resource.metadata;
    const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/events`;
    const body = eventAbout(resource, event);
    try {
      await this.connection.send({ method: 'POST', path, body, timeoutMs: CALL_MS }, text);
      this.losingEvents.delete(namespace);
    } catch (error) {
      if (this.losingEvents.has(namespace)) return;
      this.losingEvents.add(namespace);
      const fields = { namespace, error: messageOf(error) };
      this.parts.log.warn(fields, 'A Kubernetes event cannot be recorded.');
    }
  }

  /** Stops every watch, and ends every call. */
  async close(): Promise<void> {
    await Promise.all([...this.namespaceOf.keys()].map((watch) => watch.stop()));
    this.connection.close();
  }

  private async callResource(request: Omit<ApiRequest, 'timeoutMs'>) {
    try {
      const reply = await this.connection.send({ ...request, timeoutMs: CALL_MS }, text);
      return readReply(ResourceReply, reply);
    } catch (error) {
      if (error instanceof NoSuchResource) return undefined;
      throw error;
    }
  }
}

function pathOf({ apiVersion, plural }: ResourceKind, namespace: string, name?: string): string {
  const collection = `/apis/${apiVersion}/namespaces/${encodeURIComponent(namespace)}/${plural}`;
  return name === undefined ? collection : `${collection}/${encodeURIComponent(name)}`;
}

function eventAbout({ apiVersion, kind, metadata }: Resource, event: ResourceEvent): object {
  const { name, namespace, uid, resourceVersion } = metadata;
  // The event's own name has 253 characters at most, and no part of it may end in a dash.
  const stem = name.slice(0, 200).replace(/[.-]+$/, '');
  const now = new Date().toISOString();
  return {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name: `${stem}.${randomBytes(8).toString('hex')}`, namespace },
    involvedObject: { apiVersion, kind, name, namespace, uid, resourceVersion },
    ...event,
    message: event.message.slice(0, LONGEST_EVENT_MESSAGE),
    source: { component: 'cloudctl', host: hostname() },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
}
