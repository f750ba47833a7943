import { basename } from 'node:path';
import type { Configuration } from './configuration.ts';
import type { HeldMap } from './maps/held.ts';
import type { Selection } from './model/selection.ts';
import { hasErrors, type Diagnostic } from '../base/diagnostic.ts';
import { suggest } from '../base/suggest.ts';
import type { ReconcileSettings } from './main/reconcile.ts';

export const goesBy = (map: HeldMap, name: string) =>
  map.name === name || basename(map.file) === name;

/** Reads the map afresh. Whatever keeps it from being reconciled is among the diagnostics. */
export function selectReconciled(
  configuration: Configuration,
  settings: ReconcileSettings,
): Selection {
  const { name, prune, at } = settings;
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

  const selection = readWithPlaybooks(configuration, map.path);
  if (hasErrors(selection.diagnostics)) return selection;
  if (prune && selection.mapId === undefined) {
    return refuse('Map has no id', `"prune" needs a line "# cloudctl-map: ID" in ${map.file}.`);
  }
  const warnings = warnOfNoProbe(settings, selection, map.file);
  return { ...selection, diagnostics: [...selection.diagnostics, ...warnings] };
}

/** Nobody reads the plans of a daemon, so `validate` gives their warning of an ungated roll. */
export function warnOfNoProbe(
  { heal, replace, at }: Pick<ReconcileSettings, 'heal' | 'replace'> & Pick<Diagnostic, 'at'>,
  { specs }: Selection,
  file: string,
): Diagnostic[] {
  if (specs.length === 0 || specs.some(({ lifecycle }) => lifecycle?.ready)) return [];
  const cause = `since no machine of ${file} has a "ready" probe.`;
  const warnings: Diagnostic[] = [];
  const warn = (summary: string, detail: string) =>
    warnings.push({ severity: 'warning', summary, detail, at });
  if (heal) warn('Nothing to heal by', `"heal" does nothing, ${cause}`);
  if (replace && specs.length > 1) {
    warn('Roll without a probe', `"replace" may roll a bad image onto every machine, ${cause}`);
  }
  return warnings;
}

/** A fault in a playbook must not keep a lost machine from coming back, so it is no error of the map. */
function readWithPlaybooks(configuration: Configuration, path: string): Selection {
  const selection = configuration.readMap(path, { withPlaybooks: true });
  if (!selection.hasBrokenPlaybook) return selection;
  return { ...configuration.readMap(path), hasBrokenPlaybook: true };
}
