import { operationError } from '../core/errors.ts';
import { reserveList } from '../core/limits.ts';
import { taking } from '../python/arguments.ts';
import { equals } from '../python/compare.ts';
import {
  type PythonArguments,
  PythonCallable,
  PythonObject,
  type Value,
} from '../python/values.ts';

const ATTRIBUTES = new Map(
  Object.entries<(loop: Loop) => Value | undefined>({
    index: ({ index }) => BigInt(index + 1),
    index0: ({ index }) => BigInt(index),
    revindex: (loop) => BigInt(loop.length() - loop.index),
    revindex0: (loop) => BigInt(loop.length() - loop.index - 1),
    first: ({ index }) => index === 0,
    last: (loop) => loop.itemAt(loop.index + 1) === undefined,
    length: (loop) => BigInt(loop.length()),
    depth: ({ depth }) => BigInt(depth + 1),
    depth0: ({ depth }) => BigInt(depth),
    previtem: (loop) => loop.itemAt(loop.index - 1),
    nextitem: (loop) => loop.itemAt(loop.index + 1),
    cycle: (loop) => new PythonCallable('cycle', ({ positional }) => loop.cycle(positional)),
    changed: (loop) => new PythonCallable('changed', ({ positional }) => loop.changed(positional)),
  }),
);

/**
 * The `loop` variable. It tests an item only when it has to, so that in
 * `for x in xs if x not in seen` the condition sees what earlier turns did.
 */
export class Loop extends PythonObject {
  readonly depth: number;
  index = -1;
  private readonly untested: Iterator<Value, undefined>;
  private readonly passes: (item: Value) => boolean;
  private readonly passed: Value[] = [];
  private readonly recurse: ((items: Value) => string) | undefined;
  private lastSeen: Value = null;

  constructor(
    items: Value[],
    passes: (item: Value) => boolean,
    depth: number,
    recurse?: (items: Value) => string,
  ) {
    super('loop');
    reserveList(items.length);
    this.untested = items.values();
    this.passes = passes;
    this.depth = depth;
    this.recurse = recurse;
  }

  /** Moves to the next item and returns it, or undefined after the last one. */
  advance(): Value | undefined {
    const item = this.itemAt(this.index + 1);
    if (item !== undefined) this.index += 1;
    return item;
  }

  itemAt(index: number): Value | undefined {
    while (this.passed.length <= index) {
      const { value } = this.untested.next();
      if (value === undefined) break;
      if (this.passes(value)) this.passed.push(value);
    }
    return this.passed[index];
  }

  length(): number {
    this.itemAt(Infinity);
    return this.passed.length;
  }

  override attribute(name: string): Value | undefined {
    return ATTRIBUTES.get(name)?.(this);
  }

  override attributeNames(): Iterable<string> {
    return ATTRIBUTES.keys();
  }

  override call(args: PythonArguments): Value {
    const recurse = this.recurse;
    if (!recurse) throw operationError('Only a loop marked "recursive" can be called.');
    return taking('iterable', (_, items) => recurse(items))(null, args);
  }

  cycle(choices: Value[]): Value {
    const choice = choices[this.index % choices.length];
    if (choice === undefined) throw operationError('loop.cycle needs at least one item.');
    return choice;
  }

  changed(values: Value[]): boolean {
    if (equals(values, this.lastSeen)) return false;
    reserveList(values.length);
    this.lastSeen = values;
    return true;
  }
}
