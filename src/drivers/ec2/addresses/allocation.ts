/** Allocates and releases Elastic IPs. EC2 has no token for either, and guards neither. */
import { ageOf } from '../../../base/clock.ts';
import { messageOf } from '../../../base/errors.ts';
import {
  LATE_ARRIVAL_MS,
  type Intent,
  type Write,
  type WriteOutcome,
} from '../../contract/driver.ts';
import { definiteConflict, DriverError } from '../../contract/errors.ts';
import type { Resource } from '../../contract/resources.ts';
import { hasCode, isMissing, unlessMissing } from '../api/failures.ts';
import type { RegionApi } from '../api/region.ts';
import type { Address, AllocateAddressRequest } from '../api/sdk.ts';
import { MARKS, NAME_TAG, resourceTags, tagList } from '../tags/marks.ts';
import { presentAddress } from '../instances/probe.ts';
import { ADDRESS_QUOTA } from '../api/quota-names.ts';
import { heldFailure, holderOfAddress, toResource } from './address.ts';
import { settledAddress } from './claims.ts';

/** This is a stored format. */
interface Checkpoint {
  /** The allocation was last sent at this time. */
  sentAt?: number;
  /** The write has made this address, and is to give it back. */
  yields?: string;
  /** The release was first sent at this time. */
  releasedAt?: number;
}

const checkpointOf = ({ checkpoint }: Intent): Checkpoint => (checkpoint as Checkpoint) ?? {};

/** Finds the address that an earlier send made. It waits for as long as one could still show up. */
function awaitAllocated(region: RegionApi, intent: Intent): Promise<Address | undefined> {
  const { sentAt = -Infinity } = checkpointOf(intent);
  const longestMs = region.host.requestTimeoutMs + LATE_ARRIVAL_MS + region.readLagMs;
  const leftMs = longestMs - ageOf(sentAt);
  const look = async () => (await region.addresses.where(`tag:${MARKS.request}`, intent.id))[0];
  return region.watch(look, leftMs);
}

export async function outcomeOfAllocation(
  region: RegionApi,
  intent: Intent,
): Promise<WriteOutcome> {
  if (checkpointOf(intent).sentAt === undefined) return 'unseen';
  return (await awaitAllocated(region, intent)) ? 'applied' : 'failed';
}

const recordName = (region: RegionApi, name: string) => `address/${region.name}/${name}`;

/** Tells whether the address was allocated under this name so lately that a read may lack its tags. */
export async function isNewlyNamed(region: RegionApi, address: Address, name: string) {
  const stored = await region.host.records?.get(recordName(region, name));
  const { id, at = 0 } = (stored ?? {}) as { id?: string; at?: number };
  return id === address.AllocationId && ageOf(at) < region.readLagMs;
}

/** A second send would make a second address, so one is made only when the first is sure to be lost. */
export async function allocate(
  region: RegionApi,
  { name, machine }: { name: string; machine: string },
  write: Write,
): Promise<Resource | undefined> {
  const { yields } = checkpointOf(write);
  if (yields) return yieldName(region, name, yields, write);
  const earlier = write.repeated ? await awaitAllocated(region, write) : undefined;
  const id = earlier?.AllocationId ?? (await send(region, name, machine, write));
  await region.host.records?.put(recordName(region, name), { id, at: Date.now() });

  // A read that shows this address also shows any older one, which a stale read may have hidden.
  const named = await region.watch(async () => {
    const all = await region.addresses.byName(name);
    return all.some(({ AllocationId }) => AllocationId === id) && all;
  }, region.readLagMs + LATE_ARRIVAL_MS);
  const own = named?.find(({ AllocationId }) => AllocationId === id);
  if (!named || !own) return undefined;
  for (const { AllocationId: other = '' } of own.AssociationId ? [] : named) {
    // The read may as well show a namesake that has just been released.
    const isRival = other !== id && (await presentAddress(region, other, write, -Infinity));
    if (isRival) return yieldName(region, name, id, write);
  }
  return toResource(region, own, []);
}

async function send(region: RegionApi, name: string, machine: string, write: Write) {
  const tags = { [NAME_TAG]: name, ...resourceTags({ machine, write: write.id }) };
  const request: AllocateAddressRequest = {
    Domain: 'vpc',
    TagSpecifications: [{ ResourceType: 'elastic-ip', Tags: tagList(tags) }],
  };
  // No earlier send can arrive any more, and this one may wait its turn before it leaves.
  const first = { repeated: false, record: () => write.record({ sentAt: Date.now() }) };
  try {
    return (await region.write('AllocateAddress', request, first)).AllocationId ?? '';
  } catch (error) {
    if (!hasCode(error, 'AddressLimitExceeded')) throw error;
    const remedy = `Release an Elastic IP in ${region.name} ("cloudctl orphans" lists cloudctl's unused ones), or have AWS raise the quota.`;
    const details = { ...error.details, quota: { metric: ADDRESS_QUOTA }, remedy };
    throw new DriverError('quota', `${error.message} ${remedy}`, details);
  }
}

async function yieldName(
  region: RegionApi,
  name: string,
  id: string,
  write: Write,
): Promise<never> {
  await write.record({ ...checkpointOf(write), yields: id } satisfies Checkpoint);
  await release(region, id, write, { yields: id });
  const message = `Someone else has just reserved the address ${region.name}/${name}.`;
  throw definiteConflict(message);
}

/** In a default VPC, EC2 would release an address from under its holder, so this looks first. */
export async function release(region: RegionApi, id: string, write: Write, kept: Checkpoint = {}) {
  const { releasedAt = Date.now() } = checkpointOf(write);
  const address = await settledAddress(region, id, write, releasedAt);
  if (!address) return;
  await checkUnheld(region, address);
  await endAssociation(region, address, write);

  const checkpoint: Checkpoint = { ...kept, releasedAt };
  const options = { checkpoint, retryIf: write.repeated ? undefined : isMissing };
  try {
    await region.write('ReleaseAddress', { AllocationId: id }, write, options);
  } catch (error) {
    // An earlier send may have arrived late, and EC2 then says that the address is not ours.
    const mayBeGone = isMissing(error) || hasCode(error, 'AuthFailure');
    if (!mayBeGone) throw error;
    if (await presentAddress(region, id, write, releasedAt)) {
      throw isMissing(error) ? new DriverError('transient', messageOf(error)) : error;
    }
  }
  await region.until(`${id} as released`, async () => !(await region.addresses.byId(id)));
}

/** A read may still show a holder that has been terminated, so only one that lasts is believed. */
async function checkUnheld(region: RegionApi, address: Address): Promise<void> {
  const holder = await holderOfAddress(region, address);
  if (!holder || holder.isGone) return;
  const hasGone = async () => (await holderOfAddress(region, address))?.isGone;
  if (!(await region.watch(hasGone, region.readLagMs))) throw heldFailure(address, holder);
}

/** It goes by the association's id, and so cannot take the address from any later holder. */
export async function endAssociation(region: RegionApi, { AssociationId }: Address, write: Write) {
  if (!AssociationId) return;
  await region.write('DisassociateAddress', { AssociationId }, write).catch(unlessMissing);
}
