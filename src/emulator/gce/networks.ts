import { entry, exists, lookUp, type Catalogue } from './catalogue.ts';
import { invalid } from './errors.ts';
import {
  idOf,
  linkTo,
  nameOf,
  pathIn,
  regionOfScope,
  unlessEmpty,
  type ProjectScope,
} from './format.ts';
import { dualStack } from './ipv6.ts';
import { ALL_REGIONS, listedRegions } from './locations.ts';
import { parseReference } from './references.ts';
import type { Network, WireSubnetwork } from './wire.ts';
import type { ComputeWorld } from './world.ts';

const customSubnetworks = ({ settings }: ComputeWorld, project: string) =>
  settings.subnetworks.filter((each) => each.project === project);

export const networks: Catalogue<Network> = {
  plural: 'networks',
  names: (world, place) => [
    ...new Set(['default', ...customSubnetworks(world, place.project).map((each) => each.network)]),
    ...world.made.networks.namesIn(place),
  ],
  find(world, place, name) {
    const made = world.made.networks.find(place, name);
    if (made) return withSubnetworks(world, place, made);
    if (!exists(world, networks.names(world, place), name)) return undefined;
    const custom = customSubnetworks(world, place.project).filter((each) => each.network === name);
    const isAuto = name === 'default' || custom.length === 0;
    const automatic = isAuto
      ? listedRegions(world.settings).map((region) => ({ region, name }))
      : [];
    return {
      ...entry('network', pathIn(place, 'networks', name), name),
      autoCreateSubnetworks: isAuto,
      subnetworks: [...automatic, ...custom].map((each) =>
        linkTo(`projects/${place.project}/regions/${each.region}/subnetworks/${each.name}`),
      ),
      routingConfig: { routingMode: 'REGIONAL' },
    };
  },
};

function withSubnetworks(world: ComputeWorld, { project }: ProjectScope, network: Network) {
  const regions = network.autoCreateSubnetworks ? listedRegions(world.settings) : [];
  const links = [
    ...regions.map((region) =>
      linkTo(`projects/${project}/regions/${region}/subnetworks/${network.name}`),
    ),
    ...world.made.subnetworks
      .all()
      .filter((each) => each.network === network.selfLink)
      .map((each) => each.selfLink),
  ];
  return { ...network, subnetworks: unlessEmpty(links) };
}

/** Each has a subnetwork of its own name in every region. */
function automaticNetworks({ made }: ComputeWorld, { project }: ProjectScope): string[] {
  const all = [...made.networks.walk({ project, scope: 'global' }, { newestFirst: false })];
  return all.filter(([, network]) => network.autoCreateSubnetworks).map(([name]) => name);
}

const customIn = (world: ComputeWorld, place: ProjectScope) =>
  customSubnetworks(world, place.project).filter((each) => each.region === nameOf(place.scope));

export const subnetworks: Catalogue<WireSubnetwork> = {
  plural: 'subnetworks',
  names: (world, place) => [
    ...new Set(['default', ...customIn(world, place).map((each) => each.name)]),
    ...automaticNetworks(world, place),
    ...world.made.subnetworks.namesIn(place),
  ],
  find(world, place, name) {
    const made = world.made.subnetworks.find(place, name);
    if (made) return made;
    if (!exists(world, subnetworks.names(world, place), name)) return undefined;
    const path = pathIn(place, 'subnetworks', name);
    const automatic = automaticNetworks(world, place).includes(name) ? name : 'default';
    const custom = customIn(world, place).find((each) => each.name === name);
    const network = custom?.network ?? automatic;
    const block = blockOf(nameOf(place.scope), name);
    return {
      ...entry('subnetwork', path, name),
      network: linkTo(`projects/${place.project}/global/networks/${network}`),
      ipCidrRange: `127.${block}.0.0/16`,
      gatewayAddress: `127.${block}.0.1`,
      region: linkTo(pathIn(place)),
      privateIpGoogleAccess: false,
      purpose: 'PRIVATE',
      stackType: world.settings.acceptAny ? 'IPV4_IPV6' : 'IPV4_ONLY',
      ...(custom?.ipv6AccessType && dualStack(linkTo(path), custom.ipv6AccessType)),
    };
  },
};

/** The second byte of a subnetwork's range: from 128 for default ones, and from 192 for the rest. */
function blockOf(region: string, name: string): number {
  const known = name === 'default' ? ALL_REGIONS.indexOf(region) : -1;
  return known >= 0 ? 128 + known : 192 + (Number(idOf(`${region}/${name}`).slice(-6)) % 63);
}

/** The subnetwork that `reference` names, which must lie in the region of `place`. */
export function subnetworkAt(
  world: ComputeWorld,
  place: ProjectScope,
  field: string,
  reference: string,
) {
  const named = parseReference(place, field, reference, 'regions', 'subnetworks');
  const region = regionOfScope(place.scope);
  if (nameOf(named.scope) !== region) {
    throw invalid(field, reference, `The subnetwork must be in the region '${region}'.`);
  }
  const subnetwork = subnetworks.find(world, named, named.name);
  if (!subnetwork)
    throw invalid(field, reference, 'The referenced subnetwork resource cannot be found.');
  return subnetwork;
}

/** Where an interface is attached, given either, both or neither of its two fields. */
export function attachmentOf(
  world: ComputeWorld,
  place: ProjectScope,
  field: string,
  nic: { network?: string; subnetwork?: string },
): WireSubnetwork {
  const subnetwork =
    nic.subnetwork && subnetworkAt(world, place, `${field}.subnetwork`, nic.subnetwork);
  if (subnetwork && !nic.network) return subnetwork;

  const reference = nic.network || 'global/networks/default';
  const refuse = (why: string) => invalid(`${field}.network`, reference, why);
  const named = parseReference(place, `${field}.network`, reference, 'global', 'networks');
  const network = networks.find(world, named, named.name);
  if (!network) throw refuse('The referenced network resource cannot be found.');

  if (!subnetwork) {
    if (!network.autoCreateSubnetworks)
      throw refuse('Subnetwork should be specified for custom subnetmode network.');
    const region = { project: named.project, scope: `regions/${regionOfScope(place.scope)}` };
    return { ...lookUp(subnetworks, world, region, network.name), network: network.selfLink };
  }
  if (subnetwork.network !== network.selfLink && !world.settings.acceptAny) {
    throw refuse('The subnetwork does not belong to this network.');
  }
  return { ...subnetwork, network: network.selfLink };
}
