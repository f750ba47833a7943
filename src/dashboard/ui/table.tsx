import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { isSecondClick } from './button.tsx';
import { linesIn, useLayout, type Cell, type Column } from './columns.ts';
import { inOrder, useOrder, type Order } from './order.ts';
import { useSize, useWindow } from './window.ts';

/** These are in pixels, and must match the styles. */
const LINE_HEIGHT = 18;
const ROW_PADDING = 14;
const TOUCH_TARGET = 44;
const TOUCH = matchMedia('(pointer: coarse), (width < 860px)');

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  /** What chose the rows. A change goes back to the first. */
  filters: string[];
  keyOf: (row: Row) => string;
  onOpen: (row: Row) => void;
  /** Stands in for no rows. */
  children: ComponentChildren;
}

/** Draws only the rows in view. The arrow keys move among all of them, and Enter opens one. */
export function Table<Row extends object>(props: TableProps<Row>) {
  const { label, columns, rows, filters, keyOf, onOpen, children } = props;
  const id = useId();
  const ref = useRef<HTMLDivElement>(null);
  const { sort, order, turn } = useOrder(columns);
  const sorted = useMemo(() => inOrder(rows, order), [rows, sort]);
  const cells = useLayout(columns, rows, useSize(ref).width);
  const offsets = useOffsets(cells, sorted);
  const { first, size, rowsInView, measure, reveal } = useWindow(ref, {
    rows: sorted,
    keyOf,
    selection: JSON.stringify([filters, sort]),
    offsets,
    // In a sorted table, the view would follow a row whose value changed.
    isAnchored: !order,
  });
  // The cursor is kept by key, so that the cursor stays on its row while others come and go.
  const [cursorKey, setCursorKey] = useState<string>();
  const found = useMemo(
    () => (cursorKey ? sorted.findIndex((row) => keyOf(row) === cursorKey) : -1),
    [sorted, cursorKey],
  );
  const cursor = Math.max(0, found);

  // The page before has taken the focus with it.
  useLayoutEffect(() => {
    if (document.activeElement === document.body) ref.current?.focus({ preventScroll: true });
  }, []);

  function open(row: Row) {
    setCursorKey(keyOf(row));
    onOpen(row);
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.target !== event.currentTarget) return;
    const step = stepOf(event.key, Math.max(1, rowsInView - 2));
    if (step === undefined) return;
    const index = Math.max(0, Math.min(cursor + step, sorted.length - 1));
    const row = sorted[index];
    if (!row) return;
    event.preventDefault();
    reveal(index);
    if (event.key === 'Enter') open(row);
    else setCursorKey(keyOf(row));
  }

  return (
    <div
      class="table"
      ref={ref}
      role="grid"
      tabIndex={0}
      aria-label={label}
      aria-rowcount={sorted.length + 1}
      aria-activedescendant={`${id}-${cursor}`}
      onScroll={measure}
      onKeyDown={onKeyDown}
    >
      <Heads cells={cells} order={order} onTurn={turn} />
      <div class="rows" role="rowgroup" style={{ height: `${offsets.at(-1)}px` }}>
        {sorted.slice(first, first + size).map((row, offset) => (
          <div
            key={keyOf(row)}
            id={`${id}-${first + offset}`}
            class={first + offset === cursor ? 'row cursor' : 'row'}
            role="row"
            aria-rowindex={first + offset + 2}
            aria-selected={first + offset === found}
            style={{ top: `${offsets[first + offset]}px`, height: `${heightOf(cells, row)}px` }}
            onClick={(event) => isChoice(event) && open(row)}
          >
            <Cells cells={cells} row={row} />
          </div>
        ))}
      </div>
      {sorted.length === 0 && children}
    </div>
  );
}

/** Selecting an address to copy it ends in a click too. */
const isChoice = (event: MouseEvent) => !isSecondClick(event) && getSelection()?.type !== 'Range';

/** A row is as tall as its text needs. */
function heightOf<Row>(cells: Cell<Row>[], row: Row): number {
  let [beside, below] = [1, 0];
  for (const cell of cells) {
    if (cell.isBelow) below += linesIn(cell, row);
    else beside = Math.max(beside, linesIn(cell, row));
  }
  return Math.max((beside + below) * LINE_HEIGHT + ROW_PADDING, TOUCH.matches ? TOUCH_TARGET : 0);
}

/** A row never changes, so it is measured again only when the columns do. */
function useOffsets<Row extends object>(cells: Cell<Row>[], rows: Row[]): number[] {
  const shape = [TOUCH.matches, ...cells.map(({ column, width }) => column.title + width)].join();
  const heights = useMemo(() => new WeakMap<Row, number>(), [shape]);
  return useMemo(() => {
    let end = 0;
    const ends = rows.map((row) => {
      const height = heights.get(row) ?? heightOf(cells, row);
      heights.set(row, height);
      return (end += height);
    });
    return [0, ...ends];
  }, [heights, rows]);
}

function Cells<Row>({ cells, row }: { cells: Cell<Row>[]; row: Row }) {
  return cells.map((cell) => {
    const { title, text, draw = text } = cell.column;
    const looks = looksOf(cell, linesIn(cell, row));
    return (
      <div key={title} role="gridcell" title={text(row) || undefined} {...looks}>
        {text(row) && cell.label}
        {draw(row)}
      </div>
    );
  });
}

interface HeadsProps<Row> {
  cells: Cell<Row>[];
  order: Order<Row> | undefined;
  onTurn: (column: Column<Row>) => void;
}

function Heads<Row>({ cells, order, onTurn }: HeadsProps<Row>) {
  const beside = cells.filter(({ isBelow }) => !isBelow);
  return (
    <div class="row heads" role="row" aria-rowindex={1}>
      {beside.map((cell) => (
        <div
          key={cell.column.title}
          role="columnheader"
          aria-sort={order?.column === cell.column ? order.direction : undefined}
          {...looksOf(cell)}
        >
          <button onClick={() => onTurn(cell.column)}>{cell.column.title}</button>
          {cell.column.remark}
        </div>
      ))}
    </div>
  );
}

function stepOf(key: string, page: number): number | undefined {
  const steps: Record<string, number> = {
    ArrowDown: 1,
    ArrowUp: -1,
    PageDown: page,
    PageUp: -page,
    End: Infinity,
    Home: -Infinity,
    Enter: 0,
  };
  return steps[key];
}

function looksOf<Row>({ column, width, isBelow }: Cell<Row>, lines = 1) {
  const classes = ['cell', column.kind, isBelow && 'below'].filter(Boolean);
  const style = { '--lines': String(lines), width: `${Math.floor(width)}px` };
  return { class: classes.join(' '), style };
}
