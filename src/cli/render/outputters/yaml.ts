import { dump } from 'js-yaml';
import type { Outputter } from './outputter.ts';
import { sorted } from './values.ts';

/** Prints as Salt does: sorted keys, no anchors, and list items level with their key. */
export const yaml: Outputter = {
  exclusive: true,
  render(result, _paint, indent = 2) {
    const layout = indent < 0 ? { flowLevel: 0 } : { indent: Math.max(indent, 2) };
    return dump(sorted(result), { ...layout, seqNoIndent: true, lineWidth: -1 });
  },
};
