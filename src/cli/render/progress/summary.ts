import { groupBy } from '../../../base/collections.ts';
import { causeOf, type Run, type RunMachine } from '../../../store/records/run-state.ts';
import type { Paint } from '../paint.ts';
import { formatDuration, widest } from '../text.ts';
import { countsOf, outcomeOf, someNames, STATUS_COLOURS, timeOf } from './wording.ts';

interface Column {
  title: string;
  cell(entry: RunMachine): string;
  /** Left out of a window that is too narrow, the highest number first. */
  spare?: number;
}

const GAP = '  ';

const STATUS: Column = {
  title: 'STATUS',
  cell: (entry) => {
    const state = entry.machine?.state ?? 'running';
    return state === 'running' ? outcomeOf(entry) : `${outcomeOf(entry)} (${state})`;
  },
};

const COLUMNS: Column[] = [
  { title: 'NAME', cell: ({ id }) => id },
  STATUS,
  { title: 'LOCATION', cell: ({ machine }) => machine?.location ?? '', spare: 2 },
  { title: 'PUBLIC IP', cell: ({ machine }) => machine?.publicIps.join(',') ?? '' },
  { title: 'PRIVATE IP', cell: ({ machine }) => machine?.privateIps.join(',') ?? '', spare: 1 },
  { title: 'TIME', cell: (entry) => timeOf(entry, Date.now()), spare: 3 },
];

export function renderTable(machines: RunMachine[], width: number, paint: Paint): string[] {
  let columns = COLUMNS.flatMap((column) => {
    const cellWidth = widest(machines.map((entry) => column.cell(entry)));
    return cellWidth === 0 ? [] : { column, size: Math.max(cellWidth, column.title.length) };
  });
  for (const spare of [3, 2, 1]) {
    const needed = columns.reduce((sum, { size }) => sum + size + GAP.length, -GAP.length);
    if (needed > width) columns = columns.filter(({ column }) => column.spare !== spare);
  }

  const line = (textOf: (column: Column) => string, paintStatus: (text: string) => string) => {
    const cells = columns.map(({ column, size }) => {
      const text = textOf(column);
      return (column === STATUS ? paintStatus(text) : text) + ' '.repeat(size - text.length);
    });
    return cells.join(GAP).trimEnd();
  };
  const titles = line(({ title }) => title, String);
  const rows = machines.map((entry) =>
    line(
      (column) => column.cell(entry),
      (text) => paint(STATUS_COLOURS[entry.status], text),
    ),
  );
  return [paint('bold', titles), ...rows];
}

export function warningsOf({ machines }: Run): string[] {
  return byMessage(machines, ({ warnings, unusedAddresses }) => [
    ...warnings,
    ...unusedAddresses.map(
      (address) => `The address ${address} is reserved and unused, and may be billed.`,
    ),
  ]);
}

/** Failures come last, so that the machines skipped for them do not scroll them away. */
export function errorsOf({ machines }: Run): string[] {
  const troubled = (['cancelled', 'skipped', 'failed'] as const).flatMap((status) =>
    machines.filter((entry) => entry.status === status),
  );
  return byMessage(troubled, (entry) => [causeOf(entry)]);
}

export function totalOf({ machines, playbooks, createdAt, finishedAt = Date.now() }: Run): string {
  const played = playbooks.map(({ name, status }) => `playbook ${name} ${status}`);
  const parts = [countsOf(machines), ...played].filter(Boolean);
  return `${parts.join(', ')} in ${formatDuration(finishedAt - createdAt)}.`;
}

/** A thousand machines with one problem get one line. */
function byMessage(machines: RunMachine[], messagesOf: (entry: RunMachine) => string[]): string[] {
  const remarks = machines.flatMap((entry) =>
    [...new Set(messagesOf(entry))].map((message) => ({ id: entry.id, message })),
  );
  return [...groupBy(remarks, ({ message }) => message)].map(
    ([message, group]) => `${someNames(group.map(({ id }) => id))}: ${message}`,
  );
}
