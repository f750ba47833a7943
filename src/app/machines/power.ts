import { describeParts } from '../../base/plan-words.ts';
import { RefusedError } from '../../base/refused.ts';
import type { Machine, PowerAction } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import type { Timeouts } from '../../drivers/kit/timeouts.ts';
import {
  accessOf,
  carryOut,
  carryOutWithRetries,
  findLifecycle,
  isGated,
  MachineLock,
  MachineReport,
  markRestarting,
  readAgain,
  runOnHost,
  ServiceChange,
  StepFailure,
  withPlace,
  type ActionOptions,
  type Clouds,
} from '../../engine/index.ts';
import { hooksFor } from '../../plan/drain.ts';
import { incarnationOf } from '../../plan/identity.ts';
import type { Failure, Target } from '../../plan/plan.ts';
import type { Backend } from '../../store/backend.ts';
import { stops } from '../../store/records/ledger.ts';
import { newRunId, untouched } from '../../store/records/runs.ts';
import { hooksView, type HooksView } from '../api/plan.ts';
import { recordAction, type ActionRequest } from '../audit/actions.ts';
import type { LocatedMachine } from './locate.ts';

const EVENTS = {
  start: ['machine.starting', 'machine.started'],
  stop: ['machine.stopping', 'machine.stopped'],
  reboot: ['machine.rebooting', 'machine.rebooted'],
} as const;

export type { ActionOptions };

export interface CallOptions extends ActionOptions {
  /** This is `user@host`, or the name of a token. */
  requestedBy: string;
}

export interface PowerOptions extends CallOptions {
  /** The caller agrees to lose the data that `lostOnStop` lists. */
  mayDiscard?: boolean;
}

export interface PowerRequest extends PowerOptions {
  action: PowerAction;
  target: Target;
  /** This is the machine as it was listed. Another that has taken its name since is left alone. */
  machine: Machine;
}

/** `run` is the id in its events, under which it is recorded. `result` is salt-cloud's. */
export type PowerOutcome = { run: string; warnings: string[] } & (
  | { machine: Machine; result: unknown }
  | { failure: Failure }
);

/** Starts, stops or reboots a machine, once no run is working on it. */
export function switchPower(
  backend: Backend,
  clouds: Clouds,
  request: PowerRequest,
): Promise<PowerOutcome> {
  const { configuration } = clouds;
  const { action: kind, requestedBy: caller, machine } = request;
  const { name, mapId, profile } = machine;
  const report = new MachineReport(newRunId(), request, untouched(), configuration);
  const origin = { caller, machine: name, mapId };
  const recorded = {
    kind,
    subject: name,
    profile,
    incarnation: incarnationOf(machine),
    origin,
    report,
  };
  return recordAction(backend, configuration, recorded, () =>
    switchUnderLock(backend, clouds, request, recorded),
  );
}

async function switchUnderLock(
  backend: Backend,
  clouds: Clouds,
  request: PowerRequest,
  { origin, report }: ActionRequest,
): Promise<PowerOutcome> {
  const { timeouts, prober } = clouds;
  const { action, target, signal } = request;
  const whileWaiting = giveUpAfterTimeout(timeouts, 'A run is still working on the machine.');
  const ending = () => ({ run: report.runId, warnings: report.progress.warnings });

  try {
    const driver = await clouds.driverFor(target);
    const options = { backend, driver, prober, timeouts, report, origin, whileWaiting };
    const work = () => MachineLock.hold(options, (lock) => act(lock, clouds, request));
    // A machine that a reboot drains comes back only once it is ready, so its map's budget applies.
    const isRolled = action === 'reboot' && (await isGated(backend.store, clouds, request));
    const place = { ...request, backend, clouds, whileWaiting: () => signal?.throwIfAborted() };
    const machine = await (isRolled ? withPlace(place, work) : work());
    report.reached({ status: 'existing', machine });
    const result = driver.saltStyle?.powerResultOf(action, request.machine, machine) ?? true;
    return { ...ending(), machine, result };
  } catch (error) {
    return { ...ending(), failure: failureOf(error, signal) };
  }
}

