import type { MachineJson } from '../api.ts';
import { briefly } from '../ui/format.ts';

const WORKS = {
  create: { state: 'being made', goal: 'be made', noun: 'creation' },
  update: { state: 'being updated', goal: 'be updated', noun: 'update' },
  replace: { state: 'being replaced', goal: 'be replaced', noun: 'replacement' },
  adopt: { state: 'being adopted', goal: 'be adopted', noun: 'adoption' },
  destroy: { state: 'being destroyed', goal: 'be destroyed', noun: 'destroy' },
  start: { state: 'starting', goal: 'start', noun: 'start' },
  stop: { state: 'stopping', goal: 'stop', noun: 'stop' },
  reboot: { state: 'rebooting', goal: 'reboot', noun: 'reboot' },
};

/** A machine that runs and is out of service must not pass for a healthy one. */
export const seenStateOf = ({ state, not_ready }: MachineJson): string =>
  state === 'running' && not_ready ? 'unready' : state;

export function stateOf(machine: MachineJson): string {
  const { work, stale } = machine;
  if (work?.has_begun) return WORKS[work.action].state;
  return stale ? 'stale' : seenStateOf(machine);
}

export function describeWork({ action, has_begun, activity }: NonNullable<MachineJson['work']>) {
  if (!has_begun) return `It waits to ${WORKS[action].goal}.`;
  return `It is ${WORKS[action].state}${activity ? `: ${activity}` : ''}.`;
}

export const describeFailure = ({ action, at, message }: NonNullable<MachineJson['failure']>) =>
  `The ${WORKS[action].noun} failed (${briefly(at)}). ${message}`;

/** Gives in one line what a row's state leaves out. */
export function noteOf(machine: MachineJson): string {
  const { work, failure, stale, state, map_id, found_missing_at } = machine;
  if (failure) return describeFailure(failure).split('\n')[0] ?? '';
  if (found_missing_at && !stale) return `Found missing (${briefly(found_missing_at)}).`;
  if (work?.has_begun) return work.activity ?? '';
  if (stale) return `Last seen ${seenStateOf(machine)} (${briefly(stale.seen_at)}).`;
  if (work) return describeWork(work);
  return state === 'missing' ? `${map_id ? `The map ${map_id}` : 'A map'} lists it.` : '';
}

export function addressesOf(machine: MachineJson, kind: 'public_ips' | 'private_ips'): string {
  return machine[kind].join(', ') || (machine.unknown.addresses ? 'unknown' : '');
}

export const labelsOf = ({ labels }: MachineJson): string[] =>
  Object.entries(labels).map(([key, value]) => `${key}=${value}`);
