import { readMainSettings, warnOfUnknownMainKeys, type MainSettings } from '../main/settings.ts';
import type { Diagnostic } from '../../base/diagnostic.ts';
import type { Dialect } from '../model/dialect.ts';
import { readEventRules, type EventRule } from '../main/event-filters.ts';
import { warnOfForeignProviders } from './foreign.ts';
import { resolveInheritance, type ResolvedEntry } from './inheritance.ts';
import { FREE_TEXT_KEYS, RESERVED_ENTRY_NAMES } from '../keys/names.ts';
import { readProviders, type ProviderEntry } from './providers.ts';
import { templateKeysOf } from './template-keys.ts';
import { Report } from '../model/report.ts';
import type { Sources } from '../files/sources.ts';
import { suggester } from '../../base/suggest.ts';
import { KeySchema } from '../keys/schema.ts';
import { filterKeys, fromObject, type Mapping } from '../yaml/tree.ts';
import type { Layer } from '../files/layer.ts';

/** What has been found on the disk. */
export interface LoadedSources {
  cwd: string;
  sources: Sources;
  /** Why a plugin that a provider names cannot be used, by the name of the plugin's package. */
  pluginFaults?: ReadonlyMap<string, string>;
}

/** Everything that a configuration directory defines, before any machine is asked for. */
export interface Definitions extends LoadedSources {
  settings: MainSettings;
  eventRules: EventRule[];
  /** Keys in which whatever came from sdb is a secret. */
  sensitiveKeys: ReadonlySet<string>;
  schemas: KeySchema[];
  providers: ProviderEntry[];
  profiles: ReadonlyMap<string, ResolvedEntry>;
  /** The problems that concern every command. */
  diagnostics: Diagnostic[];
}

/** Touches no file but the templates. `report` holds what was found while reading the sources. */
export function readDefinitions(
  loaded: LoadedSources,
  dialects: readonly Dialect[],
  report: Report,
): Definitions {
  const { sources } = loaded;
  const { directory, master, main } = sources;
  for (const layer of [master, main, sources.providers, sources.profiles])
    report.include(layer.warnings);
  for (const { faults } of main.broken) report.include(faults);
  for (const { faults } of master.broken) report.include(faults, { inUse: false });

  const settings = readMainSettings(sources, report);
  const eventRules = readEventRules(main.root, directory, report);
  const eventKeys = eventRules.flatMap(({ keys }) => keys);
  const schemas = dialects.map(
    (dialect) => new KeySchema(dialect, eventKeys, templateKeysOf(sources, dialect)),
  );
  warnOfUnknownMainKeys(main.root, schemas, report);
  const providers = readProviders(loaded, schemas, report);
  warnOfForeignProviders(providers, report);
  const profiles = readProfiles(sources.profiles.root);

  return {
    ...loaded,
    settings,
    eventRules,
    sensitiveKeys: new Set([...FREE_TEXT_KEYS, ...eventKeys]),
    schemas,
    providers,
    profiles,
    diagnostics: report.sorted(),
  };
}

function readProfiles(root: Mapping): Map<string, ResolvedEntry> {
  const declared = new Map([...root.entries].map(([name, body]) => [name, { name, body }]));
  for (const name of RESERVED_ENTRY_NAMES) declared.delete(name);
  const suggest = suggester(() => declared.keys());
  const profiles = resolveInheritance(
    [...declared.values()],
    (parent, child) =>
      declared.get(parent) ??
      `"${child.name}" extends "${parent}", but no profile has that name.${suggest(parent)}`,
  );
  return new Map(profiles.map((profile) => [profile.name, profile]));
}

/**
 * Makes definitions from the main file alone, with one provider and one profile that are named
 * after the driver.
 */
export function definitionsForHost({ cwd, sources, schemas }: Definitions, driver: string) {
  const layerOf = (entry: object): Layer => ({
    root: fromObject({ [driver]: entry }),
    broken: [],
    warnings: [],
    hasSaltFiles: false,
  });
  const alone = {
    ...sources,
    main: { ...sources.main, root: filterKeys(sources.main.root, (key) => key !== 'providers') },
    providers: layerOf({ driver }),
    profiles: layerOf({ provider: driver }),
  };
  const dialects = schemas.map(({ dialect }) => dialect);
  return readDefinitions({ cwd, sources: alone }, dialects, new Report());
}
