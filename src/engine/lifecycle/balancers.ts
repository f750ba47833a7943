/**
 * How a machine joins and leaves its load balancers. Each change is in the machine's marks before it
 * is made, and the cloud is asked who is a member, so that a run on any store can repeat it.
 */
import { isDeepStrictEqual } from 'node:util';
import { sleep } from '../../base/time.ts';
import type { BalancerMarks } from '../../config/model/lifecycle.ts';
import type { Machine, MachineRef } from '../../drivers/contract/driver.ts';
import { DriverError, isFailure } from '../../drivers/contract/errors.ts';
import {
  hasBalancers,
  membershipChanges,
  namesBalancers,
  NO_BALANCERS,
  union,
  type MembershipChanges,
} from '../../plan/balancers.ts';
import { StepFailure } from '../machine/errors.ts';
import { amend } from '../machine/intents.ts';
import type { MachineLock } from '../machine/lock.ts';
import { readAgain } from '../machine/settle.ts';
import type { LifecycleSubject } from './subject.ts';

type Member = Pick<LifecycleSubject, 'lock' | 'machine' | 'loadBalancers'>;

/** Reads the machine's load balancers. One that was given none by cloudctl needs no right to see them. */
export async function membershipsOf(member: Member): Promise<string[]> {
  const { lock, machine } = member;
  try {
    return (await lock.driver.balancers?.membershipsOf(machine)) ?? [];
  } catch (error) {
    if (!isFailure(error, 'denied') || hasBalancers(machine, member)) throw error;
    lock.report.warn(`It may be in a load balancer that could not be read. ${error.message}`);
    return [];
  }
}

/** Takes the machine out of every load balancer, whoever added it, and lets their connections end. */
export async function leaveBalancers(subject: LifecycleSubject): Promise<void> {
  const { lock, machine, reason } = subject;
  const members = await membershipsOf(subject).catch(failWith('It was left alone.'));
  const { joined, left } = machine.balancers ?? NO_BALANCERS;
  if (members.length > 0) await mark(lock, machine, { joined, left: union(left, members) });

  const beganAt = performance.now();
  for (const id of members) {
    await leave(lock, machine, id).catch((error: unknown) => {
      // Only a replacement would cost the machine a membership that somebody else made.
      const isOthers = !joined.includes(id) && !namesBalancers(subject) && reason !== 'replace';
      if (!isOthers || !isFailure(error, 'denied')) {
        return failWith(`It could not leave ${id}, so it was left alone.`)(error);
      }
      lock.report.warn(`It could not leave ${id}. ${error.message}`);
    });
  }
  // An earlier drain may have been cut short while it waited.
  const draining = machine.notReady === 'drained' ? union(left, members) : members;
  if (machine.state === 'running')
    await awaitConnections(subject, draining, performance.now() - beganAt);
}

/** A cloud that held the request to leave for that long has done the waiting itself. */
async function awaitConnections(subject: LifecycleSubject, ids: string[], heldMs: number) {
  const { lock, machine, signal } = subject;
  if (ids.length === 0) return;
  const reading = lock.driver.balancers?.drainSecondsOf?.(ids, machine.location);
  const seconds = await reading?.catch((error: unknown) => {
    if (!isFailure(error, 'denied')) return failWith('It was left alone.')(error);
    lock.report.warn(`Its connections were given no time to end. ${error.message}`);
    return 0;
  });
  if (!seconds || heldMs >= seconds * 1000) return;
  lock.report.working(`draining connections for ${seconds} s`);
  await lock.save();
  await sleep(seconds * 1000, signal);
  signal?.throwIfAborted();
}

/** Puts the machine in the load balancers that its files name or a drain took it from, and in no dropped one. */
export async function joinBalancers(member: Member): Promise<void> {
  const { lock, machine, loadBalancers: names } = member;
  const { balancers } = lock.driver;
  const marks = machine.balancers ?? NO_BALANCERS;
  const mayDrop = names !== undefined && machine.balancers !== undefined;
  if (!balancers || !(mayDrop || namesBalancers(member) || marks.left.length > 0)) return;

  const [members, named] = await Promise.all([
    balancers.membershipsOf(machine),
    names && balancers.resolve(names, machine.location),
  ]).catch(failWith('It has not joined its load balancers.'));
  const changes = membershipChanges(marks, members, named);
  const marked = await mark(lock, machine, { joined: changes.joinedMeanwhile, left: marks.left });
  await applyChanges(member, changes, named ?? []);
  await mark(
    lock,
    marked,
    names?.length === 0 ? null : { joined: changes.joinedAfterwards, left: [] },
  );
}

