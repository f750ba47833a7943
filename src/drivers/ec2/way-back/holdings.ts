/**
 * What an instance gives up when it is set aside. Its own tags record that first, so that a run from
 * any store can give it all back, wherever the setting aside ended. This is a stored format.
 */
import type { Write } from '../../contract/driver.ts';
import { DriverError, isFailure } from '../../contract/errors.ts';
import { privateIpAt, publicIpAt, type Place } from '../addresses/addresses.ts';
import type { Instance } from '../api/sdk.ts';
import type { DriverParts } from '../drift/check.ts';
import { rivalsOf } from '../holders.ts';
import { nameOf, refOf, zoneOf } from '../machine.ts';
import { MARKS, tagsOf, type TagChanges, type Tags } from '../marks.ts';
import { writeTags } from '../tags.ts';
import { attachmentsOf, isDeleted } from '../volumes/kept.ts';
import { attachedTo, type Attached } from '../volumes/wanted.ts';

export interface Holdings {
  volumes: Pick<Attached, 'volumeId' | 'device' | 'isKept'>[];
  addresses: (Place & { ip: string })[];
}

const LONGEST_TAG = 256;

export function holdingsOf(instance: Instance): Holdings {
  const places = (instance.NetworkInterfaces ?? []).flatMap(({ Attachment, PrivateIpAddresses = [] }) =>
    PrivateIpAddresses.map((_, privateIpIndex) => ({ deviceIndex: Attachment?.DeviceIndex ?? 0, privateIpIndex })),
  );
  return {
    volumes: attachedTo(instance).map(({ volumeId, device, isKept }) => ({ volumeId, device, isKept })),
    addresses: places.flatMap((place) => {
      const ip = publicIpAt(instance, place);
      const isEphemeral = privateIpAt(instance, place)?.Association?.IpOwnerId === 'amazon';
      return ip && !isEphemeral ? [{ ...place, ip }] : [];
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

export function recordedHoldings(instance: Instance): Holdings {
  const tags = tagsOf(instance);
  const chunks: string[] = [];
  for (let chunk; (chunk = tags[`${MARKS.held}-${chunks.length + 1}`]); ) chunks.push(chunk);
  const holdings: Holdings = { volumes: [], addresses: [] };
  for (const entry of chunks.join('').split(';').filter(Boolean)) {
    const [what = '', where = '', how = ''] = entry.split(',');
    if (what.startsWith('vol-')) {
      holdings.volumes.push({ volumeId: what, device: where, isKept: how === 'kept' });
    } else {
      holdings.addresses.push({ ip: what, deviceIndex: Number(where), privateIpIndex: Number(how) });
    }
  }
  return holdings;
}

/** Adds what the instance has now to what an earlier attempt recorded, which wins. */
export function allHoldings(instance: Instance): Holdings {
  const [recorded, now] = [recordedHoldings(instance), holdingsOf(instance)];
  const volumes = now.volumes.filter((one) => !recorded.volumes.some(({ volumeId }) => volumeId === one.volumeId));
  const addresses = now.addresses.filter((one) => !recorded.addresses.some(({ ip }) => ip === one.ip));
  return { volumes: [...recorded.volumes, ...volumes], addresses: [...recorded.addresses, ...addresses] };
}

export function withoutHoldingTags(instance: Instance): TagChanges {
  const keys = Object.keys(tagsOf(instance)).filter((key) => key.startsWith(`${MARKS.held}-`));
  return Object.fromEntries(keys.map((key) => [key, null]));
}

export async function giveUpAddresses({ resources }: DriverParts, instance: Instance, write: Write) {
  for (const place of holdingsOf(instance).addresses) {
    await resources.addresses.vacate(zoneOf(instance), instance, place, write);
  }
}

/** Gives the instance what its tags record. A machine must not start without a volume that still exists. */
export async function takeBack(parts: DriverParts, instance: Instance, write: Write): Promise<void> {
  const { volumes, addresses } = recordedHoldings(instance);
  await takeVolumes(parts, instance, volumes, write);
  for (const address of addresses) await takeAddress(parts, instance, address, write);
}

async function takeVolumes(parts: DriverParts, instance: Instance, volumes: Holdings['volumes'], write: Write) {
  const { api, resources } = parts;
  const zone = zoneOf(instance);
  const lacking = volumes.filter(({ volumeId }) => !attachedTo(instance).some((one) => one.volumeId === volumeId));
  for (const held of lacking) {
    const [volume] = await resources.volumes.read(zone, [held.volumeId]);
    if (!volume || isDeleted(volume)) {
      write.warn(`Someone has deleted its volume ${held.volumeId} (${held.device}).`);
      continue;
    }
    await resources.volumes.attach(zone, instance, held, write).catch(async (error: unknown) => {
      const holders = attachmentsOf(volume).map(({ InstanceId }) => InstanceId);
      const [rival] = await rivalsOf(api.in(zone), nameOf(instance), holders);
      if (!rival || !isFailure(error, 'conflict')) throw error;
      const message = `Its volume ${held.volumeId} (${held.device}) is in use by ${rival}. Detach it there first.`;
      throw new DriverError('conflict', message, { definite: true });
    });
  }

  const present = lacking.length > 0 ? await resources.prober.present(refOf(instance), write) : instance;
  const going = attachedTo(present).filter((had) =>
    volumes.some(({ volumeId, isKept }) => volumeId === had.volumeId && !isKept),
  );
  const spared = going.filter(({ isKept }) => isKept);
  if (spared.length === 0) return;
  const unmarked = { [MARKS.keptFor]: null, [MARKS.keptAs]: null, [MARKS.map]: null };
  await writeTags(api, zone, spared.map(({ volumeId }) => volumeId), unmarked, write);
  await resources.volumes.setKept(present, spared.map(({ device }) => ({ device, isKept: false })), write);
}

/** The machine is of more use without an address that another has taken than not at all. */
async function takeAddress(
  { api, resources }: DriverParts,
  instance: Instance,
  held: Holdings['addresses'][number],
  write: Write,
): Promise<void> {
  if (publicIpAt(instance, held) === held.ip) return;
  const region = api.in(zoneOf(instance));
  const look = async () => (await region.addresses.where('public-ip', held.ip))[0];
  const id = (await region.watch(look, region.readLagMs))?.AllocationId;
  try {
    if (!id) return write.warn(`Someone has released its address ${held.ip}.`);
    await resources.addresses.associate(region.name, instance, { id, ip: held.ip }, held, write);
  } catch (error) {
    if (!isFailure(error, 'conflict', 'not-found')) throw error;
    write.warn(`It did not get its address back. ${error.message}`);
  }
}
