import type { LoadedSources } from './definitions.ts';
import { hasErrors, type Diagnostic } from '../../base/diagnostic.ts';
import {
  readReference,
  resolveInheritance,
  type DeclaredEntry,
  type ResolvedEntry,
} from './inheritance.ts';
import { isSaltDriver } from './foreign.ts';
import { RESERVED_ENTRY_NAMES } from '../keys/names.ts';
import { dottedProviderOf } from '../main/settings.ts';
import { RecordReader } from '../keys/reader.ts';
import { Report } from '../model/report.ts';
import type { Sources } from '../files/sources.ts';
import type { Provider } from '../model/spec.ts';
import { suggest } from '../../base/suggest.ts';
import type { KeySchema } from '../keys/schema.ts';
import { overlay } from '../yaml/merge.ts';
import {
  childOf,
  describeType,
  filterKeys,
  isNull,
  mapping,
  scalar,
  stringOf,
  type Mapping,
} from '../yaml/tree.ts';

export const UNUSABLE_PLUGIN = 'Plugin cannot be used';

export interface UsableProvider {
  provider: Provider;
  schema: KeySchema;
  /** The provider's defaults for its machines. */
  defaults: Mapping;
}

/** A provider entry that cannot be used: its driver is unknown, or it has errors. */
export interface UnusableProvider {
  alias: string;
  driver?: string;
  reason: 'unknown-driver' | 'invalid';
  /** It is for a cloud that may be salt-cloud's alone, so work on the others goes on without it. */
  isForeign?: boolean;
  /** This says why the plugin that the provider names cannot be used in this process. */
  pluginFault?: string;
}

export interface ProviderEntry extends ResolvedEntry {
  driver?: string;
  diagnostics: Diagnostic[];
  /** Others extend it and supply the keys that it lacks, so it is no fault that it lacks them. */
  isTemplate?: boolean;
  wasSkipped?: boolean;
  usable?: UsableProvider;
  unusable?: UnusableProvider['reason'];
  isForeign?: boolean;
  pluginFault?: string;
}

/** Reads every provider, in file order. Faults of the main file go to `mainReport`. */
export function readProviders(
  reading: LoadedSources,
  schemas: readonly KeySchema[],
  mainReport: Report,
): ProviderEntry[] {
  const declared = declareProviders(reading.sources, mainReport);
  const findParent = (reference: string, child: DeclaredEntry) => {
    const others = declared.filter((entry) => entry !== child);
    const [alias, driver] = splitReference(reference);
    const parent = others.find((entry) => {
      const itsDriver = declaredDriverOf(entry);
      return entry.name === alias && (!driver || !itsDriver || itsDriver === driver);
    });
    const names = others.flatMap((entry) => [
      entry.name,
      `${entry.name}:${declaredDriverOf(entry)}`,
    ]);
    return (
      parent ??
      `"${child.name}" extends "${reference}", but no other provider has that name.${suggest(reference, names)}`
    );
  };

  const seen = new Set<string>();
  const entries = resolveInheritance(declared, findParent).map((inherited): ProviderEntry => {
    const entry = readProvider(inherited, reading, schemas);
    const identity = `${entry.name}:${entry.driver}`;
    if (!seen.has(identity) || !entry.driver) {
      seen.add(identity);
      return entry;
    }
    const detail = `"${entry.name}" lists the driver ${entry.driver} twice. Give the second entry an alias of its own.`;
    mainReport.error(entry.settings.at, 'Duplicate provider', detail);
    return { ...entry, usable: undefined, unusable: 'invalid' };
  });
  return markOnceSkipped(entries, schemas);
}

/** Beside another cloud, the fault of a provider that used to be skipped stops only its own machines. */
function markOnceSkipped(entries: ProviderEntry[], schemas: readonly KeySchema[]): ProviderEntry[] {
  if (!entries.some(({ usable }) => usable && !usable.schema.dialect.wasSkipped)) return entries;
  return entries.map((entry) => {
    const { usable, settings } = entry;
    const driver = entry.driver ?? stringOf(childOf(settings, 'provider'));
    if (!schemas.some(({ dialect }) => dialect.wasSkipped && dialect.driver === driver))
      return entry;
    return { ...entry, driver, wasSkipped: true, isForeign: !usable };
  });
}

/** Lists each value of a provider's `driver`, once. */
export function driversNamedIn(sources: Pick<Sources, 'main' | 'providers'>): Set<string> {
  const names = declareProviders(sources, new Report()).map(({ body }) => {
    const node = childOf(body, 'driver');
    return node && readReference('driver', node);
  });
  return new Set(names.filter((name) => typeof name === 'string'));
}

/** `alias` means the alias's first driver. */
export function findProvider(
  entries: readonly ProviderEntry[],
  reference: string,
): ProviderEntry | undefined {
  const [alias, driver] = splitReference(reference);
  return entries.find(
    (entry) => entry.name === alias && (!driver || !entry.driver || entry.driver === driver),
  );
}

function splitReference(reference: string): [alias: string, driver: string | undefined] {
  const [alias = '', ...rest] = reference.split(':');
  return [alias, rest.join(':') || undefined];
}

function declaredDriverOf({ body }: DeclaredEntry): string | undefined {
  return (
    stringOf(childOf(body, 'driver')) ?? splitReference(stringOf(childOf(body, 'extends')) ?? '')[1]
  );
}