/** Undoes a drain's part in the load balancers, whatever the files say now. */
export async function rejoinBalancers({ lock, machine }: Member): Promise<void> {
  if (lock.driver.balancers) await joinBalancers({ lock, machine: await readAgain(lock, machine) });
}

/** The machine joins before it leaves, so that it serves throughout, unless the cloud refuses that. */
async function applyChanges(member: Member, changes: MembershipChanges, named: string[]) {
  const { lock, machine } = member;
  let { toLeave } = changes;
  for (const id of changes.toJoin) {
    try {
      await join(lock, machine, id).catch(async (error: unknown) => {
        if (!isFailure(error, 'invalid') || toLeave.length === 0) throw error;
        await joinInPlaceOf(member, id, toLeave);
        toLeave = [];
      });
    } catch (error) {
      // Nothing in the files could correct this, so the machine would stay out of service for good.
      const isLost = !named.includes(id) && isFailure(error, 'not-found', 'invalid');
      if (!isLost) return failWith(`It could not join ${id}.`)(error);
      lock.report.warn(`It was in ${id}, and cannot return to it. ${error.message}`);
    }
  }
  for (const id of toLeave) {
    await leave(lock, machine, id).catch(failWith(`It could not leave ${id}.`));
  }
}

async function joinInPlaceOf({ lock, machine }: Member, id: string, others: string[]) {
  for (const other of others) await leave(lock, machine, other);
  try {
    await join(lock, machine, id);
  } catch (error) {
    if (error instanceof DriverError) for (const other of others) await join(lock, machine, other);
    throw error;
  }
}

/** A load balancer may still list a machine that is gone, and would use its namesake before that is ready. */
export async function leaveStale(lock: MachineLock, ref: MachineRef, names: string[]) {
  const { balancers } = lock.driver;
  if (!balancers) return;
  const named = await balancers.resolve(names, ref.location);
  const stale = (await balancers.membershipsOf(ref)).filter((id) => named.includes(id));
  // A run on another store may have made the machine meanwhile, and brought it into service.
  if (stale.length === 0 || (await lock.driver.find(ref))) return;
  for (const id of stale) await leave(lock, ref, id);
}

async function join(lock: MachineLock, machine: MachineRef, id: string): Promise<void> {
  await change(lock, machine, id, 'join');
  lock.report.emit('machine.joined', { name: machine.name, load_balancer: id });
  lock.report.note(`Joined ${id}.`);
}

async function leave(lock: MachineLock, machine: MachineRef, id: string): Promise<void> {
  await change(lock, machine, id, 'leave');
  lock.report.emit('machine.left', { name: machine.name, load_balancer: id });
  lock.report.note(`Left ${id}.`);
}

function change(lock: MachineLock, machine: MachineRef, id: string, verb: 'join' | 'leave') {
  const { balancers } = lock.driver;
  return amend(lock, machine, `${verb} ${id}`, async (write) =>
    balancers?.[verb](machine, id, write),
  );
}

/** Resolves to the machine with those marks. */
async function mark(lock: MachineLock, machine: Machine, marks: BalancerMarks | null) {
  const sorted = (some?: BalancerMarks | null) =>
    some && [some.joined.toSorted(), some.left.toSorted()];
  if (!isDeepStrictEqual(sorted(machine.balancers), sorted(marks ?? undefined))) {
    await amend(lock, machine, 'mark load balancers', async (write) =>
      lock.driver.setMarks?.(machine, { balancers: marks }, write),
    );
  }
  return { ...machine, balancers: marks ?? undefined };
}

const failWith =
  (outcome: string) =>
  (error: unknown): never => {
    if (!(error instanceof DriverError)) throw error;
    throw new StepFailure({ kind: error.kind, message: `${outcome} ${error.message}` }, error);
  };
