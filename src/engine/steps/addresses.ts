import type { AddressNeed } from '../../config/model/spec.ts';
import type { Resource, ResourceDriver, ResourceRef } from '../../drivers/contract/resources.ts';
import { DriverError, isFailure } from '../../drivers/contract/errors.ts';
import {
  checkFree,
  describeMismatch,
  describeResource,
  describeUnreserved,
  findAddress,
  meetsNeed,
  otherHolders,
} from '../../drivers/kit/addresses.ts';
import {
  isLeftover,
  machineRecords,
  refOf,
  resourceKey,
  type ResourceRecord,
} from '../../store/records/ledger.ts';
import { carryOutWithRetries } from '../machine/intents.ts';
import { addLeftover, dropLeftover, withoutStaleUser } from '../machine/leftovers.ts';
import type { MachineLock } from '../machine/lock.ts';
import { findResource, settleResource } from '../machine/settle.ts';
import { checkStillWanted, type SpecContext } from './context.ts';
import { checkAddressIsOwn } from './scope.ts';

interface AddressLookup {
  need: AddressNeed;
  ref: ResourceRef;
  record: ResourceRecord;
  found: Resource | undefined;
}

/**
 * Runs the address step, which reserves for a machine that must wait for others, so that it starts
 * sooner.
 */
export async function reserveAhead(context: SpecContext): Promise<void> {
  const { lock, spec } = context;
  const { record, driver, report } = lock;
  // Whatever another run has begun is for the instance step to sort out.
  if (!record.intent && !record.known) {
    await checkStillWanted(context);
    const checks = await Promise.allSettled(spec.locations.map((one) => driver.check(spec, one)));
    if (checks.some(({ status }) => status === 'fulfilled')) {
      report.emit('machine.creating', report.identity);
      report.working('reserving address');
      await obtainAddresses(context);
    }
  }
}

/**
 * Gets or reserves the machine's addresses, and keeps their leases. They come in the order of the
 * spec.
 */
export async function obtainAddresses(context: SpecContext): Promise<Resource[]> {
  const { spec, lock } = context;
  const wanted = await Promise.all(
    spec.addresses.map(async (need) => ({ need, ref: await refOfNeed(lock, need) })),
  );
  const inKeyOrder = wanted.map(({ ref }) => ref).sort(byKey);
  for (const ref of inKeyOrder) await lock.takeResource(ref);

  // Nothing is reserved until all that exist have been found to suit.
  const lookups: AddressLookup[] = [];
  for (const { need, ref } of wanted) lookups.push(await lookUpAddress(lock, need, ref));

  const addresses: Resource[] = [];
  for (const lookup of lookups) {
    const address = await obtain(context, lookup);
    addresses.push({ ...address, users: otherHolders(address, lookup.need.interfaceId) });
  }
  return addresses;
}

/** Obtains the addresses of a machine that exists, and may hold some of them already. */
export async function obtainOwnAddresses(context: SpecContext): Promise<Resource[]> {
  const addresses = await obtainAddresses(context);
  const stays = (user: string) => !context.order.move?.givers?.includes(user);
  for (const address of addresses) {
    checkFree({ ...address, users: address.users.filter(stays) }, context.spec.name);
  }
  return addresses;
}

/** An address may go on naming its user for a moment after that has been destroyed. */
export async function awaitAddressesLetGo({ lock, spec }: SpecContext): Promise<void> {
  for (const need of spec.addresses) {
    await withoutStaleUser(lock, await findResource(lock, await refOfNeed(lock, need)));
  }
}

function checkSuits(address: Resource, need: AddressNeed): void {
  const mismatch = describeMismatch(address, need);
  if (mismatch) throw new DriverError('invalid', mismatch);
}

const byKey = (a: ResourceRef, b: ResourceRef): number =>
  resourceKey('', a) < resourceKey('', b) ? -1 : 1;

function resourcesOf({ driver, target }: MachineLock): ResourceDriver {
  if (driver.resources) return driver.resources;
  throw new DriverError('invalid', `Driver ${target.driver} has no static addresses.`);
}

async function refOfNeed(lock: MachineLock, need: AddressNeed): Promise<ResourceRef> {
  const { region, name } = need;
  if (name !== undefined) return { kind: 'address', scope: region, name };
  const address = await findAddress(resourcesOf(lock), need);
  if (address) return need.id ? { ...refOf(address), id: need.id } : refOf(address);
  throw new DriverError('invalid', describeUnreserved(need));
}

