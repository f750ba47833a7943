import type { CloudEvent, RunMachine } from '../../client/types.ts';
import { textIn, textsIn, timeOf } from '../session/events.ts';

type News = Partial<RunMachine> & { note?: string };

/** Only a reading tells how far a machine had come when it was skipped or cancelled. */
const PHASES_AT_END: Partial<Record<RunMachine['status'], RunMachine['roll_phase']>> = {
  created: 'done',
  existing: 'done',
  destroyed: 'done',
  failed: 'failed',
};

/**
 * Applies an event of its run to a machine. An event that the machine reflects already adds no
 * step.
 */
export function advance(machine: RunMachine, step: string, event: CloudEvent): RunMachine {
  const time = timeOf(event);
  const { note, ...news } = newsOf(machine, step, event);
  const isNoted = (machine.log.at(-1)?.time ?? '') >= time;
  if (!note || isNoted) return { ...machine, ...news };
  const entry = { time, message: note, location: textIn(event.data.location), error_kind: null };
  return { ...machine, ...news, log: [...machine.log, entry] };
}

function newsOf(machine: RunMachine, step: string, event: CloudEvent): News {
  const { data } = event;
  const time = timeOf(event);
  const location = textIn(data.location);
  const working = (activity: string, phase: RunMachine['roll_phase'] = 'changing'): News => ({
    status: 'working',
    activity,
    roll_phase: machine.roll_phase && phase,
    started_at: machine.started_at ?? time,
  });
  const ended = (status: RunMachine['status']): News => ({
    status,
    activity: null,
    roll_phase: machine.roll_phase && (PHASES_AT_END[status] ?? machine.roll_phase),
    finished_at: time,
  });

  switch (step) {
    case 'requesting':
      return { ...working('creating'), note: 'Requested.' };
    case 'deploying':
      return { ...working('deploying'), note: 'Deploying.' };
    case 'draining':
      return working(step, step);
    case 'stopping':
    case 'starting':
      return working(step);
    case 'deleting':
    case 'destroying':
      return working('destroying');
    case 'deleted':
    case 'destroyed': {
      const news = machine.action === 'destroy' ? ended('destroyed') : { replaced: true };
      return { ...news, note: 'Destroyed.' };
    }
    case 'ready':
      return { ready_at: time };
    case 'updated':
      return { changes: textsIn(data.changes) };
    case 'existing':
      return { ...ended('existing'), location };
    case 'created': {
      const ips = { public_ips: textsIn(data.public_ips), private_ips: textsIn(data.private_ips) };
      return { ...ended('created'), ...ips, location, note: 'Created.' };
    }
    case 'failed': {
      const error = { kind: textIn(data.kind) ?? '', message: textIn(data.error) ?? '' };
      return { ...ended(error.kind === 'dependency' ? 'skipped' : 'failed'), error };
    }
    case 'cancelled':
      return { ...ended(step), error: { kind: step, message: textIn(data.reason) ?? '' } };
    default:
      return {};
  }
}
