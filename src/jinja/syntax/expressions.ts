import { syntaxError } from '../core/errors.ts';
import { nested } from '../core/limits.ts';
import type { Application, CallArgument, BinaryOperator, Expression } from './ast.ts';
import type { ComparisonOperator } from '../python/compare.ts';
import type { Cursor } from './cursor.ts';
import { acceptConstant } from './literals.ts';

type Parser = (cursor: Cursor) => Expression;

function leftAssociative(operators: BinaryOperator[], parseOperand: Parser): Parser {
  return (cursor) => {
    let left = parseOperand(cursor);
    for (;;) {
      const { at } = cursor.peek();
      const operator = cursor.acceptOneOf(operators);
      if (!operator) return left;
      left = { kind: 'binary', operator, left, right: parseOperand(cursor), at };
    }
  };
}

// Tightest first. Unlike Python's, Jinja's ** groups to the left and binds looser than a sign.
const parsePower = leftAssociative(['**'], (cursor) => parseFilters(cursor, parseSigned(cursor)));
const parseProduct = leftAssociative(['*', '/', '//', '%'], parsePower);
const parseConcatenation = leftAssociative(['~'], parseProduct);
const parseSum = leftAssociative(['+', '-'], parseConcatenation);
const parseAnd = leftAssociative(['and'], parseNot);
/** An expression that leaves a following `if` to its statement. */
export const parseUnconditional = leftAssociative(['or'], parseAnd);

export function parseExpression(cursor: Cursor): Expression {
  return nested(() => {
    let value = parseUnconditional(cursor);
    while (cursor.accept('if')) {
      const condition = parseUnconditional(cursor);
      const otherwise = cursor.accept('else') ? parseExpression(cursor) : undefined;
      value = { kind: 'conditional', condition, value, otherwise, at: value.at };
    }
    return value;
  });
}

/** Parses one expression, or a tuple of several with no brackets around it. */
export function parseBareTuple(cursor: Cursor, parseItem: Parser = parseExpression): Expression {
  const first = parseItem(cursor);
  if (!cursor.sees(',')) return first;
  const items = [first];
  while (cursor.accept(',') && !['%}', '}}', ')'].some((end) => cursor.sees(end))) {
    items.push(parseItem(cursor));
  }
  return { kind: 'tuple', items, at: first.at };
}

function parseNot(cursor: Cursor): Expression {
  const { at } = cursor.peek();
  if (cursor.accept('not')) return { kind: 'not', operand: nested(() => parseNot(cursor)), at };
  const first = parseSum(cursor);
  const rest: [ComparisonOperator, Expression][] = [];
  for (let operator = acceptComparison(cursor); operator; operator = acceptComparison(cursor)) {
    rest.push([operator, parseSum(cursor)]);
  }
  return rest.length > 0 ? { kind: 'compare', first, rest, at } : first;
}

function acceptComparison(cursor: Cursor): ComparisonOperator | undefined {
  if (cursor.accept('not', 'in')) return 'not in';
  return cursor.acceptOneOf(['==', '!=', '<', '<=', '>', '>=', 'in']);
}

function parseSigned(cursor: Cursor): Expression {
  const { at } = cursor.peek();
  const sign = cursor.acceptOneOf(['-', '+']);
  if (!sign) return parsePostfix(cursor, parsePrimary(cursor));
  const operand = nested(() => parseSigned(cursor));
  return { kind: sign === '-' ? 'negative' : 'positive', operand, at };
}

