import type { EventLog } from '../../store/backend.ts';
import { BadCursorError } from '../../store/errors.ts';
import { tagMatcher } from '../../base/glob.ts';
import { readOn } from '../../app/forwarding/reading.ts';
import { badInput } from '../exit.ts';
import type { EventQuery, EventReader } from '../service.ts';

const PAGE_SIZE = 1000;

export async function readEvents(
  log: EventLog,
  { from, follow, tag = '*', signal }: EventQuery,
  reader: EventReader,
): Promise<void> {
  const matches = tagMatcher(tag);
  let after = from === 'start' ? undefined : (from ?? (await log.end()));
  reader.opened();

  while (!signal.aborted) {
    const { events, gap, cursor } = await readOn(log, after, PAGE_SIZE).catch(explainBadCursor);
    if (gap) reader.gap(after ?? 'start');
    after = cursor;

    if (!(await reader.read(events.filter((event) => matches(event.tag))))) return;
    if (events.length === PAGE_SIZE) continue;
    if (!follow) return;
    await log.waitBeyond(cursor, signal);
  }
}

function explainBadCursor(error: unknown): never {
  throw error instanceof BadCursorError ? badInput(error.message) : error;
}
