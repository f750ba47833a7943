import { isGlob } from '../../base/glob.ts';
import { globMatcher } from './syntax.ts';

export interface Named {
  name: string;
  /** The machine's key in the map, which differs from its name if it sets `name`. */
  key: string;
}

/** Finds machines by name, key or glob. Each of 10,000 machines may have a glob of its own. */
export class NameIndex {
  private readonly entries: readonly Named[];
  private readonly answers = new Map<string, string[]>();
  /** Groups the entries by their first N characters, or by their last N under the key -N. */
  private readonly byEnd = new Map<number, Map<string, Named[]>>();

  constructor(entries: readonly Named[]) {
    this.entries = entries;
  }

  /** Returns the names of the machines that match, in map order. */
  match(written: string): string[] {
    if (this.answers.size === 0) {
      for (const { key, name } of this.entries) this.answers.set(key, [name]).set(name, [name]);
    }
    const known = this.answers.get(written);
    if (known || !isGlob(written)) return known ?? [];

    const matches = globMatcher(written);
    const names = this.candidatesFor(written)
      .filter(({ name, key }) => matches(name) || matches(key))
      .map(({ name }) => name);
    this.answers.set(written, names);
    return names;
  }

  /**
   * Returns the entries that start as the glob does, or those that end as it does, whichever are
   * fewer.
   */
  private candidatesFor(glob: string): readonly Named[] {
    const literals = glob.split(/[*?[\]]/);
    const [start = '', end = ''] = [literals[0], literals.at(-1)];
    const starting = this.withEnd(start, start.length);
    const ending = this.withEnd(end, -end.length);
    return starting.length <= ending.length ? starting : ending;
  }

  private withEnd(text: string, length: number): readonly Named[] {
    if (length === 0) return this.entries;
    const groups = this.byEnd.get(length) ?? this.groupByEnd(length);
    this.byEnd.set(length, groups);
    return groups.get(text) ?? [];
  }

  private groupByEnd(length: number): Map<string, Named[]> {
    const endOf = (word: string) => (length > 0 ? word.slice(0, length) : word.slice(length));
    const groups = new Map<string, Named[]>();
    for (const entry of this.entries) {
      for (const end of new Set([endOf(entry.name), endOf(entry.key)])) {
        const group = groups.get(end) ?? [];
        group.push(entry);
        groups.set(end, group);
      }
    }
    return groups;
  }
}
