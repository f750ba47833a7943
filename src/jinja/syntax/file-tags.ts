import type { Place } from '../../base/diagnostic.ts';
import type { DataFormat, Statement } from './ast.ts';
import type { Cursor } from './cursor.ts';
import { parseExpression } from './expressions.ts';

export function parseInclude(cursor: Cursor, at: Place): Statement {
  const name = parseExpression(cursor);
  const ignoreMissing = cursor.accept('ignore', 'missing');
  const withContext = acceptContext(cursor) ?? true;
  return { kind: 'include', file: { name, withContext }, ignoreMissing, at };
}

export function parseImport(cursor: Cursor, at: Place, format?: DataFormat): Statement {
  const name = parseExpression(cursor);
  cursor.expect('as');
  const alias = cursor.expectName();
  const withContext = acceptContext(cursor) ?? false;
  return { kind: 'import', file: { name, withContext }, alias, format, at };
}

export function parseFrom(cursor: Cursor, at: Place): Statement {
  const file = parseExpression(cursor);
  cursor.expect('import');
  const names: { name: string; alias: string }[] = [];
  do {
    const name = cursor.expectName();
    names.push({ name, alias: cursor.accept('as') ? cursor.expectName() : name });
  } while (cursor.accept(',') && !cursor.sees('context', 1));
  const withContext = acceptContext(cursor) ?? false;
  return { kind: 'from', file: { name: file, withContext }, names, at };
}

function acceptContext(cursor: Cursor): boolean | undefined {
  if (cursor.accept('with', 'context')) return true;
  return cursor.accept('without', 'context') ? false : undefined;
}
