import type { Machine, Write } from '../../contract/driver.ts';
import { DriverError } from '../../contract/errors.ts';
import type { Resource } from '../../contract/resources.ts';
import type { Ec2Api } from '../api/ec2-api.ts';
import { hasCode } from '../api/failures.ts';
import type { RegionApi } from '../api/region.ts';
import type { Instance, InstanceNetworkInterface, InstancePrivateIpAddress } from '../api/sdk.ts';
import { interfaceAt } from '../interfaces.ts';
import { nameOf } from '../machine.ts';
import { MARKS, tagList } from '../marks.ts';
import { isMissing, presentAddress, type Prober } from '../probe.ts';
import type { AddressTarget } from '../settings.ts';
import { heldFailure, holderOfAddress, resourceOf } from './address.ts';
import { endAssociation } from './allocation.ts';

export type Place = Pick<AddressTarget, 'deviceIndex' | 'privateIpIndex'>;

export const PRIMARY: Place = { deviceIndex: 0, privateIpIndex: 0 };

/** Each try clears one thing out of the way: a lapsed association, or the address in the place. */
const MOST_TRIES = 3;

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
  const isPrimary = place.deviceIndex === 0 && place.privateIpIndex === 0;
  const shown = privateIpAt(instance, place)?.Association?.PublicIp;
  return (isPrimary && instance.PublicIpAddress) || shown;
}

function publicIpsOf({ PublicIpAddress, NetworkInterfaces = [] }: Instance): string[] {
  const all = NetworkInterfaces.flatMap(({ PrivateIpAddresses = [] }) => PrivateIpAddresses);
  const ips = [PublicIpAddress, ...all.map(({ Association }) => Association?.PublicIp)];
  return [...new Set(ips.flatMap((ip) => ip || []))];
}

/** Puts public addresses on instances, and takes them off. Every write is safe to repeat. */
export class Addresses {
  private readonly api: Ec2Api;
  private readonly prober: Prober;

  constructor(api: Ec2Api, prober: Prober) {
    this.api = api;
    this.prober = prober;
  }

  /** Lists the Elastic IPs among the public addresses that this reading of the machine shows. */
  async heldBy({ name, location, publicIps }: Pick<Machine, 'name' | 'location' | 'publicIps'>) {
    const region = this.api.in(location);
    const ipv4 = publicIps.filter((ip) => !ip.includes(':'));
    const found = await Promise.all(ipv4.map((ip) => region.addresses.where('public-ip', ip)));
    const held = await Promise.all(found.flat().map((address) => resourceOf(region, address)));
    return held.map((address): Resource => ({ ...address, users: [name] }));
  }

  on(location: string, instance: Instance): Promise<Resource[]> {
    return this.heldBy({ name: nameOf(instance), location, publicIps: publicIpsOf(instance) });
  }

  /**
   * Puts the address in the place of whatever is there, and rejects rather than take it from a holder.
   * `isLasting` says that the interface will outlive the machine, although it does not show that yet.
   */
  async associate(
    location: string,
    instance: Instance,
    address: Pick<Resource, 'id' | 'ip'>,
    place: Place & { isLasting?: boolean },
    write: Write,
  ): Promise<void> {
    const region = this.api.in(location);
    const nic = interfaceAt(instance, place.deviceIndex);
    const outlives = place.isLasting ?? nic?.Attachment?.DeleteOnTermination === false;
    const PrivateIpAddress = privateIpAt(instance, place)?.PrivateIpAddress;
    if (!nic || !PrivateIpAddress) {
      const message = `Its interface ${place.deviceIndex} has no private address for ${address.ip}.`;
      throw new DriverError('invalid', message, { definite: true });
    }
    if (outlives) await markAsLapsing(region, address.id, nic, write);

    const request = {
      AllocationId: address.id,
      NetworkInterfaceId: nic.NetworkInterfaceId,
      PrivateIpAddress,
      AllowReassociation: false,
    };
    const retryIf = (error: DriverError) => isMissing(error) || error.kind === 'transient';
    for (let tries = 1; ; tries++) {
      try {
        await region.write('AssociateAddress', request, write, { retryIf });
        break;
      } catch (error) {
        if (!hasCode(error, 'Resource.AlreadyAssociated')) throw error;
        const present = await presentAddress(region, address.id, write);
        const isOnInterface = present?.NetworkInterfaceId === nic.NetworkInterfaceId;
        if (isOnInterface && present?.PrivateIpAddress === PrivateIpAddress) break;
        if (!present || tries === MOST_TRIES) throw error;

        const holder = await holderOfAddress(region, present);
        const isOwn = isOnInterface || holder?.id === instance.InstanceId;
        if (holder && !holder.isGone && !isOwn) throw heldFailure(present, holder);
        if (holder) await endAssociation(region, present, write);
        else await this.vacate(location, instance, place, write);
      }
    }
    const hasIt = (shown: Instance) => publicIpAt(shown, place) === address.ip;
    await this.prober.confirm(instance, hasIt, `with the address ${address.ip}`, write);
  }

