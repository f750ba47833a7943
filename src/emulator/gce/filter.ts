import { invalid } from './errors.ts';

export interface FilterComparison {
  field: string;
  operator: string;
  value: string;
  test(item: object): boolean;
}

export type Filter = FilterComparison | { all: Filter[] } | { any: Filter[] };

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'[^']*'`;
const SINGLE_PATTERN = new RegExp(String.raw`^([\w.-]+)\s+(eq|ne)\s+(${QUOTED}|\S+)$`);
const BRACKETED_PATTERN = new RegExp(
  String.raw`\(\s*([\w.-]+)\s+(eq|ne)\s+(${QUOTED}|\S+?)\s*\)(?:\s*(?=\(\s*[\w.-]+\s)|$)`,
  'gy',
);
const TOKEN = new RegExp(
  String.raw`\s*(?:([\w.-]+)\s*(!=|<=|>=|[=<>:])\s*(${QUOTED}|[^\s()"']+)|(\(|\)|AND\b|OR\b))`,
  'gy',
);
/** Look-arounds and back-references, which RE2 lacks. */
const NOT_RE2 = /\(\?<?[=!]|\\[1-9]/;
const PLAIN_ALTERNATIVES = /^(?:\((?:\?:)?([\w|-]+)\)|([\w|-]+))$/;

/** Reads either syntax: `name eq a.*`, or `(labels.k = v) AND status != DONE`. They do not mix. */
export function parseFilter(text: string): Filter {
  try {
    return parsePatterns(text.trim()) ?? parseExpression(text.trim());
  } catch (error) {
    // A RangeError is the stack overflowing on absurd nesting.
    if (error instanceof SyntaxError || error instanceof RangeError) throw invalidFilter(text);
    throw error;
  }
}

export const invalidFilter = (text: string) =>
  invalid('filter', text, 'Invalid list filter expression.');

export function matches(filter: Filter, item: object): boolean {
  if ('all' in filter) return filter.all.every((part) => matches(part, item));
  if ('any' in filter) return filter.any.some((part) => matches(part, item));
  return filter.test(item);
}

export function comparisonsOf(filter: Filter): FilterComparison[] {
  if ('all' in filter) return filter.all.flatMap(comparisonsOf);
  return 'any' in filter ? filter.any.flatMap(comparisonsOf) : [filter];
}

/** The only values of `field` that can match, if the filter spells them out. */
export function valuesOf(filter: Filter, field: string): string[] | undefined {
  if ('all' in filter) return filter.all.map((part) => valuesOf(part, field)).find(Boolean);
  if ('any' in filter) {
    const values = filter.any.map((part) => valuesOf(part, field));
    return values.every((each) => each !== undefined) ? values.flat() : undefined;
  }
  if (filter.field !== field) return undefined;
  if (filter.operator === '=' && !filter.value.includes('*')) return [filter.value];
  return filter.operator === 'eq' ? alternativesOf(filter.value) : undefined;
}

function alternativesOf(pattern: string): string[] | undefined {
  const [, bracketed, bare] = PLAIN_ALTERNATIVES.exec(pattern) ?? [];
  return (bracketed ?? bare)?.split('|');
}

/** The matches of a sticky pattern, if together they are the whole text. */
function tile(text: string, pattern: RegExp): RegExpExecArray[] | undefined {
  const found = [...text.matchAll(pattern)];
  const length = found.reduce((sum, match) => sum + match[0].length, 0);
  return length === text.length ? found : undefined;
}

function parsePatterns(text: string): Filter | undefined {
  const single = SINGLE_PATTERN.exec(text);
  if (single) return comparison(single);
  const bracketed = tile(text, BRACKETED_PATTERN);
  return bracketed && { all: bracketed.map(comparison) };
}

/** As in all of Google's filters, OR binds more tightly than AND, and AND may be left out. */
function parseExpression(text: string): Filter {
  const tokens = tile(text, TOKEN)?.map((match) => match[4] ?? comparison(match));
  if (!tokens) throw new SyntaxError();
  let position = 0;

  const skip = (token: string) => {
    const found = tokens[position] === token;
    if (found) position += 1;
    return found;
  };
  const term = (): Filter => {
    const token = tokens[position++];
    if (typeof token === 'object') return token;
    if (token !== '(') throw new SyntaxError();
    const inner = conjunction();
    if (!skip(')')) throw new SyntaxError();
    return inner;
  };
  const disjunction = (): Filter => {
    const any = [term()];
    while (skip('OR')) any.push(term());
    return { any };
  };
  const conjunction = (): Filter => {
    const all = [disjunction()];
    while (position < tokens.length && tokens[position] !== ')') {
      skip('AND');
      all.push(disjunction());
    }
    return { all };
  };

  const filter = conjunction();
  if (position < tokens.length) throw new SyntaxError();
  return filter;
}

function comparison([, field = '', operator = '', literal = '']: string[]): FilterComparison {
  const value = /^["']/.test(literal) ? literal.slice(1, -1).replaceAll('\\"', '"') : literal;
  const path = field.split('.');
  const holds = predicate(operator, value);
  const isNegated = operator === 'ne' || operator === '!=';
  return { field, operator, value, test: (item) => holdsAt(item, path, 0, holds) !== isNegated };
}

/** A list on the way matches when one of its items does. */
function holdsAt(
  value: unknown,
  path: string[],
  depth: number,
  holds: (text: string) => boolean,
): boolean {
  if (Array.isArray(value)) return value.some((item) => holdsAt(item, path, depth, holds));
  if (value === undefined) return false;
  const key = path[depth];
  if (key === undefined) return holds(typeof value === 'string' ? value : JSON.stringify(value));
  if (typeof value !== 'object' || value === null || !Object.hasOwn(value, key)) return false;
  return holdsAt(Reflect.get(value, key), path, depth + 1, holds);
}

function predicate(operator: string, value: string): (text: string) => boolean {
  switch (operator) {
    case 'eq':
    case 'ne':
      return wholeMatch(value);
    case '<':
      return (text) => compare(text, value) < 0;
    case '<=':
      return (text) => compare(text, value) <= 0;
    case '>':
      return (text) => compare(text, value) > 0;
    case '>=':
      return (text) => compare(text, value) >= 0;
    default:
      if (!value.includes('*')) return (text) => text === value;
      return wholeMatch(value.replace(/[^\w*]/g, '\\$&').replaceAll('*', '.*'));
  }
}

function wholeMatch(pattern: string): (text: string) => boolean {
  const alternatives = alternativesOf(pattern);
  if (alternatives) {
    const set = new Set(alternatives);
    return (text) => set.has(text);
  }
  if (NOT_RE2.test(pattern)) throw new SyntaxError();
  const expression = new RegExp(`^(?:${new RegExp(pattern).source})$`);
  return (text) => expression.test(text);
}

function compare(left: string, right: string): number {
  if (/^-?\d+$/.test(left) && /^-?\d+$/.test(right)) return Number(BigInt(left) - BigInt(right));
  return Number(left > right) - Number(left < right);
}
