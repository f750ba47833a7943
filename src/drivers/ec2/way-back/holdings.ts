/**
 * What an instance gives up when it is set aside. Its own tags record that first, so that a run from
 * any store can give it all back, wherever the setting aside ended. This is a stored format.
 */
import type { Write } from '../../contract/driver.ts';
import { definiteConflict, isFailure } from '../../contract/errors.ts';
import { awaitAddress } from '../addresses/address.ts';
import { isEphemeralAt, publicIpAt, type Place } from '../addresses/places.ts';
import type { Instance } from '../api/sdk.ts';
import type { DriverParts } from '../drift/check.ts';
import { rivalsOf } from '../instances/holders.ts';
import { deviceIndexOf, heldRecordOf, nameOf, zoneOf } from '../machine.ts';
import { LONGEST_TAG, MARKS, tagsOf, type TagChanges, type Tags } from '../tags/marks.ts';
import { writeTags } from '../tags/write.ts';
import { attachmentsOf, isDeleted, ROOT } from '../volumes/kept.ts';
import { attachedTo, type Attached } from '../volumes/wanted.ts';

export interface Holdings {
  volumes: Pick<Attached, 'volumeId' | 'device' | 'isKept'>[];
  addresses: (Place & { ip: string })[];
}

/** `MARKS.leaving` says with one of these words how much of the instance is kept. */
export const KEEPS = { whole: 'whole', volumes: 'volumes' } as const;

export function holdingsOf(instance: Instance): Holdings {
  const places = (instance.NetworkInterfaces ?? []).flatMap((nic) =>
    (nic.PrivateIpAddresses ?? []).map((_, privateIpIndex) => ({
      deviceIndex: deviceIndexOf(nic),
      privateIpIndex,
    })),
  );
  return {
    volumes: attachedTo(instance).map(({ volumeId, device, isKept, isRoot }) => ({
      volumeId,
      device: isRoot ? ROOT : device,
      isKept,
    })),
    addresses: places.flatMap((place) => {
      const ip = publicIpAt(instance, place);
      return ip && !isEphemeralAt(instance, place) ? [{ ...place, ip }] : [];
    }),
  };
}

/** The entries are `VOLUME,DEVICE,kept|goes` and `IP,INTERFACE,PLACE`, in as many tags as they fill. */
export function holdingTags({ volumes, addresses }: Holdings): Tags {
  const text = [
    ...volumes.map(({ volumeId, device, isKept }) => [volumeId, device, isKept ? 'kept' : 'goes']),
    ...addresses.map(({ ip, deviceIndex, privateIpIndex }) => [ip, deviceIndex, privateIpIndex]),
  ].join(';');
  const chunks = text.match(new RegExp(`.{1,${LONGEST_TAG}}`, 'g')) ?? [];
  return Object.fromEntries(chunks.map((chunk, index) => [`${MARKS.held}-${index + 1}`, chunk]));
}

function recordedHoldings(instance: Instance): Holdings {
  const holdings: Holdings = { volumes: [], addresses: [] };
  for (const [what = '', where = '', how = ''] of heldRecordOf(instance)) {
    if (what.startsWith('vol-')) {
      holdings.volumes.push({ volumeId: what, device: where, isKept: how === 'kept' });
    } else {
      holdings.addresses.push({
        ip: what,
        deviceIndex: Number(where),
        privateIpIndex: Number(how),
      });
    }
  }
  return holdings;
}

/** Adds what the instance has now to what an earlier attempt recorded, which wins. */
export function allHoldings(instance: Instance): Holdings {
  const [recorded, now] = [recordedHoldings(instance), holdingsOf(instance)];
  const volumes = now.volumes.filter(
    (one) => !recorded.volumes.some(({ volumeId }) => volumeId === one.volumeId),
  );
  const addresses = now.addresses.filter(
    (one) => !recorded.addresses.some(({ ip }) => ip === one.ip),
  );
  return {
    volumes: [...recorded.volumes, ...volumes],
    addresses: [...recorded.addresses, ...addresses],
  };
}

