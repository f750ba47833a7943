import { createRequire } from 'node:module';
import type sortedBtree from 'sorted-btree';

// Loaders disagree on what the default export of this CommonJS package is.
const { default: BTree } = createRequire(import.meta.url)('sorted-btree') as typeof sortedBtree;

export interface Range {
  prefix?: string;
  /** Start past this key, in the direction of the scan. */
  after?: string;
  reverse?: boolean;
}

/** An ordered map of plain data. Replace a value, never change it; and do not write during a scan. */
export interface CloudTable<T> {
  get(key: string): T | undefined;
  put(key: string, value: T): void;
  delete(key: string): void;
  scan(range?: Range): Iterable<[key: string, value: T]>;
}

/** All that a cloud remembers. Tables are used only inside `transact`. */
export interface CloudStore {
  table<T>(name: string): CloudTable<T>;
  /** Runs synchronous work alone: nobody else sees a part of it. */
  transact<R>(work: () => R): R;
}

/** Sorts after every character that a key holds. */
export const LAST_CHARACTER = '\uffff';

export function createMemoryStore(): CloudStore {
  return { table: createMemoryTable, transact: (work) => work() };
}

function createMemoryTable<T>(): CloudTable<T> {
  const tree = new BTree<string, T>();
  return {
    get: (key) => tree.get(key),
    put: (key, value) => void tree.set(key, value),
    delete: (key) => void tree.delete(key),
    *scan({ prefix = '', after, reverse = false } = {}) {
      const entries = reverse
        ? tree.entriesReversed(after ?? prefix + LAST_CHARACTER)
        : tree.entries(after ?? prefix);
      for (const entry of entries) {
        if (!entry[0].startsWith(prefix)) return;
        if (entry[0] !== after) yield entry;
      }
    },
  };
}

export function first<T>(table: CloudTable<T>, range?: Range): [key: string, value: T] | undefined {
  const [entry] = table.scan(range);
  return entry;
}

/** A number as a part of a key, so that keys sort as the numbers do. */
export const sortable = (value: number): string => String(Math.ceil(value)).padStart(16, '0');
