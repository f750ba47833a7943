import { MOST_FILTER_VALUES, filtersOf } from './filters.ts';
import type { Filter, Tag } from './sdk.ts';

/** The next call waits longer the more the last one asked, which leaves room for several workers. */
const GAP_MS = { forEachValue: 100, longest: 500 };

type Values = string | undefined | (string | undefined)[];

export interface Collection<Item, Field extends string> {
  list(filters: Filter[]): Promise<Item[]>;
  idFilter: NoInfer<Field>;
  /** Gives what each of EC2's filters compares, so that one reply can be shared out. */
  fields: Record<Field, (item: Item) => Values>;
}

interface Batch<Item> {
  values: Set<string>;
  items: Promise<Item[]>;
}

/**
 * Finds the resources of one kind in one region, for many callers with one call. No call is older
 * than a question that it answers, but EC2's answer may lag. Callers share the items, and must not
 * change them.
 */
export class Finder<Item extends { Tags?: Tag[]; TagSet?: Tag[] }, Field extends string> {
  private readonly collection: Collection<Item, Field>;
  private readonly open = new Map<string, Batch<Item>>();
  private readonly nextCallAt = new Map<string, number>();

  constructor(collection: Collection<Item, Field>) {
    this.collection = collection;
  }

  /** It asks through a filter, since one unknown id in a list of ids would fail the whole call. */
  async byId(id: string): Promise<Item | undefined> {
    const [item] = await this.where(this.collection.idFilter, id);
    return item;
  }

  byName(name: string): Promise<Item[]> {
    return this.where('tag:Name', name);
  }

  async where(filter: Field | `tag:${string}`, value: string): Promise<Item[]> {
    const batch = this.batchOf(filter);
    batch.values.add(value);
    if (batch.values.size === MOST_FILTER_VALUES) this.open.delete(filter);
    return (await batch.items).filter((item) => this.matches(item, filter, value));
  }

  private matches(item: Item, filter: string, value: string): boolean {
    if (filter.startsWith('tag:')) {
      const tags = item.Tags ?? item.TagSet ?? [];
      return tags.some(({ Key, Value }) => Value === value && `tag:${Key}` === filter);
    }
    const found = this.collection.fields[filter as Field](item);
    return Array.isArray(found) ? found.includes(value) : found === value;
  }

  private batchOf(filter: string): Batch<Item> {
    const open = this.open.get(filter);
    if (open) return open;

    const waitMs = (this.nextCallAt.get(filter) ?? 0) - performance.now();
    const values = new Set<string>();
    const items = new Promise((due) => setTimeout(due, Math.max(0, waitMs))).then(() => {
      if (this.open.get(filter)?.values === values) this.open.delete(filter);
      const gapMs = Math.min(GAP_MS.longest, values.size * GAP_MS.forEachValue);
      this.nextCallAt.set(filter, performance.now() + gapMs);
      return this.collection.list(filtersOf({ [filter]: [...values] }));
    });
    this.open.set(filter, { values, items });
    return { values, items };
  }
}
