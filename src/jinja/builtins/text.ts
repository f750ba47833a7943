import { operationError } from '../core/errors.ts';
import { reserveText, spend } from '../core/limits.ts';
import { asCount, asString, type Builtin, table, taking } from '../python/arguments.ts';
import { unpack } from '../python/collections.ts';
import { formatPercent } from '../python/format-percent.ts';
import { repeatText } from '../python/operators.ts';
import { join, replaceEach, str } from '../python/print.ts';
import { slice } from '../python/slice.ts';
import { capitalize, center, replace, splitLines, strip } from '../python/strings.ts';
import { Dict, indexable, isTruthy, sequenceOf, Tuple, type Value } from '../python/values.ts';

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

/** A filter that prints its subject first, and pays for one copy of the text. */
function onText(signature: string, run: (text: string, ...args: Value[]) => Value): Builtin {
  return taking(signature, (subject, ...args) => {
    const text = str(subject);
    reserveText(text.length);
    return run(text, ...args);
  });
}

function indent(text: string, width: Value = 4n, first: Value = false, blank: Value = false) {
  const margin = typeof width === 'string' ? width : repeatText(' ', asCount(width));
  const lines = splitLines(`${text}\n`).map((line, index) => {
    const indented = index === 0 ? isTruthy(first) : line !== '' || isTruthy(blank);
    return indented ? margin + line : line;
  });
  return join(lines, '\n');
}

function truncate(
  text: string,
  length: Value = 255n,
  killWords: Value = false,
  end: Value = '...',
  leeway: Value = 5n,
): string {
  const room = asCount(length) - indexable(asString(end)).length;
  if (room < 0) throw operationError('The length is too short for the ending.');
  if (indexable(text).length <= asCount(length) + asCount(leeway)) return text;
  const kept = asString(slice(text, null, BigInt(room)));
  const cutsWord = !isTruthy(killWords) && kept.includes(' ');
  return join([cutsWord ? kept.slice(0, kept.lastIndexOf(' ')) : kept, asString(end)]);
}

function percentEncode(text: string, unsafe: RegExp): string {
  return replaceEach(text, unsafe, (character) =>
    Buffer.from(character).toString('hex').toUpperCase().replace(/../g, '%$&'),
  );
}

function urlEncode(subject: Value): string {
  const pairs =
    subject instanceof Dict
      ? subject.entries()
      : sequenceOf(subject)?.map((pair) => unpack(pair, 2));
  if (!pairs) return percentEncode(str(subject), /[^\w.~/-]/gu);
  const encode = (part: Value) => percentEncode(str(part), /[^\w.~ -]/gu).replaceAll(' ', '+');
  return join(
    pairs.map((pair) => pair.map(encode).join('=')),
    '&',
  );
}

function countWords(text: string): bigint {
  spend(text.length);
  return BigInt(text.match(/[\p{L}\p{N}_]+/gu)?.length ?? 0);
}

const escape = onText('', (text) =>
  replaceEach(text, /[&<>"']/g, (found) => ENTITIES[found] ?? `&#${found.charCodeAt(0)};`),
);

export const TEXT_FILTERS = table({
  string: taking('', str),
  safe: taking('', str),
  lower: onText('', (text) => text.toLowerCase()),
  upper: onText('', (text) => text.toUpperCase()),
  capitalize: onText('', capitalize),
  title: onText('', (text) => replaceEach(text, /[^-\s({[<]+/g, capitalize)),
  trim: onText('chars?', (text, characters = null) => strip(text, characters)),
  center: onText('width?', (text, width = 80n) => center(text, width)),
  replace: onText('old new count?', (text, old, replacement, count = null) =>
    replace(text, str(old), str(replacement), asCount(count ?? -1n)),
  ),
  indent: onText('width? first? blank?', indent),
  truncate: onText('length? killwords? end? leeway?', truncate),
  wordcount: onText('', countWords),
  urlencode: taking('', urlEncode),
  escape,
  e: escape,
  forceescape: escape,
  format: (subject, { positional, keywords }) =>
    formatPercent(str(subject), keywords.size > 0 ? new Dict(keywords) : new Tuple(positional)),
});
