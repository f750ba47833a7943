/** Says what a new machine in this one's place would mean, and why it must not be tried. */
import type { Replacement } from '../../contract/drift.ts';
import type { PartName } from '../../contract/parts.ts';
import { meetsNeed } from '../../kit/addresses.ts';
import type { InstanceNetworkInterface } from '../api/sdk.ts';
import { interfacesOf, privateIpsOf } from '../interfaces.ts';
import { deviceIndexOf } from '../machine.ts';
import { MOST_USER_TAGS } from '../tags/marks.ts';
import { keptDisksAtRisk } from '../parts.ts';
import type { Ec2Settings } from '../settings.ts';
import { attachedTo, isAt, wantedVolumes } from '../volumes/wanted.ts';
import { slotsOf } from './addresses.ts';
import { othersTags } from './annotations.ts';
import type { Check, Subject } from './check.ts';
import { imposedDefaults } from './left-out.ts';
import { isSubnet } from './network.ts';
import { outlivesInstance } from '../tags/record.ts';
import { fieldOfVolume } from './volumes.ts';

/** The way back says what keeps the machine from being set aside, and what the plan is to say of that. */
export interface Outlook {
  obstacles: string[];
  notes: string[];
}

export async function replacementOf(
  subject: Subject,
  differing: Check[],
  wayBack: Outlook,
): Promise<Replacement> {
  const { instance } = subject;
  const [imposed, inherited] = await Promise.all([
    imposedDefaults(subject),
    inheritedParts(subject),
  ]);
  const obstacles = [
    ...wayBack.obstacles,
    ...ofVolumes(subject, differing),
    ...ofInterfaces(subject),
    ...ofTags(subject),
    ...imposed,
  ];
  const hopLimit = instance.MetadataOptions?.HttpPutResponseHopLimit ?? 1;
  const hasOwnLimit = hopLimit > 1 && subject.settings.metadata.hopLimit === undefined;
  const losses = [
    ...wayBack.notes,
    ...unlistedInterfaces(subject),
    ...(hasOwnLimit
      ? [
          `Its hop limit of ${hopLimit} is not in "metadata_options", so the new machine has its image's.`,
        ]
      : []),
  ];
  return { inherited, losses, ...(obstacles.length > 0 && { obstacle: obstacles.join(' ') }) };
}

async function inheritedParts(subject: Subject): Promise<PartName[]> {
  const { spec, settings, instance, resources, region } = subject;
  const kept = wantedVolumes(settings).filter(({ isKept }) => isKept);
  const volumes = attachedTo(instance).filter(
    (had) =>
      had.isKept &&
      !had.isRoot &&
      kept.some((one) => (one.volumeId ? one.volumeId === had.volumeId : isAt(one.device)(had))),
  );
  const held = await resources.addresses.on(region.name, instance);
  const interfaces = await reusedInterfaces(subject);
  const staying = interfaces.flatMap((nic) => ipsThatStayOn(nic, settings));
  const needed = held.filter(
    (one) => staying.includes(one.ip) || spec.addresses.some((need) => meetsNeed(one, need)),
  );
  // Reads differ on the name of an address that adoption has just named.
  const met = (await slotsOf(subject)).filter(({ isMet }) => isMet);
  const parts = (kind: PartName['kind'], names: (string | undefined)[]) =>
    names.flatMap((name) => (name ? { kind, name } : []));
  return [
    ...parts(
      'volume',
      volumes.map(({ volumeId }) => volumeId),
    ),
    ...parts(
      'interface',
      interfaces.map(({ NetworkInterfaceId }) => NetworkInterfaceId),
    ),
    ...parts('address', [
      ...needed.map(({ name }) => name),
      ...met.flatMap(({ need, held: address }) => [need.name, address?.AllocationId]),
      ...interfacesOf(settings).flatMap(({ privateIps }) => privateIps),
    ]),
  ];
}

/** An Elastic IP stays on its interface, unless the files say what else is to be there. */
function ipsThatStayOn(nic: InstanceNetworkInterface, settings: Ec2Settings) {
  const index = nic.Attachment?.DeviceIndex;
  const isDecided =
    (index === 0 && settings.externalIp !== 'subnet') ||
    settings.addressTargets.some(({ deviceIndex }) => deviceIndex === index);
  return isDecided ? [] : (nic.PrivateIpAddresses ?? []).map((one) => one.Association?.PublicIp);
}

