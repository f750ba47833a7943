/** Network interfaces. A new one is declared in the launch, so that none is made without its machine. */
import type { MachineSpec } from '../../config/model/spec.ts';
import type { Write } from '../contract/driver.ts';
import { DriverError } from '../contract/errors.ts';
import type { Ec2Api } from './api/ec2-api.ts';
import type { RegionApi } from './api/region.ts';
import type {
  Instance,
  InstanceNetworkInterface,
  InstanceNetworkInterfaceSpecification,
  ModifyNetworkInterfaceAttributeRequest,
  NetworkInterface,
} from './api/sdk.ts';
import { holderOf, rivalsOf } from './holders.ts';
import { zoneOf } from './machine.ts';
import { MARKS, NAME_TAG, tagsOf } from './marks.ts';
import { isMissing } from './probe.ts';
import type { Ec2Settings, InterfaceSettings, Placement } from './settings.ts';
import { writeTags } from './tags.ts';

type Spec = MachineSpec<Ec2Settings>;

/** What the names in an interface's settings stand for. */
export interface InterfaceIds {
  subnetId?: string;
  groupIds: string[];
}

/** An earlier machine of the name has left this interface, as its files asked. */
export interface KeptInterface extends Required<InterfaceIds> {
  id: string;
  deviceIndex: number;
  zone: string;
}

const deviceOf = (deviceIndex: number): string => `eth${deviceIndex}`;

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
      one.deviceIndex === DeviceIndex &&
      one.subnetId === (subnetId ?? one.subnetId) &&
      (groupIds.length === 0 || one.groupIds.toSorted().join() === groupIds.toSorted().join());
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
    ({ id, deleteOnTermination, sourceDestCheck, name }) =>
      (!id && !deleteOnTermination) || sourceDestCheck !== undefined || name !== undefined,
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
    throw new DriverError('conflict', message, { definite: true });
  };
  return Promise.all(spec.settings.interfaces.flatMap(({ id }) => (id ? read(id) : [])));
}

async function rivalsAt(region: RegionApi, { name }: Spec, { Attachment }: NetworkInterface) {
  if (!Attachment || Attachment.Status === 'detached') return [];
  const { InstanceId } = Attachment;
  return InstanceId ? rivalsOf(region, name, [InstanceId]) : ["one of AWS's services"];
}

export async function keptInterfaces(region: RegionApi, spec: Spec): Promise<KeptInterface[]> {
  const lasting = interfacesOf(spec.settings).filter((one) => !one.id && !one.deleteOnTermination);
  if (lasting.length === 0) return [];
  const left = await region.interfaces.where(`tag:${MARKS.machine}`, spec.name);

  const kept = left.map(async (nic): Promise<KeptInterface[]> => {
    const ips = (nic.PrivateIpAddresses ?? []).map(({ PrivateIpAddress }) => PrivateIpAddress);
    const wanted = lasting.find(
      ({ deviceIndex, privateIps }) =>
        deviceOf(deviceIndex) === tagsOf({ Tags: nic.TagSet })[MARKS.device] &&
        privateIps.every((ip) => ips.includes(ip)),
    );
    if (!wanted || !(await isFree(region, nic))) return [];
    const { NetworkInterfaceId: id = '', SubnetId: subnetId = '', Groups = [] } = nic;
    const groupIds = Groups.flatMap(({ GroupId }) => GroupId ?? []);
    const zone = nic.AvailabilityZone ?? '';
    return [{ id, deviceIndex: wanted.deviceIndex, zone, subnetId, groupIds }];
  });
  return (await Promise.all(kept)).flat().toSorted((one, other) => (one.id < other.id ? -1 : 1));
}

async function isFree(region: RegionApi, { Attachment }: NetworkInterface): Promise<boolean> {
  if (!Attachment) return true;
  if (!Attachment.InstanceId || Attachment.DeleteOnTermination) return false;
  return (await holderOf(region, Attachment.InstanceId)).isGone;
}

/** Sets what a launch cannot: an interface's own tags, its source check, and whether it outlives the machine. */
export async function finishInterfaces(
  api: Ec2Api,
  settings: Ec2Settings,
  instance: Instance,
  write: Write,
): Promise<void> {
  const region = api.in(zoneOf(instance));
  for (const wanted of interfacesOf(settings)) {
    const { deviceIndex, id, name, deleteOnTermination } = wanted;
    const nic = interfaceAt(instance, deviceIndex);
    if (!nic?.NetworkInterfaceId) continue;

    const tags = {
      ...(name !== undefined && { [NAME_TAG]: name }),
      ...(!id && !deleteOnTermination && { [MARKS.device]: deviceOf(deviceIndex) }),
    };
    await writeTags(api, region.name, [nic.NetworkInterfaceId], tags, write);
    for (const change of changesOf(nic, wanted)) {
      await region.write('ModifyNetworkInterfaceAttribute', change, write, { retryIf: isMissing });
    }
  }
}

export function areInterfacesFinished(settings: Ec2Settings, instance: Instance): boolean {
  return interfacesOf(settings).every((wanted) => {
    const nic = interfaceAt(instance, wanted.deviceIndex);
    return !nic || changesOf(nic, wanted).length === 0;
  });
}

/** EC2 changes one attribute in a call. */
function changesOf(
  { NetworkInterfaceId, Attachment = {}, SourceDestCheck }: InstanceNetworkInterface,
  { deleteOnTermination: DeleteOnTermination, sourceDestCheck: Value }: InterfaceSettings,
): ModifyNetworkInterfaceAttributeRequest[] {
  const { AttachmentId } = Attachment;
  return [
    ...(Attachment.DeleteOnTermination === DeleteOnTermination
      ? []
      : [{ NetworkInterfaceId, Attachment: { AttachmentId, DeleteOnTermination } }]),
    ...(Value === undefined || Value === SourceDestCheck
      ? []
      : [{ NetworkInterfaceId, SourceDestCheck: { Value } }]),
  ];
}
