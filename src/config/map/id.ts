import { formatPlace } from '../diagnostic.ts';
import type { Report } from '../report.ts';
import type { YamlSource } from '../yaml/parse.ts';
import { NOWHERE } from '../yaml/tree.ts';
import type { MapDocument } from './document.ts';

const ID_LINE = /^[ \t]*#\s*cloudctl-map[ \t]*:(.*)/i;
/** The id becomes the value of a label. */
const LABEL_VALUE = /^[\p{Ll}\p{Lo}\p{N}_-]{1,63}$/u;

export function findMapIds(source: YamlSource): MapDocument['ids'] {
  if (!/cloudctl-map/i.test(source.text)) return [];
  return source.text.split('\n').flatMap((line, index) => {
    const id = ID_LINE.exec(line)?.[1]?.replace(/\s#.*/, '').trim();
    return id === undefined ? [] : { id, at: { ...source.placeOf(index + 1), column: 1 } };
  });
}

export function chooseMapId(
  flag: string | undefined,
  lines: MapDocument['ids'],
  report: Report,
): string | undefined {
  const [first, ...others] = flag === undefined ? lines : [{ id: flag, at: NOWHERE }];
  if (!first) return undefined;
  for (const { id, at } of others) {
    if (id === first.id) continue;
    report.error(
      at,
      'Invalid map id',
      `The map has the id "${first.id}" already, from ${formatPlace(first.at)}. Keep one line.`,
    );
  }
  if (LABEL_VALUE.test(first.id)) return first.id;
  report.error(
    first.at,
    'Invalid map id',
    `"${first.id}" cannot be a label's value. Use 1 to 63 lower-case letters, digits, "-" and "_".`,
  );
  return undefined;
}
