import type { Column } from './columns.ts';
import { useParameter } from './route.ts';

const { compare } = new Intl.Collator('en', { numeric: true });

export interface Order<Row> {
  column: Column<Row>;
  direction: 'ascending' | 'descending';
}

const nameOf = ({ title }: { title: string }) => title.toLowerCase().replaceAll(' ', '-');

/** The URL has the order as `sort=name` or `sort=-name`. A third turn of a column ends it. */
export function useOrder<Row>(columns: Column<Row>[]) {
  const [sort, setSort] = useParameter('sort');
  const column = columns.find((one) => nameOf(one) === sort.replace(/^-/, ''));
  const direction = sort.startsWith('-') ? 'descending' : 'ascending';
  const order: Order<Row> | undefined = column && { column, direction };
  function turn(turned: Column<Row>) {
    const name = nameOf(turned);
    if (sort === name) setSort(`-${name}`);
    else setSort(sort === `-${name}` ? '' : name);
  }
  return { sort, order, turn };
}

export function inOrder<Row>(rows: Row[], order: Order<Row> | undefined): Row[] {
  if (!order) return rows;
  const { text, sortKey = text } = order.column;
  const sign = order.direction === 'ascending' ? 1 : -1;
  return rows
    .map((row) => ({ row, key: sortKey(row) }))
    .sort((a, b) => sign * compare(a.key, b.key))
    .map(({ row }) => row);
}
