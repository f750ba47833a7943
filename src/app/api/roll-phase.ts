import { hasEnded, hasSucceeded, type StoredMachine } from '../../store/records/run-state.ts';

/** How far a roll has come with one of its machines. The words are public. */
export const ROLL_PHASES = [
  'done',
  'failed',
  /** The run was cancelled or gave way after it had begun to change the machine. */
  'unfinished',
  'draining',
  'changing',
  /** It has been changed, and waits for playbooks, its probe or `after_ready`. */
  'unready',
  'untouched',
] as const;

export type RollPhase = (typeof ROLL_PHASES)[number];

/** Returns null for a machine that the run was not to take out of service. */
export function rollPhaseOf(machine: Omit<StoredMachine, 'goal'>): RollPhase | null {
  const { isRolled, status, activity, replaced, attempted, changes, isOwedService } = machine;
  if (!isRolled) return null;
  if (hasSucceeded(machine)) return 'done';
  if (status === 'failed') return 'failed';

  const isChanged = Boolean(replaced || attempted || changes || machine.isGone || machine.unready);
  if (hasEnded(machine)) return isChanged || isOwedService ? 'unfinished' : 'untouched';
  if (activity?.startsWith('draining')) return 'draining';
  if (machine.unready) return 'unready';
  const isAtWork = status === 'working' && activity !== 'preparing';
  return isChanged || isOwedService || isAtWork ? 'changing' : 'untouched';
}
