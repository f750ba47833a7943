import type { RecordWrite, Store, Unsubscribe } from '../backend.ts';

/** A table of the store, and the type of its records. */
export class Table<Value> {
  readonly name: string;

  constructor(name: string) {
    this.name = name;
  }

  get(store: Store, key: string): Promise<Value | undefined> {
    return store.get(this.name, key) as Promise<Value | undefined>;
  }

  getMany(store: Store, keys: string[]): Promise<(Value | undefined)[]> {
    return store.getMany(this.name, keys) as Promise<(Value | undefined)[]>;
  }

  async all(store: Store): Promise<Map<string, Value>> {
    return new Map((await store.entries(this.name)) as [string, Value][]);
  }

  keys(store: Store): Promise<string[]> {
    return store.keys(this.name);
  }

  watch(
    store: Store,
    listener: (key: string, value: Value | undefined) => void,
  ): Promise<Unsubscribe> {
    return store.watch(this.name, (key, value) => listener(key, value as Value | undefined));
  }

  put(key: string, value: Value): RecordWrite {
    return { table: this.name, key, value };
  }

  delete(key: string): RecordWrite {
    return { table: this.name, key, value: undefined };
  }
}
