/** A reconciled map's `window`: the hours in which a daemon may take its machines down. */
import { suggest } from '../../base/suggest.ts';
import type { RecordReader } from '../keys/reader.ts';

const KEYS = ['hours', 'days', 'timezone'];
const FORM = "{hours: '02:00-05:00', days: [sat, sun], timezone: Europe/Amsterdam}";
const HOURS = /^(\d\d?):([0-5]\d) *- *(\d\d?):([0-5]\d)$/;
const DAYS = ['sunday', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday'];

export const MINUTES_PER_DAY = 24 * 60;

/** Times are minutes after midnight, on the clocks of `timeZone`. */
export interface Window {
  from: number;
  /** If this is less than `from`, the window closes on the next day. */
  to: number;
  /** The window opens on these days. Sunday is 0. */
  days: number[];
  timeZone: string;
}

/** A window with an error gives nothing, since that of a declared map is stored and shown all the same. */
export function readWindow(entry: RecordReader): Window | undefined {
  const written = entry.raw('window') ?? undefined;
  if (written !== undefined && (typeof written !== 'object' || Array.isArray(written))) {
    entry.error('window', 'Wrong type', `"window" must be a mapping such as ${FORM}.`);
    return undefined;
  }
  const window = written && entry.section('window');
  if (!window) return undefined;
  for (const key of window.keys().filter((one) => !KEYS.includes(one))) {
    window.error(key, 'Unknown key', `"${key}" is not a key of "window".${suggest(key, KEYS)}`);
  }
  const [hours, days, timeZone] = [readHours(window), readDays(window), readTimeZone(window)];
  return hours && days && timeZone ? { ...hours, days, timeZone } : undefined;
}

/** The text is read as it was written, since YAML takes 22:00 without quotes for the number 1320. */
function readHours(window: RecordReader): Pick<Window, 'from' | 'to'> | undefined {
  const text = window.string('hours');
  const [, ...digits] = HOURS.exec(text ?? '') ?? [];
  const minutesAt = (index: number) => Number(digits[index]) * 60 + Number(digits[index + 1]);
  const [from, to] = [minutesAt(0), minutesAt(2)];
  const whole = "'00:00-24:00' is the whole day.";
  if (text === undefined) {
    const detail = `"window" needs "hours", such as '02:00-05:00'. ${whole}`;
    window.error('hours', 'Missing key', detail);
  } else if (!(from < MINUTES_PER_DAY && to <= MINUTES_PER_DAY)) {
    const detail = `"hours" must give a start and an end on the 24-hour clock, such as '22:00-02:30', but it is "${text}".`;
    window.error('hours', 'Invalid value', detail);
  } else if (from === to) {
    window.error('hours', 'Invalid value', `"hours" ends when it starts. ${whole}`);
  } else return { from, to };
  return undefined;
}

function readDays(window: RecordReader): number[] | undefined {
  const names = window.names('days') ?? DAYS;
  if (names.length === 0) {
    const detail = '"days" is empty, so the window would never open. Leave it out for every day.';
    window.error('days', 'Invalid value', detail);
  }
  const days = names.map((name) => {
    const day = DAYS.findIndex((one) => [one, one.slice(0, 3)].includes(name.toLowerCase()));
    const detail = `"${name}" is not a day. "days" lists some of mon, tue, wed, thu, fri, sat and sun.`;
    if (day < 0) window.error('days', 'Invalid value', detail);
    return day;
  });
  return days.length > 0 && !days.includes(-1) ? [...new Set(days)] : undefined;
}

function readTimeZone(window: RecordReader): string | undefined {
  const timeZone = window.string('timezone');
  const advice = 'such as Europe/Amsterdam or UTC';
  if (timeZone === undefined) {
    const detail = `"window" needs "timezone", ${advice}. The host's own is never assumed.`;
    window.error('timezone', 'Missing key', detail);
  } else if (!isTimeZone(timeZone)) {
    const guess = suggest(timeZone, Intl.supportedValuesOf('timeZone'));
    const detail = `"timezone" must name a time zone, ${advice}, but it is "${timeZone}".${guess}`;
    window.error('timezone', 'Invalid value', detail);
  } else return timeZone;
  return undefined;
}

/** Intl takes abbreviations too, but reads BST as Bangladesh's time, and EST as one without summers. */
function isTimeZone(timeZone: string): boolean {
  if (!/\/|^(UTC|GMT)$/i.test(timeZone)) return false;
  try {
    return Boolean(new Intl.DateTimeFormat('en-US', { timeZone }));
  } catch {
    return false;
  }
}
