/** Network interfaces. A new one is declared in the launch, so that none is made without its machine. */
import type { Write } from '../contract/driver.ts';
import { definiteConflict, DriverError } from '../contract/errors.ts';
import type { Ec2Api } from './api/ec2-api.ts';
import { isMissing } from './api/failures.ts';
import type { RegionApi } from './api/region.ts';
import type {
  Instance,
  InstanceNetworkInterface,
  InstanceNetworkInterfaceSpecification,
  ModifyNetworkInterfaceAttributeRequest,
  NetworkInterface,
} from './api/sdk.ts';
import { holderOf, rivalsOf } from './instances/holders.ts';
import type { Lookups } from './lookups.ts';
import { zoneOf } from './machine.ts';
import { MARKS, NAME_TAG, tagsOf, type Tags } from './tags/marks.ts';
import type { Ec2Settings, InterfaceSettings, Placement, Spec } from './settings.ts';
import { writeTags } from './tags/write.ts';

/** What the names in an interface's settings stand for. */
export interface InterfaceIds {
  subnetId?: string;
  groupIds: string[];
}

/** An earlier machine of the name has left this interface, as its files asked. */
export interface KeptInterface {
  id: string;
  subnetId: string;
  deviceIndex: number;
  zone: string;
}

export const deviceOf = (deviceIndex: number): string => `eth${deviceIndex}`;

/** The files ask for an interface that outlives the machine, and that the next of its name gets. */
export const isKept = ({ id, deleteOnTermination }: InterfaceSettings): boolean =>
  !id && !deleteOnTermination;

export const keptMark = (machine: string, deviceIndex: number): Tags => ({
  [MARKS.machine]: machine,
  [MARKS.device]: deviceOf(deviceIndex),
});

/** The primary address comes first. */
export function privateIpsOf(nic: InstanceNetworkInterface | NetworkInterface): string[] {
  const all = [nic, ...(nic.PrivateIpAddresses ?? [])];
  return [...new Set(all.flatMap(({ PrivateIpAddress }) => PrivateIpAddress ?? []))];
}

export const interfaceAt = (instance: Instance, deviceIndex: number) =>
  instance.NetworkInterfaces?.find(({ Attachment }) => Attachment?.DeviceIndex === deviceIndex);

/** Lists the machine's interfaces in order. The first takes from the keys outside `network_interfaces`. */
export function interfacesOf(settings: Ec2Settings, placement?: Placement): InterfaceSettings[] {
  const { interfaces, securityGroups, internalIp, externalIp } = settings;
  const first: InterfaceSettings = interfaces.find(({ deviceIndex }) => deviceIndex === 0) ?? {
    deviceIndex: 0,
    securityGroups: [],
    privateIps: [],
    deleteOnTermination: true,
  };
  const hasEphemeralIp = { ephemeral: true, none: false, subnet: undefined, static: undefined };
  const completed = {
    ...first,
    subnet: placement?.subnet ?? first.subnet,
    securityGroups: first.securityGroups.length > 0 ? first.securityGroups : securityGroups,
    privateIps: internalIp && first.privateIps.length === 0 ? [internalIp] : first.privateIps,
    hasEphemeralIp: first.hasEphemeralIp ?? hasEphemeralIp[externalIp],
  };
  const others = interfaces.filter(({ deviceIndex }) => deviceIndex > 0);
  return [completed, ...others.toSorted((one, other) => one.deviceIndex - other.deviceIndex)];
}

/**
 * Declares the interfaces for a launch. `ids` has an entry for each of `interfacesOf`. Every new one
 * goes with the machine until `finishInterfaces` has run, so that a launch that dies leaves none.
 */
export function networkInterfaces(
  settings: Ec2Settings,
  ids: InterfaceIds[],
  kept: KeptInterface[] = [],
): InstanceNetworkInterfaceSpecification[] {
  const all = interfacesOf(settings);
  return all.map((wanted, index) => {
    const { deviceIndex: DeviceIndex, privateIps } = wanted;
    const { subnetId = ids[0]?.subnetId, groupIds = [] } = ids[index] ?? {};
    const suits = (one: KeptInterface) =>
      one.deviceIndex === DeviceIndex && one.subnetId === (subnetId ?? one.subnetId);
    const NetworkInterfaceId = wanted.id ?? kept.find(suits)?.id;
    if (NetworkInterfaceId) return { DeviceIndex, NetworkInterfaceId };

    const listed = privateIps.map((PrivateIpAddress, at) => ({ PrivateIpAddress, Primary: !at }));
    return {
      DeviceIndex,
      SubnetId: subnetId,
      Groups: groupIds.length > 0 ? groupIds : undefined,
      Description: wanted.description,
      ...(listed.length > 1 ? { PrivateIpAddresses: listed } : { PrivateIpAddress: privateIps[0] }),
      SecondaryPrivateIpAddressCount: wanted.secondaryIpCount,
      // EC2 takes this only for the sole interface of a launch.
      AssociatePublicIpAddress: all.length === 1 ? wanted.hasEphemeralIp : undefined,
      DeleteOnTermination: true,
    };
  });
}

export function interfacesNeedFinishing(settings: Ec2Settings): boolean {
  return interfacesOf(settings).some(
    (one) => isKept(one) || one.sourceDestCheck !== undefined || one.name !== undefined,
  );
}

