/**
 * Takes floating addresses off their givers and puts them on their takers. The leases of the
 * addresses keep every other run from doing the same, so no second machine is locked.
 */
import { messageOf } from '../../base/errors.ts';
import { Backoff } from '../../base/time.ts';
import type { Attachment } from '../../drivers/contract/addressing.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError, isFailure } from '../../drivers/contract/errors.ts';
import { familyOf } from '../../base/ips.ts';
import { checkFree } from '../../drivers/kit/addresses.ts';
import { isGated } from '../../plan/create.ts';
import { incarnationOf, trackOf } from '../../plan/identity.ts';
import type { Handover } from '../../plan/move-order.ts';
import { machineKey } from '../../plan/plan.ts';
import { desiredStates, machineRecords } from '../../store/records/ledger.ts';
import { probeOnce } from '../lifecycle/probe.ts';
import { commandTargetOf, markNotReady } from '../lifecycle/subject.ts';
import { waitUntilReady } from '../lifecycle/wait.ts';
import { isInterruption, StepFailure } from '../machine/errors.ts';
import type { MachineLock } from '../machine/lock.ts';
import { findResource, readAgain } from '../machine/settle.ts';
import {
  checkCredential,
  checkNotAbandoned,
  checkStillWanted,
  type SpecContext,
  type StepContext,
  type StepResult,
} from './context.ts';
import { attach, avoidingIp, markGiver, markReaddressed, STALE_GIVER_BACKOFF } from './moves.ts';
import { partnerOf } from './partners.ts';
import { subjectOf } from './ready.ts';

/** A handover, with its machines as they are now. `giver` is absent once it is gone. */
interface Transfer extends Handover {
  taker: Machine;
  giver?: Machine;
}

const conflict = (message: string) => new StepFailure({ kind: 'conflict', message });

const isOn = (machine: Machine | undefined, { address }: Handover): boolean =>
  machine?.publicIps.includes(address.ip ?? '') === true;

const labelOf = ({ address }: Handover) => `the address ${address.name} (${address.ip})`;

/** Runs the handover step: the machine passes its probe at its own address, and then takes the other. */
export async function takeAddress(context: SpecContext): Promise<StepResult> {
  const { lock, order, spec } = context;
  const { report } = lock;
  const { outcome } = report.progress;
  const handover = order.move?.takes;
  if (!handover || !outcome || outcome.status === 'destroyed') return undefined;
  checkCredential(context);
  const found = await readAgain(lock, outcome.machine);
  const before = await attachmentOf(lock, found);

  let taker = found;
  if (!isOn(found, handover)) {
    try {
      if (isOn(await findGiver(lock, handover), handover)) await proveReady(context, found);
      if (isGated(spec)) await markReaddressed(context, found);
      await transfer(context, [{ ...handover, taker: found }]);
    } catch (error) {
      if (isInterruption(error)) throw error;
      await restore(lock, found, before);
      if (!found.notReady && isGated(spec)) {
        await markNotReady(subjectOf(context, found, 'move'), null);
      }
      throw error;
    }
    taker = await readAgain(lock, found);
  }

  const key = lock.driver.addressing?.floating?.key;
  if (order.mend?.kind === 'update' && key) {
    report.emit('machine.updated', { name: taker.name, location: taker.location, changes: [key] });
    report.changed([key]);
  }
  if (taker.notReady) report.awaitsReady(trackOf(taker));
  const { image } = outcome.machine;
  const extra = 'image' in taker.extra ? { ...taker.extra, image } : taker.extra;
  return { status: outcome.status, machine: { ...taker, image, extra } };
}

async function proveReady(context: SpecContext, found: Machine): Promise<void> {
  const { lock, order } = context;
  await checkStillWanted(context);
  const spec = await avoidingIp(context.spec, order.move?.takes?.address.ip);
  const { lifecycle } = spec;
  if (!lifecycle?.ready) return;
  // A step that was cut short may have left it with no public address.
  await attach(lock, found, 'ephemeral');
  const subject = subjectOf({ ...context, spec }, await readAgain(lock, found), 'move');
  await waitUntilReady(subject, lifecycle, lifecycle.ready);
}

