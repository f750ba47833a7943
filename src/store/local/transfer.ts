import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { decode } from '../../events/codec.ts';
import {
  notEmptyError,
  overtakenError,
  PAGE_SIZE,
  type Page,
  type RawEvent,
  type RawRecord,
  type Staging,
  type Transfer,
} from '../transfer.ts';
import { openLocalBackend } from './backend.ts';
import { LocalDatabase } from './database.ts';
import { storeFileIn } from './files.ts';
import { splitRecordKey } from './keys.ts';

const STAGING_PREFIX = 'restoring-';

export function localTransfer(directory: string): Transfer {
  return {
    isEmpty: async () => !existsSync(storeFileIn(directory)) || withDatabase(directory, isEmpty),
    snapshot: () => snapshot(directory),
    stage: () => stage(directory),
    close() {},
  };
}

async function withDatabase<T>(directory: string, use: (database: LocalDatabase) => T) {
  const database = await LocalDatabase.open(directory);
  try {
    return await use(database);
  } finally {
    await database.close();
  }
}

function isEmpty({ records, events }: LocalDatabase): boolean {
  return [...records.getKeys({ limit: 1 }), ...events.getKeys({ limit: 1 })].length === 0;
}

/** One read transaction sees one moment, and holds up no writer. */
async function* snapshot(directory: string): AsyncGenerator<Page> {
  const database = await LocalDatabase.open(directory);
  const transaction = database.records.useReadTransaction();
  try {
    const created = database.meta.get('created', { transaction });
    const allRecords = database.records
      .getRange({ transaction })
      .map(({ key, value }): RawRecord => [...splitRecordKey(key), value]);
    for (const records of inPages(allRecords)) yield { records };

    const allEvents = database.events
      .getRange({ transaction })
      .map(({ key, value }): RawEvent => [
        `${created}-${key}`,
        ...(decode(value) as [tag: string, body: Uint8Array]),
      ]);
    for (const events of inPages(allEvents)) yield { events };
  } finally {
    transaction.done();
    await database.close();
  }
}

function* inPages<Item>(items: Iterable<Item>): Generator<Item[]> {
  let page: Item[] = [];
  for (const item of items) {
    if (page.push(item) < PAGE_SIZE) continue;
    yield page;
    page = [];
  }
  if (page.length > 0) yield page;
}

async function stage(directory: string): Promise<Staging> {
  const remove = (name: string) => rmSync(join(directory, name), { recursive: true, force: true });
  const names = existsSync(directory) ? readdirSync(directory) : [];
  for (const name of names) if (name.startsWith(STAGING_PREFIX)) remove(name);

  const name = `${STAGING_PREFIX}${randomUUID()}`;
  const staged = join(directory, name);
  const backend = await openLocalBackend(staged);
  return {
    backend,
    async publish() {
      await backend.close();
      const file = statSync(storeFileIn(staged), { throwIfNoEntry: false });
      if (!file) throw overtakenError();
      const isCopied = await withDatabase(staged, (from) => {
        // A store that was removed just now has been made anew by opening it.
        if (isEmpty(from)) throw overtakenError();
        return withDatabase(directory, (to) => to.write(() => fill(to, from), file.size));
      });
      if (!isCopied) throw notEmptyError();
    },
    async close() {
      try {
        await backend.close();
        remove(name);
      } catch {
        // The next restore removes it.
      }
    },
  };
}

/** The file is not renamed into place, because another process may have the empty store open. */
function fill(to: LocalDatabase, from: LocalDatabase): boolean {
  if (!isEmpty(to)) return false;
  for (const { key, value } of from.records.getRange()) to.records.putSync(key, value);
  for (const { key, value } of from.events.getRange()) to.events.putSync(key, value);
  for (const key of ['created', 'last-event'] as const) {
    to.meta.putSync(key, from.meta.get(key) ?? 0);
  }
  return true;
}