/** Throws on an error that is no failure of the machine. */
export function failureOf(error: unknown, interrupt?: AbortSignal): Failure {
  if (error instanceof StepFailure) return error.failure;
  if (error instanceof DriverError) return { kind: error.kind, message: error.message };
  if (error instanceof RefusedError) return { kind: 'conflict', message: error.message };
  if (!interrupt?.aborted || error !== interrupt.reason) throw error;
  return { kind: 'conflict', message: 'The command was interrupted.' };
}

export function switchPowerOf(
  backend: Backend,
  { clouds, provider, machine }: LocatedMachine,
  action: PowerAction,
  options: PowerOptions,
) {
  const target = { ...accessOf(provider), name: machine.name };
  return switchPower(backend, clouds, { ...options, action, machine, target });
}

/** Tells which hooks would run if the machine were stopped or rebooted. It asks no cloud. */
export async function describeHooksOf(
  { store }: Backend,
  { clouds, provider, machine }: Omit<LocatedMachine, 'providers'>,
  { spec, noHooks = false }: ActionOptions,
): Promise<HooksView> {
  const { name } = machine;
  const target = { ...accessOf(provider), name };
  const settings = await findLifecycle(store, clouds, { target, machine, spec });
  return {
    name,
    before_stop: hooksView(hooksFor(machine, settings), settings),
    skips_hooks: noHooks,
  };
}

/** Bounds the wait for a lease. */
export function giveUpAfterTimeout({ operationMs }: Timeouts, message: string) {
  const deadline = performance.now() + operationMs;
  return async (): Promise<void> => {
    if (performance.now() >= deadline) throw new StepFailure({ kind: 'conflict', message });
  };
}

async function act(lock: MachineLock, clouds: Clouds, request: PowerRequest): Promise<Machine> {
  const { action } = request;
  const machine = await readAgain(lock, request.machine);
  if (action === 'reboot' && machine.state !== 'running') {
    const message = `It is ${machine.state}, so it cannot reboot.`;
    throw new StepFailure({ kind: 'conflict', message });
  }
  // A machine that was stopped when it was listed had no data that anybody could agree to lose.
  const isAgreed = request.mayDiscard && request.machine.lostOnStop !== undefined;
  if (action === 'stop' && machine.lostOnStop?.length && !isAgreed) {
    const message = `It was left as it is, because a stop discards the data on its ${describeParts(machine.lostOnStop)}. To agree to that, add discard_local_ssd=true.`;
    throw new StepFailure({ kind: 'conflict', message });
  }
  if (action === 'stop') await lock.driver.checkStop?.(machine);
  const work = () => send(lock, clouds, action, machine);
  // A host that only SSH can reach is never stopped, so it must not be drained for the refusal.
  if (action === 'stop' && lock.driver.shell) await work();
  else await (await ServiceChange.prepare(lock, clouds, { ...request, machine })).around(work);
  return readAgain(lock, machine);
}

async function send(lock: MachineLock, clouds: Clouds, action: PowerAction, current: Machine) {
  const { driver, report, target } = lock;
  const { location, incarnation } = current;
  const ref = { name: target.name, location };
  const [before, after] = EVENTS[action];
  report.emit(before, ref);
  await (action === 'stop' ? recordStop(lock, current) : lock.save());
  // An operation may report a passing fault and yet take effect. A second reboot would do harm.
  const carry = action === 'reboot' ? carryOut : carryOutWithRetries;
  await carry(lock, {
    what: action,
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
}

/** Comes before the stop is sent, so that no crash leaves a daemon free to undo it. */
export async function recordStop(lock: MachineLock, machine: Machine): Promise<void> {
  // An operator's stop outlasts the one that an interrupted update meant to undo.
  if (machine.isRestarting) await markRestarting(lock, machine, null);
  lock.record.restart = undefined;
  lock.saveAlso(stops.put(lock.key, { machine: incarnationOf(machine), at: Date.now() }));
  await lock.save();
}
