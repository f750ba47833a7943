import { quote, syntaxError } from '../core/errors.ts';
import { spend } from '../core/limits.ts';
import type { TemplateToken } from './lexer.ts';

/** A position among the tokens of one file, the last of which is `end`. */
export class Cursor {
  private readonly tokens: TemplateToken[];
  position = 0;

  constructor(tokens: TemplateToken[]) {
    this.tokens = tokens;
  }

  peek(ahead = 0): TemplateToken {
    const token = this.tokens[this.position + ahead] ?? this.tokens.at(-1);
    if (!token) throw new Error('A file has at least its end token.');
    return token;
  }

  next(): TemplateToken {
    const token = this.peek();
    this.position += 1;
    return token;
  }

  /** Whether a keyword or a symbol comes next. */
  sees(word: string, ahead = 0): boolean {
    const { kind, text } = this.peek(ahead);
    return text === word && (kind === 'name' || kind === 'symbol');
  }

  /** Takes the words only if all of them come next. */
  accept(...words: string[]): boolean {
    if (!words.every((word, ahead) => this.sees(word, ahead))) return false;
    this.position += words.length;
    return true;
  }

  acceptOneOf<Word extends string>(words: readonly Word[]): Word | undefined {
    const word = words.find((candidate) => this.sees(candidate));
    if (word) this.position += 1;
    return word;
  }

  expect(word: string): void {
    if (!this.accept(word)) throw this.unexpected(`"${word}"`);
  }

  expectName(): string {
    if (this.peek().kind !== 'name') throw this.unexpected('a name');
    return this.next().text;
  }

  /** Reads items separated by commas, up to and including `closer`. */
  listUntil<Item>(closer: string, parseItem: () => Item): Item[] {
    const items: Item[] = [];
    while (!this.accept(closer)) {
      items.push(parseItem());
      if (!this.accept(',') && !this.sees(closer)) throw this.unexpected(`"," or "${closer}"`);
    }
    return items;
  }

  hasNameSince(position: number, name: string): boolean {
    spend(this.position - position);
    const passed = this.tokens.slice(position, this.position);
    return passed.some(({ kind, text }) => kind === 'name' && text === name);
  }

  unexpected(wanted: string): Error {
    const { kind, text, at } = this.peek();
    const found = kind === 'end' ? 'the end of the file' : quote(text);
    return syntaxError(`Expected ${wanted}, but found ${found}.`, at);
  }
}
