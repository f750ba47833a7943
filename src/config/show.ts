import { CONFIDENTIAL_KEYS } from '../events/confidential.ts';
import { REDACTED } from '../base/secrets.ts';
import type { Catalogue } from './providers/definitions.ts';
import type { Configuration, ShownEntry, ShownMap } from './configuration.ts';
import { LIMITS } from './model/limits.ts';
import { listMachines } from './maps/entries.ts';
import { readMapFile } from './maps/read.ts';
import { Report } from './model/report.ts';
import { findSecrets, withKeysApparent } from './keys/secrets.ts';
import { selectFromMap } from './maps/select.ts';
import { mapping, mapScalars, scalar, toPlain, type Mapping } from './yaml/tree.ts';

export function showProviders({
  providers,
}: Catalogue): ReturnType<Configuration['showProviders']> {
  return providers.map(({ name, driver, usable, settings }) => ({
    ...show(name, settings),
    driver,
    isUsable: usable !== undefined,
  }));
}

export function showProfiles({ profiles }: Catalogue): ShownEntry[] {
  return [...profiles].map(([name, { settings }]) => show(name, settings));
}

export function showMap(catalogue: Catalogue, file: string): ShownMap {
  const document = readMapFile(catalogue, file);
  const { mapId, diagnostics } = selectFromMap(catalogue, document, { withPlaybooks: true });
  const { entries } = listMachines(document, catalogue, LIMITS.machines, new Report());
  const machines = entries.map(({ name, profile, overrides }) => ({
    ...show(name, overrides),
    profile,
  }));
  return { mapId, machines, diagnostics };
}

function show(name: string, settings: Mapping): ShownEntry {
  const secrets = new Set(findSecrets(settings, CONFIDENTIAL_KEYS).map(({ value }) => value));
  const entries = [...settings.entries].map(
    ([key, node]) => [key, withKeysApparent(key, node)] as const,
  );
  const shown = mapScalars(mapping(new Map(entries), settings.at), (leaf) =>
    secrets.has(leaf.text) || leaf.source || leaf.unresolved ? scalar(REDACTED, leaf.at) : leaf,
  );
  return { name, settings: toPlain(shown) as ShownEntry['settings'] };
}
