import { z } from 'zod';
import { Switch } from '../../app/api/schemas/common.ts';
import { FleetBody } from '../../app/api/schemas/fleet.ts';
import { Fleet } from '../../app/fleet/fleet.ts';
import type { App, ServerContext } from '../context.ts';

export function fleetRoutes(app: App, { runtime }: ServerContext): void {
  const fleet = new Fleet(runtime);
  app.get(
    '/v1/fleet',
    {
      config: { role: 'read', scoped: 'confined' },
      schema: {
        operationId: 'getFleet',
        summary: 'Show what the daemon knows of every machine, even while a cloud does not answer',
        querystring: z.strictObject({
          refresh: Switch.optional().describe('List the clouds, and wait a few seconds for them'),
        }),
        response: { 200: FleetBody },
      },
    },
    ({ query: { refresh }, caller: { scope } }) => fleet.describe({ refresh, scope }),
  );
}
