/** Lists every field path of the records, table by table, with the kinds of value that it held. */
export function shapesOf(records) {
  const kinds = new Map();

  function note(path, value) {
    if (value === undefined) return;
    const kind = kindOf(value);
    kinds.set(path, (kinds.get(path) ?? new Set()).add(kind));
    if (kind === 'array') for (const item of value) note(`${path}[]`, item);
    if (kind !== 'object') return;
    for (const [key, field] of Object.entries(value)) note(`${path}.${key}`, field);
  }

  for (const { table, value } of records) note(`${withoutIds(table)} `, value);
  const lines = [...kinds].map(
    ([path, seen]) => `${path}: ${[...seen].map(String).sort().join(' | ')}\n`,
  );
  return lines.sort().join('');
}

const withoutIds = (table) => table.replace(/^(run|hosts|audit|actions)\/[^/]+/, '$1/*');

function kindOf(value) {
  if (value instanceof Uint8Array) return 'bytes';
  return Object.prototype.toString.call(value).slice('[object '.length, -1).toLowerCase();
}
