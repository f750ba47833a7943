import { CONFIDENTIAL_KEYS } from '../../events/confidential.ts';
import { containsSecret, isSecretName, showsSecret } from '../../base/secrets.ts';
import { NAMING_KEYS } from './names.ts';
import type { MachineSpec, Secret, SecretReference } from '../model/spec.ts';
import { unwrapLiteral } from '../yaml/literal.ts';
import {
  childOf,
  filterKeys,
  stringOf,
  toObject,
  type Mapping,
  type Node,
  type Scalar,
} from '../yaml/tree.ts';

/** One level of a machine's record. Without `origin`, another process cannot look it up. */
export interface Level {
  settings: Mapping;
  origin?: { layer: 'main' | 'provider' | 'profile'; entry: string };
}

export interface FoundSecret {
  value: string;
  /** The path starts at the top of the record, and may lead into a string that holds a literal. */
  path: string[];
  source?: Scalar['source'];
}

/** A small number is no secret: hiding a count of cores would hide every setting that equals it. */
const QUANTITY = /^\d{1,5}$/;

/** At the top of one of salt-cloud's entries, `key` is a credential, and `private_key` is a path. */
function isSecretAt(path: string[]): boolean {
  const key = path.at(-1) ?? '';
  if (path.length > 1) return isSecretName(key);
  return key === 'key' || (key !== 'private_key' && isSecretName(key));
}

/** What came from sdb is a secret, unless it is a name or a quantity outside `sensitiveKeys`. */
export function findSecrets(record: Mapping, sensitiveKeys: ReadonlySet<string>): FoundSecret[] {
  const found: FoundSecret[] = [];
  const path: string[] = [];

  function visit(
    node: Node,
    isSecret: boolean,
    outer?: { source: Scalar['source']; depth: number },
  ): void {
    if (node.kind !== 'scalar') {
      // Some clouds write metadata as a list of `{key, value}`.
      const holdsSecret =
        node.kind === 'mapping' && isSecretName(stringOf(childOf(node, 'key')) ?? '');
      for (const [key, child] of node.kind === 'mapping' ? node.entries : node.items.entries()) {
        path.push(String(key));
        visit(child, isSecret || isSecretAt(path) || (holdsSecret && key === 'value'), outer);
        path.pop();
      }
      return;
    }
    const lookup = node.source ? { source: node.source, depth: path.length } : outer;
    const foundBefore = found.length;
    const inner = unwrapLiteral(node);
    if (inner !== node) visit(inner, isSecret, lookup);

    const [key = ''] = path;
    const isOpen =
      !sensitiveKeys.has(key) && (NAMING_KEYS.includes(key) || QUANTITY.test(node.text));
    const isFromSdb = lookup !== undefined && !isOpen;
    const hidesSecret = found.length > foundBefore || showsSecret(node.text);
    if ((isSecret || isFromSdb || hidesSecret) && canBeSecret(node)) {
      const source = lookup?.source && {
        sdb: lookup.source.sdb,
        path: [...lookup.source.path, ...path.slice(lookup.depth)],
      };
      found.push({ value: node.text, path: [...path], source });
    }
  }

  visit(record, false);
  return found;
}

function canBeSecret({ value, text, unresolved }: Scalar): boolean {
  return (
    value !== null && typeof value !== 'boolean' && !unresolved && !/^(true|false|)$/i.test(text)
  );
}

/** Lists the secrets that stand in `spec`, each with the way to find it again. `levels` rise. */
export function secretsIn(
  spec: Pick<MachineSpec, 'locations' | 'addresses' | 'lifecycle'>,
  found: FoundSecret[],
  levels: Level[],
): Secret[] {
  if (found.length === 0) return [];
  const texts = [...stringsIn(spec)];
  // A driver may have keys of its own for a machine's location and addresses.
  const passed = stringsIn([spec.locations, spec.addresses]);
  return [...found, ...found.flatMap(tagsIn)].flatMap((secret) => {
    const { value } = secret;
    if (passed.has(value) || !texts.some((text) => containsSecret(text, value))) return [];
    passed.add(value);
    const reference = referenceTo(secret, levels);
    return reference ? { value, reference } : { value };
  });
}

/** A driver may split a text into tags, and bring them to lower case. */
function tagsIn({ value, path }: FoundSecret): FoundSecret[] {
  const tags = path.includes('tags') ? value.toLowerCase().match(/[^\s;,]+/g) : undefined;
  return tags?.map((tag) => ({ value: tag, path: [] })) ?? [];
}

/**
 * Returns the `known` secrets that a map's entry holds, as when its template copies one from
 * `opts`.
 */
export function copiedSecrets(entry: Mapping, known: readonly string[]): FoundSecret[] {
  if (known.length === 0) return [];
  const texts = [...stringsIn(toObject(filterKeys(entry, (key) => !NAMING_KEYS.includes(key))))];
  return known
    .filter((value) => texts.some((text) => containsSecret(text, value)))
    .map((value) => ({ value, path: [] }));
}

/** Makes a secret of a whole text. Where a key of the record holds it, a worker finds it there. */
export function secretOfText(record: Mapping, value: string): FoundSecret {
  const [key] = [...record.entries].find(([, node]) => stringOf(node) === value) ?? [];
  return { value, path: key === undefined ? [] : [key] };
}

function referenceTo(
  { value, path, source }: FoundSecret,
  levels: Level[],
): SecretReference | undefined {
  if (source) return source;
  const origin = levels.findLast(({ settings }) => textAt(settings, path) === value)?.origin;
  return origin && { ...origin, path };
}

export function stringsIn(value: unknown, strings = new Set<string>()): Set<string> {
  if (typeof value === 'string') strings.add(value);
  if (typeof value === 'object' && value !== null) {
    for (const child of Object.values(value)) stringsIn(child, strings);
  }
  return strings;
}

/** Follows a secret's path, into literal strings where it leads there. */
export function textAt(root: Node | undefined, path: readonly string[]): string | undefined {
  const node = path.reduce((parent, key) => parent && childOf(unwrapLiteral(parent), key), root);
  return node?.kind === 'scalar' && node.value !== null && !node.unresolved ? node.text : undefined;
}

/** A confidential mapping that is written as a literal is unwrapped, so that its keys can be shown. */
export function withKeysApparent(key: string, node: Node): Node {
  return CONFIDENTIAL_KEYS.has(key) ? unwrapLiteral(node) : node;
}

/** A very short secret is hidden only where it is quoted, so that the message stays readable. */
export function redact(message: string, secrets: readonly FoundSecret[]): string {
  const longestFirst = secrets.map(({ value }) => value).sort((a, b) => b.length - a.length);
  return longestFirst.reduce((text, value) => {
    const unquoted = text.replaceAll(JSON.stringify(value), '[redacted]');
    return value.length < 4 ? unquoted : unquoted.replaceAll(value, '[redacted]');
  }, message);
}

/** Only strings are kept out of the store, so a password such as 123456 has to be one. */
export function secretsAsText(
  values: Record<string, unknown>,
  secrets: readonly FoundSecret[],
): Record<string, unknown> {
  if (secrets.length === 0) return values;
  const convert = (_: string, value: unknown): unknown =>
    typeof value === 'number'
      ? (secrets.find((secret) => Number(secret.value) === value)?.value ?? value)
      : value;
  return JSON.parse(JSON.stringify(values, convert)) as Record<string, unknown>;
}
