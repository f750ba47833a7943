/** Gives the date by which records may be deleted for their age. The record is a stored format. */
import { DAY_MS } from '../../base/time.ts';
import type { Store } from '../backend.ts';
import { dayOf } from './audit.ts';
import { Table } from './table.ts';

/** A date that has jumped ahead is believed once the store has been used on this many days. */
const DAYS_OF_DOUBT = 7;

/** The one record lists the latest days on which the date was asked for, oldest first. */
const calendar = new Table<string[]>('calendar');
const KEY = 'days';

/**
 * Gives the start of today, or an earlier time if the date has lately skipped some days. A clock that
 * is set ahead cannot be told from a long rest, so either counts as one day for a while.
 */
export async function trustedToday(store: Store): Promise<number> {
  const today = dayOf(Date.now());
  const known = (await calendar.get(store, KEY)) ?? [];
  const days = [...known.filter((day) => day < today), today].slice(-DAYS_OF_DOUBT);
  if (known.at(-1) !== today) await store.commit({ writes: [calendar.put(KEY, days)] });
  const [oldest = today] = days;
  return Date.parse(oldest) + (days.length - 1) * DAY_MS;
}
