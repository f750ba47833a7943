/** These paths are used by both the client and the command line. */
import type { InventoryOptions } from './options.ts';

export function inventoryPath({ map, format }: InventoryOptions & { format?: string }): string {
  const query = new URLSearchParams();
  if (map !== undefined) query.set('map', map);
  if (format !== undefined) query.set('format', format);
  return `v1/inventory?${query.toString()}`;
}

export const RECONCILE_PATH = 'v1/reconcile';

export const switchPath = (name: string, action: 'pause' | 'resume'): string =>
  `${RECONCILE_PATH}/${encodeURIComponent(name)}/${action}`;
