/** Stopping a machine in order to change it, such that it is started again whatever happens. */
import { ageOf } from '../../base/clock.ts';
import type { Hardware } from '../../drivers/contract/drift.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { incarnationOf } from '../../plan/identity.ts';
import type { Restart } from '../../store/records/ledger.ts';
import { StepFailure } from '../machine/errors.ts';
import { amend, carryOut, carryOutWithRetries } from '../machine/intents.ts';
import type { MachineLock } from '../machine/lock.ts';
import { readAgain } from '../machine/settle.ts';
import type { StepContext } from './context.ts';

const STARTED = 'started';

/**
 * Stops a machine for an update. Nothing but its mark could tell a run on another store whether the
 * update was cut short, or had ended before somebody stopped the machine on purpose.
 */
export async function stopForUpdate(
  { lock, order }: StepContext,
  machine: Machine,
  hardware?: Hardware,
): Promise<Machine> {
  const isDue = order.marksRestart && machine.state !== 'stopped' && !machine.isRestarting;
  if (isDue) await markRestarting(lock, machine, true);
  return stopForChange(lock, machine, hardware);
}

export function markRestarting(lock: MachineLock, machine: Machine, isRestarting: true | null) {
  return amend(lock, machine, 'mark restarting', async (write) =>
    lock.driver.setMarks?.(machine, { isRestarting }, write),
  );
}

/** Takes on the debt of a start that a run on another store has left. */
export function recallOwedStart({ record }: MachineLock, machine: Machine): void {
  const id = incarnationOf(machine);
  if (machine.isRestarting && record.restart?.machine !== id) record.restart = { machine: id };
}

/**
 * The debt of a start is stored with the request to stop, before that is sent. `hardware` is what
 * the machine goes back to if it does not start after the change. With `isForced`, the machine is not
 * asked to shut down.
 */
export async function stopForChange(
  lock: MachineLock,
  machine: Machine,
  hardware?: Hardware,
  { isForced = false } = {},
): Promise<Machine> {
  const { record, report, driver } = lock;
  const { name, location, incarnation } = machine;
  const id = incarnationOf(machine);
  const restart: Restart = record.restart?.machine === id ? record.restart : { machine: id };
  if (hardware) {
    // A machine that an earlier change has left stopped has never run with what that gave it.
    restart.hardware =
      machine.state === 'stopped' ? { ...hardware, ...restart.hardware } : hardware;
  }
  if (machine.state === 'stopped' && !restart.intent) return machine;

  let isAnnounced = restart.intent !== undefined;
  report.working('stopping');
  await carryOutWithRetries(lock, {
    what: 'stop',
    holder: restart,
    purpose: 'power',
    request: 'stop',
    location,
    beforeNewRequest() {
      record.restart = restart;
      if (!isAnnounced) report.emit('machine.stopping', { name });
      isAnnounced = true;
    },
    attempt: (write) =>
      driver.drift?.shutDown && !isForced
        ? driver.drift.shutDown(machine, write)
        : driver.power({ name, location, incarnation }, 'stop', write),
  });
  report.emit('machine.stopped', { name });
  report.note('Stopped, to be changed.');
  return readAgain(lock, machine);
}

/**
 * Starts the machine if a run has stopped it and not started it again. If it starts only with its
 * old hardware, that fails the run which found this out, and is a warning in any other.
 */
export async function startIfOwed(lock: MachineLock, machine: Machine): Promise<Machine> {
  const { record, report } = lock;
  recallOwedStart(lock, machine);
  const { restart } = record;
  if (restart?.machine !== incarnationOf(machine)) {
    record.restart = undefined;
    return machine;
  }
  let started: Machine;
  try {
    const settled = await settleStop(lock, machine);
    if (settled.state !== 'running') await checkNoAddressTaken(lock, settled);
    started = settled.state === 'running' ? settled : await startOrGoBack(lock, settled, restart);
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    const message = `It was stopped for a change, and could not be started again. The next run of its map tries once more. ${error.message}`;
    throw new StepFailure({ kind: error.kind, message }, error);
  }
  if (started.isRestarting) {
    await markRestarting(lock, started, null);
    started = await readAgain(lock, started);
  }
  record.restart = undefined;

  const { failedStart, hardware = {} } = restart;
  if (!failedStart) return started;
  const message = `It did not start after the change, so it was put back to ${describe(hardware)}, and is running again. ${failedStart.message}`;
  if (failedStart.run === report.runId) throw new StepFailure({ kind: failedStart.kind, message });
  report.warn(message);
  return started;
}

