import type { CloudEvent } from '../../client/types.ts';
import type { MachineJson } from '../api.ts';
import { machineStepOf, textIn, textsIn } from '../session/events.ts';

/** A name can stand for several machines, in different accounts or zones. */
export type MachinesByName = Map<string, MachineJson[]>;

const STATE_AFTER = new Map<string, MachineJson['state']>([
  ['started', 'running'],
  ['rebooted', 'running'],
  ['stopped', 'stopped'],
]);

/** Each driver has salt-cloud's word for it. */
const GONE = ['deleted', 'destroyed'];

/**
 * Applies what an event says for certain. Returns whether it takes a listing to know the rest:
 * an event tells little of a new machine, and names no place for one that went or stopped.
 */
export function applyEvent(machines: MachinesByName, event: CloudEvent): boolean {
  const about = machineStepOf(event);
  if (!about) return /^cloudctl\/run\/[^/]+\/finished$/.test(event.tag);

  const { name, step } = about;
  const namesakes = machines.get(name) ?? [];
  if (step === 'created') {
    const machine = announcedIn(name, event.data);
    if (!machine) return true;
    const listed = namesakes.find(({ location }) => location === machine.location);
    if (!listed) machines.set(name, [...namesakes, machine]);
    // A listing caught it on its way up.
    return listed !== undefined && listed.state !== 'running';
  }

  if (step === 'restored') return true;
  if (step === 'draining' || step === 'ready') {
    const [only] = namesakes;
    if (!only || namesakes.length > 1) return step === 'draining';
    const not_ready = step === 'ready' ? null : (only.not_ready ?? 'drained');
    machines.set(name, [{ ...only, not_ready }]);
    return false;
  }
  const state = STATE_AFTER.get(step);
  if (!state && !GONE.includes(step)) return false;
  const [machine] = namesakes;
  if (!machine || namesakes.length > 1) return true;
  if (!state) {
    machines.delete(name);
    return false;
  }
  machines.set(name, [{ ...machine, state, unknown: { ...machine.unknown, state: undefined } }]);
  // An ephemeral address goes with a stop, and another comes with a start.
  return true;
}

function announcedIn(name: string, data: CloudEvent['data']): MachineJson | undefined {
  const { provider, driver, location, profile, public_ips, private_ips } = data;
  if (typeof provider !== 'string' || typeof driver !== 'string' || typeof location !== 'string') {
    return undefined;
  }
  // On some clouds the event names no alias.
  if (!provider.includes(':')) return undefined;
  return {
    id: '',
    name,
    provider: provider.replace(/:[^:]*$/, ''),
    driver,
    location,
    state: 'running',
    not_ready: null,
    size: '',
    image: null,
    public_ips: textsIn(public_ips),
    private_ips: textsIn(private_ips),
    managed: true,
    profile: textIn(profile),
    map_id: null,
    extra: {},
    unknown: {},
  };
}
