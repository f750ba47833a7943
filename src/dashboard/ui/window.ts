import { useLayoutEffect, useRef, useState } from 'preact/hooks';

const SPARE_ROWS = 8;
/** No row is lower than this many pixels. */
const LEAST_ROW = 32;

type TableRef = { current: HTMLElement | null };

interface Rows<Row> {
  rows: Row[];
  keyOf: (row: Row) => string;
  /** A change starts at the top. */
  selection: string;
  /** Each row begins at its offset, in pixels, and the last offset is where they all end. */
  offsets: number[];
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
  const { rows, keyOf, selection, offsets, isAnchored } = shown;
  const { height } = useSize(ref);
  const offsetOf = (index: number) => offsets[Math.min(index, rows.length)] ?? 0;
  const indexAt = (y: number) =>
    Math.max(
      0,
      offsets.findLastIndex((offset) => offset <= y),
    );
  const [top, setTop] = useState(0);
  const before = useRef({ rows, offsets });

  function measure() {
    setTop(indexAt(ref.current?.scrollTop ?? 0));
  }

  function reveal(index: number) {
    const table = ref.current;
    if (!table) return;
    const under = offsetOf(rows.length) - offsetOf(index + 1);
    const least = table.scrollHeight - under - table.clientHeight;
    table.scrollTop = Math.min(Math.max(table.scrollTop, least), offsetOf(index));
  }

  // The same row stays at the top when those above it come, go or grow.
  useLayoutEffect(() => {
    const [anchor, was = 0] = [before.current.rows[top], before.current.offsets[top]];
    before.current = { rows, offsets };
    if (!anchor || top === 0) return;
    const key = keyOf(anchor);
    const index = isAnchored ? rows.findIndex((row) => keyOf(row) === key) : top;
    if (index < 0 || offsetOf(index) === was) return;
    ref.current?.scrollBy(0, offsetOf(index) - was);
    measure();
  }, [rows, offsets]);

  useLayoutEffect(() => {
    ref.current?.scrollTo(0, 0);
    measure();
  }, [selection]);

  const size = Math.ceil(height / LEAST_ROW) + 2 * SPARE_ROWS;
  const rowsInView = indexAt(offsetOf(top) + height) - top + 1;
  const first = Math.max(0, Math.min(top - SPARE_ROWS, rows.length - size));
  return { first, size, rowsInView, measure, reveal };
}
