/**
 * The maps of a story, as data. The engine gets their text, and the checker reads the data.
 *
 * A file is `{path, entries, damage}`, and an entry is `{name, settings}`. A map is a file that may
 * also have an `id`, and a `part`, which is a file that it includes. A file with `damage` still has
 * the entries that its writer meant: its text is `empty`, or `torn` off in the middle of a line.
 */
import { dirname, relative } from 'node:path';

export const filesOf = (map) => (map.part ? [map, map.part] : [map]);
export const entriesOf = (map) => filesOf(map).flatMap(({ entries }) => entries);
export const settingsIn = (map, name) => entriesOf(map).find((one) => one.name === name)?.settings;
export const isDamaged = (map) => filesOf(map).some(({ damage }) => damage);

/** No run can know of a map outside the configuration's `maps/`. */
export const isHeld = ({ path }) => path.startsWith('maps/');

/** Gives the text of each file, by its path. `spell` turns a machine's settings into its cloud's keys. */
export function textsOf(maps, spell = (settings) => settings) {
  return Object.fromEntries(maps.flatMap(filesOf).map((file) => [file.path, textOf(file, spell)]));
}

function textOf({ path, id, part, entries, damage }, spell) {
  if (damage === 'empty') return '';
  const lines = [
    id && `# cloudctl-map: ${id}`,
    part && `include: [${relative(dirname(path), part.path)}]`,
    entries.length > 0 ? 'node:' : 'node: []',
    ...entries.map(({ name, settings }) => `  - ${name}: ${JSON.stringify(spell(settings))}`),
  ];
  const text = lines.filter(Boolean).join('\n');
  return damage === 'torn' ? text.slice(0, -1) : `${text}\n`;
}