/** Lists the instance's interfaces that the files name, or keep in the subnet where they are. */
async function reusedInterfaces(subject: Subject): Promise<InstanceNetworkInterface[]> {
  const { settings, instance } = subject;
  const all = interfacesOf(settings, settings.placements[0]);
  const reused = (instance.NetworkInterfaces ?? []).map(async (nic) => {
    if (!outlivesInstance(instance, nic)) return [];
    if (all.some(({ id }) => id === nic.NetworkInterfaceId)) return [nic];
    const wanted = all.find(({ deviceIndex }) => deviceIndex === nic.Attachment?.DeviceIndex);
    if (!wanted || wanted.id || wanted.deleteOnTermination) return [];
    const { subnet = all[0]?.subnet, privateIps } = wanted;
    const isInSubnet = !subnet || (await isSubnet(subject, subnet, nic.SubnetId));
    return isInSubnet && privateIps.every((ip) => privateIpsOf(nic).includes(ip)) ? [nic] : [];
  });
  return (await Promise.all(reused)).flat();
}

function ofVolumes({ settings, instance, instances }: Subject, differing: Check[]): string[] {
  const atRisk = keptDisksAtRisk(instances.machineOf(instance), settings).join(', ');
  const reused = wantedVolumes(settings).filter(({ isKept, volumeId, device }) => {
    const had = attachedTo(instance).find(isAt(device));
    return isKept && !volumeId && had && !had.isRoot;
  });
  const lasting = differing.filter(
    ({ field, remedy }) =>
      remedy === 'replace' && reused.some((one) => field.startsWith(`${fieldOfVolume(one)}.`)),
  );
  return [
    ...(atRisk
      ? [
          `The files keep ${atRisk}, which would be deleted with it. Apply that with --update first.`,
        ]
      : []),
    ...lasting.map(
      ({ field }) =>
        `A new machine gets the same volume, so ${field} would still differ. Write the value that it has, or list a new volume at another device.`,
    ),
  ];
}

/** An interface that outlives the old machine keeps its addresses, so the new one must take all of it. */
function ofInterfaces({ settings, instance }: Subject): string[] {
  const all = interfacesOf(settings);
  return (instance.NetworkInterfaces ?? []).flatMap((nic) => {
    const id = nic.NetworkInterfaceId;
    const lasts = outlivesInstance(instance, nic);
    if (all.some((one) => one.id === id)) {
      return lasts
        ? []
        : `The interface ${id} would be deleted with it. Apply the files with --update first.`;
    }
    const ip = all
      .filter(({ deleteOnTermination }) => deleteOnTermination)
      .flatMap(({ privateIps }) => privateIps)
      .find((one) => privateIpsOf(nic).includes(one));
    if (!lasts || !ip) return [];
    return `The interface ${id} would outlive it, and keep ${ip}. List it under "network_interfaces" by its "NetworkInterfaceId".`;
  });
}

function ofTags({ settings, instance }: Subject): string[] {
  const others = Object.keys(othersTags(instance)).filter(
    (key) => !Object.hasOwn(settings.tags, key),
  );
  const excess = others.length + Object.keys(settings.tags).length - MOST_USER_TAGS;
  if (excess <= 0) return [];
  return [
    `The new machine would take over ${others.length} tags that others have set, and lack the room for its marks. Take ${excess} of them off first.`,
  ];
}

function unlistedInterfaces({ settings, instance }: Subject): string[] {
  const listed = interfacesOf(settings).map(({ deviceIndex }) => deviceIndex);
  return (instance.NetworkInterfaces ?? [])
    .filter((nic) => !listed.includes(deviceIndexOf(nic)))
    .map((nic) => {
      const fate = outlivesInstance(instance, nic)
        ? 'is not given to the new machine'
        : 'is deleted with it';
      return `The files do not list its interface ${nic.NetworkInterfaceId}, which ${fate}.`;
    });
}
