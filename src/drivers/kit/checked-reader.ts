import type { SettingsReader } from '../../config/model/dialect.ts';

export interface NameRule {
  pattern: RegExp;
  /** Completes "Use ...". */
  advice: string;
}

/**
 * A SettingsReader that remembers whether the record had an error, so that each topic can report
 * its faults, carry on with a stand-in value, and leave the verdict to the dialect.
 *
 * A message names the machine only if the name is at fault. That way a mistake in a profile reads
 * the same for all of its machines, and is shown once.
 */
export abstract class CheckedReader {
  /** The cloud's name, as a sentence has it. */
  protected abstract readonly cloud: string;
  readonly source: SettingsReader;
  /** A reader and the readers of its sections share this. */
  private readonly verdict: { hasFailed: boolean };

  constructor(source: SettingsReader, verdict = { hasFailed: false }) {
    this.source = source;
    this.verdict = verdict;
  }

  get failed(): boolean {
    return this.verdict.hasFailed;
  }

  /** Whether the key has a value other than null. */
  has(key: string): boolean {
    const value = this.source.raw(key);
    return value !== undefined && value !== null;
  }

  string(key: string): string | undefined {
    return this.noted(key, this.source.string(key));
  }

  boolean(key: string): boolean | undefined {
    return this.noted(key, this.source.boolean(key));
  }

  integer(key: string): number | undefined {
    return this.noted(key, this.source.integer(key));
  }

  list(key: string): unknown[] | undefined {
    return this.noted(key, this.source.list(key));
  }

  mapping(key: string): Record<string, unknown> | undefined {
    return this.noted(key, this.source.mapping(key));
  }

  section(key: string): this | undefined {
    const section = this.noted(key, this.source.section(key));
    return section && this.readerOf(section);
  }

  /** `advice` shows how to write an item. */
  sections(key: string, advice: string): this[] {
    const sections = this.source.sections(key, advice);
    const written = this.source.isLiteral(key) ? [] : [this.source.raw(key) ?? []].flat();
    if (sections.length < written.length) this.verdict.hasFailed = true;
    return sections.map((section) => this.readerOf(section));
  }

  stringList(key: string): string[] | undefined {
    return this.noted(key, this.source.stringList(key));
  }

  /** Reads a list of names. Text will do as well, since no name holds a comma or a space. */
  names(key: string): string[] | undefined {
    const value = this.source.raw(key);
    const isText = typeof value === 'string' && !this.source.isLiteral(key);
    return isText ? (value.match(/[^,\s]+/g) ?? []) : this.stringList(key);
  }

  stringMapping(key: string): Record<string, string> | undefined {
    return this.noted(key, this.source.stringMapping(key));
  }

  path(key: string): string | undefined {
    return this.noted(key, this.source.path(key));
  }

  required(key: string, example: string): string | undefined {
    if (!this.has(key)) this.missing(key, example);
    return this.string(key);
  }

  /** Reads one of `choices`, which may be written in any case. */
  choice<Choice extends string>(key: string, choices: readonly Choice[]): Choice | undefined {
    const value = this.string(key);
    if (value === undefined) return undefined;
    const choice = choices.find((candidate) => candidate.toLowerCase() === value.toLowerCase());
    if (!choice) this.invalid(key, `"${key}" cannot be "${value}". Use ${choices.join(' or ')}.`);
    return choice;
  }

  positiveInteger(key: string): number | undefined {
    const value = this.integer(key);
    if (value !== undefined && value < 1) this.invalid(key, `"${key}" must be at least 1.`);
    return value;
  }

  /** `what` names the kind of thing, such as "tag". */
  checkName(key: string, what: string, name: string, rule: NameRule): boolean {
    if (rule.pattern.test(name)) return true;
    this.error(key, `Invalid ${what}`, `"${name}" is not a valid ${what}. Use ${rule.advice}.`);
    return false;
  }

  missing(key: string, example: string): void {
    this.error(
      key,
      'Missing key',
      `${this.cloud} needs "${key}". Set it, as in "${key}: ${example}".`,
    );
  }

  invalid(key: string, detail: string): void {
    this.error(key, 'Invalid value', detail);
  }

  conflict(key: string, detail: string): void {
    this.error(key, 'Conflicting keys', detail);
  }

  error(key: string, summary: string, detail: string): void {
    this.verdict.hasFailed = true;
    this.source.error(key, summary, detail);
  }

  warnNoEffect(key: string, detail: string): void {
    this.source.warn(key, 'Key has no effect', detail);
  }

  /**
   * Warns of a setting that may have lain dormant in a salt-cloud file, and now changes machines.
   */
  warnNowHonoured(key: string, ignored: string, remedy: string): void {
    if (!this.source.isMigrated) return;
    const detail = `salt-cloud ignored ${ignored}, and cloudctl honours it. ${remedy}`;
    this.source.warn(key, 'Setting now takes effect', detail);
  }

  private readerOf(section: SettingsReader): this {
    return Reflect.construct(this.constructor, [section, this.verdict]) as this;
  }

  /** A key that has a value yet reads as undefined has the wrong type, which the source reports. */
  private noted<Value>(key: string, value: Value | undefined): Value | undefined {
    if (value === undefined && this.has(key)) this.verdict.hasFailed = true;
    return value;
  }
}
