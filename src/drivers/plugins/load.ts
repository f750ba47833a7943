import { existsSync, realpathSync } from 'node:fs';
import type { Configuration } from '../../config/configuration.ts';
import type { Dialect } from '../../config/model/dialect.ts';
import { configurationFrom } from '../../config/load.ts';
import { driversNamedIn } from '../../config/providers/providers.ts';
import { Report } from '../../config/model/report.ts';
import { readSources, type Sources, type SourceOptions } from '../../config/files/sources.ts';
import { dialects as builtInDialects, drivers as builtInDrivers } from '../builtin.ts';
import type { DriverDefinition } from '../contract/driver.ts';
import { findPlugin } from './find.ts';
import type { LoadedPlugin } from './import.ts';

interface Drivers {
  /** The dialects of the built-in drivers and of the plugins. */
  dialects: Dialect[];
  plugins: LoadedPlugin[];
  /** Why a plugin cannot be used, by its name. */
  faults: Map<string, string>;
}

/** Node keeps a module, or its failure, for good. So a plugin outlasts npm replacing its files. */
const imported = new Map<string, LoadedPlugin | { fault: string }>();
/** The copies that `withAccounts` makes of a configuration share its `main`. */
const loaded = new WeakMap<
  Configuration['main'],
  { plugins: LoadedPlugin[]; drivers: readonly DriverDefinition[] }
>();

/** Reads a configuration directory, with the driver plugins that its providers name. Vault is not read. */
export async function loadWithPlugins(options: SourceOptions): Promise<Configuration> {
  const report = new Report();
  const sources = readSources(options, report);
  const { dialects, plugins, faults } = await loadDrivers(sources);
  const reading = { cwd: options.cwd, sources, pluginFaults: faults };
  return withPlugins(configurationFrom(reading, dialects, report), plugins);
}

/** Does the configuration's `readVault`, and has its plugins hide the values that this gives. */
export async function withVaultRead(
  configuration: Configuration,
  earlier?: Configuration,
): Promise<Configuration> {
  const read = await configuration.readVault(earlier);
  if (read === configuration) return read;
  return withPlugins(read, loaded.get(configuration.main)?.plugins ?? []);
}

function withPlugins(configuration: Configuration, plugins: LoadedPlugin[]): Configuration {
  const guarded = plugins.map((one) => one.definitionHiding(configuration.listSecrets()));
  loaded.set(configuration.main, { plugins, drivers: [...builtInDrivers, ...guarded] });
  return configuration;
}

/** The built-in drivers, and the plugins that were loaded for this configuration. */
export function driversOf(configuration: Configuration): readonly DriverDefinition[] {
  return loaded.get(configuration.main)?.drivers ?? builtInDrivers;
}

/** Only the providers of the operator's files name code. A built-in driver's name is never sought. */
export async function loadDrivers(sources: Omit<Sources, 'sdb'>): Promise<Drivers> {
  const drivers: Drivers = { dialects: [...builtInDialects], plugins: [], faults: new Map() };
  for (const name of driversNamedIn(sources)) {
    if (builtInDialects.some(({ driver }) => driver === name)) continue;
    const outcome = await loadPlugin(name, sources.directory);
    if (!outcome) continue;
    if ('fault' in outcome) {
      drivers.faults.set(name, outcome.fault);
    } else {
      drivers.dialects.push(outcome.dialect);
      drivers.plugins.push(outcome);
    }
  }
  return drivers;
}

async function loadPlugin(name: string, from: string) {
  // Node seeks a module's packages from where it really lies.
  const directory = existsSync(from) ? realpathSync(from) : from;
  const key = JSON.stringify([directory, name]);
  const known = imported.get(key);
  if (known) return known;

  const finding = findPlugin(name, directory);
  if (!finding || 'fault' in finding) return finding;
  const { importPlugin } = await import('./import.ts');
  const outcome = await importPlugin(name, directory);
  imported.set(key, outcome);
  return outcome;
}