/** Reads the interfaces that the files name by id. Rejects if one is missing or in use. */
export function namedInterfaces(region: RegionApi, spec: Spec): Promise<NetworkInterface[]> {
  const read = async (id: string) => {
    const nic = await region.interfaces.byId(id);
    if (!nic) {
      const message = `The network interface ${id} does not exist in ${region.name}.`;
      throw new DriverError('not-found', message, { definite: true });
    }
    const [rival] = await rivalsAt(region, spec, nic);
    if (!rival) return nic;
    const message = `The network interface ${id} is in use by ${rival}.`;
    throw definiteConflict(message);
  };
  return Promise.all(spec.settings.interfaces.flatMap(({ id }) => (id ? read(id) : [])));
}

async function rivalsAt(region: RegionApi, { name }: Spec, { Attachment }: NetworkInterface) {
  if (!Attachment || Attachment.Status === 'detached') return [];
  const { InstanceId } = Attachment;
  return InstanceId ? rivalsOf(region, name, [InstanceId]) : ["one of AWS's services"];
}

export async function keptInterfaces(region: RegionApi, spec: Spec): Promise<KeptInterface[]> {
  const lasting = interfacesOf(spec.settings).filter(isKept);
  if (lasting.length === 0) return [];
  const left = await region.interfaces.where(`tag:${MARKS.machine}`, spec.name);

  const kept = left.map(async (nic): Promise<KeptInterface[]> => {
    const ips = privateIpsOf(nic);
    const wanted = lasting.find(
      ({ deviceIndex, privateIps }) =>
        deviceOf(deviceIndex) === tagsOf({ Tags: nic.TagSet })[MARKS.device] &&
        privateIps.every((ip) => ips.includes(ip)),
    );
    if (!wanted || !(await isFree(region, nic))) return [];
    const { NetworkInterfaceId: id = '', SubnetId: subnetId = '' } = nic;
    const zone = nic.AvailabilityZone ?? '';
    return [{ id, deviceIndex: wanted.deviceIndex, zone, subnetId }];
  });
  return (await Promise.all(kept)).flat().toSorted((one, other) => (one.id < other.id ? -1 : 1));
}

async function isFree(region: RegionApi, { Attachment }: NetworkInterface): Promise<boolean> {
  if (!Attachment) return true;
  if (!Attachment.InstanceId || Attachment.DeleteOnTermination) return false;
  return (await holderOf(region, Attachment.InstanceId)).isGone;
}

/**
 * Sets what a launch cannot: an interface's own tags, its source check, whether it outlives the
 * machine, and the groups of a kept one. Resolves to a test of whether a reading shows all that.
 */
export async function finishInterfaces(
  { api, lookups }: { api: Ec2Api; lookups: Lookups },
  spec: Spec,
  instance: Instance,
  write: Write,
): Promise<(shown: Instance) => boolean> {
  const region = api.in(zoneOf(instance));
  const changesAt = new Map<number, (nic: InstanceNetworkInterface) => unknown[]>();
  for (const wanted of interfacesOf(spec.settings)) {
    const { deviceIndex, name, securityGroups } = wanted;
    const nic = interfaceAt(instance, deviceIndex);
    if (!nic?.NetworkInterfaceId) continue;

    const tags = {
      ...(name !== undefined && { [NAME_TAG]: name }),
      ...(isKept(wanted) && keptMark(spec.name, deviceIndex)),
    };
    await writeTags(api, region.name, [nic.NetworkInterfaceId], tags, write);
    const groups = isKept(wanted) ? securityGroups : [];
    const groupIds = await lookups.groupIds(region.name, nic.VpcId, groups);
    for (const change of changesOf(nic, wanted, groupIds)) {
      await region.write('ModifyNetworkInterfaceAttribute', change, write, { retryIf: isMissing });
    }
    changesAt.set(deviceIndex, (shown) => changesOf(shown, wanted, groupIds));
  }
  return (shown) =>
    [...changesAt].every(([deviceIndex, changes]) => {
      const nic = interfaceAt(shown, deviceIndex);
      return !nic || changes(nic).length === 0;
    });
}

/** EC2 changes one attribute in a call. With no `groupIds`, the groups stay as they are. */
function changesOf(
  { NetworkInterfaceId, Attachment = {}, SourceDestCheck, Groups = [] }: InstanceNetworkInterface,
  { deleteOnTermination: DeleteOnTermination, sourceDestCheck: Value }: InterfaceSettings,
  groupIds: string[],
): ModifyNetworkInterfaceAttributeRequest[] {
  const { AttachmentId } = Attachment;
  const hasGroups =
    Groups.length === groupIds.length &&
    Groups.every(({ GroupId = '' }) => groupIds.includes(GroupId));
  const changes = [
    groupIds.length > 0 && !hasGroups && { Groups: groupIds },
    Attachment.DeleteOnTermination !== DeleteOnTermination && {
      Attachment: { AttachmentId, DeleteOnTermination },
    },
    Value !== undefined && Value !== SourceDestCheck && { SourceDestCheck: { Value } },
  ];
  return changes.flatMap((change) => (change ? { NetworkInterfaceId, ...change } : []));
}
