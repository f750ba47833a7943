import { dump } from 'js-yaml';
import type { Outputter } from './outputter.ts';

/** As Salt prints it: block style, sorted keys, and list items level with their key. */
export const yaml: Outputter = {
  exclusive: true,
  render: (result) => dump(sorted(result), { seqNoIndent: true, lineWidth: -1 }),
};

/** The copy shares no value between two places, so the text has no anchors. */
function sorted(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sorted);
  if (typeof value !== 'object' || value === null) return value;
  const entries = Object.entries(value).filter(([, field]) => field !== undefined);
  entries.sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(entries.map(([key, field]) => [key, sorted(field)]));
}
