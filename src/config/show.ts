import { CONFIDENTIAL_KEYS } from '../events/confidential.ts';
import { REDACTED } from '../base/secrets.ts';
import type { Definitions } from './providers/definitions.ts';
import { LIMITS } from './model/limits.ts';
import { listMachines } from './maps/entries.ts';
import { readMapFile } from './maps/read.ts';
import { Report } from './model/report.ts';
import { findSecrets, withKeysApparent } from './keys/secrets.ts';
import { selectFromMap } from './maps/select.ts';
import { mapping, mapScalars, scalar, toPlain, type Mapping } from './yaml/tree.ts';
import type { Diagnostic } from '../base/diagnostic.ts';

/** A provider, a profile or a machine of a map, as it may be shown. */
export interface ShownEntry {
  name: string;
  /**
   * The entry's own keys over those that it inherits. Secrets and whatever came from sdb are
   * hidden.
   */
  settings: Record<string, unknown>;
}

export interface ShownProvider extends ShownEntry {
  driver?: string;
  isUsable: boolean;
}

export interface ShownMap {
  mapId?: string;
  machines: (ShownEntry & { profile: string })[];
  diagnostics: Diagnostic[];
}

export function showProviders({ providers }: Definitions): ShownProvider[] {
  return providers.map(({ name, driver, usable, settings }) => ({
    ...show(name, settings),
    driver,
    isUsable: usable !== undefined,
  }));
}

export function showProfiles({ profiles }: Definitions): ShownEntry[] {
  return [...profiles].map(([name, { settings }]) => show(name, settings));
}

export function showMap(definitions: Definitions, file: string): ShownMap {
  const document = readMapFile(definitions, file);
  const { mapId, diagnostics } = selectFromMap(definitions, document, { withPlaybooks: true });
  const { entries } = listMachines(document, definitions, LIMITS.machines, new Report());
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
