import type { Pairing } from '../contract/drift.ts';
import { definiteConflict } from '../contract/errors.ts';

/** `mapId` is the machine's at this moment. A run of another store shares no lease with ours. */
export function checkUnclaimed({ spec, machine }: Pairing, mapId: string | undefined): void {
  if (mapId === undefined || mapId === spec.mapId || mapId === machine.mapId) return;
  const message = `The map "${mapId}" has adopted ${machine.name} since it was read.`;
  throw definiteConflict(message);
}
