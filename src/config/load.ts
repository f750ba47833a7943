import { createHash } from 'node:crypto';
import { audit } from './maps/audit.ts';
import { drawBlueprint } from './providers/profile.ts';
import {
  buildCatalogue,
  catalogueForHost,
  type Catalogue,
  type Reading,
} from './providers/definitions.ts';
import type { Configuration } from './configuration.ts';
import { findProvider, type UnusableProvider, type ProviderEntry } from './providers/providers.ts';
import type { Dialect } from './model/dialect.ts';
import { checkInventory } from './inventory/check.ts';
import { readHostSettings } from './inventory/profile.ts';
import { knownSecrets } from './providers/known-secrets.ts';
import { readMachine } from './machine/machine.ts';
import { listHeldMaps } from './maps/held.ts';
import { readMapFile } from './maps/read.ts';
import { surveyMaps } from './maps/survey.ts';
import { readMainPlaybooks } from './playbooks/select.ts';
import { RecordReader } from './keys/reader.ts';
import { Report } from './model/report.ts';
import { textAt } from './keys/secrets.ts';
import { selectFromMap, selectFromProfile } from './maps/select.ts';
import { takeSnapshot } from './providers/snapshot.ts';
import { showMap, showProfiles, showProviders } from './show.ts';
import { readSources, type Surroundings } from './files/sources.ts';
import type { MachineSpec, Provider, SecretReference } from './model/spec.ts';
import { EMPTY } from './yaml/tree.ts';

export interface LoadOptions extends Surroundings {
  dialects: readonly Dialect[];
}

/** Finds and reads a configuration directory. Bad files give diagnostics, never an exception. */
export function loadConfiguration({ dialects, ...surroundings }: LoadOptions): Configuration {
  const report = new Report();
  const sources = readSources(surroundings, report);
  return configurationFrom({ cwd: surroundings.cwd, sources }, dialects, report);
}

/** The second half of a load, for a caller that chooses dialects by what the sources name. */
export function configurationFrom(
  reading: Reading,
  dialects: readonly Dialect[],
  report: Report,
): Configuration {
  const catalogue = buildCatalogue(reading, dialects, report);
  return {
    directory: catalogue.sources.directory,
    main: catalogue.settings,
    providers: catalogue.providers.flatMap((entry) => entry.usable?.provider ?? standInFor(entry)),
    unusableProviders: listUnusableProviders(catalogue),
    diagnostics: (uses) => audit(catalogue, uses),
    readMap: (file, options = {}) =>
      selectFromMap(catalogue, readMapFile(catalogue, file), options),
    readProfile: (profile, names, options = {}) =>
      selectFromProfile(catalogue, profile, names, options),
    readHost: (driver, names, options = {}) =>
      selectFromProfile(catalogueForHost(catalogue, driver), driver, names, options),
    describeProfile: (profile) => describeProfile(catalogue, profile),
    describeHosts: (profile) => readHostSettings(catalogue, profile),
    checkInventory: (specs) => checkInventory(catalogue, specs),
    differences: async (map, diagnostics) =>
      (await import('./migration/notes.ts')).findDifferences(catalogue, { map, diagnostics }),
    sampleMachines: () => sampleMachines(catalogue),
    listPlaybooks: () => readMainPlaybooks(catalogue, new Report()),
    showProviders: () => showProviders(catalogue),
    showProfiles: () => showProfiles(catalogue),
    showMap: (file) => showMap(catalogue, file),
    listSecrets: () => knownSecrets(catalogue).values,
    listSecretPlaces: (profile) => knownSecrets(catalogue).placesOf(profile),
    listMaps: () => listHeldMaps(catalogue.sources.directory),
    surveyMaps: () => surveyMaps(catalogue),
    fingerprint: () => fingerprintOf(catalogue),
    resolveSecret: (reference) => resolveSecret(catalogue, reference),
    snapshot: () => takeSnapshot(catalogue),
  };
}

/** Machines of a package that cannot be loaded are unknown, and no listing may pass over them. */
function standInFor({ name, driver, packageFault, settings }: ProviderEntry): Provider[] {
  if (driver === undefined || packageFault === undefined) return [];
  return [{ alias: name, driver, account: driver, connection: null, at: settings.at }];
}

/** A file that could not be read stands, under its own name, for the providers that it may hold. */
function listUnusableProviders({ providers, sources }: Catalogue): UnusableProvider[] {
  return [
    ...providers.flatMap(({ name, driver, unusable, packageFault }) =>
      unusable ? { alias: name, driver, reason: unusable, packageFault } : [],
    ),
    ...sources.providers.broken.map(({ file }) => ({ alias: file, reason: 'invalid' as const })),
  ];
}

function fingerprintOf({ sources, diagnostics, packageFaults }: Catalogue): string {
  const withMaps = (_: string, value: unknown) => (value instanceof Map ? [...value] : value);
  return createHash('sha256')
    .update(JSON.stringify([sources, diagnostics, packageFaults], withMaps))
    .digest('hex');
}

function describeProfile(
  catalogue: Catalogue,
  name: string,
): ReturnType<Configuration['describeProfile']> {
  const profile = catalogue.profiles.get(name);
  const blueprint = profile && drawBlueprint(catalogue, profile).blueprint;
  if (!blueprint) return undefined;
  const reader = new RecordReader(blueprint.record, catalogue.sources.directory);
  return {
    provider: blueprint.provider,
    onDestroy: blueprint.vocabulary.dialect.readDestroyOptions(reader),
  };
}

function sampleMachines(catalogue: Catalogue): MachineSpec[] {
  return [...catalogue.profiles.values()].flatMap((profile) => {
    const { blueprint } = drawBlueprint(catalogue, profile);
    const { at } = profile.settings;
    const order = { name: 'example', profile: profile.name, at, settings: EMPTY };
    return (blueprint && readMachine(catalogue, blueprint, order).spec) ?? [];
  });
}

function resolveSecret(
  { sources, providers, profiles }: Catalogue,
  reference: SecretReference,
): string | undefined {
  if ('sdb' in reference) return textAt(sources.sdb.lookUp(reference.sdb), reference.path);
  const { layer, entry, path } = reference;
  if (layer === 'main') return textAt(sources.main.root, path);
  const owner = layer === 'provider' ? findProvider(providers, entry) : profiles.get(entry);
  return textAt(owner?.settings, path);
}
