import type { AddressNeed } from '../../config/model/spec.ts';
import type { Resource, ResourceDriver, ResourceRef } from '../../drivers/contract/driver.ts';
import { DriverError, isFailure } from '../../drivers/contract/errors.ts';
import { FAMILY_NAMES, familyOf } from '../../base/ips.ts';
import {
  isLeftover,
  isSameRef,
  machineRecords,
  refOf,
  resourceKey,
  type ResourceRecord,
} from '../../store/records/ledger.ts';
import type { Custody } from '../machine/custody.ts';
import { carryOutWithRetries } from '../machine/intents.ts';
import { checkStillWanted, type CreateJob } from './job.ts';
import {
  addLeftover,
  describeResource,
  dropLeftover,
  withoutStaleUser,
} from '../machine/leftovers.ts';
import { findResource, settleResource } from '../machine/settle.ts';

interface Sighting {
  need: AddressNeed;
  ref: ResourceRef;
  record: ResourceRecord;
  found: Resource | undefined;
}

/** Gets or reserves the machine's addresses, and keeps their leases. In the order of the spec. */
export async function obtainAddresses(job: CreateJob): Promise<Resource[]> {
  const { spec, custody } = job;
  const wanted = await Promise.all(
    spec.addresses.map(async (need) => ({ need, ref: await refOfNeed(custody, need) })),
  );
  const inKeyOrder = wanted.map(({ ref }) => ref).sort(byKey);
  for (const ref of inKeyOrder) await custody.takeResource(ref);

  // Nothing is reserved until all that exist have been found to suit.
  const sightings: Sighting[] = [];
  for (const { need, ref } of wanted) sightings.push(await sight(custody, need, ref));

  const addresses: Resource[] = [];
  for (const sighting of sightings) addresses.push(await obtain(job, sighting));
  return addresses;
}

/** As `obtainAddresses`, for a machine that exists and may hold some of them already. */
export async function obtainOwnAddresses(job: CreateJob): Promise<Resource[]> {
  const addresses = await obtainAddresses(job);
  for (const address of addresses) {
    checkFree({ ...address, users: address.users.filter((user) => user !== job.spec.name) });
  }
  return addresses;
}

/** An address may go on naming its user for a moment after that has been destroyed. */
export async function awaitAddressesLetGo({ custody, spec }: CreateJob): Promise<void> {
  for (const need of spec.addresses) {
    await withoutStaleUser(custody, await findResource(custody, await refOfNeed(custody, need)));
  }
}

/** Throws, naming the holder, if the address is in use. */
export function checkFree(address: Resource): void {
  if (address.users.length === 0) return;
  const name = `The ${describeResource(address)} (${address.ip})`;
  throw new DriverError('conflict', `${name} is held by ${address.users.join(', ')}.`);
}

/** A sentence, if the address is not of the kind that is wanted. */
export function describeMismatch(
  address: Resource,
  wanted: Pick<AddressNeed, 'role' | 'family'>,
): string | undefined {
  const name = `The ${describeResource(address)}`;
  if (address.role !== wanted.role) return `${name} is ${address.role}, not ${wanted.role}.`;
  const wantedFamily = wanted.family ?? 'ipv4';
  const family = address.ip === undefined ? wantedFamily : familyOf(address.ip);
  if (family === wantedFamily) return undefined;
  return `${name} is ${FAMILY_NAMES[family]}, not ${FAMILY_NAMES[wantedFamily]}.`;
}

function checkSuits(address: Resource, need: AddressNeed): void {
  const mismatch = describeMismatch(address, need);
  if (mismatch) throw new DriverError('invalid', mismatch);
}

const byKey = (a: ResourceRef, b: ResourceRef): number =>
  resourceKey('', a) < resourceKey('', b) ? -1 : 1;

function resourcesOf({ driver, target }: Custody): ResourceDriver {
  if (driver.resources) return driver.resources;
  throw new DriverError('invalid', `Driver ${target.driver} has no static addresses.`);
}

async function refOfNeed(
  custody: Custody,
  { region, name, ip }: AddressNeed,
): Promise<ResourceRef> {
  if (name !== undefined) return { kind: 'address', scope: region, name };
  const address = await resourcesOf(custody).findAddressByIp(region, ip);
  if (address) return refOf(address);
  throw noSuchAddress(region, ip);
}

const noSuchAddress = (region: string, ip: string | undefined): DriverError =>
  new DriverError('invalid', `No address that is reserved in ${region} has the IP ${ip}.`);

