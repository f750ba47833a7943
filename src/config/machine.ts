import type { Blueprint } from './blueprint.ts';
import type { Catalogue } from './catalogue.ts';
import { hasErrors, type Place } from './diagnostic.ts';
import { applyEventRules } from './event-filters.ts';
import { RecordReader, type Finding } from './reader.ts';
import { findSecrets, secretsIn } from './secrets.ts';
import type { MachineSpec } from './spec.ts';
import { overlay } from './yaml/merge.ts';
import { filterKeys, mapping, scalar, type Mapping } from './yaml/tree.ts';

export interface MachineOrder {
  name: string;
  profile: string;
  at: Place;
  /** The machine keys of its map entry or overrides, with the typed flags over them. */
  settings: Mapping;
  mapId?: string;
}

export interface Machine {
  /** Absent when a finding is an error. */
  spec?: MachineSpec;
  /** Known even then, so that a loop is reported in the same pass. */
  requires: string[];
  record: Mapping;
  findings: Finding[];
}

export function readMachine(
  catalogue: Catalogue,
  blueprint: Blueprint,
  order: MachineOrder,
): Machine {
  const { name, profile, at } = order;
  const { alias, driver, account, connection } = blueprint.provider;
  const entries = new Map(order.settings.entries)
    .set('name', scalar(name, at))
    .set('profile', scalar(profile, at))
    .set('provider', scalar(`${alias}:${driver}`, at))
    .set('driver', scalar(driver, at));
  const record = overlay(blueprint.record, mapping(entries, at));

  const { directory, isMigrated } = catalogue.sources;
  const reader = new RecordReader(record, directory, { isMigrated });
  const reading = blueprint.vocabulary.dialect.readMachine(reader, { name, profile, connection });
  const requires = distinct(reader.names('requires'));
  const groups = distinct(reader.names('groups'));
  const deploy = reader.boolean('deploy') ?? true;

  const { eventRules } = catalogue;
  const own = filterKeys(record, (key) => order.settings.entries.has(key));
  const secrets = [
    ...blueprint.secrets.filter(({ path: [key = ''] }) => !own.entries.has(key)),
    ...findSecrets(own, catalogue.sensitiveKeys),
  ];
  const eventFilters =
    eventRules.length > 0 ? applyEventRules(eventRules, { record, reader, secrets }) : undefined;

  const findings = reader.findings(secrets);
  if (hasErrors(findings)) return { requires, record, findings };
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
  if (order.mapId !== undefined) spec.mapId = order.mapId;
  if (eventFilters) spec.eventFilters = eventFilters;
  spec.secrets = secretsIn(spec, secrets, [...blueprint.levels, { settings: order.settings }]);
  return { spec, requires, record, findings };
}

export function distinct(names: string[] = []): string[] {
  return names.length > 1 ? [...new Set(names)] : names;
}
