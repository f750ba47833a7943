import { operationError, quote } from '../core/errors.ts';
import { reserveNewItems, reserveText, spend } from '../core/limits.ts';
import { asCount, asString, type Builtin, table, taking } from './arguments.ts';
import { spendOnSearch } from './compare.ts';
import { formatBraces } from './format-braces.ts';
import { pad } from './format-spec.ts';
import { join, replaceEach } from './print.ts';
import { slice } from './slice.ts';
import { charactersOf, indexable, isTruthy, itemsOf, Tuple, type Value } from './values.ts';

type Side = 'start' | 'end';

export function strip(text: string, characters: Value, sides: Side[] = ['start', 'end']): string {
  if (characters === null) {
    const rest = sides.includes('start') ? text.trimStart() : text;
    return sides.includes('end') ? rest.trimEnd() : rest;
  }
  const unwanted = new Set(charactersOf(asString(characters)));
  const all = charactersOf(text);
  const isKept = (character: string) => !unwanted.has(character);
  const start = sides.includes('start') ? all.findIndex(isKept) : 0;
  const end = sides.includes('end') ? all.findLastIndex(isKept) + 1 : all.length;
  return start < 0 ? '' : all.slice(start, end).join('');
}

/** Splits at the first `most` separators; a negative number means all. */
function splitAt(text: string, separator: string, most = -1): string[] {
  if (separator === '') throw operationError('The separator is empty. For characters, use |list.');
  spendOnSearch(text, separator);
  const parts: string[] = [];
  let start = 0;
  while (parts.length !== most) {
    const end = text.indexOf(separator, start);
    if (end < 0) break;
    reserveNewItems(1);
    parts.push(text.slice(start, end));
    start = end + separator.length;
  }
  parts.push(text.slice(start));
  return parts;
}

function split(text: string, separator: Value = null, limit: Value = -1n): string[] {
  const most = asCount(limit);
  if (separator !== null) return splitAt(text, asString(separator), most);
  const words: string[] = [];
  for (const word of text.matchAll(/\S+/g)) {
    reserveNewItems(2);
    if (words.length === most) return [...words, text.slice(word.index)];
    words.push(word[0]);
  }
  return words;
}

export function reverseText(text: string): string {
  return charactersOf(text).reverse().join('');
}

function splitFromEnd(text: string, separator: Value = null, limit: Value = -1n): string[] {
  const mirrored = separator === null ? null : reverseText(asString(separator));
  return split(reverseText(text), mirrored, limit).map(reverseText).reverse();
}

export function splitLines(text: string, keepEnds = false): string[] {
  const lines = splitAt(text, '\n');
  const last = lines.pop();
  const ended = lines.map((line) => (keepEnds ? `${line}\n` : line.replace(/\r$/, '')));
  return last ? [...ended, last] : ended;
}

export function replace(text: string, old: string, replacement: string, most: number): string {
  if (old !== '') return join(splitAt(text, old, most), replacement);
  const parts = ['', ...charactersOf(text), ''];
  if (most < 0 || most >= parts.length) return join(parts, replacement);
  return join([...parts.slice(0, most), parts.slice(most).join('')], replacement);
}

export function capitalize(text: string): string {
  const [first = ''] = text;
  return first.toUpperCase() + text.slice(first.length).toLowerCase();
}

export function center(text: string, size: Value, fill: Value = ' '): string {
  const width = asCount(size);
  const length = indexable(text).length;
  // Python puts the odd character of padding in front only when the width is odd too.
  const before = Math[width % 2 === 1 ? 'ceil' : 'floor']((width - length) / 2);
  return justify(justify(text, '>', length + before, fill), '<', width, fill);
}

function justify(text: string, align: string, width: number, filler: Value): string {
  const fill = asString(filler);
  if (indexable(fill).length !== 1) throw operationError('The fill must be one character.');
  return pad('', text, { fill, align, width });
}

function zeroFill(text: string, width: Value): string {
  const sign = /^[-+]/.test(text) ? text.charAt(0) : '';
  return pad(sign, text.slice(sign.length), { fill: '0', align: '=', width: asCount(width) });
}

