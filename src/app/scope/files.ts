/** Picks what a scope may see of the daemon's files. */
import type { Diagnostic } from '../../base/diagnostic.ts';
import { coversMap, type Scope } from '../../base/scope.ts';
import type { Configuration } from '../../config/configuration.ts';
import type { ReconcileSettings } from '../../config/main/reconcile.ts';
import type { HeldMap } from '../../config/maps/held.ts';
import { goesBy } from '../../config/reconciled.ts';

export interface ScopedFiles {
  configuration: Configuration;
  scope?: Scope;
}

/** A held map goes by the id in its file, so a request cannot bring one into its scope by giving another. */
export function heldMapsIn({ configuration, scope }: ScopedFiles, name?: string): HeldMap[] {
  const maps = configuration.listMaps().filter((one) => name === undefined || goesBy(one, name));
  if (!scope?.maps) return maps;
  return maps.filter(({ path }) => coversMap(scope, configuration.idOfMap(path)));
}

export function reconciledMapsIn(files: ScopedFiles): ReconcileSettings[] {
  const { configuration, scope } = files;
  const { reconcile } = configuration.main;
  return reconcile.filter(({ name }) => !scope?.maps || coversMap(scope, idOfHeldMap(files, name)));
}

/** The faults of profiles that a held map does not use come as warnings, and may tell of another team's. */
export function diagnosticsFor(scope: Scope | undefined, diagnostics: Diagnostic[]): Diagnostic[] {
  return scope?.profiles ? diagnostics.filter(({ severity }) => severity === 'error') : diagnostics;
}

export function idOfHeldMap({ configuration }: ScopedFiles, name: string): string | undefined {
  const [map, other] = heldMapsIn({ configuration }, name);
  return map && !other ? configuration.idOfMap(map.path) : undefined;
}
