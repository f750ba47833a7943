/**
 * The way into the configuration. Each folder below imports only those that come after it here:
 *
 * - migration/  what `validate` tells of differences from salt-cloud
 * - maps/       a map or a profile, turned into the specs of its machines
 * - inventory/, playbooks/, machine/  the keys of one host, one playbook and one machine
 * - posted/     what a request to the daemon may set
 * - providers/  providers and profiles, with what they inherit
 * - main/       the main file's own settings
 * - vault/      the `sdb://` values that are in HashiCorp Vault
 * - keys/, references/  which keys exist, their types and secrets; `${cloudctl:NAME.FIELD}`
 * - files/, yaml/  finding the files, and parsing them into nodes that know their lines
 * - model/      the plain data that the rest of cloudctl receives, and the drivers' `Dialect`
 */
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { readProfileLifecycle } from './machine/origins.ts';
import { audit } from './maps/audit.ts';
import { resolveProfile } from './providers/profile.ts';
import {
  readDefinitions,
  definitionsForHost,
  type Definitions,
  type LoadedSources,
} from './providers/definitions.ts';
import type { Configuration } from './configuration.ts';
import {
  findProvider,
  readProviders,
  type UnusableProvider,
  type ProviderEntry,
} from './providers/providers.ts';
import type { Dialect } from './model/dialect.ts';
import { checkInventory } from './inventory/check.ts';
import { readHostSettings } from './inventory/profile.ts';
import { identifiedIn, withAccounts } from './providers/identities.ts';
import { knownSecrets } from './providers/known-secrets.ts';
import { readMachine } from './machine/machine.ts';
import { writtenMain } from './machine/written.ts';
import { chooseMapId } from './maps/document.ts';
import { listHeldMaps } from './maps/held.ts';
import { readPostedMap, selectFromChoice } from './maps/posted.ts';
import { readMapFile } from './maps/read.ts';
import { surveyMaps } from './maps/survey.ts';
import { readMainPlaybooks } from './playbooks/select.ts';
import { RecordReader } from './keys/reader.ts';
import { Report } from './model/report.ts';
import { textAt } from './keys/secrets.ts';
import { selectFromMap, selectFromProfile } from './maps/select.ts';
import { takeSnapshot } from './providers/snapshot.ts';
import { showMap, showProfiles, showProviders } from './show.ts';
import { readSources, withVaultAnswers, type SourceOptions } from './files/sources.ts';
import type { MachineSpec, Provider, SecretReference } from './model/spec.ts';
import type { VaultReading } from './vault/read.ts';
import { overlay } from './yaml/merge.ts';
import { childOf, EMPTY, fromObject, stringOf, type Node } from './yaml/tree.ts';

export interface LoadOptions extends SourceOptions {
  dialects: readonly Dialect[];
}

/** Finds and reads a configuration directory. Bad files give diagnostics, never an exception. */
export function loadConfiguration({ dialects, ...options }: LoadOptions): Configuration {
  const report = new Report();
  const sources = readSources(options, report);
  return configurationFrom({ cwd: options.cwd, sources }, dialects, report);
}

/** Does the second half of a load, for a caller that chooses dialects by what the sources name. */
export function configurationFrom(
  loaded: LoadedSources,
  dialects: readonly Dialect[],
  report: Report,
): Configuration {
  const diagnostics = report.sorted();
  const files = readDefinitions(loaded, dialects, report);
  function withAnswers(answers: ReadonlyMap<string, Node | string>): Definitions {
    const again = new Report();
    again.include(diagnostics);
    const sources = withVaultAnswers(loaded.sources, answers);
    return readDefinitions({ ...loaded, sources }, dialects, again);
  }
  return configurationOf(files, { files, withAnswers });
}

/** What a configuration was made of, so that it can be made again without reading a file. */
interface Origin {
  /** The definitions before Vault was read. */
  files: Definitions;
  withAnswers(answers: ReadonlyMap<string, Node | string>): Definitions;
  reading?: VaultReading;
}

const origins = new WeakMap<Configuration, Origin>();