function declareProviders(
  { main, providers }: Pick<Sources, 'main' | 'providers'>,
  mainReport: Report,
): DeclaredEntry[] {
  const aliases = new Map(providers.root.entries);
  const inMain = main.root.entries.get('providers');
  if (inMain?.kind === 'mapping') {
    if (aliases.size > 0 && inMain.entries.size > 0) {
      mainReport.error(
        inMain.at,
        'Providers in two places',
        'The main file has "providers", and there are provider files too. Move these entries into the provider files.',
      );
    }
    for (const [alias, body] of inMain.entries) aliases.set(alias, body);
  } else if (inMain && !isNull(inMain)) {
    mainReport.error(
      inMain.at,
      'Wrong type',
      `"providers" must be a mapping, but it is ${describeType(inMain)}.`,
    );
  }

  for (const [key, { at }] of main.root.entries) {
    const driver = dottedProviderOf(key)?.toLowerCase();
    if (!driver || aliases.has(driver)) continue;
    aliases.set(driver, mapping(new Map([['driver', scalar(driver, at)]]), at));
  }

  return [...aliases]
    .filter(([name]) => !RESERVED_ENTRY_NAMES.includes(name))
    .flatMap(([name, node]) => {
      const bodies = node.kind === 'sequence' && node.items.length > 0 ? node.items : [node];
      return bodies.map((body) => ({ name, body }));
    });
}

function readProvider(
  entry: ResolvedEntry,
  { sources, pluginFaults }: LoadedSources,
  schemas: readonly KeySchema[],
): ProviderEntry {
  const driver = entry.fault ?? readDriver(entry, schemas);
  if (typeof driver !== 'string') return { ...entry, diagnostics: [driver], unusable: 'invalid' };

  const report = new Report();
  const schema = schemas.find(({ dialect }) => dialect.driver === driver);
  if (!schema) {
    const drivers = schemas.map(({ dialect }) => dialect.driver);
    const pluginFault = pluginFaults?.get(driver);
    if (pluginFault) {
      const detail = `${pluginFault}${suggest(driver, drivers)}`;
      report.error(childOf(entry.settings, 'driver')?.at, UNUSABLE_PLUGIN, detail);
      return { ...entry, driver, diagnostics: report.sorted(), unusable: 'invalid', pluginFault };
    }
    if (isSaltDriver(driver)) {
      return { ...entry, driver, diagnostics: [], unusable: 'unknown-driver', isForeign: true };
    }
    const detail = `Provider "${entry.name}" is skipped: cloudctl has no driver "${driver}", only ${drivers.join(', ')}.${suggest(driver, drivers)}`;
    report.warn(childOf(entry.settings, 'driver')?.at, 'Unknown driver', detail);
    return { ...entry, driver, diagnostics: report.sorted(), unusable: 'unknown-driver' };
  }

  const defaults = schema.machineSettings(entry.settings, 'provider', report);
  const fromMain = filterKeys(sources.main.root, (key, value) =>
    schema.takesFromMain(key, 'account', value),
  );
  for (const [key, { at }] of fromMain.entries) {
    const wasIgnored =
      sources.isMigrated && schema.dialect.migration?.mainKeysIgnoredByProviders?.includes(key);
    if (!wasIgnored || entry.settings.entries.has(key)) continue;
    report.warn(
      at,
      'Setting now takes effect',
      `salt-cloud ignored "${key}" in the main file. cloudctl applies it to providers that do not set it.`,
    );
  }
  const winners = filterKeys(fromMain, (key) => !!schema.dialect.mainFile?.wins.includes(key));
  const record = { ...overlay(overlay(fromMain, entry.settings), winners), at: entry.settings.at };
  const reader = new RecordReader(record, sources.directory);
  const reading = schema.dialect.readProvider(reader);
  const findings = reader.findings();
  report.include(findings);

  const diagnostics = report.sorted();
  if (!reading || hasErrors(findings)) {
    const isTemplate =
      entry.isExtended &&
      findings.every((each) => each.isAboutAbsentKey || each.severity === 'warning');
    return { ...entry, driver, diagnostics, isTemplate, unusable: 'invalid' };
  }
  const provider = { alias: entry.name, driver, ...reading, at: entry.settings.at };
  return { ...entry, driver, diagnostics, usable: { provider, schema, defaults } };
}

function readDriver(
  { name, settings }: ResolvedEntry,
  schemas: readonly KeySchema[],
): string | Diagnostic {
  const node = settings.entries.get('driver');
  if (node) return readReference('driver', node);
  const oldKey = settings.entries.get('provider');
  const oldName = stringOf(oldKey) ?? '';
  // To rename the key would not make such a provider usable.
  if (isSaltDriver(oldName) && !schemas.some(({ dialect }) => dialect.driver === oldName)) {
    return oldName;
  }
  const advice = oldKey
    ? 'Rename its "provider" key to "driver".'
    : `Add one, as in "driver: ${schemas[0]?.dialect.driver ?? 'NAME'}".`;
  const detail = `Provider "${name}" has no "driver". ${advice}`;
  return { severity: 'error', summary: 'Missing driver', detail, at: (oldKey ?? settings).at };
}
