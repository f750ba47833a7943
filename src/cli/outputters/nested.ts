import type { Paint } from '../paint.ts';
import type { Outputter } from './outputter.ts';
import { repr } from './python.ts';
import { isContainer, linesOf, sortedFieldsOf } from './values.ts';

/** Salt's default layout. */
export const nested: Outputter = {
  exclusive: false,
  render(result, paint) {
    const writer = new NestedWriter(paint);
    writer.value(result, 0);
    return writer.lines.join('');
  },
};

class NestedWriter {
  readonly lines: string[] = [];
  readonly #paint: Paint;

  constructor(paint: Paint) {
    this.#paint = paint;
  }

  value(value: unknown, indent: number, bullet = ''): void {
    if (Array.isArray(value)) this.#list(value, indent);
    else if (isContainer(value)) this.#mapping(value, indent);
    else if (typeof value === 'string') this.#text(value, indent, bullet);
    else this.#line(indent, this.#paint('yellow', bullet + repr(value)));
  }

  #list(items: unknown[], indent: number): void {
    for (const item of items) {
      if (isContainer(item)) {
        this.#line(indent, this.#paint('green', '|_'));
        this.value(item, indent + 2);
      } else {
        this.value(item, indent, '- ');
      }
    }
  }

  #mapping(mapping: object, indent: number): void {
    if (indent > 0) this.#line(indent, this.#paint('cyan', '----------'));
    for (const [key, value] of sortedFieldsOf(mapping)) {
      this.#line(indent, `${this.#paint('cyan', key)}:`);
      this.value(value, indent + 4);
    }
  }

  #text(text: string, indent: number, bullet: string): void {
    for (const [index, line] of linesOf(text).entries()) {
      const lead = index === 0 ? bullet : ' '.repeat(bullet.length);
      this.#line(indent, this.#paint('green', lead + line));
    }
  }

  #line(indent: number, text: string): void {
    this.lines.push(`${' '.repeat(indent)}${text}\n`);
  }
}
