import type { Machine, PowerAction } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import type { Timeouts } from '../../drivers/kit/timeouts.ts';
import {
  accessOf,
  carryOut,
  carryOutWithRetries,
  MachineLock,
  readAgain,
  MachineReport,
  runOnHost,
  StepFailure,
  type Clouds,
} from '../../engine/index.ts';
import { incarnationOf } from '../../plan/identity.ts';
import type { Failure, Target } from '../../plan/plan.ts';
import type { Backend } from '../../store/backend.ts';
import { stops } from '../../store/records/ledger.ts';
import { newRunId, untouched } from '../../store/records/runs.ts';
import type { LocatedMachine } from './locate.ts';

const EVENTS = {
  start: ['machine.starting', 'machine.started'],
  stop: ['machine.stopping', 'machine.stopped'],
  reboot: ['machine.rebooting', 'machine.rebooted'],
} as const;

export interface PowerRequest {
  action: PowerAction;
  target: Target;
  /** This is the machine as it was listed. Another that has taken its name since is left alone. */
  machine: Pick<Machine, 'id' | 'incarnation' | 'location'>;
}

/** `run` is the id in its events. No run is stored under it. */
export type PowerOutcome = { run: string } & ({ machine: Machine } | { failure: Failure });

/** Starts, stops or reboots a machine, once no run is working on it. */
export async function switchPower(
  backend: Backend,
  clouds: Clouds,
  request: PowerRequest,
): Promise<PowerOutcome> {
  const { timeouts } = clouds;
  const run = newRunId();
  const whileWaiting = giveUpAfterTimeout(timeouts, 'A run is still working on the machine.');

  try {
    const driver = await clouds.driverFor(request.target);
    const report = new MachineReport(run, request, untouched());
    const options = { backend, driver, timeouts, report, whileWaiting };
    return {
      run,
      machine: await MachineLock.hold(options, (lock) => act(lock, clouds, request)),
    };
  } catch (error) {
    if (error instanceof StepFailure) return { run, failure: error.failure };
    if (!(error instanceof DriverError)) throw error;
    return { run, failure: { kind: error.kind, message: error.message } };
  }
}

export function switchPowerOf(backend: Backend, located: LocatedMachine, action: PowerAction) {
  const { clouds, provider, machine } = located;
  const target = { ...accessOf(provider), name: machine.name };
  return switchPower(backend, clouds, { action, machine, target });
}

/** Bounds the wait for a lease. */
export function giveUpAfterTimeout({ operationMs }: Timeouts, message: string) {
  const deadline = Date.now() + operationMs;
  return async (): Promise<void> => {
    if (Date.now() >= deadline) throw new StepFailure({ kind: 'conflict', message });
  };
}

async function act(
  lock: MachineLock,
  clouds: Clouds,
  { action, machine }: PowerRequest,
): Promise<Machine> {
  const { driver, report, target } = lock;
  const current = await readAgain(lock, machine);
  const { state, location, incarnation } = current;
  const ref = { name: target.name, location };
  if (action === 'reboot' && state !== 'running') {
    throw new StepFailure({ kind: 'conflict', message: `It is ${state}, so it cannot reboot.` });
  }

  const [before, after] = EVENTS[action];
  report.emit(before, ref);
  if (action === 'stop') await recordStop(lock, current);
  // An operation may report a passing fault and yet take effect. A second reboot would do harm.
  const send = action === 'reboot' ? carryOut : carryOutWithRetries;
  await send(lock, {
    holder: {},
    purpose: 'power',
    request: action,
    location: ref.location,
    beforeNewRequest: () => undefined,
    async attempt(write) {
      if (action !== 'reboot' || !driver.shell)
        return driver.power({ ...ref, incarnation }, action, write);
      await write.record();
      const script = { what: 'The reboot', script: driver.shell.rebootScript };
      return runOnHost(lock, clouds, current, script);
    },
  });
  report.emit(after, ref);
  if (action === 'start') lock.saveAlso(stops.delete(lock.key));
  await lock.save();
  return readAgain(lock, machine);
}

/** Comes before the stop is sent, so that no crash leaves a daemon free to undo it. */
export function recordStop(lock: MachineLock, machine: Machine): Promise<void> {
  // An operator's stop outlasts the one that an interrupted update meant to undo.
  lock.record.restart = undefined;
  lock.saveAlso(stops.put(lock.key, { machine: incarnationOf(machine), at: Date.now() }));
  return lock.save();
}