function configurationOf(definitions: Definitions, origin: Origin): Configuration {
  let forRun: Configuration | undefined;
  const configuration: Configuration = {
    directory: definitions.sources.directory,
    main: definitions.settings,
    providers: definitions.providers.flatMap(
      (entry) => entry.usable?.provider ?? standInFor(entry),
    ),
    unusableProviders: listUnusableProviders(definitions),
    diagnostics: (uses) => audit(definitions, uses),
    readMap: (file, options = {}) =>
      selectFromMap(definitions, readMapFile(definitions, file), options),
    idOfMap: (file) => chooseMapId(undefined, readMapFile(definitions, file).ids, new Report()),
    readMapData: (map, options = {}) =>
      selectFromMap(definitions, readPostedMap(definitions, map), options),
    readProfile: (profile, names, options = {}) =>
      selectFromChoice(definitions, profile, names, options),
    readHost: (driver, names, options = {}) =>
      selectFromProfile(definitionsForHost(definitions, driver), driver, names, options),
    describeProfile: (profile) => describeProfile(definitions, profile),
    describeLifecycle(profile, { account, name }) {
      const entry = definitions.profiles.get(profile);
      const resolved = entry && resolveProfile(definitions, entry).resolved;
      if (resolved?.provider.account !== account) return undefined;
      return readProfileLifecycle(definitions, resolved, { name, profile });
    },
    describeHosts: (profile) => readHostSettings(definitions, profile),
    checkInventory: (specs) => checkInventory(definitions, specs),
    differences: async (map, diagnostics) =>
      (await import('./migration/notes.ts')).findDifferences(definitions, { map, diagnostics }),
    sampleMachines: () => sampleMachines(definitions),
    listPlaybooks: () => readMainPlaybooks(definitions, new Report()),
    showProviders: () => showProviders(definitions),
    showProfiles: () => showProfiles(definitions),
    showMap: (file) => showMap(definitions, file),
    writtenMain: () => writtenMain(definitions),
    listSecrets: () => knownSecrets(definitions).values,
    listLookups: () => knownSecrets(definitions).lookups,
    listSecretPlaces: (profile) => knownSecrets(definitions).placesOf(profile),
    listMaps: () => listHeldMaps(definitions.sources.directory),
    surveyMaps: () => surveyMaps(definitions),
    fingerprint: () => fingerprintOf(origin.files),
    resolveSecret: (reference) => resolveSecret(definitions, reference),
    readVault: (earlier = configuration) => readVault(configuration, origin, origins.get(earlier)),
    vaultProblems: origin.reading?.problems ?? new Map(),
    forRun: () => (forRun ??= withoutUnconfirmed(definitions, origin) ?? configuration),
    locationsOf: (account) => locationsOf(definitions, account),
    withAccounts: (found) => configurationOf(withAccounts(definitions, found), origin),
    inRegion: (location) => inRegion(definitions, location, origin),
    wasSkipped: (provider) =>
      definitions.providers.some((one) => one.wasSkipped && one.driver === provider.driver),
    snapshot: () => takeSnapshot(definitions),
  };
  origins.set(configuration, origin);
  return configuration;
}

async function readVault(
  configuration: Configuration,
  origin: Origin,
  earlier: Origin | undefined,
): Promise<Configuration> {
  const { sdb, directory } = origin.files.sources;
  if (sdb.vault.keys.size === 0) return configuration;
  const vault = await import('./vault/read.ts');
  const reading = await vault.readVault(sdb.vault, directory, earlier?.reading);
  const { values, problems, session } = reading;
  const before = origin.reading;
  const isSame = isDeepStrictEqual([values, problems], [before?.values, before?.problems]);
  if (isSame && session === before?.session) return configuration;
  const answers = new Map<string, Node | string>([...problems, ...values]);
  return configurationOf(origin.withAnswers(answers), { ...origin, reading });
}

