import type { CloudTable } from '../../core/store.ts';
import { Ec2Error } from './errors.ts';
import type { Ec2CloudSettings } from './options.ts';
import { KINDS, type Kind, type Resource } from './records.ts';

/** A resource as it has been, oldest first. A time of 0 stands for a write that never lags. */
export interface Versions<T> {
  bornAt: number;
  versions: { at: number; value: T | null }[];
}

/** What a collection needs to know of the call that is being served. */
export interface Moment {
  readonly now: number;
  readonly settings: Ec2CloudSettings;
  /** How much of the lag this call meets, from 0 to 1. */
  readonly lagShare: number;
  /** What is written now is seen by all at once, and takes no time. */
  readonly isInstant: boolean;
}

/**
 * The resources of one kind in one region of an account. `get` and `all` tell the truth, which
 * writes act on. The methods with `seen` in their names give what a lagging read shows.
 */
export class Collection<T extends Resource> {
  readonly kind: Kind;
  private readonly table: CloudTable<Versions<T>>;
  private readonly prefix: string;
  private readonly moment: Moment;

  constructor(kind: Kind, table: CloudTable<Versions<T>>, prefix: string, moment: Moment) {
    this.kind = kind;
    this.table = table;
    this.prefix = prefix;
    this.moment = moment;
  }

  get(id: string | undefined): T | undefined {
    return id === undefined ? undefined : latest(this.table.get(this.prefix + id));
  }

  /** Returns a resource that another one refers to, and which therefore exists. */
  at(id: string): T {
    const found = this.get(id);
    if (!found) throw this.notFound(id);
    return found;
  }

  /** Returns the resource that a write names. A new one may not be known yet. */
  need(id: string): T {
    const slot = this.table.get(this.prefix + id);
    const found = latest(slot);
    if (!slot || !found || slot.bornAt > this.behind(this.moment.settings.lag.newIdMs))
      throw this.notFound(id);
    return found;
  }

  all(): T[] {
    return this.collect(latest);
  }

  seen(id: string): T | undefined {
    return this.show(this.table.get(this.prefix + id));
  }

  /** Returns a resource as a part of another that is seen, however new it is. */
  seenAsPart(id: string | undefined): T | undefined {
    const slot = id === undefined ? undefined : this.table.get(this.prefix + id);
    return slot && asOf(slot, this.behind(this.moment.settings.lag.stateMs));
  }

  allSeen(): T[] {
    return this.collect((slot) => this.show(slot));
  }

  put<Given extends T>(value: Given): Given {
    this.write(value.id, value);
    return value;
  }

  change(id: string, changes: Partial<T>): T {
    return this.put({ ...this.at(id), ...changes });
  }

  delete(id: string): void {
    this.write(id, null);
  }

  notFound(id: string): Ec2Error {
    const { prefix, resourceType, error } = KINDS[this.kind];
    return id.startsWith(`${prefix}-`)
      ? new Ec2Error(`${error}.NotFound`, `The ${resourceType} ID '${id}' does not exist`)
      : new Ec2Error(`${error}.Malformed`, `Invalid id: "${id}" (expecting "${prefix}-...")`);
  }

  private write(id: string, value: T | null): void {
    const { now, settings, isInstant } = this.moment;
    const { existenceMs, stateMs, tagsMs, newIdMs } = settings.lag;
    const longestMs = isInstant ? 0 : Math.max(existenceMs, stateMs, tagsMs, newIdMs);
    const key = this.prefix + id;
    if (longestMs === 0) {
      if (value) this.table.put(key, { bornAt: 0, versions: [{ at: 0, value }] });
      else this.table.delete(key);
      return;
    }
    const { bornAt, versions } = this.table.get(key) ?? { bornAt: now, versions: [] };
    const stillShown = versions.filter(
      ({ at }, index) => at < now && (versions[index + 1]?.at ?? now) > now - longestMs,
    );
    this.table.put(key, { bornAt, versions: [...stillShown, { at: now, value }] });
  }

  private behind(lagMs: number): number {
    return this.moment.now - lagMs * this.moment.lagShare;
  }

  private show(slot: Versions<T> | undefined): T | undefined {
    const { lag, unconfirmed } = this.moment.settings;
    if (!slot || slot.bornAt > this.behind(lag.existenceMs)) return undefined;
    const value = asOf(slot, this.behind(lag.stateMs));
    if (!value) return undefined;
    const tagsAt = this.behind(lag.tagsMs);
    if (unconfirmed.firstTagsLag && slot.bornAt > tagsAt) return { ...value, tags: {} };
    const { tags } = asOf(slot, tagsAt) ?? value;
    return tags === value.tags ? value : { ...value, tags };
  }

  private collect(pick: (slot: Versions<T>) => T | undefined): T[] {
    const found: T[] = [];
    for (const [, slot] of this.table.scan({ prefix: this.prefix })) {
      const value = pick(slot);
      if (value) found.push(value);
    }
    return found;
  }
}

const latest = <T>(slot: Versions<T> | undefined) => slot?.versions.at(-1)?.value ?? undefined;

const asOf = <T>({ versions }: Versions<T>, time: number) =>
  (versions.findLast(({ at }) => at <= time) ?? versions[0])?.value ?? undefined;
