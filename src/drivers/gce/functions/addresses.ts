import { nothingToDelete } from './lifecycle.ts';
import { define, IP, NAME, optional, REGION, type Context } from './parameters.ts';
import type { Ref } from './project.ts';
import { pick, shape } from './shapes.ts';

const IDENTITY = { name: NAME, region: REGION };

type Identity = { name: string; region: string };

const refOf = ({ name, region }: Identity): Ref<'addresses'> => ({
  collection: 'addresses',
  name,
  region,
});

/** It gets no ownership mark, since it was made for no machine. */
export function obtainAddress(context: Context, identity: Identity, ip?: string) {
  const body = { addressType: 'EXTERNAL', address: ip };
  return context.obtainAddress({
    ...identity,
    ip,
    reserve: (write) => context.project.attemptInsert(refOf(identity), body, write),
  });
}

async function show(identity: Identity, { project }: Context) {
  const address = await project.get(refOf(identity));
  const { region } = identity;
  // salt-cloud does give the region as `zone`.
  const extra = { ...pick(address, 'status', 'users'), zone: region };
  return shape(address, { address: address.address, region: { name: region } }, extra);
}

export const addressFunctions = {
  create_address: define({
    parameters: { ...IDENTITY, address: optional(IP) },
    async run({ address, ...identity }, context) {
      await obtainAddress(context, identity, address);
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
