/** Does what a launch cannot: it attaches what exists already, and lets parts outlive the machine. */
import type { Write } from '../../contract/driver.ts';
import type { Resource } from '../../contract/resources.ts';
import { PRIMARY, privateIpAt, publicIpAt } from '../addresses/places.ts';
import { unlessMissing } from '../api/failures.ts';
import { watchLag } from '../api/lag.ts';
import type { Instance } from '../api/sdk.ts';
import { finishInterfaces, interfacesNeedFinishing, interfacesOf } from '../interfaces.ts';
import { isChanging, refOf } from '../machine.ts';
import { MARKS, tagsOf, type Tags } from '../tags/marks.ts';
import type { Ec2Resources } from '../resources.ts';
import type { Ec2Settings, Spec } from '../settings.ts';
import { writeTags } from '../tags/write.ts';
import {
  attachedTo,
  isAt,
  slotOf,
  volumesWithImage,
  type ImageDevices,
} from '../volumes/wanted.ts';

/** The value of a tag has room for this many. */
const MOST_SLOTS = 60;

export interface Launched {
  spec: Spec;
  /** It is running or stopped. */
  instance: Instance;
  /** This is absent if an earlier write launched it. */
  image?: ImageDevices;
  /** There is one for each of the spec's addresses, in that order. */
  addresses: Resource[];
}

/**
 * Gives the mark of a launch that will need finishing. It lists the slots of the volumes to keep,
 * since the files may no longer name those when it is finished. This is a stored format.
 */
export function unfinishedMark({ addresses, settings }: Spec, image: ImageDevices): Tags {
  const volumes = volumesWithImage(settings, image);
  const needsFinishing =
    addresses.length > 0 ||
    interfacesNeedFinishing(settings) ||
    volumes.some(({ isKept, tags }) => isKept || Object.keys(tags).length > 0);
  if (!needsFinishing) return {};
  const kept = volumes.filter(({ isKept, volumeId }) => isKept && !volumeId);
  const slots = kept.slice(0, MOST_SLOTS).map(({ device }) => slotOf(device));
  return { [MARKS.unfinished]: slots.length > 0 ? ['keeps', ...slots].join(' ') : 'true' };
}

function devicesKeptByLaunch(instance: Instance): string[] {
  const slots = tagsOf(instance)[MARKS.unfinished]?.split(' ').slice(1) ?? [];
  const devices = attachedTo(instance).map(({ device }) => device);
  return devices.filter((device) => slots.includes(slotOf(device)));
}

/**
 * Resolves to a reading that shows it whole. It is safe to repeat, wherever an earlier call ended.
 * The addresses come first: if another has taken one, a termination still leaves nothing behind.
 */
export async function finish(
  resources: Ec2Resources,
  { spec, instance, image, addresses }: Launched,
  write: Write,
): Promise<Instance> {
  const { api, instances } = resources;
  const { settings } = spec;
  const ref = refOf(instance);
  const placed = addresses.map((address, index) => {
    return { address, place: settings.addressTargets[index] ?? PRIMARY };
  });
  for (const { address, place } of placed) {
    await resources.addresses.associate(ref.location, instance, address, place, write);
  }
  const hasInterfaces = await finishInterfaces(resources, spec, instance, write);
  await settlePublicIp(resources, settings, instance, write);
  const volumes = volumesWithImage(
    settings,
    image ?? (await imageOf(resources, spec, instance)),
    devicesKeptByLaunch(instance),
  );
  await resources.volumes.converge(spec.name, instance, volumes, write, { isLaunch: true });

  await writeTags(api, ref.location, [ref.id], { [MARKS.unfinished]: null }, write);
  // A read can have the latest tags, and still show an older state.
  const isWhole = (shown: Instance) =>
    placed.every(({ address, place }) => publicIpAt(shown, place) === address.ip) &&
    volumes.every(
      ({ device, isKept }) => attachedTo(shown).find(isAt(device))?.isKept === isKept,
    ) &&
    hasInterfaces(shown);
  const isPastLag = watchLag(api.connection.readLagMs);
  const isDone = (shown: Instance) => {
    const tags = tagsOf(shown);
    if (MARKS.unfinished in tags || !(MARKS.managed in tags) || isChanging(shown)) return false;
    return isWhole(shown) || isPastLag();
  };
  return instances.until(ref, isDone, 'finished');
}

/** An interface that exists comes with the Elastic IP that it last had, and with no ephemeral address. */
async function settlePublicIp(
  { addresses }: Ec2Resources,
  settings: Ec2Settings,
  instance: Instance,
  write: Write,
) {
  const { location } = refOf(instance);
  const { externalIp, addressTargets } = settings;
  const refusesElastic = externalIp === 'none' || externalIp === 'ephemeral';
  const wantsEphemeral = interfacesOf(settings)[0]?.hasEphemeralIp && addressTargets.length === 0;
  const owner = privateIpAt(instance, PRIMARY)?.Association?.IpOwnerId;
  const mustVacate = refusesElastic && owner !== undefined && owner !== 'amazon';
  if (mustVacate || (wantsEphemeral && !instance.PublicIpAddress)) {
    await addresses.setEphemeral(location, instance, wantsEphemeral === true, write);
  }
  if (mustVacate) await addresses.vacate(location, instance, PRIMARY, write);
}

/** Of an image that is gone by now, only the root device is known. */
async function imageOf({ lookups }: Ec2Resources, { settings }: Spec, instance: Instance) {
  const { ImageId: image = '', RootDeviceName } = instance;
  const root = { RootDeviceName, BlockDeviceMappings: [{ DeviceName: RootDeviceName, Ebs: {} }] };
  return (await lookups.image({ ...settings, image }).catch(unlessMissing)) ?? root;
}
