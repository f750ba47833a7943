import type { Filter } from './sdk.ts';

/** One call takes this many values, in all of its filters together. */
export const MOST_FILTER_VALUES = 200;

/** Makes filters that match these values exactly. EC2 would take `*` and `?` for wildcards. */
export function filtersOf(wanted: Record<string, string | readonly string[]>): Filter[] {
  return Object.entries(wanted).map(([Name, values]) => ({
    Name,
    Values: [values].flat().map((value) => value.replace(/[\\*?]/g, '\\$&')),
  }));
}
