import { syntaxError } from '../core/errors.ts';
import { reserveNewItems } from '../core/limits.ts';
import { parseInteger } from '../python/numbers.ts';
import type { Constant } from './ast.ts';
import type { Cursor } from './cursor.ts';
import type { TemplateToken } from './lexer.ts';

/** What one character after a backslash stands for in a Python string, and so in a Jinja one. */
export const SIMPLE_ESCAPES: ReadonlyMap<string, string> = new Map(
  Object.entries({
    '\n': '',
    '\\': '\\',
    "'": "'",
    '"': '"',
    a: '\x07',
    b: '\b',
    f: '\f',
    n: '\n',
    r: '\r',
    t: '\t',
    v: '\v',
  }),
);

const KEYWORDS = new Map<string, Constant>(
  Object.entries({ true: true, True: true, false: false, False: false, none: null, None: null }),
);
const ESCAPE = /\\(?:([0-7]{1,3})|(x\p{AHex}{2}|u\p{AHex}{4}|U\p{AHex}{8})|(.))/gsu;

/** Reads a constant, or returns undefined when something else comes next. */
export function acceptConstant(cursor: Cursor): Constant | undefined {
  const { kind, text } = cursor.peek();
  if (kind === 'integer') return parseInteger(cursor.next().text, 0);
  if (kind === 'float') return Number(cursor.next().text.replaceAll('_', ''));
  if (kind === 'name' && KEYWORDS.has(text)) return KEYWORDS.get(cursor.next().text);
  if (kind !== 'string') return undefined;
  let joined = '';
  while (cursor.peek().kind === 'string') joined += unescape(cursor.next());
  return joined;
}

function unescape({ text, at }: TemplateToken): string {
  const body = text.slice(1, -1);
  if (!body.includes('\\')) return body;
  reserveNewItems(body.length);
  return body.replace(ESCAPE, (whole, octal?: string, hex?: string, letter: string = '') => {
    if (octal) return String.fromCodePoint(parseInt(octal, 8));
    if (!hex && !'xuU'.includes(letter)) return SIMPLE_ESCAPES.get(letter) ?? whole;
    const code = hex ? parseInt(hex.slice(1), 16) : Infinity;
    if (code <= 0x10ffff) return String.fromCodePoint(code);
    throw syntaxError(`"${whole}" is not a valid escape. Write a backslash as "\\\\".`, at);
  });
}