function parsePrimary(cursor: Cursor): Expression {
  const { kind, at } = cursor.peek();
  const value = acceptConstant(cursor);
  if (value !== undefined) return { kind: 'constant', value, at };
  if (kind === 'name') return { kind: 'name', name: cursor.next().text, at };
  if (cursor.accept('[')) {
    return { kind: 'list', items: cursor.listUntil(']', () => parseExpression(cursor)), at };
  }
  if (cursor.sees('{') && cursor.sees('{', 1)) {
    throw syntaxError('Tags do not nest. Inside a tag, write the variable without {{ }}.', at);
  }
  if (cursor.accept('{')) {
    return { kind: 'dict', entries: cursor.listUntil('}', () => parseEntry(cursor)), at };
  }
  if (cursor.accept('(', ')')) return { kind: 'tuple', items: [], at };
  if (!cursor.accept('(')) throw cursor.unexpected('an expression');
  const inner = parseBareTuple(cursor);
  cursor.expect(')');
  return inner;
}

function parseEntry(cursor: Cursor): [Expression, Expression] {
  const key = parseExpression(cursor);
  cursor.expect(':');
  return [key, parseExpression(cursor)];
}

function parsePostfix(cursor: Cursor, primary: Expression): Expression {
  let subject = primary;
  for (;;) {
    if (cursor.accept('.')) subject = parseDotted(cursor, subject);
    else if (cursor.accept('[')) subject = parseSubscript(cursor, subject);
    else if (!cursor.sees('(')) return subject;
    else subject = { kind: 'call', callee: subject, args: parseArguments(cursor), at: subject.at };
  }
}

function parseDotted(cursor: Cursor, subject: Expression): Expression {
  const { kind, at } = cursor.peek();
  if (kind === 'integer') return { kind: 'item', subject, key: parsePrimary(cursor), at };
  return { kind: 'attribute', subject, name: cursor.expectName(), at };
}

function parseSubscript(cursor: Cursor, subject: Expression): Expression {
  const { at } = cursor.peek();
  const key = cursor.sees(':') ? undefined : parseBareTuple(cursor);
  if (key && !cursor.sees(':')) {
    cursor.expect(']');
    return { kind: 'item', subject, key, at };
  }
  const bounds = [key];
  while (bounds.length < 3 && cursor.accept(':')) {
    bounds.push(cursor.sees(':') || cursor.sees(']') ? undefined : parseExpression(cursor));
  }
  cursor.expect(']');
  return { kind: 'slice', subject, bounds, at };
}

function parseArguments(cursor: Cursor): CallArgument[] {
  if (!cursor.accept('(')) return [];
  return cursor.listUntil(')', (): CallArgument => {
    if (cursor.peek().kind === 'name' && cursor.sees('=', 1)) {
      const name = cursor.expectName();
      cursor.expect('=');
      return { kind: 'keyword', name, value: parseExpression(cursor) };
    }
    const kind = cursor.acceptOneOf(['*', '**']) ?? 'positional';
    return { kind, value: parseExpression(cursor) };
  });
}

export function parseApplication(cursor: Cursor): Application {
  const { at } = cursor.peek();
  return { name: cursor.expectName(), args: parseArguments(cursor), at };
}

function parseFilters(cursor: Cursor, operand: Expression): Expression {
  let subject = operand;
  for (;;) {
    if (cursor.accept('|')) subject = { kind: 'filter', subject, ...parseApplication(cursor) };
    else if (cursor.accept('is')) subject = parseTest(cursor, subject);
    else return subject;
  }
}

function parseTest(cursor: Cursor, subject: Expression): Expression {
  const negated = cursor.accept('not');
  const bracketed = cursor.sees('(', 1);
  const test = parseApplication(cursor);
  if (!bracketed && startsBareArgument(cursor)) {
    test.args.push({ kind: 'positional', value: parsePostfix(cursor, parsePrimary(cursor)) });
  }
  const operand: Expression = { kind: 'test', subject, ...test };
  return negated ? { kind: 'not', operand, at: test.at } : operand;
}

/** Whether an argument without brackets comes next, as in `n is divisibleby 3`. */
function startsBareArgument(cursor: Cursor): boolean {
  const { kind, text } = cursor.peek();
  if (kind === 'symbol') return text === '[' || text === '{';
  return !['else', 'or', 'and', 'if'].includes(text);
}
