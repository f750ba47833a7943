import { CONFIDENTIAL_KEYS } from '../../events/confidential.ts';
import { REDACTED } from '../../base/secrets.ts';
import type { Diagnostic } from '../../base/diagnostic.ts';
import type { SettingsReader } from '../model/dialect.ts';
import { resolvePath } from '../files/read.ts';
import { isSdbUri } from '../files/sdb.ts';
import { findSecrets, redact, stringsIn, type FoundSecret } from './secrets.ts';
import { suggest } from '../../base/suggest.ts';
import { jinjaAdviceFor } from '../files/stray-jinja.ts';
import { literalIn, unwrapLiteral } from '../yaml/literal.ts';
import { resolvePlainScalar, switchOf } from '../yaml/scalars.ts';
import { describeType, isNull, toObject, toPlain } from '../yaml/tree.ts';
import type { Mapping, Node, Scalar, Sequence } from '../yaml/tree.ts';

/**
 * These keys become Salt's own files on the machine, where it may look an `sdb://` value up itself.
 */
const READ_BY_SALT = new Set(['minion', 'master', 'grains']);

export interface KeyDiagnostic extends Diagnostic {
  /** The record lacks the key, so a higher level could still put this right. */
  isAboutAbsentKey: boolean;
}

export class RecordReader implements SettingsReader {
  readonly isMigrated: boolean;
  private readonly record: Mapping;
  private readonly directory: string;
  /** A reader and the readers of its sections share this list. */
  private reported: KeyDiagnostic[] = [];
  /** Keys whose value was refused. A dialect sees them as unset and must not say so as well. */
  private readonly refused = new Set<string>();

  constructor(record: Mapping, directory: string, { isMigrated = false } = {}) {
    this.isMigrated = isMigrated;
    this.record = record;
    this.directory = directory;
  }

  /** Returns what has been reported so far, with the record's secrets taken out. */
  findings(secrets?: readonly FoundSecret[]): KeyDiagnostic[] {
    if (this.reported.length === 0) return [];
    const hidden = secrets ?? findSecrets(this.record, CONFIDENTIAL_KEYS);
    return this.reported.map((finding) => ({
      ...finding,
      detail: redact(finding.detail, hidden),
    }));
  }

  keys(): string[] {
    return [...this.record.entries.keys()];
  }

  raw(key: string): unknown {
    const node = this.record.entries.get(key);
    return node && this.isResolved(key, node) ? toPlain(node) : undefined;
  }

  string(key: string): string | undefined {
    const node = this.node(key);
    if (!node) return undefined;
    if (node.kind === 'scalar' && typeof node.value !== 'boolean') return node.text;
    const advice = ' Put it in quotes if you mean that word, or leave it empty to set nothing.';
    return this.wrongType(key, node, 'text', node.kind === 'scalar' ? advice : '');
  }

  boolean(key: string): boolean | undefined {
    const node = this.node(key);
    if (!node) return undefined;
    const value = switchOf(toPlain(node));
    if (value === undefined) return this.wrongType(key, node, 'True or False');
    if (!value && this.isMigrated && typeof toPlain(node) === 'string' && !isLookup(node)) {
      const detail = `"${key}" is off, but salt-cloud took any word in quotes for True. Write False, or True to keep that.`;
      this.warn(key, 'Setting now takes effect', detail);
    }
    return value;
  }

  integer(key: string): number | undefined {
    return this.checkedNumber(key, Number.isSafeInteger, 'a whole number');
  }

  number(key: string): number | undefined {
    return this.checkedNumber(key, Number.isFinite, 'a number');
  }

  list(key: string): unknown[] | undefined {
    return this.sequenceNode(key)?.items.map(toPlain);
  }

  mapping(key: string): Record<string, unknown> | undefined {
    const node = this.mappingNode(key);
    return node && toObject(node);
  }

  section(key: string): RecordReader | undefined {
    const node = this.mappingNode(key);
    return node && this.readerOf(node);
  }

