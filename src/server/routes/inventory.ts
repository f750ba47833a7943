import { z } from 'zod';
import { describeInventory } from '../../app/machines/inventory.ts';
import { refuseErrors } from '../../base/refused.ts';
import type { InventoryRules } from '../../config/main/inventory.ts';
import { INVENTORY_FORMATS } from '../../ansible/inventory/formats.ts';
import type { App } from '../context.ts';
import { requireRole } from '../auth/guard.ts';
import { findHeldMap } from '../../app/runs/request.ts';
import { Name, Settings } from '../../app/api/schemas/common.ts';
import { allows } from '../../app/scope/caller.ts';

const InventoryBody = z
  .looseObject({
    _meta: z.object({ hostvars: z.record(z.string(), Settings), warnings: z.array(z.string()) }),
  })
  .meta({ id: 'Inventory', description: 'Every other key is a group: {hosts, children}' });

export function inventoryRoutes(app: App): void {
  app.get(
    '/v1/inventory',
    {
      config: { role: 'read', scoped: 'confined' },
      schema: {
        operationId: 'getInventory',
        summary: 'List the machines as an inventory for Ansible, salt-ssh or ssh',
        querystring: z.strictObject({
          map: Name.optional().describe('A map that the daemon holds'),
          format: z.enum(INVENTORY_FORMATS).default('json'),
        }),
        response: {
          200: {
            content: {
              'application/json': { schema: InventoryBody },
              'text/plain': { schema: z.string() },
            },
          },
        },
      },
    },
    async ({ query: { map, format }, caller, runtime }, reply) => {
      const clouds = runtime.openClouds();
      const { configuration } = clouds;
      // Without the metadata, such an expression would give other groups and nobody would know.
      if (readsMetadata(configuration.main.inventory)) {
        requireRole(caller, 'admin', 'An inventory whose expressions read metadata');
      }
      const path = map === undefined ? undefined : findHeldMap(clouds, map).path;
      const selection = path === undefined ? undefined : configuration.readMap(path);
      refuseErrors(selection?.diagnostics ?? configuration.diagnostics('providers'));

      const hidesMetadata = !allows(caller.role, 'admin');
      const text = await describeInventory(clouds, format, {
        specs: selection?.specs,
        hidesMetadata,
      });
      const type = format === 'json' ? 'application/json' : 'text/plain';
      return reply.type(`${type}; charset=utf-8`).send(text);
    },
  );
}

function readsMetadata({ compose, groups, keyedGroups }: InventoryRules): boolean {
  return [...compose, ...groups, ...keyedGroups].some(
    ({ expression: { reads } }) => reads.has('metadata') || reads.has('cloudctl_metadata'),
  );
}