export function withoutHoldingTags(instance: Instance): TagChanges {
  const keys = Object.keys(tagsOf(instance)).filter((key) => key.startsWith(`${MARKS.held}-`));
  return Object.fromEntries(keys.map((key) => [key, null]));
}

async function addressAt({ api }: DriverParts, instance: Instance, ip: string) {
  const id = (await awaitAddress(api.in(zoneOf(instance)), ip))?.AllocationId;
  return id ? { id, ip } : undefined;
}

/** It leaves the addresses of the interfaces whose device indexes are in `spared`. */
export async function giveUpAddresses(
  parts: DriverParts,
  instance: Instance,
  write: Write,
  spared: number[] = [],
) {
  for (const { ip, deviceIndex } of allHoldings(instance).addresses) {
    if (spared.includes(deviceIndex)) continue;
    const address = await addressAt(parts, instance, ip);
    if (address)
      await parts.resources.addresses.disassociate(zoneOf(instance), instance, address, write);
  }
}

/** Gives the instance what its tags record, even if it seems to have that, since the reading may be stale. */
export async function takeBack(
  parts: DriverParts,
  instance: Instance,
  write: Write,
): Promise<void> {
  const { volumes, addresses } = recordedHoldings(instance);
  await takeVolumes(parts, instance, volumes, write);
  for (const address of addresses) await takeAddress(parts, instance, address, write);
}

/** A machine must not start without a volume that still exists. */
async function takeVolumes(
  parts: DriverParts,
  instance: Instance,
  volumes: Holdings['volumes'],
  write: Write,
) {
  const { api, resources } = parts;
  const zone = zoneOf(instance);
  const keepsWhole = tagsOf(instance)[MARKS.leaving] === KEEPS.whole;
  const neverLeft = ({ volumeId, device, isKept }: Holdings['volumes'][number]) =>
    device === ROOT ||
    (!isKept && (keepsWhole || attachedTo(instance).some((one) => one.volumeId === volumeId)));
  const deleted = new Set<string>();
  for (const held of volumes.filter((one) => !neverLeft(one))) {
    const [volume] = await resources.volumes.read(zone, [held.volumeId]);
    if (!volume || isDeleted(volume)) {
      write.warn(`Someone has deleted its volume ${held.volumeId} (${held.device}).`);
      deleted.add(held.volumeId);
      continue;
    }
    await resources.volumes.attach(zone, instance, held, write).catch(async (error: unknown) => {
      const holders = attachmentsOf(volume).map(({ InstanceId }) => InstanceId);
      const [rival] = await rivalsOf(api.in(zone), nameOf(instance), holders);
      if (!rival || !isFailure(error, 'conflict')) throw error;
      const message = `Its volume ${held.volumeId} (${held.device}) is in use by ${rival}. Detach it there first.`;
      throw definiteConflict(message);
    });
  }

  const spared = volumes.filter(({ volumeId, isKept }) => !isKept && !deleted.has(volumeId));
  if (keepsWhole || spared.length === 0) return;
  const devices = spared.map(({ device }) =>
    device === ROOT ? (instance.RootDeviceName ?? '') : device,
  );
  await resources.volumes.setKept(
    instance,
    devices.map((device) => ({ device, isKept: false })),
    write,
  );
  // The marks come off last, since a volume that had none and outlived the instance would be left behind.
  const unmarked = { [MARKS.keptFor]: null, [MARKS.keptAs]: null, [MARKS.map]: null };
  await writeTags(
    api,
    zone,
    spared.map(({ volumeId }) => volumeId),
    unmarked,
    write,
  );
}

/** The machine is of more use without an address that another has taken than not at all. */
async function takeAddress(
  parts: DriverParts,
  instance: Instance,
  held: Holdings['addresses'][number],
  write: Write,
): Promise<void> {
  const address = await addressAt(parts, instance, held.ip);
  if (!address) return write.warn(`Someone has released its address ${held.ip}.`);
  try {
    await parts.resources.addresses.associate(zoneOf(instance), instance, address, held, write);
  } catch (error) {
    if (!isFailure(error, 'conflict', 'not-found')) throw error;
    write.warn(`It did not get its address back. ${error.message}`);
  }
}
