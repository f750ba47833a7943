import type { ResolvedProfile } from '../providers/profile.ts';
import type { Definitions } from '../providers/definitions.ts';
import { readDeployment } from './deploy.ts';
import {
  secretsAsText,
  copiedSecrets,
  findSecrets,
  secretOfText,
  secretsIn,
  type Level,
  type FoundSecret,
} from '../keys/secrets.ts';
import { hasErrors, type Place } from '../../base/diagnostic.ts';
import { applyEventRules } from '../main/event-filters.ts';
import { readLifecycle, withLastCheck } from './lifecycle.ts';
import { readRoute } from './route.ts';
import { renderSetting } from './template.ts';
import { refuseGatewayCommand, refuseMastersKeys } from './unfollowed.ts';
import { writtenMachine } from './written.ts';
import type { WrittenMachine } from '../model/written.ts';
import { knownSecrets } from '../providers/known-secrets.ts';
import { RecordReader, type KeyDiagnostic } from '../keys/reader.ts';
import { findInRecord, type FoundReferences } from '../references/find.ts';
import type { MachineSpec } from '../model/spec.ts';
import { overlay } from '../yaml/merge.ts';
import { childOf, filterKeys, mapping, scalar, type Mapping } from '../yaml/tree.ts';
import { isIdentifier } from '../keys/ansible-names.ts';

export interface MachineInput {
  name: string;
  profile: string;
  at: Place;
  /** The machine keys of its map entry or overrides, with the typed flags over them. */
  settings: Mapping;
  /** The entry as it is written, with keys of the user's own that a template may read. */
  entry?: Mapping;
  mapId?: string;
  isPosted?: boolean;
  withWritten?: boolean;
}

export interface MachineResult {
  /** The spec is absent when any of `findings` is an error. */
  spec?: MachineSpec;
  /**
   * The requirements are known even without a spec, so that a loop is reported in the same pass.
   */
  requires: string[];
  /** Whether the machine's provider, profile or map entry sets `minion.master`. */
  choosesMaster?: boolean;
  record: Mapping;
  written?: WrittenMachine;
  /** The references in the machine's settings. Only the map can bind them to machines. */
  found: FoundReferences;
  findings: KeyDiagnostic[];
}

