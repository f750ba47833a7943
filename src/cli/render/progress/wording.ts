import { isIPv6 } from 'node:net';
import { groupBy } from '../../../base/collections.ts';
import type { MachineStatus, RunMachine } from '../../../store/records/run-state.ts';
import type { Colour } from '../paint.ts';
import { formatDuration } from '../text.ts';

/** In the order in which counts are given. */
export const STATUS_COLOURS: Record<MachineStatus, Colour> = {
  created: 'green',
  destroyed: 'green',
  existing: 'dim',
  failed: 'red',
  skipped: 'yellow',
  cancelled: 'yellow',
  working: 'cyan',
  waiting: 'dim',
};

const COUNTED = [
  'replaced',
  'updated',
  'adopted',
  'restored',
  'started',
  ...Object.keys(STATUS_COLOURS),
];

/** Its status, or a word that says better what was done to it. */
export function outcomeOf({ status, replaced, changes }: RunMachine): string {
  if (status === 'created' && replaced) return 'replaced';
  if (status !== 'existing' || !changes) return status;
  return ['adopted', 'restored', 'started'].find((word) => changes.includes(word)) ?? 'updated';
}

/** Where a machine stands, in a few words. */
export function stepOf(entry: RunMachine): string {
  const { status, activity, failure, machine, changes = [] } = entry;
  if (status === 'waiting' || status === 'working') return activity ?? status;
  if (failure) return `${status}: ${failure.message}`;
  if (!machine) return status;
  let word = outcomeOf(entry);
  if (word === 'existing') word = `already exists (${machine.state})`;
  if (word === 'updated') word = `updated (${changes.join(', ')})`;
  const all = [...machine.publicIps, ...machine.privateIps];
  const address = all.find((one) => !isIPv6(one)) ?? all[0];
  return address ? `${word}, ${address}` : word;
}

export function timeOf({ startedAt, endedAt, status, changes }: RunMachine, now: number): string {
  if (startedAt === undefined || (status === 'existing' && !changes)) return '';
  return formatDuration((endedAt ?? now) - startedAt);
}

/** Such as "2 created, 1 failed". */
export function countsOf(machines: RunMachine[]): string {
  const byStatus = groupBy(machines, outcomeOf);
  return COUNTED.filter((status) => byStatus.has(status))
    .map((status) => `${byStatus.get(status)?.length} ${status}`)
    .join(', ');
}

/** The first few names, and how many more there are. */
export function someNames(names: string[], limit = 10): string {
  const shown = names.slice(0, limit).join(', ');
  return names.length > limit ? `${shown} and ${names.length - limit} more` : shown;
}
