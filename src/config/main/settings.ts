import type { MainSettings } from '../configuration.ts';
import { readDeploySite } from './deploy.ts';
import { readInventoryRules } from './inventory.ts';
import { MAIN_KEYS } from '../keys/names.ts';
import { RecordReader } from '../keys/reader.ts';
import { readReconciledMaps } from './reconcile.ts';
import type { Report } from '../model/report.ts';
import { readReporting } from './reporting.ts';
import { readSaltBus } from './salt-bus.ts';
import type { Sources } from '../files/sources.ts';
import { suggester } from '../../base/suggest.ts';
import type { Vocabulary } from '../keys/schema.ts';
import { readWebhooks } from './webhooks.ts';
import { childOf, type Mapping } from '../yaml/tree.ts';

export function readMainSettings(sources: Sources, report: Report): MainSettings {
  const { main, directory } = sources;
  const reader = new RecordReader(main.root, directory);
  const positive = (key: string, value: number | undefined) => {
    if (value === undefined || value > 0) return value;
    reader.error(
      key,
      'Value out of range',
      `"${key}" must be above 0. Remove it to get the default.`,
    );
    return undefined;
  };
  const count = (key: string) => positive(key, reader.integer(key));
  const seconds = (key: string) => positive(key, reader.number(key));

  const settings = {
    parallel: reader.boolean('parallel') ?? false,
    assumeYes: reader.boolean('assume_yes') ?? false,
    output: reader.string('output'),
    reporting: readReporting(reader, directory),
    poolSize: count('pool_size'),
    enableHardMaps: reader.boolean('enable_hard_maps') ?? false,
    stateDir: reader.path('state_dir') || undefined,
    redisUrl: reader.string('redis_url'),
    server: reader.string('server'),
    requestTimeout: seconds('request_timeout'),
    retryTimeout: seconds('retry_timeout'),
    operationTimeout: seconds('operation_timeout'),
    replaceBatch: count('replace_batch'),
    historyRuns: count('history_runs'),
    historyEvents: count('history_events'),
    querySelection: reader.stringList('query.selection'),
    deploy: readDeploySite(sources, report),
    inventory: readInventoryRules(main.root, directory, report),
    saltBus: readSaltBus(sources, report),
    reconcile: readReconciledMaps(main.root, directory, report),
    webhooks: readWebhooks(main.root, directory, report),
  };
  report.include(reader.findings());
  return settings;
}

/** Keys that the old `EC2.id: ...` form of providers has in the main file. */
export function dottedProviderOf(key: string): string | undefined {
  return /^([A-Z][A-Z\d_]+)\.\w/.exec(key)?.[1];
}

export function warnOfUnknownMainKeys(
  main: Mapping,
  vocabularies: readonly Vocabulary[],
  report: Report,
): void {
  const isDriverKey = (key: string) =>
    vocabularies.some(
      (known) => known.takesFromMain(key, 'machine') || known.takesFromMain(key, 'account'),
    );
  const suggest = suggester(() => [
    ...MAIN_KEYS,
    ...vocabularies
      .flatMap(({ dialect }) => [...dialect.machineKeys, ...dialect.providerKeys])
      .filter(isDriverKey),
  ]);
  for (const [key, node] of main.entries) {
    const isSdbStore = childOf(node, 'driver') !== undefined;
    if (MAIN_KEYS.includes(key) || isSdbStore || dottedProviderOf(key)) continue;
    if (isDriverKey(key)) continue;
    report.warn(
      node.at,
      'Unknown key',
      `"${key}" is not a key of the main file and is ignored.${suggest(key)}`,
    );
  }
}