function finding(method: 'indexOf' | 'lastIndexOf', mustExist: boolean): Builtin<string> {
  return taking('sub start? end?', (text, sub, start = null, end = null) => {
    const part = asString(sub);
    const region = asString(slice(text, start, end));
    spendOnSearch(region, part);
    const index = region[method](part);
    if (index < 0 && mustExist) throw operationError(`${quote(text)} has no ${quote(part)}.`);
    if (index < 0) return -1n;
    const skipped = start === null ? '' : asString(slice(text, null, start));
    return BigInt(indexable(skipped + region.slice(0, index)).length);
  });
}

function matchingEdge(method: 'startsWith' | 'endsWith'): Builtin<string> {
  return taking('affix start? end?', (text, affix, start = null, end = null) => {
    const region = asString(slice(text, start, end));
    const affixes = affix instanceof Tuple ? itemsOf(affix) : [affix];
    return affixes.some((candidate) => region[method](asString(candidate)));
  });
}

function matching(pattern: RegExp): Builtin<string> {
  return taking('', (text) => {
    spend(text.length >> 2);
    return pattern.test(text);
  });
}

export const isLower = (text: string) => text === text.toLowerCase() && text !== text.toUpperCase();
export const isUpper = (text: string) => text === text.toUpperCase() && text !== text.toLowerCase();

const METHODS = table<string>({
  format: formatBraces,
  lower: taking('', (text) => text.toLowerCase()),
  upper: taking('', (text) => text.toUpperCase()),
  capitalize: taking('', capitalize),
  title: taking('', (text) => replaceEach(text, /\p{Cased}+/gu, capitalize)),
  strip: taking('chars?', (text, chars = null) => strip(text, chars)),
  lstrip: taking('chars?', (text, chars = null) => strip(text, chars, ['start'])),
  rstrip: taking('chars?', (text, chars = null) => strip(text, chars, ['end'])),
  removeprefix: taking('prefix', (text, affix) => {
    const prefix = asString(affix);
    return text.startsWith(prefix) ? text.slice(prefix.length) : text;
  }),
  removesuffix: taking('suffix', (text, affix) => {
    const suffix = asString(affix);
    return text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text;
  }),
  split: taking('sep? maxsplit?', split),
  rsplit: taking('sep? maxsplit?', splitFromEnd),
  splitlines: taking('keepends?', (text, keep = false) => splitLines(text, isTruthy(keep))),
  partition: taking('sep', (text, separator) => {
    const [head = '', tail] = split(text, asString(separator), 1n);
    return new Tuple(tail === undefined ? [head, '', ''] : [head, separator, tail]);
  }),
  rpartition: taking('sep', (text, separator) => {
    const [head = '', tail] = splitFromEnd(text, asString(separator), 1n);
    return new Tuple(tail === undefined ? ['', '', head] : [head, separator, tail]);
  }),
  join: taking('items', (text, items) => join(itemsOf(items).map(asString), text)),
  replace: taking('old new count?', (text, old, replacement, count = -1n) =>
    replace(text, asString(old), asString(replacement), asCount(count)),
  ),
  zfill: taking('width', zeroFill),
  center: taking('width fillchar?', center),
  ljust: taking('width fillchar?', (text, width, fill = ' ') =>
    justify(text, '<', asCount(width), fill),
  ),
  rjust: taking('width fillchar?', (text, width, fill = ' ') =>
    justify(text, '>', asCount(width), fill),
  ),
  startswith: matchingEdge('startsWith'),
  endswith: matchingEdge('endsWith'),
  find: finding('indexOf', false),
  rfind: finding('lastIndexOf', false),
  index: finding('indexOf', true),
  rindex: finding('lastIndexOf', true),
  count: taking('sub', (text, sub) =>
    BigInt(sub === '' ? indexable(text).length + 1 : splitAt(text, asString(sub)).length - 1),
  ),
  isdigit: matching(/^\p{Nd}+$/u),
  isdecimal: matching(/^\p{Nd}+$/u),
  isnumeric: matching(/^\p{N}+$/u),
  isalpha: matching(/^\p{L}+$/u),
  isalnum: matching(/^[\p{L}\p{N}]+$/u),
  isspace: matching(/^\s+$/),
  islower: taking('', isLower),
  isupper: taking('', isUpper),
});

/** Each pays for one copy of its string here, and for anything beyond that itself. */
export const STRING_METHODS = new Map<string, Builtin<string>>();
for (const [name, method] of METHODS) {
  STRING_METHODS.set(name, (text, args) => {
    reserveText(text.length);
    return method(text, args);
  });
}
