import { z } from 'zod';
import { badCombination, Ec2Error, invalid, missing } from '../model/errors.ts';
import { associate, disassociate, nextPublicIp } from '../model/interfaces.ts';
import type { Address, NetworkInterface, Tags } from '../model/records.ts';
import type { Region } from '../model/world.ts';
import { action, flag, some, text, texts } from './action.ts';
import { filtered, FILTERED, seenByIds } from './listing.ts';
import { needsOfTags, TAGGED, tagSetOf, tagsFor } from './tags.ts';

export function allocate(region: Region, given: { tags: Tags; id?: string; ip?: string }): Address {
  const { tags, id = region.newId('addresses'), ip = nextPublicIp(region) } = given;
  if (given.ip) region.world.names.put(`public/${ip}`, true);
  const address = region.addresses.put({ id, ip, tags });
  region.note('created', 'addresses', address);
  return address;
}

const holderOf = (region: Region, { association }: Address) =>
  region.interfaces.seenAsPart(association?.interfaceId)?.attachment?.instanceId;

const poolOf = ({ name }: Region) => ({
  domain: 'vpc',
  publicIpv4Pool: 'amazon',
  networkBorderGroup: name,
});

/** Returns the interface that an association is for, whose instance must be running or stopped. */
function targetOf(region: Region, instanceId?: string, interfaceId?: string): NetworkInterface {
  if (instanceId && interfaceId)
    throw badCombination('You may specify an instance ID or a network interface ID, but not both.');
  const named = interfaceId ? region.interfaces.need(interfaceId) : undefined;
  if (named && !named.attachment) return named;
  if (!named && !instanceId) throw missing('instanceId or networkInterfaceId');
  const instance = named?.attachment
    ? region.instances.at(named.attachment.instanceId)
    : region.instances.need(instanceId ?? '');
  if (instance.state !== 'running' && instance.state !== 'stopped') {
    const { associatePending } = region.settings.unconfirmed;
    throw new Ec2Error(
      instance.state === 'pending' ? associatePending : 'IncorrectInstanceState',
      `The ${instance.state} instance '${instance.id}' is not in a valid state for this operation.`,
    );
  }
  if (!named && instance.interfaceIds.length > 1) {
    const message = `There are multiple interfaces attached to instance '${instance.id}'. Please specify an interface ID for the operation instead.`;
    throw new Ec2Error('InvalidInstanceID', message);
  }
  return named ?? region.interfaces.at(instance.interfaceIds[0] ?? '');
}

const alreadyAssociated = (allocationId: string, associationId: string) =>
  new Ec2Error(
    'Resource.AlreadyAssociated',
    `resource ${allocationId} is already associated with associate-id ${associationId}`,
  );

export const ADDRESS_ACTIONS = {
  /** It takes no token, so every request that arrives makes an address. */
  AllocateAddress: action(
    some({ ...TAGGED, Domain: z.enum(['vpc', 'standard']) }),
    (region, request) => {
      const { addresses: tags } = tagsFor(request, 'addresses');
      const { addresses: most } = region.settings.quotas;
      if (most !== undefined && region.addresses.all().length >= most)
        throw new Ec2Error(
          'AddressLimitExceeded',
          'The maximum number of addresses has been reached.',
        );
      const { id, ip } = allocate(region, { tags });
      return { publicIp: ip, allocationId: id, ...poolOf(region) };
    },
    needsOfTags,
  ),

  DescribeAddresses: action(
    some({ ...FILTERED, AllocationId: texts, PublicIp: texts }),
    (region, { AllocationId, PublicIp, ...query }) => {
      const { addresses } = region;
      const all = AllocationId ? seenByIds(addresses, AllocationId) : addresses.allSeen();
      const unknown = PublicIp?.find((ip) => !all.some((address) => address.ip === ip));
      if (unknown) throw new Ec2Error('InvalidAddress.NotFound', `Address '${unknown}' not found.`);
      const named = all.filter(({ ip }) => PublicIp?.includes(ip) ?? true);
      const found = filtered(named, query, {
        'allocation-id': ({ id }) => id,
        'public-ip': ({ ip }) => ip,
        'association-id': ({ association }) => association?.id,
        'network-interface-id': ({ association }) => association?.interfaceId,
        'private-ip-address': ({ association }) => association?.privateIp,
        'instance-id': (address) => holderOf(region, address),
        domain: () => 'vpc',
      });
      return {
        addressesSet: found.map((address) => ({
          publicIp: address.ip,
          allocationId: address.id,
          ...poolOf(region),
          instanceId: holderOf(region, address),
          associationId: address.association?.id,
          networkInterfaceId: address.association?.interfaceId,
          networkInterfaceOwnerId: address.association && region.account,
          privateIpAddress: address.association?.privateIp,
          tagSet: tagSetOf(address.tags),
        })),
      };
    },
  ),

  /** Unless `AllowReassociation` is false, it takes the address from whoever holds it. */
  AssociateAddress: action(
    some({
      InstanceId: text,
      NetworkInterfaceId: text,
      PrivateIpAddress: text,
      AllowReassociation: flag,
    }).extend({ AllocationId: text }),
    (region, request) => {
      const { associateAgain, associateOverAnother } = region.settings.unconfirmed;
      const isCareful = request.AllowReassociation === false;
      const address = region.addresses.need(request.AllocationId);
      const target = targetOf(region, request.InstanceId, request.NetworkInterfaceId);
      const wanted = request.PrivateIpAddress ?? target.privateIps[0].ip;
      const slot = target.privateIps.find(({ ip }) => ip === wanted);
      if (!slot) throw invalid(`The private address ${wanted} is not assigned to ${target.id}.`);
      const { elastic: there } = slot;
      if (there?.allocationId === address.id && !(isCareful && associateAgain === 'refuse'))
        return { associationId: there.associationId };
      if (isCareful && address.association)
        throw alreadyAssociated(address.id, address.association.id);
      if (isCareful && there && associateOverAnother === 'refuse')
        throw alreadyAssociated(target.id, there.associationId);
      disassociate(region, address);
      if (there) disassociate(region, region.addresses.at(there.allocationId));
      return { associationId: associate(region, address, target.id, wanted) };
    },
  ),

  DisassociateAddress: action(
    z.strictObject({ AssociationId: text }),
    (region, { AssociationId }) => {
      const address = region.addresses.all().find((one) => one.association?.id === AssociationId);
      if (address) return disassociate(region, address);
      if (region.settings.unconfirmed.disassociateAgain === 'accept') return;
      const message = `The association ID '${AssociationId}' does not exist`;
      throw new Ec2Error('InvalidAssociationID.NotFound', message);
    },
  ),

  ReleaseAddress: action(z.strictObject({ AllocationId: text }), (region, { AllocationId: id }) => {
    const { releaseAgain, releaseInDefaultVpc } = region.settings.unconfirmed;
    if (!region.addresses.get(id) && releaseAgain === 'AuthFailure')
      throw new Ec2Error(
        'AuthFailure',
        'You do not have permission to access the specified resource.',
        400,
      );
    const address = region.addresses.need(id);
    const holder = region.interfaces.get(address.association?.interfaceId);
    if (
      holder &&
      !(region.vpcs.at(holder.vpcId).isDefault && releaseInDefaultVpc === 'disassociate')
    )
      throw new Ec2Error('InvalidIPAddress.InUse', `Address ${address.ip} is in use.`);
    disassociate(region, address);
    region.addresses.delete(id);
    region.note('deleted', 'addresses', address);
  }),
};
