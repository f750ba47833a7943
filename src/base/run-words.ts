/** The command line, the dashboard and a run's summary use these words for what a run has done. */

/** These are told of as runs. A `call` is a function, or an action that a driver adds. */
export const ACTION_KINDS = ['start', 'stop', 'reboot', 'call'] as const;

/** So are these changes of a reconciled map, as runs of no machine. */
export const SWITCH_KINDS = ['pause', 'resume'] as const;
export type SwitchKind = (typeof SWITCH_KINDS)[number];

interface Ended<Status> {
  status: Status;
  replaced?: boolean;
  changes?: string[];
}

/** A machine that existed has these among its changes, beside the fields that were updated. */
const NAMED_CHANGES = [
  'adopted',
  'restored',
  'started',
  'stopped',
  'rebooted',
  'called',
  'ready',
] as const;

export const MODIFIED_OUTCOMES = ['replaced', 'updated', ...NAMED_CHANGES] as const;

export type Outcome<Status> = Status | (typeof MODIFIED_OUTCOMES)[number];

/** Gives a machine's status, or a word that says better what was done to it. */
export function outcomeOf<Status extends string>(machine: Ended<Status>): Outcome<Status> {
  const { status, replaced, changes = [] } = machine;
  if (status === 'created' && replaced) return 'replaced';
  if (status !== 'existing' || changes.length === 0) return status;
  return NAMED_CHANGES.find((word) => changes.includes(word)) ?? 'updated';
}