function withoutUnconfirmed(definitions: Definitions, origin: Origin): Configuration | undefined {
  if (!origin.reading) return undefined;
  const { values, problems } = origin.reading;
  if (![...problems.keys()].some((uri) => values.has(uri))) return undefined;
  const confirmed = origin.withAnswers(new Map<string, Node | string>([...values, ...problems]));
  return configurationOf(withAccounts(confirmed, identifiedIn(definitions)), origin);
}

/** Machines of a plugin that cannot be loaded are unknown, and no listing may pass over them. */
function standInFor({ name, driver, pluginFault, settings }: ProviderEntry): Provider[] {
  if (driver === undefined || pluginFault === undefined) return [];
  return [{ alias: name, driver, account: driver, connection: null, at: settings.at }];
}

/** A file that could not be read stands, under its own name, for the providers that it may hold. */
function listUnusableProviders({ providers, sources }: Definitions): UnusableProvider[] {
  return [
    ...providers.flatMap(({ name, driver, unusable, isForeign, pluginFault }) =>
      unusable ? { alias: name, driver, reason: unusable, isForeign, pluginFault } : [],
    ),
    ...sources.providers.broken.map(({ file }) => ({ alias: file, reason: 'invalid' as const })),
  ];
}

function fingerprintOf({ sources, diagnostics, pluginFaults }: Definitions): string {
  const withMaps = (_: string, value: unknown) => (value instanceof Map ? [...value] : value);
  return createHash('sha256')
    .update(JSON.stringify([sources, diagnostics, pluginFaults], withMaps))
    .digest('hex');
}

function describeProfile(
  definitions: Definitions,
  name: string,
): ReturnType<Configuration['describeProfile']> {
  const profile = definitions.profiles.get(name);
  const resolved = profile && resolveProfile(definitions, profile).resolved;
  if (!resolved) return undefined;
  const reader = new RecordReader(resolved.record, definitions.sources.directory);
  return {
    provider: resolved.provider,
    onDestroy: resolved.schema.dialect.readDestroyOptions(reader),
  };
}

function locationsOf(definitions: Definitions, account: string): string[] {
  const ofProviders = definitions.providers.map(({ usable }) =>
    usable?.provider.account === account ? usable.provider.region : undefined,
  );
  const ofProfiles = [...definitions.profiles.values()].map((profile) => {
    const { resolved } = resolveProfile(definitions, profile);
    if (resolved?.provider.account !== account) return undefined;
    return stringOf(childOf(resolved.record, 'location'));
  });
  return [...ofProviders, ...ofProfiles].filter((location) => location !== undefined);
}

function inRegion(
  definitions: Definitions,
  location: string,
  origin: Origin,
): Configuration | undefined {
  const { sources, schemas } = definitions;
  if (!schemas.some(({ dialect }) => dialect.mainFile?.supplies('location', location)))
    return undefined;
  const root = overlay(sources.main.root, fromObject({ location }));
  const typed = { ...definitions, sources: { ...sources, main: { ...sources.main, root } } };
  const providers = readProviders(typed, schemas, new Report());
  const isMoved = ({ usable }: ProviderEntry, index: number) =>
    usable?.provider.region !== providers[index]?.usable?.provider.region;
  return definitions.providers.some(isMoved)
    ? configurationOf({ ...definitions, providers }, origin)
    : undefined;
}

function sampleMachines(definitions: Definitions): MachineSpec[] {
  return [...definitions.profiles.values()].flatMap((profile) => {
    const { resolved } = resolveProfile(definitions, profile);
    const { at } = profile.settings;
    const input = { name: 'example', profile: profile.name, at, settings: EMPTY };
    return (resolved && readMachine(definitions, resolved, input).spec) ?? [];
  });
}

function resolveSecret(
  { sources, providers, profiles }: Definitions,
  reference: SecretReference,
): string | undefined {
  if ('sdb' in reference) {
    const found = sources.sdb.lookUp(reference.sdb);
    return typeof found === 'string' ? undefined : textAt(found, reference.path);
  }
  const { layer, entry, path } = reference;
  if (layer === 'main') return textAt(sources.main.root, path);
  const owner = layer === 'provider' ? findProvider(providers, entry) : profiles.get(entry);
  return textAt(owner?.settings, path);
}
