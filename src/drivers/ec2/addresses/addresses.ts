import type { Machine, Write } from '../../contract/driver.ts';
import { DriverError } from '../../contract/errors.ts';
import type { Resource } from '../../contract/resources.ts';
import type { Ec2Api } from '../api/ec2-api.ts';
import { hasCode, isMissing } from '../api/failures.ts';
import type { RegionApi } from '../api/region.ts';
import type { Address, Instance } from '../api/sdk.ts';
import { interfaceAt } from '../interfaces.ts';
import { nameOf } from '../machine.ts';
import type { Prober } from '../instances/probe.ts';
import { awaitAddress, heldFailure, holderOfAddress, resourceOf } from './address.ts';
import { endAssociation } from './allocation.ts';
import { claim, settledAddress, withdrawClaim } from './claims.ts';
import {
  hasEphemeralIp,
  isEphemeralAt,
  PRIMARY,
  privateIpAt,
  publicIpAt,
  type Place,
} from './places.ts';

/** Even with no lag, it takes a few tries to clear an association out of the way. */
const CLEARING_MS = 10_000;

function publicIpsOf({ PublicIpAddress, NetworkInterfaces = [] }: Instance): string[] {
  const all = NetworkInterfaces.flatMap(({ PrivateIpAddresses = [] }) => PrivateIpAddresses);
  const ips = [PublicIpAddress, ...all.map(({ Association }) => Association?.PublicIp)];
  return [...new Set(ips.flatMap((ip) => ip || []))];
}

/** An address may name only the interface that it is on. */
function isHeldBy({ InstanceId, NetworkInterfaceId }: Address, instance: Instance): boolean {
  if (InstanceId) return InstanceId === instance.InstanceId;
  const { NetworkInterfaces = [] } = instance;
  return NetworkInterfaces.some((nic) => nic.NetworkInterfaceId === NetworkInterfaceId);
}

/** Puts public addresses on instances, and takes them off. Every write is safe to repeat. */
export class Addresses {
  private readonly api: Ec2Api;
  private readonly prober: Prober;
  /** A reading that shows one of these, each as `INSTANCE IP`, is older than its disassociation. */
  private readonly takenOff = new Set<string>();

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

  /** Puts the address in the place of whatever is there, and rejects rather than take it from a holder. */
  async associate(
    location: string,
    instance: Instance,
    { id, ip }: Pick<Resource, 'id' | 'ip'>,
    place: Place,
    write: Write,
  ): Promise<void> {
    const region = this.api.in(location);
    const { InstanceId: instanceId = '' } = instance;
    const interfaceId = interfaceAt(instance, place.deviceIndex)?.NetworkInterfaceId;
    const privateIp = privateIpAt(instance, place)?.PrivateIpAddress;
    if (!interfaceId || !privateIp) {
      const message = `Its interface ${place.deviceIndex} has no private address for ${ip}.`;
      throw new DriverError('invalid', message, { definite: true });
    }
    // Only the earlier claim shows that an association has lapsed, so that ends before the new claim.
    const shown = await region.addresses.byId(id);
    // One that is in place stays. A resend would rely on it, and a request to end it may arrive late.
    const isInPlace =
      shown?.NetworkInterfaceId === interfaceId && shown.PrivateIpAddress === privateIp;
    if (shown && !isInPlace && (await holderOfAddress(region, shown))?.isGone) {
      await endAssociation(region, shown, write);
    }
    await claim(region, id, { instanceId, interfaceId }, write);

    const request = {
      AllocationId: id,
      NetworkInterfaceId: interfaceId,
      PrivateIpAddress: privateIp,
      AllowReassociation: false,
    };
    const retryIf = (error: DriverError) => isMissing(error) || error.kind === 'transient';
    let refusal: unknown;
    const send = () =>
      region.write('AssociateAddress', request, write, { retryIf }).then(
        () => true,
        (error: unknown) => {
          if (!hasCode(error, 'Resource.AlreadyAssociated')) throw error;
          refusal = error;
          return clearWay(region, { instance, request, refusal: error }, write);
        },
      );
    if (!(await region.watch(send, region.readLagMs + CLEARING_MS))) throw refusal;

    this.takenOff.delete(`${instanceId} ${ip}`);
    const hasIt = (reading: Instance) => publicIpAt(reading, place) === ip;
    await this.confirm(instance, hasIt, `with the address ${ip}`, write);
  }

