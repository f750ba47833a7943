/** Setting a machine aside for its successor, and putting it back if that cannot be made. */
import { messageOf } from '../../base/errors.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError, isFailure } from '../../drivers/contract/errors.ts';
import type { PutBackRequest } from '../../drivers/contract/way-back.ts';
import { trackOf } from '../../plan/identity.ts';
import { desiredStates, GONE, type WayBack } from '../../store/records/ledger.ts';
import { isInterruption, RUN_CANCELLED, StepCancelled, StepFailure } from '../machine/errors.ts';
import { carryOutWithRetries } from '../machine/intents.ts';
import { sweep } from '../machine/leftovers.ts';
import type { MachineLock } from '../machine/lock.ts';
import { findMachine, locateMachine, readAgain, settleMachine } from '../machine/settle.ts';
import type { SpecContext, StepContext } from './context.ts';
import { describeKept } from './kept.ts';
import { isPredecessor, reportRestored, sparePredecessor } from './predecessor.ts';
import { startIfOwed } from './restart.ts';

/**
 * Reads what putting the machine back will take. Resolves to undefined if its driver has no way
 * back.
 */
export async function prepareWayBack(
  context: StepContext & { spec?: MachineSpec },
  machine: Machine,
): Promise<WayBack | undefined> {
  const { lock, order, spec, clouds } = context;
  const yieldsAddress = Boolean(order.move?.vacates);
  const predecessor = await lock.driver.wayBack?.describe(machine, { spec, yieldsAddress });
  if (!predecessor) return undefined;
  const { name, location, incarnation, state, publicIps, privateIps } = machine;
  const { kept, description, isConfidential } = predecessor;
  const isSealed = description !== undefined && (isConfidential || spec?.secrets.length !== 0);
  return {
    kept,
    ...(isSealed ? { sealed: clouds.sealer.seal(JSON.stringify(description)) } : { description }),
    machine: { name, location, incarnation },
    wish: order.wish,
    wasRunning: state !== 'stopped' || lock.record.restart !== undefined,
    ips: [...publicIps, ...privateIps],
  };
}

/**
 * The way back, if this run is to take it. Only a person who asks for a replacement, or for the very
 * machine that an earlier one was to make, may cost the old machine its disks.
 */
export function wayBackToTake({ lock, order }: StepContext): WayBack | undefined {
  const wayBack = lock.record.replacing?.wayBack;
  const asksTheSame = wayBack?.wish === order.wish && !order.yields;
  return asksTheSame || order.mend?.kind === 'replace' ? undefined : wayBack;
}

function descriptionIn({ clouds }: StepContext, { sealed, description }: WayBack): unknown {
  return sealed ? JSON.parse(clouds.sealer.unseal(sealed)) : description;
}

/** Gives the spec, with what others had put on the machine that was set aside for it. */
export function withInheritance(context: SpecContext): MachineSpec {
  const { lock, spec } = context;
  const { record, driver, report } = lock;
  const wayBack = record.replacing?.wayBack;
  if (!wayBack || !driver.wayBack?.inherit) return spec;
  let description: unknown;
  try {
    description = descriptionIn(context, wayBack);
  } catch (error) {
    // Without the seal's key there is no way back either, so a successor is better than no machine.
    report.warn(`It lacks what others had put on the old machine. ${messageOf(error)}`);
  }
  return description === undefined ? spec : driver.wayBack.inherit(spec, description);
}

/**
 * Resolves to undefined if the old machine cannot come back, and the run may make a new one
 * instead.
 */
export async function takeWayBack(
  context: StepContext,
  wayBack: WayBack,
): Promise<Machine | undefined> {
  const { record, report } = context.lock;
  try {
    return await putBack(context, wayBack);
  } catch (error) {
    if (!(error instanceof DriverError) || record.known) throw error;
    const message = `The old machine could not be put back. ${error.message}`;
    if (!context.order.mayReplace) {
      throw new NoWayBack(
        { kind: error.kind, message: `${message} --replace makes a new one instead.` },
        error,
      );
    }
    record.restart = undefined;
    report.note(message);
    return undefined;
  }
}

/** Putting the machine back has just failed, and is not tried twice in one step. */
class NoWayBack extends StepFailure {}

/** Puts the old machine back under its name, which must be free, in the state that it was in. */
async function putBack(context: StepContext, wayBack: WayBack): Promise<Machine> {
  const { lock } = context;
  const { record, report } = lock;
  const { machine: ref, kept } = wayBack;
  const request = { machine: ref, kept, description: descriptionIn(context, wayBack) };

  // Afterwards nothing would tell what was made for the successor from what serves the old machine.
  await sweep(lock, { only: ({ madeBy }) => madeBy !== undefined, machineExists: true });
  report.working('putting back');
  if (wayBack.wasRunning && record.replacing)
    record.restart = { machine: record.replacing.machine };
  const machine = await requestReturn(lock, { ...request, takesAnyAddress: false }).catch(
    (error: unknown) => {
      if (!isFailure(error, 'invalid', 'conflict')) throw error;
      return requestReturn(lock, { ...request, takesAnyAddress: true });
    },
  );
  reportRestored(lock, machine);
  return resume(lock, machine, wayBack);
}

