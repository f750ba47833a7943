import type { CloudStore, CloudTable } from '../core/store.ts';
import { notFound } from './errors.ts';
import { pathIn, pathOf, placeOf, type ProjectScope } from './format.ts';
import type { WireResource } from './wire.ts';

export interface Walk {
  /** A cursor that an earlier walk in the same order gave. */
  after?: string;
  newestFirst: boolean;
}

export type CollectionEntry<T> = [cursor: string, item: T];

/** The stored resources of one kind, in every project. */
export class Collection<T extends WireResource> {
  readonly plural: string;
  private readonly byPath: CloudTable<T>;
  /** Ids grow, so this also orders resources by age. */
  private readonly pathById: CloudTable<string>;
  private readonly scopeTable: CloudTable<string>;
  private readonly onChange: (before: T | undefined, after: T | undefined) => void;

  constructor(
    store: CloudStore,
    plural: string,
    onChange: (before: T | undefined, after: T | undefined) => void = () => {},
  ) {
    this.plural = plural;
    this.byPath = store.table(plural);
    this.pathById = store.table(`${plural}-by-id`);
    this.scopeTable = store.table(`${plural}-scopes`);
    this.onChange = onChange;
  }

  at(link: string): T | undefined {
    return this.byPath.get(pathOf(link));
  }

  find(place: ProjectScope, nameOrId: string): T | undefined {
    const key = pathIn(place, this.plural, nameOrId);
    const path = /^\d+$/.test(nameOrId) ? this.pathById.get(key) : key;
    return path === undefined ? undefined : this.byPath.get(path);
  }

  get(place: ProjectScope, nameOrId: string): T {
    const item = this.find(place, nameOrId);
    if (!item) throw notFound(pathIn(place, this.plural, nameOrId));
    return item;
  }

  put(item: T): void {
    const path = pathOf(item.selfLink);
    const before = this.byPath.get(path);
    this.byPath.put(path, item);
    if (!before) {
      const place = placeOf(item.selfLink);
      this.pathById.put(pathIn(place, this.plural, item.id), path);
      this.scopeTable.put(pathIn(place), place.scope);
    }
    this.onChange(before, item);
  }

  delete(link: string): void {
    const item = this.at(link);
    if (!item) return;
    this.byPath.delete(pathOf(link));
    this.pathById.delete(pathIn(placeOf(link), this.plural, item.id));
    this.onChange(item, undefined);
  }

  /** Every scope of the project that ever held one. */
  scopes(project: string): string[] {
    return Array.from(
      this.scopeTable.scan({ prefix: `projects/${project}/` }),
      ([, scope]) => scope,
    );
  }

  /** A cursor is a name, or an id when the newest come first. */
  *walk(place: ProjectScope, { after, newestFirst }: Walk): Iterable<CollectionEntry<T>> {
    const prefix = pathIn(place, this.plural, '');
    const range = { prefix, after: after && prefix + after, reverse: newestFirst };
    if (!newestFirst) {
      for (const [, item] of this.byPath.scan(range)) yield [item.name, item];
      return;
    }
    for (const [, path] of this.pathById.scan(range)) {
      const item = this.byPath.get(path);
      if (item) yield [item.id, item];
    }
  }

  namesIn(place: ProjectScope): string[] {
    return Array.from(this.walk(place, { newestFirst: false }), ([name]) => name);
  }

  all(): T[] {
    return Array.from(this.byPath.scan(), ([, item]) => item);
  }
}
