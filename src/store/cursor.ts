import { BadCursorError } from './errors.ts';

/**
 * An id has no leading zeros, so that equal ids are equal strings, and few enough digits for a
 * double.
 */
const EVENT_ID = /^(0|[1-9]\d{0,14})-(0|[1-9]\d{0,14})$/;

/** On both backends an event id is a time in milliseconds and a sequence number. */
export function parseCursor(cursor: string): { time: number; sequence: number } {
  const match = EVENT_ID.exec(cursor);
  if (!match) throw new BadCursorError(cursor);
  return { time: Number(match[1]), sequence: Number(match[2]) };
}
