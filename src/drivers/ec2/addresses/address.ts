/** Reads Elastic IPs, and says who holds them. */
import { definiteConflict, DriverError } from '../../contract/errors.ts';
import type { Resource } from '../../contract/resources.ts';
import type { RegionApi } from '../api/region.ts';
import type { Address } from '../api/sdk.ts';
import { holderOf, type Holder } from '../instances/holders.ts';
import { isDoomed, nameOf } from '../machine.ts';
import { markOfResource, NAME_TAG, tagsOf } from '../tags/marks.ts';
import { claimOn } from './claims.ts';

const nameTagOf = (address: Address): string | undefined => tagsOf(address)[NAME_TAG] || undefined;

/**
 * Finds who holds the address: an instance, or the interface of a NAT gateway, of a load balancer or
 * of nothing. A machine that is gone leaves its address on an interface that outlives it, and such
 * an association has lapsed only if cloudctl has claimed it for that machine.
 */
export async function holderOfAddress(
  region: RegionApi,
  address: Address,
): Promise<Holder | undefined> {
  const { InstanceId, NetworkInterfaceId, AssociationId } = address;
  const instance = InstanceId ? await holderOf(region, InstanceId) : undefined;
  if (instance && !instance.isGone) return instance;
  const id = NetworkInterfaceId || (instance ? undefined : AssociationId);
  if (!id) return instance;

  const claimed = claimOn(address);
  const bare = { id, name: id, isGone: false, isSetAside: false };
  if (claimed?.interfaceId === id) {
    // EC2 lists a terminated instance for only about an hour.
    const claimant = await region.instances.byId(claimed.instanceId);
    const isGone = !claimant || isDoomed(claimant) || instance?.id === claimed.instanceId;
    // The read may be older than its end. The engine knows of that by the machine's name.
    return isGone ? { ...bare, isGone } : { ...bare, name: nameOf(claimant) };
  }
  if (!instance) return bare;
  const nic = await region.interfaces.byId(id);
  return { ...bare, isGone: !nic || nic.Attachment?.DeleteOnTermination === true };
}

/** `named` has every address of the region that has its Name tag, and may have others. */
export async function toResource(
  region: RegionApi,
  address: Address,
  named: Address[],
): Promise<Resource> {
  const { AllocationId: id = '', PublicIp: ip } = address;
  const name = nameTagOf(address);
  const isShared = named.some((other) => other.AllocationId !== id && nameTagOf(other) === name);
  const holder = await holderOfAddress(region, address);
  return {
    kind: 'address',
    scope: region.name,
    name: name && !isShared ? name : id,
    id,
    ready: true,
    ip,
    role: 'external',
    users: holder && !holder.isGone && !holder.isSetAside ? [holder.name] : [],
    mark: markOfResource(tagsOf(address)),
  };
}

export async function resourceOf(region: RegionApi, address: Address): Promise<Resource> {
  const name = nameTagOf(address);
  return toResource(region, address, name ? await region.addresses.byName(name) : []);
}

/** An instance may show an address before the list of addresses does. */
export function awaitAddress(region: RegionApi, ip: string, limitMs = region.readLagMs) {
  return region.watch(async () => (await region.addresses.where('public-ip', ip))[0], limitMs);
}

export async function findByName(region: RegionApi, name: string): Promise<Resource | undefined> {
  const named = await region.addresses.byName(name);
  if (named.length <= 1) return named[0] && toResource(region, named[0], named);
  const all = named.map(({ PublicIp, AllocationId }) => `${PublicIp} (${AllocationId})`).toSorted();
  throw new DriverError(
    'conflict',
    `${all.length} addresses in ${region.name} are named ${name}: ${all.join(', ')}. ` +
      'Give all but one another Name tag, or ask for one by its IP.',
  );
}

export const heldFailure = ({ PublicIp }: Address, { name }: Holder): DriverError =>
  definiteConflict(`The address ${PublicIp} is held by ${name}.`);
