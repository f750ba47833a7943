import { ArgumentError } from '../../contract/functions.ts';
import { canonicalIp, familyOf } from '../../../base/ips.ts';
import { externalIpv6Fields, parseIpv6 } from '../ipv6.ts';
import { nothingToDelete } from './lifecycle.ts';
import { oneOf, optional, parameter, withDefault } from '../../kit/parameters.ts';
import { define, IP, NAME, REGION, type Context } from './parameters.ts';
import type { Ref } from './project.ts';
import { pick, shape } from './shapes.ts';

const IDENTITY = { name: NAME, region: REGION };

const ANY_IP = parameter(
  'an IP address',
  (text, literal) => IP.read(text, literal) ?? parseIpv6(text),
);

type Identity = { name: string; region: string };

const refOf = ({ name, region }: Identity): Ref<'addresses'> => ({
  collection: 'addresses',
  name,
  region,
});

/**
 * The address gets no ownership mark, since it was made for no machine. With a subnetwork it is
 * IPv6.
 */
export function obtainAddress(
  context: Context,
  identity: Identity,
  { ip, subnetwork }: { ip?: string; subnetwork?: string } = {},
) {
  const { region } = identity;
  const path =
    subnetwork && context.project.pathOf({ collection: 'subnetworks', name: subnetwork, region });
  const body = { addressType: 'EXTERNAL', address: ip, ...(path && externalIpv6Fields(path)) };
  return context.obtainAddress({
    ...identity,
    family: subnetwork ? 'ipv6' : undefined,
    ip,
    reserve: (write) => context.project.attemptInsert(refOf(identity), body, write),
  });
}

async function show(identity: Identity, { project }: Context) {
  const address = await project.get(refOf(identity));
  const { region } = identity;
  const ip = address.address && canonicalIp(address.address);
  // salt-cloud does give the region as `zone`.
  const extra = { ...pick(address, 'status', 'users'), zone: region };
  return shape(address, { address: ip, region: { name: region } }, extra);
}

export const addressFunctions = {
  create_address: define({
    parameters: {
      ...IDENTITY,
      address: optional(ANY_IP),
      ip_version: withDefault(oneOf('ipv4', 'ipv6'), 'ipv4'),
      subnetwork: optional(NAME),
    },
    check({ address, ip_version, subnetwork }) {
      if (address && familyOf(address) !== ip_version) {
        throw new ArgumentError(`The address ${address} needs ip_version=${familyOf(address)}.`);
      }
      if (ip_version === 'ipv6' && !subnetwork) {
        throw new ArgumentError('An IPv6 address needs "subnetwork", one with external IPv6.');
      }
      if (ip_version === 'ipv4' && subnetwork) {
        throw new ArgumentError('Only an address with ip_version=ipv6 takes "subnetwork".');
      }
    },
    async run({ name, region, address, subnetwork }, context) {
      const identity = { name, region };
      await obtainAddress(context, identity, { ip: address, subnetwork });
      return show(identity, context);
    },
  }),

  show_address: define({ parameters: IDENTITY, readsOnly: true, run: show }),

  delete_address: define({
    parameters: IDENTITY,
    async run(identity, context) {
      const { name, region: scope } = identity;
      const wasThere = await context.release({ kind: 'address', scope, name });
      return wasThere || nothingToDelete(refOf(identity), context);
    },
  }),
};