/** Runs the swap step, which passes the addresses of a ring on before anything else changes. */
export async function swapAddresses(context: StepContext): Promise<void> {
  const { lock, order } = context;
  const swaps = order.move?.swaps ?? [];
  checkCredential(context);
  const givers = await Promise.all(swaps.map((handover) => findGiver(lock, handover)));
  const transfers = swaps.map((handover): Transfer => {
    const taker = givers.find((one) => one?.name === handover.to.name);
    if (taker) return { ...handover, taker };
    throw conflict(
      `Someone has destroyed or replaced ${handover.to.name} since the plan was made.`,
    );
  });
  if (swaps.every((handover, index) => isOn(givers[index], handover))) {
    await Promise.all(transfers.map((one) => checkServes(context, one)));
  }
  await transfer(context, transfers);
}

/** A machine that is about to be replaced may be so because it does not serve. */
async function checkServes(context: StepContext, { taker, to }: Transfer): Promise<void> {
  const { lock, clouds, signals } = context;
  const { order } = (await partnerOf(context, machineKey(to))) ?? {};
  if (!order?.spec || order.mend?.kind !== 'update') return;
  const spec = clouds.sealer.reveal(order.spec, clouds.configuration);
  if (!spec.lifecycle?.ready) return;
  const { hostKey } = (await machineRecords.get(lock.backend.store, machineKey(to))) ?? {};
  const expected = hostKey?.machine === incarnationOf(taker) ? [hostKey.key] : undefined;
  const target = commandTargetOf(subjectOf({ ...context, spec }, taker, 'move'), spec.lifecycle);
  const pinned = { expected, pin: () => Promise.resolve() };
  const { check } = spec.lifecycle.ready;
  const answer = await probeOnce(check, { ...target, pinned }, signals.cancellation);
  if (answer === undefined) return;
  const message = `No address was moved, because ${taker.name} is not ready. ${answer}`;
  throw new StepFailure({ kind: 'not-ready', message });
}

/** Safe to repeat from any point. If it fails, each giver has its address again. */
async function transfer(context: StepContext, planned: Transfer[]): Promise<void> {
  const { lock } = context;
  lock.report.working('moving its address');
  for (const { address } of planned.toSorted(byAddress)) await lock.takeResource(address);
  lock.dropClaims();
  const read = async (one: Transfer) => ({ ...one, giver: await findGiver(lock, one) });
  const transfers = await Promise.all(planned.map(read));
  const takers = transfers.map(({ taker }) => taker.name);
  const outsiders = transfers.filter(({ giver }) => !takers.includes(giver?.name ?? ''));

  try {
    for (const one of transfers) await checkMayTake(context, one);
    const open = transfers.filter((one) => !isOn(one.taker, one));
    const toBeDrained = open.filter(({ from }) => from?.goesDown);
    await all(toBeDrained.map(({ giver, address }) => giver && markGiver(lock, giver, address.ip)));
    // A taker has room for one address, and makes that room while its giver still serves.
    await all(open.map(({ taker }) => attach(lock, taker, 'none')));
    const held = outsiders.filter((one) => isOn(one.giver, one));
    await all(held.map(({ giver }) => giver && attach(lock, giver, 'none')));
    await all([
      ...open.map((one) => attachOnceFree(lock, one.taker, one)),
      ...outsiders.map((one) => giveStandIn(lock, one)),
    ]);
  } catch (error) {
    if (isInterruption(error)) throw error;
    // A request that has failed may have taken effect all the same.
    if (await haveArrived(lock, transfers)) return;
    const aftermath = await giveBack(lock, transfers);
    if (!(error instanceof DriverError)) throw error;
    const message = `The address was not moved. ${error.message} ${aftermath}`.trim();
    throw new StepFailure({ kind: error.kind, message }, error);
  }
  for (const one of transfers) {
    const origin = one.from ? ` from ${one.from.name}` : '';
    lock.report.note(`Moved ${labelOf(one)}${origin} to ${one.taker.name}.`);
  }
}

const byAddress = (a: Handover, b: Handover): number => (a.address.name < b.address.name ? -1 : 1);

/** An address that is on nobody is put on its taker even in a run that has been cancelled. */
async function checkMayTake(context: StepContext, one: Transfer): Promise<void> {
  const { lock, order } = context;
  const { giver, taker } = one;
  const address = await findResource(lock, one.address);
  if (address?.id !== one.address.id) {
    throw conflict(`Someone has released ${labelOf(one)} since the plan was made.`);
  }
  checkFree(
    { ...address, users: address.users.filter((user) => user !== giver?.name) },
    taker.name,
  );
  if (!giver || !isOn(giver, one)) return;

  await checkStillWanted(context);
  await checkNotAbandoned(context);
  const key = machineKey({ ...order.target, name: giver.name });
  const partner = await partnerOf(context, key);
  const desired = await desiredStates.get(lock.backend.store, key);
  const isOverruled =
    desired && desired.goal !== partner?.order.wish && desired.run !== partner?.order.yields?.after;
  if (!partner || isOverruled || !giver.managed || giver.mapId !== taker.mapId) {
    throw conflict(`${giver.name} is no longer to give up ${labelOf(one)}. Plan again.`);
  }
}