  /** Reads a list of mappings, or one mapping on its own. `advice` shows how to write an item. */
  sections(key: string, advice: string): RecordReader[] {
    const node = this.collection(key);
    if (!node) return [];
    const items = node.kind === 'sequence' ? node.items : [node];
    return items.flatMap((item) =>
      item.kind === 'mapping'
        ? this.readerOf(item)
        : (this.wrongType(key, item, 'a list of mappings', ` ${advice}`) ?? []),
    );
  }

  stringList(key: string): string[] | undefined {
    const items = this.sequenceNode(key)?.items;
    if (!items) return undefined;
    const texts = items.map((item, index) => this.text(key, item, `Item ${index + 1}`));
    return texts.every((text) => text !== undefined) ? texts : undefined;
  }

  /** A list of names, or one name on its own. */
  names(key: string): string[] | undefined {
    const node = this.node(key);
    if (!node) return undefined;
    return node.kind === 'scalar' && !literalIn(node) ? [node.text] : this.stringList(key);
  }

  stringMapping(key: string): Record<string, string> | undefined {
    const node = this.mappingNode(key);
    if (!node) return undefined;
    const entries: [string, string][] = [];
    for (const [name, child] of node.entries) {
      const text = this.text(key, child, `"${name}"`);
      if (text !== undefined) entries.push([name, text]);
    }
    return entries.length === node.entries.size ? Object.fromEntries(entries) : undefined;
  }

  path(key: string): string | undefined {
    const text = this.string(key);
    return text && resolvePath(this.directory, text);
  }

  isLiteral(key: string): boolean {
    const node = this.record.entries.get(key);
    return node !== undefined && literalIn(node) !== undefined;
  }

  suggest(word: string, candidates: Iterable<string>): string {
    return suggest(word, candidates);
  }

  error(key: string, summary: string, detail: string): void {
    this.reportKey('error', key, summary, detail);
  }

  warn(key: string, summary: string, detail: string): void {
    this.reportKey('warning', key, summary, detail);
  }

  private readerOf(node: Mapping): RecordReader {
    const section = new RecordReader(node, this.directory, { isMigrated: this.isMigrated });
    section.reported = this.reported;
    return section;
  }

  private reportKey(
    severity: Diagnostic['severity'],
    key: string,
    summary: string,
    detail: string,
  ): void {
    if (this.refused.has(key)) return;
    const node = this.record.entries.get(key);
    const { at } = inheritedEntryNamedIn(detail, node) ?? node ?? this.record;
    const values =
      node && CONFIDENTIAL_KEYS.has(key) ? stringsIn(toPlain(unwrapLiteral(node))) : [];
    this.reported.push({
      severity,
      summary,
      detail: [...values].reduce(
        (text, value) => text.replaceAll(JSON.stringify(value), REDACTED),
        severity === 'error' ? detail + jinjaAdviceFor(node) : detail,
      ),
      at,
      isAboutAbsentKey: !node || isNull(node),
    });
  }

  private refuse(key: string, node: Node, summary: string, fault: string): undefined {
    const { at } = node;
    const detail = fault + jinjaAdviceFor(node);
    this.refused.add(key);
    this.reported.push({ severity: 'error', summary, detail, at, isAboutAbsentKey: false });
    return undefined;
  }

  private wrongType(key: string, node: Node, wanted: string, advice = ''): undefined {
    return this.refuse(
      key,
      node,
      'Wrong type',
      `"${key}" must be ${wanted}, but it is ${describeType(node)}.${advice}`,
    );
  }

  private node(key: string): Node | undefined {
    const node = this.record.entries.get(key);
    return node && !isNull(node) && this.isResolved(key, node) ? node : undefined;
  }

  private isResolved(key: string, value: Node): boolean {
    const node = unwrapLiteral(value);
    if (node.kind === 'scalar') return this.checkLookup(key, node);
    let isResolved = true;
    for (const child of node.kind === 'sequence' ? node.items : node.entries.values()) {
      if (!this.isResolved(key, child)) isResolved = false;
    }
    return isResolved;
  }

