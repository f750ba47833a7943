import { useLayoutEffect, useRef, useState } from 'preact/hooks';

const SPARE_ROWS = 8;

type TableRef = { current: HTMLElement | null };

interface Rows<Row> {
  rows: Row[];
  keyOf: (row: Row) => string;
  /** A change starts at the top. */
  selection: string;
  /** The height is in pixels. */
  rowHeight: number;
  /** Rows that come and go above the reader do not move those in view. */
  isAnchored: boolean;
}

/** The room inside the element, in pixels. */
export function useSize(ref: TableRef) {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return undefined;
    const measure = () => setSize({ width: element.clientWidth, height: element.clientHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => observer.disconnect();
  }, []);
  return size;
}

/** Which rows of a scrolling table to draw. */
export function useWindow<Row>(ref: TableRef, shown: Rows<Row>) {
  const { rows, keyOf, selection, rowHeight, isAnchored } = shown;
  const { height } = useSize(ref);
  const rowsInView = Math.ceil(height / rowHeight);
  const [top, setTop] = useState(0);
  const before = useRef(rows);

  function measure() {
    setTop(Math.floor((ref.current?.scrollTop ?? 0) / rowHeight));
  }

  function reveal(index: number) {
    const table = ref.current;
    if (!table) return;
    const least = table.scrollHeight - (rows.length - index - 1) * rowHeight - table.clientHeight;
    table.scrollTop = Math.min(Math.max(table.scrollTop, least), index * rowHeight);
  }

  // The same row stays at the top when all rows grow by a line.
  useLayoutEffect(() => ref.current?.scrollTo(0, top * rowHeight), [rowHeight]);

  useLayoutEffect(() => {
    const anchor = isAnchored && top > 0 ? before.current[top] : undefined;
    before.current = rows;
    if (!anchor) return;
    const key = keyOf(anchor);
    const index = rows.findIndex((row) => keyOf(row) === key);
    if (index < 0 || index === top) return;
    ref.current?.scrollBy(0, (index - top) * rowHeight);
    measure();
  }, [rows]);

  useLayoutEffect(() => {
    ref.current?.scrollTo(0, 0);
    measure();
  }, [selection]);

  const size = rowsInView + 2 * SPARE_ROWS;
  const first = Math.max(0, Math.min(top - SPARE_ROWS, rows.length - size));
  return { first, size, rowsInView, measure, reveal };
}
