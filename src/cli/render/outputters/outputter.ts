/** Defines an outputter, and the ways of reading a value that outputters share. */
import { printable } from '../../../base/printable.ts';
import type { Paint } from '../paint.ts';

export type Result = Record<string, unknown>;

export interface Outputter {
  /** It is true if programs parse the output, so that nothing else may share standard output. */
  exclusive: boolean;
  /** Gives the whole text, with its last newline. A negative `indent` asks for one line. */
  render(result: Result, paint: Paint, indent?: number): string;
}

export const isContainer = (value: unknown): value is object =>
  typeof value === 'object' && value !== null;

export function fieldsOf(mapping: object): [string, unknown][] {
  return Object.entries(mapping).filter(([, field]) => field !== undefined);
}

export function sortedFieldsOf(mapping: object): [string, unknown][] {
  return fieldsOf(mapping).sort(([a], [b]) => (a < b ? -1 : 1));
}

/** Gives a copy with sorted keys, which shares no value between two places. */
export function sorted(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sorted);
  if (!isContainer(value)) return value;
  return Object.fromEntries(sortedFieldsOf(value).map(([key, field]) => [key, sorted(field)]));
}

/** A result may hold what a machine has written, such as its console. */
export function linesOf(text: string): string[] {
  const lines = printable(text).split('\n');
  if (lines.at(-1) === '') lines.pop();
  return lines;
}