async function sight(custody: Custody, need: AddressNeed, ref: ResourceRef): Promise<Sighting> {
  const record = await custody.takeResource(ref);
  const found = await look(custody, ref, record);
  if (need.name === undefined && found?.ip !== need.ip) throw noSuchAddress(need.region, need.ip);
  if (found) checkSuits(found, need);
  return { need, ref, record, found };
}

async function obtain(job: CreateJob, { need, ref, record, found }: Sighting): Promise<Resource> {
  let address = found;
  if (!address && need.name !== undefined) address = await reserve(job, need, ref, record);
  if (!address) {
    throw new DriverError('conflict', `Someone deleted the ${describeResource(ref)} at once.`);
  }
  // Someone else may have reserved the name meanwhile.
  checkSuits(address, need);
  await updateClaim(job.custody, address, record);
  return address;
}

async function look(
  custody: Custody,
  ref: ResourceRef,
  record: ResourceRecord,
): Promise<Resource | undefined> {
  if (!record.intent && !record.claimedBy) {
    // If it is there after all, the reservation is refused and finds it.
    const address = await resourcesOf(custody).find(ref, { likelyAbsent: true });
    if (!address || address.ready) return address;
  }

  // Only the machine that made a request can send it again: the mark holds that machine's name.
  const { found, applied } = await settleResource(custody, ref, record, reservation(custody));
  if (found && applied === 'make') announceReserved(custody, found);
  return found;
}

const reservation = ({ key }: Custody): string => `reserve for ${key}`;

async function reserve(
  job: CreateJob,
  need: AddressNeed & { name: string },
  ref: ResourceRef,
  record: ResourceRecord,
): Promise<Resource | undefined> {
  const { custody, spec, signals } = job;
  const { report, driver } = custody;
  const demand = driver.quotas ? [driver.quotas.demandOfAddress(need)] : [];
  let isAnnounced = false;

  try {
    report.working('reserving address');
    const address = await carryOutWithRetries(custody, {
      holder: record,
      purpose: 'make',
      request: reservation(custody),
      location: ref.scope,
      async beforeNewRequest(id) {
        await checkStillWanted(job);
        signals.checkQuotas(spec.account, demand);
        record.claimedBy = custody.key;
        addLeftover(custody, { ...ref, madeBy: id });
        if (isAnnounced) return;
        isAnnounced = true;
        report.emit('address.creating', { name: ref.name, region: { name: ref.scope } });
      },
      attempt: (write) => resourcesOf(custody).reserve(need, spec, write),
    });
    if (address) announceReserved(custody, address);
    await custody.save();
    return address;
  } catch (error) {
    if (isFailure(error, 'quota')) await signals.exhaust(spec.account, error, demand);
    if (!isFailure(error, 'conflict')) throw error;
    // Whoever reserved it, it is the address that the map names. Its mark decides the claim.
    const address = await findResource(custody, ref);
    const isOwn = address && custody.record.leftovers.some((one) => isLeftover(one, address));
    if (isOwn) announceReserved(custody, address);
    return address;
  }
}

function announceReserved({ report }: Custody, address: Resource): void {
  const { name, scope, ip = '' } = address;
  report.emit('address.created', { name, region: { name: scope }, address: ip });
  report.note(`Reserved the ${describeResource(address)} (${ip}).`);
}

/**
 * A claim says that the address has never served a machine. It passes to this machine only if the
 * records prove that; in any doubt it lapses, and the address is never released unasked.
 */
async function updateClaim(custody: Custody, address: Resource, record: ResourceRecord) {
  const { claimedBy } = record;
  const isOwn = claimedBy === custody.key;
  const claimant =
    claimedBy && !isOwn ? await machineRecords.get(custody.backend.store, claimedBy) : undefined;
  const leftovers = isOwn ? custody.record.leftovers : (claimant?.leftovers ?? []);
  const proof = leftovers.find((one) => one.madeBy && isLeftover(one, address));
  const mayBeInUse = address.users.length > 0 || claimant?.intent?.purpose === 'make';

  if (proof && !mayBeInUse) {
    record.claimedBy = custody.key;
    addLeftover(custody, proof);
  } else {
    record.claimedBy = undefined;
    dropLeftover(custody, address);
  }
}

/** Whether the spec names this resource as one of its addresses. */
export function isNeeded({ spec }: CreateJob, resource: ResourceRef & { ip?: string }): boolean {
  return spec.addresses.some(({ region, name, ip }) =>
    name === undefined
      ? resource.ip === ip
      : isSameRef(resource, { kind: 'address', scope: region, name }),
  );
}
