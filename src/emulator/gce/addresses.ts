import {
  ComputeError,
  alreadyExists,
  inUse,
  inUseMessage,
  invalid,
  notReady,
  required,
} from './errors.ts';
import { addressFootprint } from './footprint.ts';
import {
  fingerprint,
  linkTo,
  pathIn,
  pathOf,
  placeOf,
  timestamp,
  unlessEmpty,
  type ProjectScope,
} from './format.ts';
import {
  changeLease,
  checkInternalIp,
  EXTERNAL,
  leaseOf,
  nextExternalIp,
  nextInternalIp,
} from './ips.ts';
import { chooseIpv6 } from './ipv6.ts';
import { subnetworkAt } from './networks.ts';
import { checkDescription, checkLabels, checkName } from './rules.ts';
import { readBody } from './schema.ts';
import type { WireAddress } from './wire.ts';
import type { ComputeWorld } from './world.ts';
import { workOn, type AcceptedWrite } from './write.ts';

type AddressRequest = Partial<WireAddress>;

const poolOf = (address: Pick<WireAddress, 'subnetwork'>) => address.subnetwork ?? EXTERNAL;

/** An external IP cannot be chosen, but an instance's ephemeral one can be kept. */
function chooseExternalIp(world: ComputeWorld, place: ProjectScope, request: AddressRequest) {
  if (request.subnetwork) {
    throw invalid(
      'resource.subnetwork',
      request.subnetwork,
      'Only an internal address has a subnetwork.',
    );
  }
  const ip = request.address;
  if (!ip) return { ip: nextExternalIp(world, place) };
  const lease = leaseOf(world, place, EXTERNAL, ip);
  if (lease.address)
    throw invalid('resource.address', ip, 'Specified IP address is already reserved.');
  if (!lease.user) {
    throw invalid(
      'resource.address',
      ip,
      'Specified IP address is not allocated to the project or does not belong to the specified scope.',
    );
  }
  return { ip };
}

function chooseInternalIp(world: ComputeWorld, place: ProjectScope, request: AddressRequest) {
  if (request.networkTier === 'STANDARD') {
    throw invalid(
      'resource.networkTier',
      'STANDARD',
      'An internal address is always in the premium tier.',
    );
  }
  const reference = request.subnetwork || `${place.scope}/subnetworks/default`;
  const subnetwork = subnetworkAt(world, place, 'resource.subnetwork', reference);
  const ip = request.address || nextInternalIp(world, place, subnetwork);
  checkInternalIp('resource.address', ip, subnetwork);
  if (leaseOf(world, place, subnetwork.selfLink, ip).address) {
    throw invalid('resource.address', ip, 'Specified IP address is already reserved.');
  }
  return { ip, subnetwork: subnetwork.selfLink, purpose: request.purpose ?? 'GCE_ENDPOINT' };
}

function chooseIp(world: ComputeWorld, place: ProjectScope, request: AddressRequest) {
  const { ipVersion, ipv6EndpointType, addressType, subnetwork } = request;
  if (ipVersion === 'IPV6') {
    const field = 'resource.subnetwork';
    if (!subnetwork) throw required(field);
    return chooseIpv6(world, place, request, subnetworkAt(world, place, field, subnetwork));
  }
  if (ipv6EndpointType) {
    throw invalid('resource.ipv6EndpointType', ipv6EndpointType, 'Only an IPv6 address has one.');
  }
  const choose = addressType === 'INTERNAL' ? chooseInternalIp : chooseExternalIp;
  return choose(world, place, request);
}

