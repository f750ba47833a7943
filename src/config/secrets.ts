import { CONFIDENTIAL_KEYS } from '../events/confidential.ts';
import { isSecretName, showsSecret } from '../events/secrets.ts';
import type { Secret, SecretReference } from './spec.ts';
import { unwrapLiteral } from './yaml/literal.ts';
import { childOf, stringOf, type Mapping, type Node, type Scalar } from './yaml/tree.ts';

/** One level of a machine's record. Without `origin`, another process cannot look it up. */
export interface Level {
  settings: Mapping;
  origin?: { layer: 'main' | 'provider' | 'profile'; entry: string };
}

export interface FoundSecret {
  value: string;
  /** From the top of the record, through literal strings too. */
  path: string[];
  source?: Scalar['source'];
}

/** `sensitiveKeys` are the keys of the record in which whatever came from sdb counts as secret. */
export function findSecrets(record: Mapping, sensitiveKeys: ReadonlySet<string>): FoundSecret[] {
  const found: FoundSecret[] = [];
  const path: string[] = [];

  function visit(
    node: Node,
    isSecret: boolean,
    outer?: { source: Scalar['source']; depth: number },
  ): void {
    if (node.kind !== 'scalar') {
      // Google writes metadata as a list of `{key, value}`.
      const holdsSecret =
        node.kind === 'mapping' && isSecretName(stringOf(childOf(node, 'key')) ?? '');
      for (const [key, child] of node.kind === 'mapping' ? node.entries : node.items.entries()) {
        path.push(String(key));
        visit(
          child,
          isSecret || isSecretName(String(key)) || (holdsSecret && key === 'value'),
          outer,
        );
        path.pop();
      }
      return;
    }
    const lookup = node.source ? { source: node.source, depth: path.length } : outer;
    const foundBefore = found.length;
    const inner = unwrapLiteral(node);
    if (inner !== node) visit(inner, isSecret, lookup);

    const isFromSdb = lookup !== undefined && sensitiveKeys.has(path[0] ?? '');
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

/** The secrets that stand in `spec`, each with the way to find it again. `levels` rise. */
export function secretsIn(spec: object, found: FoundSecret[], levels: Level[]): Secret[] {
  if (found.length === 0) return [];
  const present = collectStrings(spec, new Set());
  return found
    .filter(({ value }) => present.delete(value))
    .map((secret) => {
      const reference = referenceTo(secret, levels);
      return reference ? { value: secret.value, reference } : { value: secret.value };
    });
}

function referenceTo(
  { value, path, source }: FoundSecret,
  levels: Level[],
): SecretReference | undefined {
  if (source) return source;
  const origin = levels.findLast(({ settings }) => textAt(settings, path) === value)?.origin;
  return origin && { ...origin, path };
}

function collectStrings(value: unknown, strings: Set<string>): Set<string> {
  if (typeof value === 'string') strings.add(value);
  if (typeof value === 'object' && value !== null) {
    for (const child of Object.values(value)) collectStrings(child, strings);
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
