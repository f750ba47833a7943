import type { Store } from '../backend.ts';
import { decodeRecord } from '../format.ts';
import type { Listeners } from '../listeners.ts';
import type { EncodedWrite, Writer } from '../writer.ts';
import type { LocalDatabase } from './database.ts';
import { checkKeyLength, recordKey, tableRange } from './keys.ts';

export function localStore(
  database: LocalDatabase,
  writer: Writer,
  watchers: Listeners<EncodedWrite>,
): Store {
  const { records } = database;
  const lookUp = (table: string, key: string): unknown =>
    decodeRecord(records.get(recordKey(table, key)));

  return {
    async get(table, key) {
      return database.read(() => lookUp(table, key));
    },

    async getMany(table, keys) {
      return database.read(() => keys.map((key) => lookUp(table, key)));
    },

    async entries(table) {
      const range = tableRange(table);
      const prefixLength = range.start.length;
      return database.read(() =>
        Array.from(records.getRange(range), ({ key, value }) => [
          key.toString('utf8', prefixLength),
          decodeRecord(value),
        ]),
      );
    },

    async keys(table) {
      const range = tableRange(table);
      const prefixLength = range.start.length;
      return database.read(() =>
        Array.from(records.getKeys(range), (key) => key.toString('utf8', prefixLength)),
      );
    },

    async commit(change) {
      for (const { table, key } of change.writes ?? []) checkKeyLength(table, key);
      return writer.commit(change);
    },

    async watch(table, listener) {
      return watchers.add(table, ({ key, bytes }) => listener(key, decodeRecord(bytes)));
    },
  };
}
