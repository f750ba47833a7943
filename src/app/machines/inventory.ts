import type { InventoryFormat } from '../../ansible/inventory/formats.ts';
import { printInventory } from '../../ansible/inventory/print.ts';
import { RefusedError, refuseErrors } from '../../base/refused.ts';
import { takeInventory, type Clouds } from '../../engine/index.ts';

type InventoryScope = Parameters<typeof takeInventory>[1];

/** Lists the machines afresh, and gives their inventory as it is to be printed. */
export async function describeInventory(
  clouds: Clouds,
  format: InventoryFormat,
  scope: InventoryScope,
): Promise<string> {
  const result = await takeInventory(clouds, scope);
  if (result.inventory) return printInventory(result.inventory, format);
  if (result.blame === 'files') refuseErrors(result.errors);
  throw new RefusedError('cloud', result.errors.map(({ detail }) => detail).join('\n'));
}
