/** The subcommands that print a report share these flags and printers. */
import { stripVTControlCharacters } from 'node:util';
import { type Command, Option } from 'commander';
import { paintFor } from './paint.ts';
import { print } from '../streams.ts';

const GAP = '  ';

export interface FormatFlags {
  output: 'text' | 'json';
}

export const paint = paintFor(process.stdout);

export function addFormatFlag(command: Command): Command {
  const option = new Option('--out, --output <format>', 'for a person, or for a program');
  return command.addOption(option.choices(['text', 'json']).default('text'));
}

export async function printJson(value: unknown): Promise<void> {
  await print(`${JSON.stringify(value, undefined, 4)}\n`);
}

export async function printLines(lines: string[]): Promise<void> {
  await print(lines.map((line) => `${line}\n`).join(''));
}

/** Cells may be painted. A column that is empty in every row takes no room. */
export function alignColumns(rows: string[][]): string[] {
  const widthOf = (cell: string): number => stripVTControlCharacters(cell).length;
  const widths: number[] = [];
  for (const row of rows) {
    row.forEach((cell, index) => (widths[index] = Math.max(widths[index] ?? 0, widthOf(cell))));
  }
  const pad = (cell: string, index: number): string => {
    const width = widths[index];
    return width ? cell + ' '.repeat(width - widthOf(cell)) + GAP : '';
  };
  return rows.map((row) => row.map(pad).join('').trimEnd());
}

export function table(titles: string[], rows: string[][]): string[] {
  return alignColumns([titles.map((title) => paint('bold', title)), ...rows]);
}
