import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { isSecondClick } from './button.tsx';
import { useLayout, type Column, type Layout } from './columns.ts';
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
  const { cells, lines } = useLayout(columns, rows, useSize(ref).width);
  const rowHeight = Math.max(lines * LINE_HEIGHT + ROW_PADDING, TOUCH.matches ? TOUCH_TARGET : 0);
  const { first, size, rowsInView, measure, reveal } = useWindow(ref, {
    rows: sorted,
    keyOf,
    selection: JSON.stringify([filters, sort]),
    rowHeight,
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
    const step = stepOf(event.key, rowsInView - 2);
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
      <div class="rows" role="rowgroup" style={{ height: `${sorted.length * rowHeight}px` }}>
        {sorted.slice(first, first + size).map((row, offset) => (
          <div
            key={keyOf(row)}
            id={`${id}-${first + offset}`}
            class={first + offset === cursor ? 'row cursor' : 'row'}
            role="row"
            aria-rowindex={first + offset + 2}
            aria-selected={first + offset === found}
            style={{ top: `${(first + offset) * rowHeight}px`, height: `${rowHeight}px` }}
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

type Cell<Row> = Layout<Row>['cells'][number];

function Cells<Row>({ cells, row }: { cells: Cell<Row>[]; row: Row }) {
  return cells.map((cell) => {
    const { title, text, draw = text } = cell.column;
    return (
      <div key={title} role="gridcell" title={text(row) || undefined} {...looksOf(cell)}>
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
  const beside = cells.filter(({ width }) => width !== undefined);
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

function looksOf<Row>({ column, width, lines }: Cell<Row>) {
  const classes = ['cell', column.kind, width === undefined && 'below'].filter(Boolean);
  const style = { '--lines': String(lines), width: width && `${Math.floor(width)}px` };
  return { class: classes.join(' '), style };
}
