/** Results carry the attributes of Libcloud's objects, which is what salt-cloud printed. */
import { lastSegment } from '../paths.ts';

interface Item {
  id?: unknown;
  name?: string | null;
  selfLink?: string | null;
  creationTimestamp?: string | null;
  description?: string | null;
}

/** Python has no undefined, so every key is there, as null if need be. */
const withNulls = (fields: object): Record<string, unknown> =>
  Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, value ?? null]));

export function shape(item: Item, fields: object, extra: object = {}): Record<string, unknown> {
  const { id, name, selfLink, creationTimestamp, description } = item;
  return {
    ...withNulls({ id, name, ...fields }),
    extra: withNulls({ selfLink, creationTimestamp, description, ...extra }),
    _uuid: null,
  };
}

export function pick<From>(item: From, ...keys: (keyof From)[]): object {
  return Object.fromEntries(keys.map((key) => [key, item[key]]));
}

/** Stands where Libcloud had a whole object that is one more read away. */
export const named = (link: string | null | undefined) =>
  link ? { name: lastSegment(link) } : null;