async function haveArrived(lock: MachineLock, transfers: Transfer[]): Promise<boolean> {
  const reads = transfers.map(async (one) => isOn(await lock.driver.find(one.taker), one));
  return (await Promise.all(reads).catch(() => [false])).every(Boolean);
}

/** Gives the address back if its taker has failed after taking it. Resolves to a sentence on that. */
export async function returnAddress({ lock, order }: StepContext): Promise<string | undefined> {
  const { outcome } = lock.report.progress;
  const handover = order.move?.takes;
  if (!handover || !outcome || outcome.status === 'destroyed') return undefined;
  await lock.takeResource(handover.address);
  const giver = await findGiver(lock, handover);
  if (!giver) return undefined;
  const aftermath = await giveBack(lock, [{ ...handover, taker: outcome.machine, giver }]);
  await restore(lock, outcome.machine, 'ephemeral');
  return aftermath;
}

async function giveBack(lock: MachineLock, transfers: Transfer[]): Promise<string> {
  const given = transfers.filter((one): one is Transfer & { giver: Machine } => Boolean(one.giver));
  try {
    const takeOff = async (one: Transfer) => {
      const taker = await lock.driver.find(one.taker);
      if (taker && isOn(taker, one)) await attach(lock, taker, 'none');
    };
    await all(given.map(takeOff));
    await all(given.map((one) => attachOnceFree(lock, one.giver, one)));
    await all(
      given.map(({ giver, from }) => (from?.goesDown ? markGiver(lock, giver) : undefined)),
    );
    return given.map((one) => `${one.giver.name} still has ${labelOf(one)}.`).join(' ');
  } catch (error) {
    if (isInterruption(error)) throw error;
    return `The address could not be given back, and may be on no machine. ${messageOf(error)}`;
  }
}

async function findGiver(lock: MachineLock, { from }: Handover): Promise<Machine | undefined> {
  const giver = from && (await lock.driver.find({ name: from.name, location: from.location }));
  return giver && incarnationOf(giver) === from?.id ? giver : undefined;
}

async function attachmentOf(lock: MachineLock, machine: Machine): Promise<Attachment> {
  const ip = machine.publicIps.find((one) => familyOf(one) === 'ipv4');
  if (!ip) return machine.notReady === 'new' ? 'ephemeral' : 'none';
  const held = await lock.driver.resources?.heldBy(machine, ['address']);
  return held?.find((address) => address.ip === ip) ?? 'ephemeral';
}

/** The cloud may refuse an address for as long as it still names its last user. */
async function attachOnceFree(lock: MachineLock, machine: Machine, one: Handover): Promise<void> {
  const backoff = new Backoff(STALE_GIVER_BACKOFF);
  for (;;) {
    try {
      return await attach(lock, machine, one.address);
    } catch (error) {
      if (!isFailure(error, 'invalid', 'conflict')) throw error;
      const { users = [] } = (await findResource(lock, one.address)) ?? {};
      const isStale = users.some((user) => user === one.from?.name || user === one.to.name);
      if (!isStale || !(await backoff.pause())) throw error;
    }
  }
}

async function giveStandIn(lock: MachineLock, { giver, from }: Transfer): Promise<void> {
  if (giver && !from?.staysPrivate) await restore(lock, giver, 'ephemeral');
}

/** This is a courtesy beside the move itself, so its failure is only a warning. */
async function restore(lock: MachineLock, machine: Machine, attachment: Attachment): Promise<void> {
  try {
    await attach(lock, machine, attachment);
  } catch (error) {
    if (isInterruption(error)) throw error;
    lock.report.warn(`${machine.name} may be left without a public address. ${messageOf(error)}`);
  }
}

/** Waits for every write, even if one fails, so that none arrives while the others are undone. */
async function all(writes: (Promise<void> | undefined)[]): Promise<void> {
  const settled = await Promise.allSettled(writes.map((write) => Promise.resolve(write)));
  for (const one of settled) if (one.status === 'rejected') throw one.reason;
}
