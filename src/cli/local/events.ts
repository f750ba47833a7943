import type { EventLog } from '../../backends/backend.ts';
import { BadCursorError } from '../../backends/errors.ts';
import { tagMatcher } from '../../events/glob.ts';
import { badInput } from '../exit.ts';
import type { EventQuery, EventReader } from '../service.ts';

const PAGE_SIZE = 1000;

export async function readEvents(
  log: EventLog,
  { from, follow, tag = '*', signal }: EventQuery,
  reader: EventReader,
): Promise<void> {
  const matches = tagMatcher(tag);
  // Taken before the first read, so that an event that follows an empty read is not missed.
  const end = await log.end();
  let cursor = from === 'start' ? undefined : (from ?? end);
  reader.opened();

  let toldOfGap = false;
  while (!signal.aborted) {
    const { events, gap } = await log.read(cursor, PAGE_SIZE).catch(explainBadCursor);
    if (gap && !toldOfGap) reader.gap(cursor ?? 'start');
    // The cursor stays where it is while the log is empty, and so does its gap.
    toldOfGap = gap && events.length === 0;
    cursor = events.at(-1)?.id ?? cursor;

    if (!(await reader.read(events.filter((event) => matches(event.tag))))) return;
    if (events.length === PAGE_SIZE) continue;
    if (!follow) return;
    await log.waitBeyond(cursor ?? end, signal);
  }
}

function explainBadCursor(error: unknown): never {
  throw error instanceof BadCursorError ? badInput(error.message) : error;
}
