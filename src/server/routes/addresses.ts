import { z } from 'zod';
import type { App, ServerContext } from '../context.ts';
import { describeAddresses } from '../../app/machines/locate.ts';
import { Name } from '../../app/api/schemas/common.ts';
import { AddressListBody } from '../../app/api/schemas/machine.ts';

export function addressRoutes(app: App, { runtime }: ServerContext): void {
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
    ({ query }) => describeAddresses(runtime.openClouds(), query.provider),
  );
}
