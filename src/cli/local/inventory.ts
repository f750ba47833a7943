import type { Backend } from '../../store/backend.ts';
import { takeInventory } from '../../engine/index.ts';
import { cloudsWithoutStore } from '../../app/machines/query.ts';
import { printInventory } from '../../ansible/inventory/print.ts';
import { driversOf } from '../../drivers/plugins/load.ts';
import { reportDiagnostics } from '../diagnostics.ts';
import { EXIT, Exit } from '../exit.ts';
import type { InventoryQuery } from '../service.ts';
import { logCall, withCloud, withStore, type Workspace } from '../workspace.ts';

export async function localInventory(workspace: Workspace, { map, format }: InventoryQuery) {
  const { configuration } = workspace;
  const selection = map === undefined ? undefined : configuration.readMap(map);
  reportDiagnostics(selection?.diagnostics ?? configuration.diagnostics('providers'));

  const drivers = driversOf(configuration);
  const used = new Set((selection?.specs ?? configuration.providers).map(({ driver }) => driver));
  const needsStore = drivers.some(
    ({ dialect, hasNoCloud }) => hasNoCloud && used.has(dialect.driver),
  );
  const take = (backend?: Backend) =>
    withCloud(workspace, (rehearsal) => {
      const options = { configuration, drivers, backend, rehearsal, onCall: logCall };
      return takeInventory(cloudsWithoutStore(options), { specs: selection?.specs });
    });

  const result = await (needsStore ? withStore(workspace, take) : take());
  if (result.inventory) return printInventory(result.inventory, format);
  if (result.blame === 'files') reportDiagnostics(result.errors);
  throw new Exit(EXIT.failed, result.errors.map(({ detail }) => detail).join('\n'));
}