/** Checks a request and makes its address, RESERVING. */
export function beginAddress(
  world: ComputeWorld,
  place: ProjectScope,
  request: AddressRequest,
  givenIp?: string,
) {
  const name = checkName('resource.name', request.name);
  const path = pathIn(place, 'addresses', name);
  checkDescription(request.description);
  checkLabels('resource.labels', request.labels);
  if (world.addresses.find(place, name)) throw alreadyExists(path);

  const { addressType = 'EXTERNAL', networkTier = 'PREMIUM', description = '' } = request;
  const { ip: chosenIp, ...placement } = chooseIp(world, place, request);
  const ip = givenIp ?? chosenIp;
  const { addressLabelsOnInsert, ipWhileReserving } = world.settings.unconfirmed;
  const labels = addressLabelsOnInsert === 'keep' ? unlessEmpty(request.labels) : undefined;
  const address: WireAddress = {
    kind: 'compute#address',
    id: world.newId(),
    creationTimestamp: timestamp(world.now),
    name,
    description,
    address: ipWhileReserving === 'shown' ? ip : undefined,
    status: 'RESERVING',
    region: linkTo(pathIn(place)),
    selfLink: linkTo(path),
    networkTier,
    labels,
    labelFingerprint: fingerprint(labels),
    addressType,
    ...placement,
  };
  world.addresses.put(address);
  changeLease(world, place, poolOf(address), ip, { address: address.selfLink });
  world.history.addressRequested(address, world.now);
  return { address, ip };
}

export function finishAddress(world: ComputeWorld, address: WireAddress, ip: string): void {
  const place = placeOf(address.selfLink);
  world.addresses.put({ ...address, address: ip, status: 'RESERVED' });
  changeLease(world, place, poolOf(address), ip, {});

  const { user } = leaseOf(world, place, poolOf(address), ip);
  const holder = user === undefined ? undefined : world.instances.at(user);
  if (holder?.status === 'RUNNING') world.history.ran(holder, [address], world.now);
}

function removeAddress(world: ComputeWorld, address: WireAddress, ip: string): void {
  world.addresses.delete(address.selfLink);
  changeLease(world, placeOf(address.selfLink), poolOf(address), ip, { address: undefined });
}

export const insertAddress: AcceptedWrite<WireAddress> = {
  targets: (world) => world.addresses,
  accept(world, call) {
    const request = readBody<AddressRequest>('Address', call.body);
    const wanted = addressFootprint(request);
    const shortfall = world.usage.shortfall(world.settings.quotas, call, [wanted]);
    if (shortfall && !world.addresses.find(call, request.name ?? '')) {
      throw new ComputeError(403, shortfall.message, 'quotaExceeded');
    }
    const { address, ip } = beginAddress(world, call, request);
    return { ...workOn(address, world.settings.timings.addressMs), ip };
  },
  succeed: (world, address, { ip = '' }) => finishAddress(world, address, ip),
  fail(world, address, { ip = '' }) {
    removeAddress(world, address, ip);
    world.history.ended(address, 'failedAt', world.now);
  },
};

function blockingUser({ settings }: ComputeWorld, address: WireAddress): string | undefined {
  const user = address.users?.[0];
  return settings.unconfirmed.deleteAddressInUse === 'refuse' ? user && pathOf(user) : undefined;
}

/** An instance keeps the IP of an address that is deleted under it, as an ephemeral one. */
export const deleteAddress: AcceptedWrite<WireAddress> = {
  targets: (world) => world.addresses,
  accept(world, call) {
    const address = world.addresses.get(call, call.name);
    if (address.status === 'RESERVING') throw notReady(pathOf(address.selfLink));
    const user = blockingUser(world, address);
    if (user) throw inUse('address', pathOf(address.selfLink), user);
    return workOn(address, world.settings.timings.addressMs);
  },
  succeed(world, address) {
    const user = blockingUser(world, address);
    if (user) {
      const message = inUseMessage('address', pathOf(address.selfLink), user);
      return { code: 'RESOURCE_IN_USE_BY_ANOTHER_RESOURCE', message };
    }
    removeAddress(world, address, address.address ?? '');
    world.history.ended(address, 'deletedAt', world.now);
    return undefined;
  },
};
