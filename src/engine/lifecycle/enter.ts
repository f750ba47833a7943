/** How a machine enters service. */
import type { Machine } from '../../drivers/contract/driver.ts';
import { joinBalancers } from './balancers.ts';
import { runHooks } from './hooks.ts';
import { commandTargetOf, markNotReady, type LifecycleSubject } from './subject.ts';
import { waitForAddresses, waitUntilReady } from './wait.ts';

/**
 * Resolves to the machine in service. Its mark comes off last, so that a run on any store repeats
 * whatever did not end.
 */
export async function enterService(given: LifecycleSubject): Promise<Machine> {
  const machine = await whenReady(given);
  const subject = { ...given, machine };
  const { lock, lifecycle, logName, signal, inTurn = (work) => work() } = subject;
  if (given.machine.notReady && !machine.notReady) {
    lock.report.note('Another run has brought it into service.');
    return machine;
  }

  // A machine whose change has failed returns to where it was, whatever the files say now.
  const isRestored = subject.reason === 'restore' && machine.notReady !== 'new';
  await joinBalancers(isRestored ? { lock, machine } : subject);
  if (lifecycle?.afterReady.length) {
    await lock.save();
    await inTurn(() =>
      runHooks(lock, commandTargetOf(subject, lifecycle), {
        key: 'after_ready',
        hooks: lifecycle.afterReady,
        consequence: 'It does not count as ready yet: the same command tries again.',
        logName,
        signal,
      }),
    );
  }
  await markNotReady(subject, null);
  lock.report.ready(machine);
  return { ...machine, notReady: undefined };
}

/** A command that is given no address may do harm, while any other probe just fails until it has one. */
async function whenReady(subject: LifecycleSubject): Promise<Machine> {
  const { lifecycle } = subject;
  if (!lifecycle) return subject.machine;
  const { ready, afterReady } = lifecycle;
  const probesFirst = ready !== undefined && ready.check.kind !== 'run';

  let { machine } = subject;
  if (probesFirst) machine = await waitUntilReady(subject, lifecycle, ready);
  if (afterReady.length > 0 || (ready && !probesFirst)) {
    machine = await waitForAddresses({ ...subject, machine });
  }
  const isEntered = subject.machine.notReady && !machine.notReady;
  if (!ready || probesFirst || isEntered) return machine;
  return waitUntilReady({ ...subject, machine }, lifecycle, ready);
}
