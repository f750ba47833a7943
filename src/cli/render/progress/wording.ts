import { isIPv6 } from 'node:net';
import { failureOf, type MachineWithId } from '../../../app/api/run.ts';
import { groupBy } from '../../../base/collections.ts';
import { MODIFIED_OUTCOMES, outcomeOf } from '../../../base/run-words.ts';
import type { Colour } from '../paint.ts';
import { formatSpan } from '../text.ts';

/** The statuses stand in the order in which counts are given. */
export const STATUS_COLOURS: Record<MachineWithId['status'], Colour> = {
  created: 'green',
  destroyed: 'green',
  existing: 'dim',
  failed: 'red',
  skipped: 'yellow',
  cancelled: 'yellow',
  working: 'cyan',
  waiting: 'dim',
};

const COUNTED = [...MODIFIED_OUTCOMES, ...Object.keys(STATUS_COLOURS)];

/** The machine existed, and the run had nothing to do to it. */
export const isAsFound = ({ status, changes }: MachineWithId): boolean =>
  status === 'existing' && changes.length === 0;

/** Says where a machine stands, in a few words. */
export function stepOf(entry: MachineWithId): string {
  const { status, activity, node, changes } = entry;
  const failure = failureOf(entry);
  if (status === 'waiting' || status === 'working') return activity ?? entry.roll_phase ?? status;
  if (failure) return `${status}: ${failure.message}`;
  if (!node) return outcomeOf(entry);
  let word: string = outcomeOf(entry);
  if (word === 'existing')
    word = `already exists (${node.state}${node.not_ready ? ', not ready' : ''})`;
  if (word === 'updated') word = `updated (${changes.join(', ')})`;
  const all = [...node.public_ips, ...node.private_ips];
  const address = all.find((one) => !isIPv6(one)) ?? all[0];
  return address ? `${word}, ${address}` : word;
}

export function timeOf(entry: MachineWithId, now: number): string {
  const { started_at, finished_at } = entry;
  if (started_at === null || isAsFound(entry)) return '';
  return formatSpan(started_at, finished_at, now);
}

/** Gives a tally such as "2 created, 1 failed". */
export function countsOf(machines: MachineWithId[]): string {
  const byStatus = groupBy<MachineWithId, string>(machines, outcomeOf);
  return COUNTED.filter((status) => byStatus.has(status))
    .map((status) => `${byStatus.get(status)?.length} ${status}`)
    .join(', ');
}

/** Gives the first few names, and how many more there are. */
export function someNames(names: string[], limit = 10): string {
  const shown = names.slice(0, limit).join(', ');
  return names.length > limit ? `${shown} and ${names.length - limit} more` : shown;
}
