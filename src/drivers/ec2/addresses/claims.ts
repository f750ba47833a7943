/**
 * Before cloudctl associates an address, it says so in a tag. A probe proves only that a read has the
 * latest tags, and EC2 may show an association later than those. The tag is a stored format.
 */
import { ageOf } from '../../../base/clock.ts';
import { LATE_ARRIVAL_MS, type Write } from '../../contract/driver.ts';
import { isMissing, unlessMissing } from '../api/failures.ts';
import type { RegionApi } from '../api/region.ts';
import type { Address, Instance } from '../api/sdk.ts';
import { holderOf } from '../instances/holders.ts';
import { MARKS, tagsOf } from '../tags/marks.ts';
import { presentAddress } from '../instances/probe.ts';
import { outlivesInstance } from '../tags/record.ts';

interface Claim {
  instanceId: string;
  interfaceId: string;
  at: number;
}

export function claimOn(address: Address): Claim | undefined {
  const [instanceId, interfaceId, time = ''] = tagsOf(address)[MARKS.holder]?.split(' ') ?? [];
  return instanceId && interfaceId
    ? { instanceId, interfaceId, at: Date.parse(time) || 0 }
    : undefined;
}

export async function claim(region: RegionApi, id: string, by: Omit<Claim, 'at'>, write: Write) {
  const Value = [by.instanceId, by.interfaceId, new Date().toISOString()].join(' ');
  const tagging = { Resources: [id], Tags: [{ Key: MARKS.holder, Value }] };
  await region.write('CreateTags', tagging, write, { retryIf: isMissing });
}

/**
 * An Elastic IP stays on an interface that outlives its instance. Whoever associated it, the claim
 * then tells that it was the instance's, and so may be released or given to the next machine.
 */
export async function claimLasting(region: RegionApi, instance: Instance, write: Write) {
  const { InstanceId: instanceId = '', NetworkInterfaces = [] } = instance;
  for (const nic of NetworkInterfaces.filter((one) => outlivesInstance(instance, one))) {
    const { NetworkInterfaceId: interfaceId = '' } = nic;
    for (const address of await region.addresses.where('network-interface-id', interfaceId)) {
      const { AllocationId: id = '' } = address;
      if (claimOn(address)?.instanceId === instanceId) continue;
      // A stale read must not have this overwrite the claim of an address that has moved on.
      const present = await settledAddress(region, id, write);
      if (present?.NetworkInterfaceId !== interfaceId) continue;
      await claim(region, id, { instanceId, interfaceId }, write);
      await presentAddress(region, id, write);
    }
  }
}

/** It leaves a claim that has been made since the address was read. */
export async function withdrawClaim(region: RegionApi, address: Address, write: Write) {
  const Tags = address.Tags?.filter(({ Key }) => Key === MARKS.holder) ?? [];
  if (Tags.length === 0) return;
  const Resources = [address.AllocationId ?? ''];
  await region.write('DeleteTags', { Resources, Tags }, write).catch(unlessMissing);
}

/** Reads the address with its latest tags, and with the association that they announce. */
export async function settledAddress(
  region: RegionApi,
  id: string,
  write: Write,
  existedAt?: number,
): Promise<Address | undefined> {
  const present = await presentAddress(region, id, write, existedAt);
  const claimed = present && claimOn(present);
  if (!claimed || present.NetworkInterfaceId === claimed.interfaceId) return present;

  const longestMs = region.host.requestTimeoutMs + LATE_ARRIVAL_MS + region.readLagMs;
  const look = async () => {
    const shown = await region.addresses.byId(id);
    if (shown?.NetworkInterfaceId === claimed.interfaceId) return { ...shown, Tags: present.Tags };
    return (await holderOf(region, claimed.instanceId)).isGone && present;
  };
  const leftMs = longestMs - ageOf(claimed.at);
  return (await region.watch(look, leftMs)) ?? present;
}
