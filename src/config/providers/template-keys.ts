import type { Sources } from '../files/sources.ts';
import { RecordReader } from '../keys/reader.ts';
import type { Dialect } from '../model/dialect.ts';
import type { Mapping, Node } from '../yaml/tree.ts';

const LOOKUP = /\bopts\s*(?:\.get\(\s*['"]([^'"]+)|\[\s*['"]([^'"]+)|\.(\w+))/g;

/**
 * Gives a test for the user's own keys that a template of the files, or of the key's own entry, looks
 * up in `opts`. The templates are read only once a key is in question.
 */
export function templateKeysOf(sources: Sources, dialect: Dialect) {
  function keysIn(node: Node): string[] {
    if (node.kind === 'sequence') return node.items.flatMap(keysIn);
    if (node.kind !== 'mapping') return [];
    const template = dialect.templateIn?.(new RecordReader(node, sources.directory)) ?? '';
    return [...template.matchAll(LOOKUP)].map((match) => match.slice(1).join(''));
  }

  let shared: string[] | undefined;
  return (key: string, entry: Mapping): boolean => {
    const { main, providers, profiles } = sources;
    shared ??= [
      main.root,
      ...providers.root.entries.values(),
      ...profiles.root.entries.values(),
    ].flatMap(keysIn);
    return shared.includes(key) || keysIn(entry).includes(key);
  };
}
