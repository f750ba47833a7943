/** Text that Ansible must never evaluate as a template. */
export class Literal {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }

  toJSON() {
    return { __ansible_unsafe: this.text };
  }
}

/** Ansible takes a mapping with such a key for one of its own wrappers. */
export const isWrapperKey = (key: string): boolean => key.startsWith('__ansible_');

export const couldBeTemplate = (text: string): boolean => /[{}]|^#jinja2/.test(text);

/** A copy of plain data, with each value that is no list or mapping replaced. */
export function mapLeaves(
  value: unknown,
  replace: (leaf: unknown) => unknown,
  dropsKey = isWrapperKey,
): unknown {
  const copy = (item: unknown) => mapLeaves(item, replace, dropsKey);
  if (Array.isArray(value)) return value.map(copy);
  if (typeof value !== 'object' || value === null || value instanceof Literal) {
    return replace(value);
  }
  const entries = Object.entries(value).filter(([key]) => !dropsKey(key));
  return Object.fromEntries(entries.map(([key, item]) => [key, copy(item)]));
}

/**
 * Makes every string a Literal, at any depth. A key cannot be marked, and `dict2items` makes a value
 * of it, so one that could be a template is dropped.
 */
export function asLiteral(value: unknown): unknown {
  return mapLeaves(
    value,
    (leaf) => (typeof leaf === 'string' ? new Literal(leaf) : leaf),
    (key) => isWrapperKey(key) || couldBeTemplate(key),
  );
}

export function asPlain(value: unknown): unknown {
  return mapLeaves(value, (leaf) => (leaf instanceof Literal ? leaf.text : leaf));
}
