import { dump } from 'js-yaml';
import { nested } from './nested.ts';
import { sorted, type Outputter, type Result } from './outputter.ts';
import { pprint, raw, txt } from './python.ts';

/** JSON allows these control characters as they are, but a terminal would act on them. */
const jsonOf = (result: Result, indent: number | string): string =>
  JSON.stringify(result, undefined, indent).replaceAll(
    /[\u007f-\u009f]/g,
    (character) => `\\u00${character.charCodeAt(0).toString(16)}`,
  );

/** Prints as Python does, which keeps the line breaks at indent 0 and the spaces on one line. */
export const json: Outputter = {
  exclusive: true,
  render(result, _paint, indent = 4) {
    if (indent > 0) return `${jsonOf(result, indent)}\n`;
    // A string's own tabs and line breaks are escaped, so those that remain are layout.
    const lines = jsonOf(result, '\t').replaceAll('\t', '');
    return `${indent === 0 ? lines : lines.replaceAll(',\n', ', ').replaceAll('\n', '')}\n`;
  },
};

/** Prints as Salt does: sorted keys, no anchors, and list items level with their key. */
export const yaml: Outputter = {
  exclusive: true,
  render(result, _paint, indent = 2) {
    const layout = indent < 0 ? { flowLevel: 0 } : { indent: Math.max(indent, 2) };
    return dump(sorted(result), { ...layout, seqNoIndent: true, lineWidth: -1 });
  },
};

export const OUTPUTTERS: ReadonlyMap<string, Outputter> = new Map<string, Outputter>([
  ['nested', nested],
  ['json', json],
  ['yaml', yaml],
  ['txt', txt],
  ['raw', raw],
  ['pprint', pprint],
  ['quiet', { exclusive: false, render: () => '' }],
]);
