import type { Batch } from '../../base/batch.ts';
import { readMainDeploySettings, type MainDeploySettings } from './deploy.ts';
import { readInventoryRules, type InventoryRules } from './inventory.ts';
import { readKubernetesSettings, type KubernetesSettings } from './kubernetes.ts';
import { MAIN_KEYS } from '../keys/names.ts';
import { RecordReader } from '../keys/reader.ts';
import { readBatch, readReconciledMaps, type ReconcileSettings } from './reconcile.ts';
import type { Report } from '../model/report.ts';
import { readReporting, type Reporting } from './reporting.ts';
import { readSaltBus, type SaltBus } from './salt-bus.ts';
import type { Sources } from '../files/sources.ts';
import { keyAdviser } from '../keys/hints.ts';
import type { KeySchema } from '../keys/schema.ts';
import { readWebhooks, type Webhook } from './webhooks.ts';
import { childOf, type Mapping } from '../yaml/tree.ts';

/** The keys of the main `cloud` file that steer a command rather than describe a machine. */
export interface MainSettings {
  parallel: boolean;
  assumeYes: boolean;
  output?: string;
  reporting: Reporting;
  poolSize?: number;
  enableHardMaps: boolean;
  /** `state_dir`, as an absolute path. */
  stateDir?: string;
  redisUrl?: string;
  server?: string;
  /** `request_timeout`: seconds that one cloud call may take. */
  requestTimeout?: number;
  /** `retry_timeout`: seconds for which a write is retried after passing errors. */
  retryTimeout?: number;
  /** `operation_timeout`: seconds that the cloud may take over one accepted write. */
  operationTimeout?: number;
  /** `replace_batch`: how many machines of a map may be out of service at once. */
  replaceBatch?: Batch;
  /** `history_runs`: finished runs to keep. */
  historyRuns?: number;
  /** `history_events`: events to keep. */
  historyEvents?: number;
  /** `audit_days`: days for which the audit trail is kept. */
  auditDays?: number;
  /** `query.selection`: the fields of a full node that a select query shows. */
  querySelection?: string[];
  /** The bus is unset when no `sock_dir` applies. A master may or may not be listening. */
  saltBus?: SaltBus;
  reconcile: ReconcileSettings[];
  kubernetes: KubernetesSettings;
  webhooks: Webhook[];
  deploy: MainDeploySettings;
  inventory: InventoryRules;
}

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
    replaceBatch: readBatch(reader, 'replace_batch'),
    historyRuns: count('history_runs'),
    historyEvents: count('history_events'),
    auditDays: count('audit_days'),
    querySelection: reader.stringList('query.selection'),
    deploy: readMainDeploySettings(sources, report),
    inventory: readInventoryRules(main.root, directory, report),
    saltBus: readSaltBus(sources, report),
    reconcile: readReconciledMaps(main.root, report),
    kubernetes: readKubernetesSettings(reader),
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
  schemas: readonly KeySchema[],
  report: Report,
): void {
  const isDriverKey = (key: string) =>
    schemas.some(
      (known) => known.takesFromMain(key, 'machine') || known.takesFromMain(key, 'account'),
    );
  const advise = keyAdviser(() => [
    ...MAIN_KEYS,
    ...schemas
      .flatMap(({ dialect }) => [...dialect.machineKeys, ...dialect.providerKeys])
      .filter(isDriverKey),
  ]);
  for (const [key, node] of main.entries) {
    const isSdbStore = childOf(node, 'driver') !== undefined;
    if (MAIN_KEYS.includes(key) || isSdbStore || dottedProviderOf(key)) continue;
    if (isDriverKey(key) || schemas.some((one) => one.isReadByTemplate(key, main))) continue;
    report.warn(
      node.at,
      'Unknown key',
      `"${key}" is not a key of the main file and is ignored.${advise(key)}`,
    );
  }
}