/** Reads every key of one machine: its driver's through the dialect, then those of all drivers. */
export function readMachine(
  definitions: Definitions,
  resolved: ResolvedProfile,
  input: MachineInput,
): MachineResult {
  const { name, profile, at, isPosted } = input;
  const { alias, driver, account, connection } = resolved.provider;
  const levels: Level[] = [...resolved.levels, { settings: input.settings }];
  const record = withLastCheck(mergeRecord(resolved, input), levels);

  const { directory, isMigrated } = definitions.sources;
  const reader = new RecordReader(record, directory, { isMigrated });
  const { dialect } = resolved.schema;
  const render = (key: string, source: string) =>
    renderSetting(
      definitions,
      { reader, record, profile, entry: input.entry, isPosted },
      key,
      source,
    );
  const reading = dialect.readMachine(reader, { name, profile, connection, isPosted, render });
  const requires = distinct(reader.names('requires'));
  const groups = distinct(reader.names('groups'));
  const deploy = reader.boolean('deploy') ?? true;
  const addressTimeout = reader.number('wait_for_ip_timeout');

  const { eventRules } = definitions;
  const secrets = findMachineSecrets(definitions, resolved, input, record);
  // The driver's key for a login password need not be named like a secret.
  const password = reading?.login?.password;
  if (password) secrets.push({ value: password, path: [] });
  const texts = (reading && dialect.secretsOf?.(reading.settings)) ?? [];
  const wholeSecrets = texts.map((text) => secretOfText(record, text));
  secrets.push(...wholeSecrets);
  const eventFilters =
    eventRules.length > 0 ? applyEventRules(eventRules, { record, reader, secrets }) : undefined;
  const source = {
    reader,
    record,
    secrets,
    machine: { name, profile, provider: alias, driver },
    main: definitions.settings.deploy,
    directory,
    dialect,
    login: reading?.login,
  };
  const deployment = readDeployment(source, deploy);
  refuseGatewayCommand(reader, deployment);
  const lifecycle = readLifecycle(source);

  const hostVars = readHostVars(reader, secrets);
  const inPlace = Object.entries(
    (reading && dialect.textsOf?.(reader, reading.settings)) ?? {},
  ).map(([key, text]) => [key, scalar(text, record.entries.get(key)?.at ?? at)] as const);
  const asSent =
    inPlace.length > 0 ? mapping(new Map([...record.entries, ...inPlace]), at) : record;
  const found = findInRecord(asSent, dialect.referenceKeys);

  const findings = reader.findings(secrets);
  findings.push(...refuseMastersKeys(definitions.sources, resolved.schema, record));
  for (const fault of found.faults) findings.push({ ...fault, isAboutAbsentKey: false });
  if (hasErrors(findings)) return { requires, record, found, findings };
  // Leaving the machine out in silence would let -H destroy it.
  if (!reading) throw new Error(`The ${driver} driver refused "${name}" and gave no reason`);

  const { locations, addresses, onDestroy, settings } = reading;
  const spec: MachineSpec = {
    name,
    profile,
    provider: alias,
    driver,
    account,
    locations,
    addresses,
    requires,
    groups,
    deploy,
    onDestroy,
    settings,
    secrets: [],
    at,
  };
  if (input.mapId !== undefined) spec.mapId = input.mapId;
  if (addressTimeout !== undefined) spec.addressTimeout = addressTimeout;
  if (reading.claims?.length) spec.claims = reading.claims;
  if (reading.loadBalancers) spec.loadBalancers = reading.loadBalancers;
  if (hostVars) spec.hostVars = hostVars;
  if (found.hasMarks) spec.references = { machines: {}, create: [], deploy: [] };
  if (eventFilters) spec.eventFilters = eventFilters;
  if (deployment) spec.deployment = deployment;
  if (lifecycle) spec.lifecycle = lifecycle;
  const route = deployment
    ? undefined
    : readRoute(record, {
        directory,
        dialect,
        host: reading.login?.host,
        family: reading.login?.family,
        isDeployed: false,
      });
  if (route) spec.route = route;
  spec.secrets = secretsIn(spec, secrets, levels);
  const choosesMaster = levels.some(
    ({ settings: level, origin }) =>
      origin?.layer !== 'main' && childOf(level.entries.get('minion'), 'master') !== undefined,
  );
  const written = input.withWritten
    ? writtenMachine(definitions, input, record, { found: secrets, whole: wholeSecrets })
    : undefined;
  return { spec, requires, choosesMaster, record, written, found, findings };
}

/** Lays the machine's own settings, and the keys that say which machine it is, over its profile's. */
function mergeRecord(resolved: ResolvedProfile, input: MachineInput): Mapping {
  const { name, profile, at } = input;
  const { alias, driver } = resolved.provider;
  const entries = new Map(input.settings.entries)
    .set('name', scalar(name, at))
    .set('profile', scalar(profile, at))
    .set('provider', scalar(`${alias}:${driver}`, at))
    .set('driver', scalar(driver, at));
  return overlay(resolved.record, mapping(entries, at));
}

/** Returns the profile's secrets that the machine does not override, and the machine's own. */
function findMachineSecrets(
  definitions: Definitions,
  resolved: ResolvedProfile,
  input: MachineInput,
  record: Mapping,
): FoundSecret[] {
  const own = filterKeys(record, (key) => input.settings.entries.has(key));
  const { values, ofVault } = knownSecrets(definitions);
  const found = [
    ...findSecrets(own, definitions.sensitiveKeys),
    ...copiedSecrets(input.settings, values),
  ];
  // What a template has copied from Vault is stored as its reference, not sealed.
  const sourceOf = (secret: FoundSecret) => ofVault.find(({ value }) => value === secret.value);
  return [
    ...resolved.secrets.filter(({ path: [key = ''] }) => !own.entries.has(key)),
    ...found.map((secret) => ({ ...secret, source: secret.source ?? sourceOf(secret)?.source })),
  ];
}

/** Returns undefined when the machine has no `host_vars`. */
export function readHostVars(
  reader: RecordReader,
  secrets: readonly FoundSecret[],
): Record<string, unknown> | undefined {
  const variables = reader.mapping('host_vars') ?? {};
  const names = Object.keys(variables);
  for (const name of names.filter((one) => !isIdentifier(one))) {
    const detail = `"${name}" cannot name an Ansible variable. Use letters, digits and "_", and no digit first.`;
    reader.section('host_vars')?.error(name, 'Invalid value', detail);
  }
  return names.length > 0 ? secretsAsText(variables, secrets) : undefined;
}

export function distinct(names: string[] = []): string[] {
  return names.length > 1 ? [...new Set(names)] : names;
}
