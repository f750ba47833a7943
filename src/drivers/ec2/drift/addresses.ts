/** Compares an instance's public addresses. An Elastic IP in a place of which the files say nothing stays. */
import { groupBy } from '../../../base/collections.ts';
import type { AddressNeed } from '../../../config/model/spec.ts';
import { awaitAddress } from '../addresses/address.ts';
import { isNewlyNamed } from '../addresses/allocation.ts';
import {
  isEphemeralAt,
  isPrimary,
  PRIMARY,
  privateIpAt,
  publicIpAt,
  type Place,
} from '../addresses/places.ts';
import type { Address, Instance } from '../api/sdk.ts';
import { interfacesOf } from '../interfaces.ts';
import { NAME_TAG, tagsOf } from '../tags/marks.ts';
import type { AddressTarget } from '../settings.ts';
import { check, type Check, type Mending, type Subject } from './check.ts';

export const labelOf = (address: Address): string =>
  tagsOf(address)[NAME_TAG] || (address.AllocationId ?? '');

export async function elasticIpAt({ instance, region }: Subject, place: Place) {
  const ip = publicIpAt(instance, place);
  if (!ip || isEphemeralAt(instance, place)) return undefined;
  const isCertain = privateIpAt(instance, place)?.Association?.IpOwnerId !== undefined;
  return awaitAddress(region, ip, isCertain ? region.readLagMs : 0);
}

export interface Slot {
  need: AddressNeed;
  target: AddressTarget;
  /** This is its place among the spec's addresses. */
  index: number;
  held?: Address;
  /** salt-cloud gives no name to an address that it allocates, so a nameless one is taken to be that. */
  isNameless: boolean;
  isMet: boolean;
}

/** Pairs each of the spec's addresses with the Elastic IP that is in its place. */
export function slotsOf(subject: Subject): Promise<Slot[]> {
  const { spec, settings, region } = subject;
  const slots = settings.addressTargets.flatMap((target, index) => {
    const need = spec.addresses[index];
    return need ? [{ need, target, index }] : [];
  });
  return Promise.all(
    slots.map(async (slot) => {
      const { need, target } = slot;
      const held = await elasticIpAt(subject, target);
      const isNew = held && need.name && (await isNewlyNamed(region, held, need.name));
      const name = tagsOf(held)[NAME_TAG] ?? (isNew ? need.name : undefined);
      const isNameless = held !== undefined && !name && target.key.includes('allocate_new');
      const isSame = need.name
        ? need.name === name
        : [held?.AllocationId, held?.PublicIp].includes(need.id ?? need.ip);
      const isMet = isNameless || (isSame && need.region === region.name);
      return { ...slot, held, isNameless, isMet };
    }),
  );
}

export async function checkAddresses(subject: Subject): Promise<Check[]> {
  const slots = await slotsOf(subject);
  const checks = [...groupBy(slots, ({ target }) => target.key)].flatMap(([field, some]) =>
    checkSlots(subject, field, some),
  );
  const isTaken = slots.some(({ target }) => isPrimary(target));
  return isTaken ? checks : [...checks, ...(await checkEphemeral(subject))];
}

function checkSlots(subject: Subject, field: string, slots: Slot[]): Check[] {
  const { settings, instance, resources, region } = subject;
  const unmet = slots.filter(({ isMet }) => !isMet);
  const shown = (values: unknown[]) => (values.length === 1 ? values[0] : values);
  const wanted = slots.map(({ need }) => need.name ?? need.id ?? need.ip);
  const found = slots.map(({ held, target }) => {
    if (held) return labelOf(held);
    return publicIpAt(instance, target) ? 'ephemeral' : null;
  });
  const canMove =
    settings.region === region.name && unmet.every(({ target }) => privateIpAt(instance, target));

  async function mend({ write, addresses }: Mending): Promise<void> {
    for (const { index, target, isNameless } of slots) {
      const address = addresses[index];
      if (!address || isNameless) continue;
      await resources.addresses.associate(region.name, instance, address, target, write);
    }
  }
  return check(field, shown(wanted), shown(found), {
    remedy: canMove ? 'in-place' : 'replace',
    differs: unmet.length > 0,
    mend,
    ...(canMove && costOfLosing(instance, unmet)),
  });
}

/** A stopped instance does not show whether it would get an ephemeral address. */
async function checkEphemeral(subject: Subject): Promise<Check[]> {
  const { settings, instance, resources, region } = subject;
  const isWanted = interfacesOf(settings)[0]?.hasEphemeralIp;
  if (isWanted === undefined) return [];
  const field =
    settings.externalIp === 'subnet'
      ? 'network_interfaces.0.AssociatePublicIpAddress'
      : 'external_ip';
  const held = await elasticIpAt(subject, PRIMARY);
  // This key of an interface says nothing against an Elastic IP.
  if (held && settings.externalIp === 'subnet') return [];

  const word = (isOn: boolean) => (isOn ? 'ephemeral' : 'None');
  const isOn = instance.State?.Name === 'running' ? Boolean(instance.PublicIpAddress) : isWanted;
  async function mend({ write }: Mending): Promise<void> {
    await resources.addresses.setEphemeral(region.name, instance, isWanted === true, write);
    await resources.addresses.vacate(region.name, instance, PRIMARY, write);
  }
  return check(field, word(isWanted), held ? labelOf(held) : word(isOn), {
    remedy: isWanted && (instance.NetworkInterfaces?.length ?? 0) > 1 ? 'replace' : 'in-place',
    mend,
    ...costOfLosing(instance, [{ target: PRIMARY, held }]),
  });
}

function costOfLosing(instance: Instance, places: { target: Place; held?: Address }[]) {
  const sentences = places.flatMap(({ held }) =>
    held ? `Address ${labelOf(held)} (${held.PublicIp}) is detached, and stays reserved.` : [],
  );
  const ip =
    places.some(({ target }) => isEphemeralAt(instance, target)) && instance.PublicIpAddress;
  if (ip) sentences.push('Its public address is not reserved, and is lost.');
  return {
    ...(sentences.length > 0 && { warning: sentences.join(' ') }),
    ...(ip && { loses: [{ kind: 'address' as const, name: ip }] }),
  };
}
