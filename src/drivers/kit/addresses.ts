/** Who may hold a static address. Plans, steps and drivers all decide that here. */
import { FAMILY_NAMES, familyOf } from '../../base/ips.ts';
import type { AddressNeed } from '../../config/model/spec.ts';
import type { FindOptions } from '../contract/driver.ts';
import type { Resource, ResourceDriver, ResourceRef } from '../contract/resources.ts';
import { DriverError } from '../contract/errors.ts';

export const describeResource = ({ kind, scope, name }: ResourceRef): string =>
  `${kind} ${scope}/${name}`;

/** Names the machines that hold an address or a disk, apart from the one that is entitled to it. */
export const otherHolders = (resource: Resource | undefined, entitled?: string): string[] =>
  (resource?.users ?? []).filter((user) => user !== entitled);

/** Throws, naming the holders, if any machine but the entitled one holds the address. */
export function checkFree(address: Resource, entitled?: string): void {
  const holders = otherHolders(address, entitled);
  if (holders.length === 0) return;
  const name = `The ${describeResource(address)} (${address.ip})`;
  throw new DriverError('conflict', `${name} is held by ${holders.join(', ')}.`);
}

/** Says why the address is not of the role or family that is wanted, if it is not. */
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

export const describeUnreserved = ({ region, ip, id }: AddressNeed): string =>
  `No address that is reserved in ${region} has the ${id ? `id ${id}` : `IP ${ip}`}.`;

/** Finds the address that is needed, in whichever way the need names it. */
export async function findAddress(
  resources: Pick<ResourceDriver, 'find' | 'findAddressByIp'> | undefined,
  need: AddressNeed,
  options?: FindOptions,
): Promise<Resource | undefined> {
  const { region: scope, name, ip, id } = need;
  if (ip !== undefined) return resources?.findAddressByIp(scope, ip);
  const named = id === undefined ? { name } : { name: id, id };
  return resources?.find({ kind: 'address', scope, ...named }, options);
}

/** Tells whether the resource is the address that is needed. */
export function meetsNeed(resource: ResourceRef & { ip?: string }, need: AddressNeed): boolean {
  if (need.ip !== undefined) return resource.ip === need.ip;
  if (resource.kind !== 'address' || resource.scope !== need.region) return false;
  return need.id === undefined ? resource.name === need.name : resource.id === need.id;
}