  /** Does nothing to an address that another holds by now. */
  async disassociate(
    location: string,
    instance: Instance,
    { id, ip }: Pick<Resource, 'id' | 'ip'>,
    write: Write,
  ): Promise<void> {
    const region = this.api.in(location);
    const present = await settledAddress(region, id, write);
    if (present && isHeldBy(present, instance)) {
      await region.until(`${ip} as free`, async () => {
        // EC2 may deny knowing a new association, so this is sent until a read shows its end.
        await endAssociation(region, present, write);
        return (await region.addresses.byId(id))?.AssociationId !== present.AssociationId;
      });
      await withdrawClaim(region, present, write);
    }
    this.takenOff.add(`${instance.InstanceId} ${ip}`);
    await this.confirm(instance, () => true, `without the address ${ip}`, write);
  }

  /** Takes off the Elastic IP that is in the place, if any is. */
  async vacate(location: string, instance: Instance, place: Place, write: Write): Promise<void> {
    const ip = publicIpAt(instance, place);
    if (!ip || isEphemeralAt(instance, place)) return;
    const address = await awaitAddress(this.api.in(location), ip);
    if (!address?.AllocationId) return;
    await this.disassociate(location, instance, { id: address.AllocationId, ip }, write);
  }

  /**
   * Says whether EC2 gives the first interface an ephemeral address whenever it has no Elastic IP.
   * An Elastic IP that it has now stays.
   */
  async setEphemeral(location: string, instance: Instance, isOn: boolean, write: Write) {
    if (isOn && (instance.NetworkInterfaces?.length ?? 0) > 1) {
      const message = 'EC2 gives no ephemeral address to a machine with several interfaces.';
      throw new DriverError('invalid', message, { definite: true });
    }
    const { NetworkInterfaceId } = interfaceAt(instance, 0) ?? {};
    const request = { NetworkInterfaceId, AssociatePublicIpAddress: isOn };
    await this.api
      .in(location)
      .write('ModifyNetworkInterfaceAttribute', request, write, { retryIf: isMissing });

    const isDone = (shown: Instance) =>
      isOn
        ? shown.State?.Name !== 'running' || publicIpAt(shown, PRIMARY) !== undefined
        : !hasEphemeralIp(shown);
    const what = isOn ? 'with a public address' : 'without an ephemeral address';
    await this.confirm(instance, isDone, what, write);
  }

  private confirm(
    instance: Instance,
    isDone: (shown: Instance) => boolean,
    what: string,
    write: Write,
  ) {
    const isStale = (shown: Instance) =>
      publicIpsOf(shown).some((ip) => this.takenOff.has(`${shown.InstanceId} ${ip}`));
    return this.prober.confirm(instance, (shown) => !isStale(shown) && isDone(shown), what, write);
  }
}

interface Refused {
  instance: Instance;
  request: { AllocationId: string; NetworkInterfaceId: string; PrivateIpAddress: string };
  refusal: DriverError;
}

/**
 * Ends the association that a refusal is about, if that is the instance's own or has lapsed. Resolves
 * to true if it is the very one that was asked for. The refusal's words tell a stale read from a true one.
 */
async function clearWay(region: RegionApi, { instance, request, refusal }: Refused, write: Write) {
  const { AllocationId, NetworkInterfaceId, PrivateIpAddress } = request;
  const isInPlace = (address: Address) =>
    address.NetworkInterfaceId === NetworkInterfaceId &&
    address.PrivateIpAddress === PrivateIpAddress;
  const isPlaceTaken = [NetworkInterfaceId, instance.InstanceId].some(
    (id) => id && refusal.message.includes(id),
  );
  const shown = isPlaceTaken
    ? (await region.addresses.where('network-interface-id', NetworkInterfaceId)).find(isInPlace)
    : await region.addresses.byId(AllocationId);
  const [named = shown?.AssociationId] = /eipassoc-\w+/.exec(refusal.message) ?? [];
  if (!shown?.AssociationId || shown.AssociationId !== named) return false;
  if (shown.AllocationId === AllocationId && isInPlace(shown)) return true;

  const holder = await holderOfAddress(region, shown);
  const isOwn =
    shown.NetworkInterfaceId === NetworkInterfaceId || holder?.id === instance.InstanceId;
  if (!holder || holder.isGone || isOwn) await endAssociation(region, shown, write);
  // A holder of the same name may be its predecessor, which a read does not show as gone yet.
  else if (holder.name !== nameOf(instance)) throw heldFailure(shown, holder);
  return false;
}
