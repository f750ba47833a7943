import { SIMPLE_ESCAPES } from '../../jinja/syntax/literals.ts';
import type { Place } from '../../base/diagnostic.ts';
import { LIMITS } from '../model/limits.ts';
import { mapping, scalar, type Mapping, type Node, type Scalar, type Sequence } from './tree.ts';

/** `problem` gives a position and none of the text, which may hold a secret. */
export type ParsedLiteral = Sequence | Mapping | { kind: 'malformed'; problem: string };

const SPACE = /(?:\s+|#.*)*/y;
const STRING = /([ubr]{0,2})('''|"""|'|")((?:[^\\'"]+(?![^\\'"])|\\[^]|['"])*?)\2/iy;
const NUMBER = /[-+]?(?:0[xob][\da-f]+|(?:\d[\d_]*\.?\d*|\.\d+)(?:e[-+]?\d+)?)/iy;
const WORD = /True|False|None|true|false|null/y;
const ESCAPE =
  /\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4}|[0-7]{1,3}|[^])/g;

// A profile's literal is read once, however many machines use it.
const parsed = new WeakMap<Scalar, ParsedLiteral>();

/**
 * Returns the list or mapping that a string holds as a Python or JSON literal, or undefined for a
 * node that does not start like one.
 */
export function literalIn(node: Node): ParsedLiteral | undefined {
  if (node.kind !== 'scalar' || !/^\s*[[{(]/.test(node.text)) return undefined;
  let literal = parsed.get(node);
  if (!literal) {
    literal = parseLiteral(node);
    parsed.set(node, literal);
  }
  return literal;
}

/** The node, or what it holds if it is a well-formed literal. */
export function unwrapLiteral(node: Node): Node {
  const literal = literalIn(node);
  return literal && literal.kind !== 'malformed' ? literal : node;
}

function parseLiteral({ text, at }: Scalar): ParsedLiteral {
  try {
    return new LiteralParser(text, at).readAll();
  } catch (error) {
    if (error instanceof SyntaxError) return { kind: 'malformed', problem: error.message };
    throw error;
  }
}

class LiteralParser {
  private readonly text: string;
  private readonly at: Place;
  private position = 0;

  constructor(text: string, at: Place) {
    this.text = text;
    this.at = at;
  }

  readAll(): Sequence | Mapping {
    const node = this.readValue(1);
    this.match(SPACE);
    if (node.kind === 'scalar' || this.position < this.text.length) this.fail('nothing more');
    return node;
  }

  private readValue(depth: number): Node {
    if (depth > LIMITS.depth) this.fail(`at most ${LIMITS.depth} levels of brackets`);
    if (this.take('[')) return this.readSequence(']', depth);
    if (this.take('(')) return this.readSequence(')', depth);
    return this.take('{') ? this.readMapping(depth) : this.readScalar();
  }

  private readSequence(closer: string, depth: number): Sequence {
    const items: Node[] = [];
    this.readUntil(closer, () => items.push(this.readValue(depth + 1)));
    return { kind: 'sequence', items, at: this.at };
  }

  private readMapping(depth: number): Mapping {
    const entries = new Map<string, Node>();
    this.readUntil('}', () => {
      const key = this.readScalar();
      if (!this.take(':')) this.fail('":"');
      entries.set(key.text, this.readValue(depth + 1));
    });
    return mapping(entries, this.at);
  }

  private readUntil(closer: string, readItem: () => void): void {
    while (!this.take(closer)) {
      readItem();
      if (this.take(closer)) return;
      if (!this.take(',')) this.fail(`"," or "${closer}"`);
    }
  }

  private readScalar(): Scalar {
    const parts: string[] = [];
    for (let match = this.token(STRING); match; match = this.token(STRING)) {
      const [, prefix = '', , body = ''] = match;
      parts.push(/r/i.test(prefix) ? body : body.replace(ESCAPE, unescape));
    }
    if (parts.length > 0) return scalar(parts.join(''), this.at);

    const word = this.token(WORD)?.[0].toLowerCase();
    if (word === 'true' || word === 'false') return scalar(word === 'true', this.at);
    if (word) return scalar(null, this.at);

    const digits = this.token(NUMBER)?.[0];
    const number = Number(digits?.replaceAll('_', ''));
    if (Number.isNaN(number)) this.fail('a quoted string, a number, True, False or None');
    return scalar(number, this.at, digits);
  }

  private take(character: string): boolean {
    this.match(SPACE);
    if (this.text[this.position] !== character) return false;
    this.position++;
    return true;
  }

  private token(pattern: RegExp): RegExpExecArray | null {
    this.match(SPACE);
    return this.match(pattern);
  }

  private match(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.position;
    const match = pattern.exec(this.text);
    if (match) this.position = pattern.lastIndex;
    return match;
  }

  private fail(expected: string): never {
    throw new SyntaxError(`expected ${expected} at character ${this.position + 1}`);
  }
}

/** An unknown escape keeps its backslash, as in Python. */
function unescape(whole: string, code: string): string {
  if (/^[0-7]/.test(code)) return String.fromCodePoint(Number.parseInt(code, 8));
  if (code.length > 1) return String.fromCodePoint(Number.parseInt(code.slice(1), 16));
  return SIMPLE_ESCAPES.get(code) ?? whole;
}
