/** Says which address an instance has in a place, which is one private address of one interface. */
import type { Instance, InstancePrivateIpAddress } from '../api/sdk.ts';
import { interfaceAt } from '../interfaces.ts';
import type { AddressTarget } from '../settings.ts';

export type Place = Pick<AddressTarget, 'deviceIndex' | 'privateIpIndex'>;

export const PRIMARY: Place = { deviceIndex: 0, privateIpIndex: 0 };

export const isPrimary = (place: Place): boolean =>
  place.deviceIndex === 0 && place.privateIpIndex === 0;

/** EC2 gives an interface's addresses in any order, so those beyond the primary one are sorted. */
export function privateIpAt(
  instance: Instance,
  { deviceIndex, privateIpIndex }: Place,
): InstancePrivateIpAddress | undefined {
  const rank = ({ Primary, PrivateIpAddress = '' }: InstancePrivateIpAddress) =>
    Primary ? '' : PrivateIpAddress;
  return interfaceAt(instance, deviceIndex)?.PrivateIpAddresses?.toSorted((one, other) =>
    rank(one).localeCompare(rank(other), 'en', { numeric: true }),
  )[privateIpIndex];
}

export function publicIpAt(instance: Instance, place: Place): string | undefined {
  const shown = privateIpAt(instance, place)?.Association?.PublicIp;
  return (isPrimary(place) && instance.PublicIpAddress) || shown;
}

export const isEphemeralAt = (instance: Instance, place: Place): boolean =>
  privateIpAt(instance, place)?.Association?.IpOwnerId === 'amazon';

export const hasEphemeralIp = (instance: Instance): boolean => isEphemeralAt(instance, PRIMARY);
