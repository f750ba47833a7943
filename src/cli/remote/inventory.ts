import { inventoryPath } from '../../client/inventory.ts';
import { badInput } from '../exit.ts';
import type { InventoryQuery } from '../service.ts';
import type { RemoteDaemon } from './daemon.ts';
import { RemoteRequest } from './request.ts';

export async function remoteInventory(
  daemon: RemoteDaemon,
  query: InventoryQuery,
): Promise<string> {
  const { map, format } = query;
  const request = new RemoteRequest({
    action: 'create',
    map,
    names: [],
    parallel: true,
    deploy: true,
  });
  if (request.body.map !== undefined) {
    throw badInput(
      `A daemon gives the inventory only of a map that it holds, and ${map} is a file of this machine. Name one of the daemon's maps, with no slash or extension.`,
    );
  }
  const type = format === 'json' ? 'application/json' : 'text/plain';
  return daemon.connection
    .text({ path: inventoryPath(query), retryMs: 0, silenceMs: Infinity }, type)
    .catch(request.explain)
    .catch(daemon.explain);
}
