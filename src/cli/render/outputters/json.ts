import type { Outputter } from './outputter.ts';

/** Laid out as by Python, which keeps the line breaks at indent 0 and the spaces on one line. */
export const json: Outputter = {
  exclusive: true,
  render(result, _paint, indent = 4) {
    if (indent > 0) return `${JSON.stringify(result, undefined, indent)}\n`;
    // A string's own tabs and line breaks are escaped, so those that remain are layout.
    const lines = JSON.stringify(result, undefined, '\t').replaceAll('\t', '');
    return `${indent === 0 ? lines : lines.replaceAll(',\n', ', ').replaceAll('\n', '')}\n`;
  },
};
