import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { globSync } from 'tinyglobby';
import { ROOT } from '../support/cli.ts';

const FENCE = /^ *```.*\n([^]*?)^ *```$/gm;

export function readPage(file) {
  const text = readFileSync(join(ROOT, file), 'utf8');
  const prose = text.replaceAll(FENCE, '');
  return {
    file,
    prose,
    examples: Array.from(text.matchAll(FENCE), ([, body]) => body.split('\n')).flat(),
    spans: spansOf(prose),
    headings: Array.from(prose.matchAll(/^#+ (.+)$/gm), ([, title]) => title),
    rows: (prose.match(/(^\|.*\n)+/gm) ?? []).flatMap(rowsOf),
  };
}

/** Each row as its cells by the titles of their columns. */
function rowsOf(table) {
  const [titles, , ...rows] = table
    .trimEnd()
    .split('\n')
    .map((line) => line.split(/(?<!\\)\|/).map((cell) => cell.trim()));
  return rows.map((cells) => Object.fromEntries(titles.map((title, at) => [title, cells[at]])));
}

export function spansOf(text = '') {
  return Array.from(text.matchAll(/`([^`]+)`/g), ([, span]) => span.replaceAll(/\s+/g, ' '));
}

export const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  ...globSync('docs/**/*.md', { cwd: ROOT }).sort(),
].map(readPage);

export const pageOf = (path) => PAGES.find(({ file }) => file === `docs/${path}.md`);
