/** A table's columns are as wide as their text, and the least needed ones make room for the rest. */
import type { ComponentChildren } from 'preact';
import { useRef } from 'preact/hooks';
import { textWidth } from './text-width.ts';

export interface Column<Row> {
  title: string;
  /** Stands at the far end of its head. */
  remark?: string;
  /** What it shows. `draw` may put a status dot before it. */
  text: (row: Row) => string;
  draw?: (row: Row) => ComponentChildren;
  /** What it is sorted by, if not by its text. */
  sortKey?: (row: Row) => string;
  /** The lowest goes first where there is no room. A column without one always stays. */
  priority?: (typeof PRIORITIES)[number];
  /** `prose` may wrap, or go below the others. `chart` has no text, and takes the spare room. */
  kind?: 'code' | 'prose' | 'chart';
}

export interface Layout<Row> {
  /** A column without a width has a line of its own, below the others. */
  cells: { column: Column<Row>; width?: number; lines: number }[];
  /** How many lines of text a row has room for. */
  lines: number;
}

const PRIORITIES = ['low', 'medium', 'high'] as const;

/** These are in pixels. The gap and the padding must match table.css. */
const GAP = 12;
const PADDING = 24;
const DOT = 14;
const SORT_ARROW = 16;
const LEAST_CHART = 160;
/** Prose wraps beyond the first width. Up to the second, it pushes other columns out to be whole. */
const LEAST_PROSE = 320;
const WHOLE_PROSE = 640;
/** A line that wraps between words is about this full. */
const FILLING = 0.85;
const MOST_LINES = 3;

export function useLayout<Row extends object>(
  columns: Column<Row>[],
  rows: Row[],
  tableWidth: number,
): Layout<Row> {
  // A width never shrinks, so that neither a filter nor a live change makes the columns jump.
  const { current } = useRef({ widths: new Map<string, number>(), measured: new WeakSet<Row>() });
  const fresh = rows.filter((row) => !current.measured.has(row));
  for (const row of fresh) current.measured.add(row);
  const wishes = columns.map((column) => {
    const known = current.widths.get(column.title);
    const wanted = Math.max(known ?? 0, widthOf(column, known === undefined ? rows : fresh));
    current.widths.set(column.title, wanted);
    return { column, wanted };
  });
  return layOut(wishes, tableWidth - PADDING);
}

function widthOf<Row>({ title, text, draw, kind }: Column<Row>, rows: Row[]): number {
  if (kind === 'chart') return LEAST_CHART;
  const font = kind === 'code' ? 'code' : 'text';
  const widest = rows.reduce((most, row) => Math.max(most, textWidth(text(row), font)), 0);
  return Math.max(widest + (draw ? DOT : 0), textWidth(title, 'text') + SORT_ARROW);
}

interface Wish<Row> {
  column: Column<Row>;
  wanted: number;
}

function layOut<Row>(wishes: Wish<Row>[], room: number): Layout<Row> {
  const needed = wishes.filter(({ column }) => !column.priority);
  const below = fits(needed, room) ? [] : needed.filter(({ column }) => column.kind === 'prose');
  let beside = wishes.filter((wish) => !below.includes(wish));
  const dispensable = PRIORITIES.flatMap((priority) =>
    wishes.filter(({ column }) => column.priority === priority).reverse(),
  );
  for (const wish of dispensable) {
    if (!fits(beside, room)) beside = beside.filter((other) => other !== wish);
  }

  const cells = share(beside, room - GAP * (beside.length - 1)).map((cell) => ({
    ...cell,
    lines: linesOf(cell, cell.width),
  }));
  const under = below.map((wish) => ({ ...wish, lines: linesOf(wish, room) }));
  const tallest = Math.max(...cells.map(({ lines }) => lines));
  return {
    cells: [...cells, ...under],
    lines: under.reduce((sum, { lines }) => sum + lines, tallest),
  };
}

/** All rows are equally tall, so prose gets two lines at most, and its end is left to the panel. */
function linesOf<Row>({ column, wanted }: Wish<Row>, width: number): number {
  if (wanted <= width || width <= 0) return 1;
  return column.kind === 'prose' ? 2 : Math.min(MOST_LINES, Math.ceil(wanted / width / FILLING));
}

function leastOf<Row>({ column, wanted }: Wish<Row>): number {
  if (column.kind !== 'prose' || wanted <= LEAST_PROSE) return wanted;
  const inTwoLines = column.priority ? 0 : Math.min(wanted / 2 / FILLING, WHOLE_PROSE);
  return Math.max(LEAST_PROSE, inTwoLines);
}

const fits = <Row>(wishes: Wish<Row>[], room: number) =>
  wishes.reduce((sum, wish) => sum + leastOf(wish) + GAP, -GAP) <= room;

/** Prose gives way first, and then the widest. What is left over goes to a chart, or to all. */
function share<Row>(wishes: Wish<Row>[], room: number) {
  const cells = wishes.map((wish) => ({ ...wish, width: 0 }));
  const narrowestFirst = cells.toSorted((a, b) => a.wanted - b.wanted);
  let left = room;
  function grant(widthFor: (wish: Wish<Row>) => number) {
    const wanting = narrowestFirst.filter((cell) => cell.width < widthFor(cell));
    const isEnough = wanting.reduce((sum, cell) => sum + widthFor(cell) - cell.width, 0) <= left;
    for (const [index, cell] of wanting.entries()) {
      const most = isEnough ? Infinity : left / (wanting.length - index);
      const more = Math.min(widthFor(cell) - cell.width, most);
      cell.width += more;
      left -= more;
    }
  }
  grant(leastOf);
  grant(({ wanted }) => wanted);
  const charts = cells.filter(({ column }) => column.kind === 'chart');
  const takers = charts.length > 0 ? charts : cells;
  for (const cell of takers) cell.width += left / takers.length;
  return cells;
}
