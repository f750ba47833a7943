import { readMainSettings, warnOfUnknownMainKeys, type MainSettings } from '../main/settings.ts';
import type { Diagnostic } from '../../base/diagnostic.ts';
import type { Dialect } from '../model/dialect.ts';
import { readEventRules, type EventRule } from '../main/event-filters.ts';
import { resolveInheritance, type Inherited } from './inheritance.ts';
import { FREE_TEXT_KEYS, RESERVED_ENTRY_NAMES } from '../keys/names.ts';
import { readProviders, type ProviderEntry } from './providers.ts';
import { Report } from '../model/report.ts';
import type { Sources } from '../files/sources.ts';
import { suggester } from '../../base/suggest.ts';
import { Vocabulary } from '../keys/schema.ts';
import { filterKeys, fromObject, type Mapping } from '../yaml/tree.ts';
import type { Layer } from '../files/layer.ts';

/** What has been found on the disk. */
export interface Reading {
  cwd: string;
  sources: Sources;
  /** Why a driver package that a provider names cannot be used, by the package's name. */
  packageFaults?: ReadonlyMap<string, string>;
}

/** Everything that a configuration directory defines, before any machine is asked for. */
export interface Catalogue extends Reading {
  settings: MainSettings;
  eventRules: EventRule[];
  /** Keys in which whatever came from sdb is a secret. */
  sensitiveKeys: ReadonlySet<string>;
  vocabularies: Vocabulary[];
  providers: ProviderEntry[];
  profiles: ReadonlyMap<string, Inherited>;
  /** Those that concern every command. */
  diagnostics: Diagnostic[];
}

/** Touches no file. `report` holds what was found while reading the sources. */
export function buildCatalogue(
  reading: Reading,
  dialects: readonly Dialect[],
  report: Report,
): Catalogue {
  const { sources } = reading;
  const { directory, master, main } = sources;
  for (const layer of [master, main, sources.providers, sources.profiles])
    report.include(layer.warnings);
  for (const { faults } of main.broken) report.include(faults);
  for (const { faults } of master.broken) report.include(faults, { inUse: false });

  const settings = readMainSettings(sources, report);
  const eventRules = readEventRules(main.root, directory, report);
  const eventKeys = eventRules.flatMap(({ keys }) => keys);
  const vocabularies = dialects.map((dialect) => new Vocabulary(dialect, eventKeys));
  warnOfUnknownMainKeys(main.root, vocabularies, report);
  const providers = readProviders(reading, vocabularies, report);
  const profiles = readProfiles(sources.profiles.root);

  return {
    ...reading,
    settings,
    eventRules,
    sensitiveKeys: new Set([...FREE_TEXT_KEYS, ...eventKeys]),
    vocabularies,
    providers,
    profiles,
    diagnostics: report.sorted(),
  };
}

function readProfiles(root: Mapping): Map<string, Inherited> {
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

/** The main file alone, with one provider and one profile that are named after the driver. */
export function catalogueForHost({ cwd, sources, vocabularies }: Catalogue, driver: string) {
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
  const dialects = vocabularies.map(({ dialect }) => dialect);
  return buildCatalogue({ cwd, sources: alone }, dialects, new Report());
}