  private checkLookup(key: string, node: Scalar): boolean {
    if (node.unresolved && !isSdbUri(node.text)) {
      this.refuse(
        key,
        node,
        'Encrypted value',
        `"${key}" holds ciphertext, but ${node.unresolved}.`,
      );
      return false;
    }
    if (node.unresolved) {
      this.refuse(
        key,
        node,
        'Unresolved sdb value',
        `"${key}" needs ${node.text}, but ${node.unresolved}.`,
      );
      return false;
    }
    if (!isSdbUri(node.text)) return true;
    const summary = 'sdb value not looked up';
    const detail = `"${key}" would get the text ${node.text} itself. Lookups work only as YAML values of the main file, a provider or a profile, not in a map or inside a literal string.`;
    if (!READ_BY_SALT.has(key)) {
      this.refuse(key, node, summary, detail);
      return false;
    }
    const { at } = node;
    this.reported.push({ severity: 'warning', summary, detail, at, isAboutAbsentKey: false });
    return true;
  }

  private checkedNumber(
    key: string,
    isValid: (value: number) => boolean,
    wanted: string,
  ): number | undefined {
    const node = this.node(key);
    if (!node) return undefined;
    const written = toPlain(node);
    const value = typeof written === 'string' ? resolvePlainScalar(written) : written;
    if (typeof value === 'number' && isValid(value)) return value;
    if (typeof value !== 'number') return this.wrongType(key, node, wanted);
    const advice = Number.isFinite(value) ? '' : ' It must be finite.';
    return this.refuse(key, node, 'Wrong type', `"${key}" must be ${wanted}.${advice}`);
  }

  private sequenceNode(key: string): Sequence | undefined {
    const node = this.collection(key);
    if (!node || node.kind === 'sequence') return node;
    return this.wrongType(key, node, 'a list', ' Write it as [one, two].');
  }

  private mappingNode(key: string): Mapping | undefined {
    const node = this.collection(key);
    if (!node || node.kind === 'mapping') return node;
    return this.wrongType(key, node, 'a mapping', ' Write it as {name: value}.');
  }

  private collection(key: string): Node | undefined {
    const node = this.node(key);
    if (!node) return undefined;
    const literal = literalIn(node) ?? node;
    if (literal.kind !== 'malformed') return literal;
    const detail = `"${key}" is not a valid Python or JSON literal: ${literal.problem}. Correct it, or write it as YAML.`;
    return this.refuse(key, node, 'Malformed literal', detail);
  }

  /** Text stays as written, so that the version 1.10 and the country `no` survive. */
  private text(key: string, node: Node, label: string): string | undefined {
    if (node.kind !== 'scalar' || node.value === null) {
      const advice = isNull(node) ? 'Give it a value, or write "".' : 'Put it in quotes.';
      const detail = `${label} of "${key}" must be text, but it is ${describeType(node)}. ${advice}`;
      return this.refuse(key, node, 'Wrong type', detail);
    }
    const isTrueOrFalse = typeof node.value === 'boolean' && /^(true|false)$/i.test(node.text);
    return isTrueOrFalse ? String(node.value) : node.text;
  }
}

const isLookup = (node: Node): boolean => node.kind === 'scalar' && node.source !== undefined;

/**
 * A merged mapping has the place of its highest level. When a message quotes an entry that a lower
 * level set, that is the line to correct.
 */
function inheritedEntryNamedIn(detail: string, node: Node | undefined): Node | undefined {
  if (node?.kind !== 'mapping') return undefined;
  for (const [name, child] of node.entries) {
    if (child.at.file === node.at.file && child.at.line >= node.at.line) continue;
    const words = child.kind === 'scalar' ? [name, child.text] : [name];
    if (words.some((word) => detail.includes(`"${word}"`))) return child;
  }
  return undefined;
}
