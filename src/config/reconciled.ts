import { basename } from 'node:path';
import type { Configuration } from './configuration.ts';
import type { HeldMap } from './maps/held.ts';
import type { Selection } from './model/selection.ts';
import { hasErrors } from '../base/diagnostic.ts';
import { suggest } from '../base/suggest.ts';
import type { ReconcileSettings } from './main/reconcile.ts';

const goesBy = (map: HeldMap, name: string) => map.name === name || basename(map.file) === name;

/** Reads the map afresh. Whatever keeps it from being reconciled is among the diagnostics. */
export function selectReconciled(
  configuration: Configuration,
  { name, prune, at }: ReconcileSettings,
): Selection {
  const refuse = (summary: string, detail: string): Selection => ({
    specs: [],
    prerequisites: [],
    diagnostics: [{ severity: 'error', summary, detail, at }],
  });

  const held = configuration.listMaps();
  const [map, other] = held.filter((one) => goesBy(one, name));
  if (!map) {
    const names = held.map((one) => one.name);
    const detail = `No map in maps/ or cloud.maps.d/ is named "${name}".${suggest(name, names)}`;
    return refuse('Unknown map', detail);
  }
  if (other) return refuse('Ambiguous map', `"${name}" could be ${map.file} or ${other.file}.`);
  const alias = configuration.main.reconcile.find(
    (one) => one.name !== name && goesBy(map, one.name),
  );
  if (alias)
    return refuse('Map named twice', `"${name}" and "${alias.name}" are both ${map.file}.`);

  const selection = configuration.readMap(map.path);
  if (!hasErrors(selection.diagnostics) && prune && selection.mapId === undefined) {
    return refuse('Map has no id', `"prune" needs a line "# cloudctl-map: ID" in ${map.file}.`);
  }
  return selection;
}
