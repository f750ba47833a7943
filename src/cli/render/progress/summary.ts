import {
  describeShortfall,
  machinesOf,
  type MachineWithId,
  type RunView,
} from '../../../app/api/run.ts';
import { groupBy } from '../../../base/collections.ts';
import type { Paint } from '../paint.ts';
import { formatSpan, widest } from '../text.ts';
import { isLeftUntouched, isRolled } from './roll.ts';
import { outcomeOf } from '../../../base/run-words.ts';
import { countsOf, isAsFound, someNames, STATUS_COLOURS, timeOf } from './wording.ts';

interface Column {
  title: string;
  cell(entry: MachineWithId): string;
  /** A window that is too narrow leaves columns out, the highest number first. */
  spare?: number;
}

const GAP = '  ';

const STATUS: Column = {
  title: 'STATUS',
  cell: (entry) => {
    const state = entry.node?.state ?? 'running';
    return state === 'running' ? outcomeOf(entry) : `${outcomeOf(entry)} (${state})`;
  },
};

const COLUMNS: Column[] = [
  { title: 'NAME', cell: ({ id }) => id },
  STATUS,
  { title: 'LOCATION', cell: ({ location }) => location ?? '', spare: 2 },
  { title: 'PUBLIC IP', cell: ({ public_ips }) => public_ips.join(',') },
  { title: 'PRIVATE IP', cell: ({ private_ips }) => private_ips.join(','), spare: 1 },
  { title: 'TIME', cell: (entry) => timeOf(entry, Date.now()), spare: 3 },
];

/** Rows for all that an interrupt cancelled, or that a roll never touched, would bury the few that matter. */
export function tabledOf(machines: MachineWithId[]): MachineWithId[] {
  const begun = machines.filter((entry) => entry.status !== 'cancelled' && !isLeftUntouched(entry));
  return machines.some(isRolled) ? begun.filter((entry) => !isAsFound(entry)) : begun;
}

export function renderTable(machines: MachineWithId[], width: number, paint: Paint): string[] {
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

export function warningsOf(machines: MachineWithId[]): string[] {
  return byMessage(machines, ({ warnings, unused_addresses }) => [
    ...warnings,
    ...unused_addresses.map(
      (address) => `The address ${address} is reserved and unused, and may be billed.`,
    ),
  ]);
}

/**
 * Failures come last, so that the machines skipped for them do not scroll them away. That a roll goes no
 * further after a failure is no error of its own.
 */
export function errorsOf(machines: MachineWithId[]): string[] {
  const hasRollFailed = machines.some(({ roll_phase }) => roll_phase === 'failed');
  const told = hasRollFailed ? machines.filter((entry) => !isLeftUntouched(entry)) : machines;
  const troubled = (['cancelled', 'skipped', 'failed'] as const).flatMap((status) =>
    told.filter((entry) => entry.status === status),
  );
  return byMessage(troubled, (entry) => [describeShortfall(entry)]);
}

export function totalOf(run: RunView): string {
  const played = run.playbooks.map(({ name, status }) => `playbook ${name} ${status}`);
  const parts = [countsOf(machinesOf(run)), ...played].filter(Boolean);
  return `${parts.join(', ')} in ${formatSpan(run.created_at, run.finished_at)}.`;
}

/** A thousand machines with one problem get one line. */
function byMessage(
  machines: MachineWithId[],
  messagesOf: (entry: MachineWithId) => string[],
): string[] {
  const remarks = machines.flatMap((entry) =>
    [...new Set(messagesOf(entry))].map((message) => ({ id: entry.id, message })),
  );
  return [...groupBy(remarks, ({ message }) => message)].map(
    ([message, group]) => `${someNames(group.map(({ id }) => id))}: ${message}`,
  );
}
