/** A table's columns are as wide as their text, and the least needed ones make room for the rest. */
import type { ComponentChildren } from 'preact';
import { useRef } from 'preact/hooks';
import { countLines, textWidth, type Font } from './text-width.ts';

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

export interface Cell<Row> {
  column: Column<Row>;
  /** Its longest text is this wide. */
  wanted: number;
  width: number;
  /** It has a line of its own, below the others. */
  isBelow?: boolean;
  /** It stands before the text, where no head says what that is. */
  label?: string;
}

const PRIORITIES = ['low', 'medium', 'high'] as const;

/** These are in pixels. The gap and the padding must match table.css. */
const GAP = 12;
const PADDING = 24;
const DOT = 14;
const SORT_ARROW = 16;
const LEAST_CHART = 160;
/** Prose wraps beyond this width, before it pushes another column out. */
const LEAST_PROSE = 320;
/** The rest of a longer text is left to the panel. Prose that may be left out is only a glimpse. */
const MOST_LINES = { text: 12, glimpse: 2 };

export function useLayout<Row extends object>(
  columns: Column<Row>[],
  rows: Row[],
  tableWidth: number,
): Cell<Row>[] {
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

const fontOf = <Row>({ kind }: Column<Row>): Font => (kind === 'code' ? 'code' : 'text');

function widthOf<Row>(column: Column<Row>, rows: Row[]): number {
  const { title, text, draw, kind } = column;
  if (kind === 'chart') return LEAST_CHART;
  const font = fontOf(column);
  const widest = rows.reduce((most, row) => Math.max(most, textWidth(text(row), font)), 0);
  return Math.max(widest + (draw ? DOT : 0), textWidth(title, 'text') + SORT_ARROW);
}

type Wish<Row> = Pick<Cell<Row>, 'column' | 'wanted'>;

function layOut<Row>(wishes: Wish<Row>[], room: number): Cell<Row>[] {
  const needed = wishes.filter(({ column }) => !column.priority);
  const below = fits(needed, room) ? [] : needed.filter(({ column }) => column.kind === 'prose');
  let beside = wishes.filter((wish) => !below.includes(wish));
  const dispensable = PRIORITIES.flatMap((priority) =>
    wishes.filter(({ column }) => column.priority === priority).reverse(),
  );
  for (const wish of dispensable) {
    if (!fits(beside, room)) beside = beside.filter((other) => other !== wish);
  }

  const under = below.map((wish, index) => {
    const label = index > 0 ? `${wish.column.title}: ` : undefined;
    return { ...wish, width: room, isBelow: true, label };
  });
  return [...share(beside, room - GAP * (beside.length - 1)), ...under];
}

/** Counts the lines that a row's text takes in a cell. An empty cell below the others takes none. */
export function linesIn<Row>({ column, wanted, width, isBelow, label }: Cell<Row>, row: Row) {
  if (width <= 0 || (!isBelow && wanted <= width)) return 1;
  const text = column.text(row);
  if (isBelow && !text) return 0;
  const isProse = column.kind === 'prose';
  const room = Math.floor(width) - (column.draw && !isProse ? DOT : 0);
  const most = MOST_LINES[isProse && column.priority ? 'glimpse' : 'text'];
  return Math.min(most, countLines((label ?? '') + text, fontOf(column), room));
}

const leastOf = <Row>({ column, wanted }: Wish<Row>): number =>
  column.kind === 'prose' ? Math.min(wanted, LEAST_PROSE) : wanted;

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