  /** Does nothing to an address that another holds by now. */
  async disassociate(
    location: string,
    instance: Instance,
    address: Pick<Resource, 'id' | 'ip'>,
    write: Write,
  ): Promise<void> {
    const region = this.api.in(location);
    const present = await presentAddress(region, address.id, write);
    if (present && present.InstanceId === instance.InstanceId) {
      await endAssociation(region, present, write);
      await region.until(`${address.ip} as free`, async () => {
        const shown = await region.addresses.byId(address.id);
        if (shown?.AssociationId !== present.AssociationId) return true;
        // EC2 may have denied knowing a new association.
        return endAssociation(region, present, write).then(() => false);
      });
    }
    const lacksIt = (shown: Instance) => !publicIpsOf(shown).includes(address.ip ?? '');
    await this.prober.confirm(instance, lacksIt, `without the address ${address.ip}`, write);
  }

  /** Takes off the Elastic IP that is in the place, if any is. */
  async vacate(location: string, instance: Instance, place: Place, write: Write): Promise<void> {
    const ip = publicIpAt(instance, place);
    const owner = privateIpAt(instance, place)?.Association?.IpOwnerId;
    if (!ip || owner === 'amazon') return;
    const region = this.api.in(location);
    const look = async () => (await region.addresses.where('public-ip', ip))[0];
    const address = await region.watch(look, region.readLagMs);
    if (!address?.AllocationId) return;
    await this.disassociate(location, instance, { id: address.AllocationId, ip }, write);
  }

  /**
   * Says whether EC2 gives the first interface an ephemeral address whenever it has no Elastic IP.
   * An Elastic IP that it has now stays.
   */
  async setEphemeral(location: string, instance: Instance, isOn: boolean, write: Write) {
    const { NetworkInterfaceId } = interfaceAt(instance, 0) ?? {};
    const request = { NetworkInterfaceId, AssociatePublicIpAddress: isOn };
    await this.api
      .in(location)
      .write('ModifyNetworkInterfaceAttribute', request, write, { retryIf: isMissing });

    const isDone = (shown: Instance) =>
      isOn
        ? shown.State?.Name !== 'running' || publicIpAt(shown, PRIMARY) !== undefined
        : privateIpAt(shown, PRIMARY)?.Association?.IpOwnerId !== 'amazon';
    const what = isOn ? 'with a public address' : 'without an ephemeral address';
    await this.prober.confirm(instance, isDone, what, write);
  }
}

/** The address stays on an interface that outlives the machine. This mark lets it be taken off then. */
async function markAsLapsing(
  region: RegionApi,
  id: string,
  { NetworkInterfaceId = '' }: InstanceNetworkInterface,
  write: Write,
): Promise<void> {
  const Tags = tagList({ [MARKS.interface]: NetworkInterfaceId });
  await region.write('CreateTags', { Resources: [id], Tags }, write, { retryIf: isMissing });
}