async function lookUpAddress(
  lock: MachineLock,
  need: AddressNeed,
  ref: ResourceRef,
): Promise<AddressLookup> {
  const record = await lock.takeResource(ref);
  const found = await look(lock, ref, record);
  if (need.name === undefined && !(found && meetsNeed(found, need))) {
    throw new DriverError('invalid', describeUnreserved(need));
  }
  if (found) checkSuits(found, need);
  return { need, ref, record, found };
}

async function obtain(
  context: SpecContext,
  { need, ref, record, found }: AddressLookup,
): Promise<Resource> {
  let address = found;
  if (!address && need.name !== undefined) address = await reserve(context, need, ref, record);
  if (!address) {
    throw new DriverError('conflict', `Someone deleted the ${describeResource(ref)} at once.`);
  }
  // Someone else may have reserved the name meanwhile.
  checkSuits(address, need);
  await checkAddressIsOwn(context, address);
  await updateClaim(context.lock, address, record);
  return address;
}

async function look(
  lock: MachineLock,
  ref: ResourceRef,
  record: ResourceRecord,
): Promise<Resource | undefined> {
  if (!record.intent && !record.claimedBy) {
    // If it is there after all, the reservation is refused and finds it.
    const address = await resourcesOf(lock).find(ref, { likelyAbsent: true });
    if (!address || address.ready) return address;
  }

  // Only the machine that made a request can send it again: the mark holds that machine's name.
  const { found, applied } = await settleResource(lock, ref, record, reservation(lock));
  if (found && applied === 'make') announceReserved(lock, found);
  return found;
}

const reservation = ({ key }: MachineLock): string => `reserve for ${key}`;

async function reserve(
  context: SpecContext,
  need: AddressNeed & { name: string },
  ref: ResourceRef,
  record: ResourceRecord,
): Promise<Resource | undefined> {
  const { lock, spec, signals } = context;
  const { report, driver } = lock;
  const demand = driver.quotas ? [driver.quotas.demandOfAddress(need)] : [];
  let isAnnounced = false;

  try {
    report.working('reserving address');
    const address = await carryOutWithRetries(lock, {
      what: `reserve ${describeResource(ref)}`,
      holder: record,
      purpose: 'make',
      request: reservation(lock),
      location: ref.scope,
      async beforeNewRequest(id) {
        await checkStillWanted(context);
        signals.checkQuotas(spec.account, demand);
        record.claimedBy = lock.key;
        addLeftover(lock, { ...refOf(ref), madeBy: id });
        if (isAnnounced) return;
        isAnnounced = true;
        report.emit('address.creating', { name: ref.name, region: { name: ref.scope } });
      },
      attempt: (write) => resourcesOf(lock).reserve(need, spec, write),
    });
    if (address) announceReserved(lock, address);
    await lock.save();
    return address;
  } catch (error) {
    if (isFailure(error, 'quota')) await signals.exhaust(spec.account, error, demand);
    if (!isFailure(error, 'conflict')) throw error;
    // Whoever reserved it, it is the address that the map names. Its mark decides the claim.
    const address = await findResource(lock, ref);
    const isOwn = address && lock.record.leftovers.some((one) => isLeftover(one, address));
    if (isOwn) announceReserved(lock, address);
    return address;
  }
}

function announceReserved({ report }: MachineLock, address: Resource): void {
  const { name, scope, ip = '' } = address;
  report.emit('address.created', { name, region: { name: scope }, address: ip });
  report.note(`Reserved the ${describeResource(address)} (${ip}).`);
}

/**
 * A claim says that the address has never served a machine. It passes to this machine only if the
 * records prove that; in any doubt it lapses, and the address is never released unasked.
 */
async function updateClaim(lock: MachineLock, address: Resource, record: ResourceRecord) {
  const { claimedBy } = record;
  const isOwn = claimedBy === lock.key;
  const claimant =
    claimedBy && !isOwn ? await machineRecords.get(lock.backend.store, claimedBy) : undefined;
  const leftovers = isOwn ? lock.record.leftovers : (claimant?.leftovers ?? []);
  const proof = leftovers.find((one) => one.madeBy && isLeftover(one, address));
  const mayBeInUse = address.users.length > 0 || claimant?.intent?.purpose === 'make';

  if (proof && !mayBeInUse) {
    record.claimedBy = lock.key;
    addLeftover(lock, proof);
  } else {
    record.claimedBy = undefined;
    dropLeftover(lock, address);
  }
}

/** Tells whether the spec names this resource as one of its addresses. */
export function isNeeded({ spec }: SpecContext, resource: ResourceRef & { ip?: string }): boolean {
  return spec.addresses.some((need) => meetsNeed(resource, need));
}
