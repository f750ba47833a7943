/** How every page speaks of a run and its machines. */
import { capitalized } from '../../base/wording.ts';
import { outcomeOf as resultOf } from '../../base/run-words.ts';
import type { RunMachine } from '../../client/types.ts';
import type { RunSummaryJson } from '../api.ts';
import { count, figure } from '../ui/format.ts';
import { byUrgency, Status } from '../ui/status.tsx';

export function titleOf({ action, mends, subject, map_id }: RunSummaryJson): string {
  if (subject.startsWith('retry of ')) return capitalized(subject);
  // A name may come with its provider and its id, as the dashboard's own Destroy gives it.
  if (subject.startsWith('names ')) {
    return capitalized(action) + subject.slice('names'.length).replaceAll(/\S+\//g, '');
  }
  const verb = mends && action === 'create' ? 'Modify' : capitalized(action);
  return `${verb} ${subject === 'posted map' && map_id ? `${subject} ${map_id}` : subject}`;
}

export const addressCount = (number: number): string =>
  `${figure(number)} address${number === 1 ? '' : 'es'}`;

export function countsOf(run: RunSummaryJson): string {
  const { counts, outcomes, machine_count, unused_address_count: unused } = run;
  // A modification that an earlier release stored has no outcomes, and its counts would mislead.
  const isMisleading = run.mends && !run.options && run.status === 'succeeded';
  const parts = Object.entries(outcomes ?? (isMisleading ? {} : (counts ?? {})))
    .sort(([a], [b]) => byUrgency(a, b))
    .map(([word, number]) => `${figure(number)} ${word}`);
  const machines = parts.join(', ') || count(machine_count, 'machine');
  return unused ? `${machines}; ${addressCount(unused)} left reserved` : machines;
}

/** A machine that a roll has yet to finish, or has left out, shows its phase. */
export function outcomeOf(machine: RunMachine): string {
  const { status, roll_phase } = machine;
  const isOpen = status === 'waiting' || status === 'working' || status === 'skipped';
  return roll_phase && isOpen ? roll_phase : resultOf(machine);
}

export function RunStatus({ run: { status, abandoned } }: { run: RunSummaryJson }) {
  if (abandoned) return <Status value="abandoned" />;
  // A running machine is where it should be, but a running run is still on its way.
  return <Status value={status} tone={status === 'running' ? 'busy' : undefined} />;
}