/** Some clouds would start a machine with an IP that it has given up to another. */
async function checkNoAddressTaken({ record, driver }: MachineLock, machine: Machine) {
  const { vacatedFor } = record;
  if (!vacatedFor) return;
  const ipsOf = ({ publicIps, privateIps }: Machine) => [...publicIps, ...privateIps];
  const isTaker = ({ name }: Machine) => vacatedFor.includes(name);
  const { machines } = await driver.list({ needsAddresses: isTaker });
  for (const taker of machines.filter(isTaker)) {
    const ip = ipsOf(taker).find((one) => ipsOf(machine).includes(one));
    if (!ip) continue;
    const message = `It stays stopped, because ${taker.name} has taken its address ${ip}. It starts once a run with --update or --replace has given either of them another.`;
    throw new StepFailure({ kind: 'conflict', message });
  }
}

async function startOrGoBack(
  lock: MachineLock,
  machine: Machine,
  restart: Restart,
): Promise<Machine> {
  const { hardware = {} } = restart;
  if (!restart.failedStart) {
    try {
      return await start(lock, machine);
    } catch (error) {
      const hasWayBack = Object.keys(hardware).length > 0;
      if (!(error instanceof DriverError) || error.kind === 'credential' || !hasWayBack)
        throw error;
      // An operation may report a fault and yet take effect.
      const now = await readAgain(lock, machine);
      if (now.state === 'running') return announceStart(lock, now);
      restart.failedStart = { run: lock.report.runId, kind: error.kind, message: error.message };
    }
  }

  const { kind, message } = restart.failedStart;
  let outcome = `It could not be put back to ${describe(hardware)}.`;
  try {
    lock.report.working('going back');
    await amend(lock, machine, 'update hardware back', async (write) =>
      lock.driver.drift?.restoreHardware?.(machine, hardware, write),
    );
    lock.report.note(`Put back to ${describe(hardware)}.`);
    outcome = `It was put back to ${describe(hardware)}, and did not start with that either.`;
    return await start(lock, machine);
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    // The next run first tries the machine as it is, in case that has become possible.
    restart.failedStart = undefined;
    const causes = new Set([message, outcome, error.message]);
    throw new DriverError(kind, [...causes].join(' '));
  }
}

const describe = (hardware: Hardware): string =>
  Object.entries(hardware)
    .map(([key, value]) => (value === null ? `the default ${key}` : `${key} ${value}`))
    .join(' and ');

/** A stop that may still be under way would undo the start, so it is first seen to its end. */
async function settleStop(lock: MachineLock, machine: Machine): Promise<Machine> {
  const intent = lock.record.restart?.intent;
  if (!intent || ageOf(intent.sentAt) > lock.timeouts.operationMs) return machine;
  try {
    return await stopForChange(lock, machine);
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    return readAgain(lock, machine);
  }
}

export async function start(lock: MachineLock, machine: Machine): Promise<Machine> {
  const { report, driver } = lock;
  const { name, location, incarnation } = machine;
  report.working('starting');
  report.emit('machine.starting', { name });
  await carryOutWithRetries(lock, {
    what: 'start',
    holder: {},
    purpose: 'power',
    request: 'start',
    location,
    beforeNewRequest: () => undefined,
    attempt: (write) => driver.power({ name, location, incarnation }, 'start', write),
  });

  const started = await readAgain(lock, machine);
  if (started.state !== 'running') {
    // Whatever has stopped it now, such as a second preemption, is news to the reconciler.
    report.changed([STARTED]);
    throw new DriverError('conflict', `It was started, but it is ${started.state}.`);
  }
  return announceStart(lock, started);
}

/** Leaves a machine that is not running as it is. A fault is not retried, since it may have taken effect. */
export async function reboot(lock: MachineLock, machine: Machine): Promise<Machine> {
  const { report, driver } = lock;
  const { name, location, incarnation, state } = machine;
  if (state !== 'running') return machine;
  report.working('rebooting');
  report.emit('machine.rebooting', { name });
  await carryOut(lock, {
    what: 'reboot',
    holder: {},
    purpose: 'power',
    request: 'reboot',
    location,
    beforeNewRequest: () => undefined,
    attempt: (write) => driver.power({ name, location, incarnation }, 'reboot', write),
  });
  report.emit('machine.rebooted', { name });
  report.note('Rebooted.');
  report.changed([STARTED]);
  return readAgain(lock, machine);
}

function announceStart({ report }: MachineLock, machine: Machine): Machine {
  report.emit('machine.started', { name: machine.name });
  report.note('Started.');
  report.changed([STARTED]);
  return machine;
}

/**
 * Starts the machine after a change that failed. That failure is the one to report, so another is
 * only a warning.
 */
export async function startAfterFailure(lock: MachineLock, machine: Machine): Promise<void> {
  if (!lock.record.restart) return;
  try {
    await startIfOwed(lock, await readAgain(lock, machine));
  } catch (error) {
    if (!(error instanceof DriverError || error instanceof StepFailure)) throw error;
    lock.report.warn(error.message);
  }
}
