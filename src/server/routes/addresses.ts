import { z } from 'zod';
import { distinctAccounts } from '../../engine/index.ts';
import { listAddresses, type ProviderAddresses } from '../../app/machines/query.ts';
import type { App, ServerContext } from '../context.ts';
import { problemsView, providersFor } from '../../app/machines/locate.ts';
import { Name } from '../../app/api/schemas/common.ts';
import { AddressListBody } from '../../app/api/schemas/machine.ts';

export function addressRoutes(app: App, { engine }: ServerContext): void {
  app.get(
    '/v1/addresses',
    {
      config: { role: 'read' },
      schema: {
        operationId: 'listAddresses',
        summary: 'List reserved addresses, whoever made them',
        querystring: z.strictObject({ provider: Name.optional() }),
        response: { 200: AddressListBody },
      },
    },
    async ({ query }) => {
      const clouds = engine.openClouds();
      const providers = distinctAccounts(providersFor(clouds.configuration, query.provider));
      const listings = await Promise.all(providers.map((one) => listAddresses(clouds, one)));
      const addresses = listings.flatMap(addressesView);
      addresses.sort((a, b) => a.name.localeCompare(b.name, 'en'));
      return { addresses, problems: problemsView(listings) };
    },
  );
}

function addressesView({ provider, addresses }: ProviderAddresses) {
  return addresses.map(({ name, scope, ip, role, users, mark }) => ({
    name,
    provider: provider.alias,
    driver: provider.driver,
    region: scope,
    address: ip ?? null,
    type: role ?? null,
    users,
    reserved_for: mark?.machine ?? null,
  }));
}
