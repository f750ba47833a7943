import type { Lifecycle, LifecycleMarks } from '../../config/model/lifecycle.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { pinInLedger } from '../deploy/reach.ts';
import { amend } from '../machine/intents.ts';
import type { MachineLock } from '../machine/lock.ts';
import type { CommandRunner, CommandTarget, Reason } from './commands.ts';

/** A locked machine that enters or leaves service, in a run or for an action such as `-a stop`. */
export interface LifecycleSubject {
  lock: MachineLock;
  clouds: Clouds;
  machine: Machine;
  lifecycle?: Lifecycle;
  /** The names in its files. This is absent if they leave the key out, or are not at hand. */
  loadBalancers?: string[];
  reason: Reason;
  /** These are hidden in output and errors. */
  secrets: string[];
  /** The name under which `cloudctl logs` finds the output of its hooks. */
  logName: string;
  /** Ends a wait, a probe or a hook, which then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Without this, a `run` command is carried out in this process. */
  runOnScheduler?: CommandRunner;
  /** A wait calls this between tries. It throws if the machine is no longer the caller's to bring in. */
  checkWanted?: () => Promise<void>;
  /** This runs `after_ready`, once it is the machine's turn. */
  inTurn?: (work: () => Promise<void>) => Promise<void>;
  /** How many seconds to wait for an address that the cloud has yet to learn. */
  addressTimeout?: number;
}

export function commandTargetOf(subject: LifecycleSubject, lifecycle: Lifecycle): CommandTarget {
  const { lock, clouds, machine, reason, secrets, runOnScheduler } = subject;
  const { driver, prober, backend } = lock;
  const pinned = pinInLedger(lock, machine);
  return {
    store: backend.store,
    driver,
    clouds,
    prober,
    machine,
    lifecycle,
    reason,
    secrets,
    pinned,
    runOnScheduler,
  };
}

/** Sets the mark that tells a run on any store that the machine is out of service, or takes it off. */
export async function markNotReady(
  { lock, machine }: LifecycleSubject,
  notReady: LifecycleMarks['notReady'] | null,
): Promise<void> {
  // No run would ever take the mark off a machine that is not cloudctl's.
  if (!machine.managed) return;
  await amend(lock, machine, 'mark readiness', async (write) =>
    lock.driver.setMarks?.(machine, { notReady }, write),
  );
}
