import type { Backend } from '../../store/backend.ts';
import type { Machine, PowerAction } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { incarnationOf } from '../../plan/identity.ts';
import type { Failure, Target } from '../../plan/plan.ts';
import type { Clouds } from '../../engine/cloud/clouds.ts';
import type { Timeouts } from '../../engine/cloud/timeouts.ts';
import { Custody } from '../../engine/machine/custody.ts';
import { carryOut, carryOutWithRetries } from '../../engine/machine/intents.ts';
import { Report } from '../../engine/machine/report.ts';
import { readAgain } from '../../engine/machine/settle.ts';
import { StepFailure } from '../../engine/machine/stops.ts';
import { newRunId, untouched } from '../../store/records/runs.ts';
import { stops } from '../../store/records/stops.ts';

const EVENTS = {
  start: ['machine.starting', 'machine.started'],
  stop: ['machine.stopping', 'machine.stopped'],
  reboot: ['machine.rebooting', 'machine.rebooted'],
} as const;

export interface PowerRequest {
  action: PowerAction;
  target: Target;
  /** As it was listed. Another machine that has taken its name since is left alone. */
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
    const report = new Report(run, request, untouched());
    const options = { backend, driver, timeouts, report, whileWaiting };
    return {
      run,
      machine: await Custody.hold(options, (custody) => act(custody, clouds, request)),
    };
  } catch (error) {
    if (error instanceof StepFailure) return { run, failure: error.failure };
    if (!(error instanceof DriverError)) throw error;
    return { run, failure: { kind: error.kind, message: error.message } };
  }
}

/** Bounds the wait for a lease. */
export function giveUpAfterTimeout({ operationMs }: Timeouts, message: string) {
  const deadline = Date.now() + operationMs;
  return async (): Promise<void> => {
    if (Date.now() >= deadline) throw new StepFailure({ kind: 'conflict', message });
  };
}

async function act(
  custody: Custody,
  clouds: Clouds,
  { action, machine }: PowerRequest,
): Promise<Machine> {
  const { driver, report, target } = custody;
  const current = await readAgain(custody, machine);
  const { state, location, incarnation } = current;
  const ref = { name: target.name, location };
  if (action === 'reboot' && state !== 'running') {
    throw new StepFailure({ kind: 'conflict', message: `It is ${state}, so it cannot reboot.` });
  }

  const [before, after] = EVENTS[action];
  report.emit(before, ref);
  if (action === 'stop') await recordStop(custody, current);
  // An operation may report a passing fault and yet take effect. A second reboot would do harm.
  const send = action === 'reboot' ? carryOut : carryOutWithRetries;
  await send(custody, {
    holder: {},
    purpose: 'power',
    request: action,
    location: ref.location,
    beforeNewRequest: () => undefined,
    async attempt(write) {
      if (action !== 'reboot' || !driver.shell)
        return driver.power({ ...ref, incarnation }, action, write);
      const { runOnHost } = await import('../../engine/steps/deploy/revisit.ts');
      await write.record();
      const errand = { what: 'The reboot', script: driver.shell.rebootScript };
      return runOnHost(custody, clouds, current, errand);
    },
  });
  report.emit(after, ref);
  if (action === 'start') custody.saveAlso(stops.delete(custody.key));
  await custody.save();
  return readAgain(custody, machine);
}

/** Comes before the stop is sent, so that no crash leaves a daemon free to undo it. */
export function recordStop(custody: Custody, machine: Machine): Promise<void> {
  // An operator's stop outlasts the one that an interrupted update meant to undo.
  custody.record.restart = undefined;
  custody.saveAlso(stops.put(custody.key, { machine: incarnationOf(machine), at: Date.now() }));
  return custody.save();
}
