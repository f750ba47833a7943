/** The end of the instance step: what is checked and reported once the machine is there. */
import { Backoff } from '../../base/time.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { awaitsDeploy } from '../../plan/create.ts';
import { incarnationOf, trackOf } from '../../plan/identity.ts';
import { twinFailure } from '../../plan/knowledge.ts';
import { StepFailure } from '../machine/errors.ts';
import { whenSettled } from '../machine/intents.ts';
import { sweep } from '../machine/leftovers.ts';
import { markBalanced } from './balancers.ts';
import type { SpecContext, StepResult } from './context.ts';
import { keepHooksCurrent } from './drain.ts';
import { markFoundKey, removeLostKey } from './keys.ts';
import { markGiver } from './moves.ts';
import { leaveToReady } from './ready.ts';
import { closeWayBack, reportIfSuccessor } from './predecessor.ts';
import { shareFacts } from './references.ts';
import type { Arrival } from './request.ts';
import { newVolumesOf } from './volumes.ts';

const DEFAULT_TIMEOUT_SECONDS = 300;

const isAwaited = ({ state, unknownAddresses }: Machine): boolean =>
  state === 'running' && unknownAddresses?.mayArrive === true;

/** Finishes the step for a machine that it did not make. */
export async function finishExisting(context: SpecContext, machine: Machine): Promise<StepResult> {
  const { lock, spec } = context;
  await recordArrival(context, machine);
  await keepHooksCurrent(context, machine);
  await markBalanced(context, machine);
  await markFoundKey(context, machine);
  if (machine.gaveUp) await markGiver(lock, machine);
  if (awaitsDeploy(machine, spec)) {
    reportIfSuccessor(lock, machine);
    return leaveToDeploy(context, machine, { isFresh: false });
  }
  await leaveToReady(context, machine);
  return { status: 'existing', machine: await shareOnceBooted(context, machine) };
}

/** Finishes the step for a machine that it has made. */
export async function finishNew(context: SpecContext, arrival: Arrival): Promise<StepResult> {
  const { lock, spec } = context;
  const { machine } = arrival;
  const { location, state } = machine;
  const newVolumes = arrival.newVolumes ?? (await newVolumesOf(context, location));
  await recordArrival(context, machine);
  await keepHooksCurrent(context, machine, { isNew: true });
  reportIfSuccessor(lock, machine);

  if (state !== 'running') {
    const message = `It was created in ${location}, but it is ${state}.`;
    throw new StepFailure({ kind: 'invalid', message });
  }
  await checkNoTwin(context, machine);
  await removeLostKey(context);
  lock.report.passed('made', machine);
  for (const volume of newVolumes) lock.report.emit('disk.created', { ...volume, location });
  if (awaitsDeploy(machine, spec)) return leaveToDeploy(context, machine, { isFresh: true });

  const booted = await awaitAddresses(context, machine);
  await leaveToReady(context, booted);
  warnOfUnknownAddresses(context, booted);
  shareFacts(context, booted);
  return { status: 'created', machine: booted };
}

/** Records where the machine is, and releases what was made for it in vain. */
async function recordArrival(context: SpecContext, machine: Machine): Promise<void> {
  context.lock.record.known = trackOf(machine);
  await closeWayBack(context, machine);
  await sweep(context.lock, { machineExists: true });
}

/** Names the machine in the progress, which makes the deploy step apply. */
async function leaveToDeploy(
  context: SpecContext,
  found: Machine,
  { isFresh }: { isFresh: boolean },
): Promise<undefined> {
  const { report } = context.lock;
  const machine = await shareOnceBooted(context, found);
  const { location, image } = machine;
  report.deploy({ machine: { ...trackOf(machine), image }, isFresh });
  report.note(isFresh ? 'It is running.' : 'It exists, and has not been deployed.', { location });
}

/** The machines that refer to this one need its addresses, so the step waits for those. */
async function shareOnceBooted(context: SpecContext, machine: Machine): Promise<Machine> {
  const booted = context.order.isReferredTo ? await awaitAddresses(context, machine) : machine;
  shareFacts(context, booted);
  return booted;
}

/** Leases cannot stop a run on another store, which may have failed over differently. */
async function checkNoTwin(context: SpecContext, machine: Machine): Promise<void> {
  const { driver } = context.lock;
  const twins = driver.namesakesOf
    ? await driver.namesakesOf(machine).catch(seenNone)
    : await twinsElsewhere(context, machine);
  if (twins.length > 0) throw new StepFailure(twinFailure([machine, ...twins]));
}

async function twinsElsewhere({ lock, spec }: SpecContext, machine: Machine): Promise<Machine[]> {
  const elsewhere = spec.locations.filter((location) => location !== machine.location);
  const lookups = elsewhere.map((location) => {
    const read = () => lock.driver.find({ name: spec.name, location }, { likelyAbsent: true });
    return whenSettled(lock, read, ({ changing }) => changing).catch(seenNone);
  });
  return (await Promise.all(lookups)).flatMap((twin) => twin ?? []);
}

/** The next plan looks everywhere, and the machine itself is fine. */
function seenNone(error: unknown): Machine[] {
  if (error instanceof DriverError) return [];
  throw error;
}

/**
 * Some clouds learn a machine's addresses from the machine, once it has booted. Resolves to the
 * latest reading, whose addresses are still unknown if the time ran out or the run was cancelled.
 */
export async function awaitAddresses(context: SpecContext, machine: Machine): Promise<Machine> {
  if (!isAwaited(machine)) return machine;
  const { lock, spec, signals } = context;
  lock.report.working('waiting for its address');
  await lock.saveProgress();

  const limitMs = (spec.addressTimeout ?? DEFAULT_TIMEOUT_SECONDS) * 1000;
  const backoff = new Backoff({ firstMs: 250, longestMs: 2000, limitMs });
  let latest = machine;
  while (isAwaited(latest) && !signals.isCancelled && (await backoff.pause())) {
    latest = await readAgain(context, latest);
  }
  return latest;
}

export function warnOfUnknownAddresses({ lock }: SpecContext, machine: Machine): void {
  const { unknownAddresses, publicIps, privateIps } = machine;
  if (!unknownAddresses) return;
  const which = publicIps.length + privateIps.length > 0 ? 'Some of its' : 'Its';
  lock.report.warn(`${which} addresses are unknown. ${unknownAddresses.reason}`);
}

/** A read that fails tells nothing new. */
async function readAgain({ lock }: SpecContext, machine: Machine): Promise<Machine> {
  const { name, location, incarnation, image } = machine;
  const found = await lock.driver.find({ name, location, incarnation }).catch((error: unknown) => {
    if (error instanceof DriverError) return machine;
    throw error;
  });
  if (!found || incarnationOf(found) !== incarnationOf(machine)) {
    const message = 'Someone deleted or replaced it while it was starting.';
    throw new StepFailure({ kind: 'conflict', message });
  }
  return found.unreachable ? machine : { ...found, image: found.image ?? image };
}