async function requestReturn(lock: MachineLock, request: PutBackRequest): Promise<Machine> {
  const { record, driver } = lock;
  const { location } = request.machine;
  let failure = new DriverError('conflict', 'Someone deleted it at once.');
  try {
    await carryOutWithRetries(lock, {
      what: 'put-back',
      holder: record,
      purpose: 'make',
      request: 'put back',
      location,
      beforeNewRequest: () => undefined,
      attempt: async (write) => driver.wayBack?.putBack(request, write),
    });
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    failure = error;
  }
  // A request that failed may have taken effect all the same.
  const machine = await findMachine(lock, location);
  if (machine && isPredecessor(lock, machine)) return machine;
  throw failure;
}

async function resume(lock: MachineLock, found: Machine, wayBack: WayBack): Promise<Machine> {
  lock.record.known = trackOf(found);
  const machine = await startIfOwed(lock, await sparePredecessor(lock, found));
  const lost = wayBack.ips.filter(
    (ip) => ![...machine.publicIps, ...machine.privateIps].includes(ip),
  );
  if (lost.length > 0 && machine.state === 'running' && !machine.unknownAddresses) {
    lock.report.warn(`It no longer has ${lost.join(', ')}, which was not reserved.`);
  }
  return machine;
}

/**
 * After a step that has failed or been cancelled: puts the old machine back, unless its successor
 * exists. Resolves to what the step's result is to say of that.
 */
export async function fallBack(context: StepContext, error: unknown): Promise<string | undefined> {
  const { lock, order } = context;
  const wayBack = lock.record.replacing?.wayBack;
  if (order.goal === 'destroy') return undefined;
  if (error instanceof NoWayBack) return describeKept(lock);
  if (wayBack && error instanceof StepCancelled && error.machineUnwanted) {
    // The destroy that is to come deletes what is kept.
    if ((await desiredStates.get(lock.backend.store, lock.key))?.goal === GONE) return undefined;
  }
  try {
    const outcome = wayBack && (await goBack(context, wayBack));
    return outcome ?? describeKept(lock);
  } catch (failure) {
    if (isInterruption(failure)) throw failure;
    const sentences = [
      `The old machine could not be put back. ${messageOf(failure)}`,
      describeKept(lock),
      'The next run of its map tries again.',
    ];
    return sentences.filter(Boolean).join(' ');
  }
}

async function goBack(context: StepContext, wayBack: WayBack): Promise<string | undefined> {
  const { lock } = context;
  await settleMachine(lock);
  const places = [lock.record.known?.location, wayBack.machine.location];
  const found = await withoutHalfMade(lock, await locateMachine(lock, places));
  if (found && !isPredecessor(lock, found)) return undefined;

  const machine = found ? await resume(lock, found, wayBack) : await putBack(context, wayBack);
  return machine.state === 'running'
    ? 'It was not replaced: the old machine is running, with its own disks.'
    : `It was not replaced: the old machine is ${machine.state}, with its own disks.`;
}

/** Destroys a half-made successor, and then resolves to undefined. No request for the name may be open. */
export async function withoutHalfMade(lock: MachineLock, machine: Machine | undefined) {
  // One that is running may have been put to use, and lacks at most the last call of its create.
  if (!machine?.isSuccessor || !machine.unfinished || machine.state !== 'stopped') return machine;
  await destroySuccessor(lock, machine);
  return undefined;
}

/** Throws once it has destroyed a successor that this step has just made, if the run is cancelled. */
export async function undoIfCancelled(context: SpecContext, successor: Machine): Promise<void> {
  const { lock, signals } = context;
  if (!signals.isCancelled || !lock.record.replacing?.wayBack) return;
  // Another machine has the old one's address by now.
  if (context.order.move?.vacates) return;
  try {
    if (await wouldTakeOlderDisk(context, successor)) return;
    await destroySuccessor(lock, successor);
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    lock.report.warn(`The new machine could not be destroyed, and stays. ${error.message}`);
    await readAgain(lock, successor);
    return;
  }
  throw new StepCancelled(RUN_CANCELLED);
}

export async function destroySuccessor(lock: MachineLock, successor: Machine): Promise<void> {
  const { record, report, driver } = lock;
  const { name, location, incarnation } = successor;
  report.working('destroying the new machine');
  await carryOutWithRetries(lock, {
    what: 'destroy its successor',
    holder: record,
    purpose: 'remove',
    request: GONE,
    location,
    beforeNewRequest: () => undefined,
    attempt: (write) => driver.destroy({ name, location, incarnation }, write),
  });
  record.known = undefined;
  report.note('The new machine was destroyed, to put the old one back.', { location });
}

/** The files can give a machine a disk that exists, and have that deleted with it. */
export async function wouldTakeOlderDisk(
  { lock, spec }: SpecContext,
  machine: Machine,
): Promise<boolean> {
  const { driver } = lock;
  if (!driver.resources?.disksOf) return false;
  const made = driver.resources.disksOf(spec, machine.location).map(({ name }) => name);
  const parts = (await driver.partsOf?.(machine)) ?? [];
  return parts.some(
    ({ kind, name, goesWithMachine }) =>
      goesWithMachine && (kind === 'boot_disk' || kind === 'volume') && !made.includes(name),
  );
}
