import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { assetPath } from '../../../base/package.ts';

/** The SDK methods that the driver calls. Any other is missing from the pruned schema. */
const METHODS: Record<string, string[]> = {
  Addresses: ['AggregatedList', 'Delete', 'Get', 'Insert', 'List'],
  Disks: ['AggregatedList', 'Delete', 'Get', 'Insert', 'List', 'Resize', 'SetLabels'],
  Images: ['Get', 'GetFromFamily', 'List'],
  Instances: [
    'AggregatedList',
    'Delete',
    'Get',
    'Insert',
    'List',
    'ListReferrers',
    'AttachDisk',
    'DetachDisk',
    'Reset',
    'AddAccessConfig',
    'DeleteAccessConfig',
    'SetDeletionProtection',
    'SetDiskAutoDelete',
    'SetLabels',
    'SetMachineType',
    'SetMetadata',
    'SetServiceAccount',
    'SetTags',
    'UpdateShieldedInstanceConfig',
    'GetGuestAttributes',
    'GetSerialPortOutput',
    'Start',
    'Stop',
  ],
  MachineTypes: ['AggregatedList', 'Get'],
  Projects: ['Get'],
  RegionOperations: ['List', 'Wait'],
  Regions: ['Get'],
  Subnetworks: ['Delete', 'Get', 'Insert'],
  ZoneOperations: ['List', 'Wait'],
  Zones: ['List'],
};

/** The services that only functions and load balancers call. Loading their schema would slow the start of every run. */
const FUNCTION_METHODS: Record<string, string[]> = {
  BackendServices: ['AggregatedList'],
  Firewalls: ['Delete', 'Get', 'Insert'],
  ForwardingRules: ['AggregatedList', 'Delete', 'Get', 'Insert'],
  GlobalOperations: ['List', 'Wait'],
  InstanceGroups: ['AddInstances', 'Get', 'RemoveInstances'],
  Networks: ['Delete', 'Get', 'Insert'],
  Snapshots: ['Delete', 'Get', 'Insert'],
  TargetPools: [
    'AddInstance',
    'AggregatedList',
    'Delete',
    'Get',
    'Insert',
    'List',
    'RemoveInstance',
  ],
};

const PARTS = { runs: METHODS, functions: FUNCTION_METHODS };
export type SchemaPart = keyof typeof PARTS;

export const partOf = (service: string): SchemaPart =>
  service in FUNCTION_METHODS ? 'functions' : 'runs';

interface Definition {
  nested?: Record<string, Definition>;
  fields?: Record<string, { type: string; rule?: string; keyType?: string }>;
  values?: Record<string, number>;
  methods?: Record<string, { requestType: string; responseType: string }>;
}

export const FULL_SCHEMA_PATH = createRequire(import.meta.url).resolve(
  '@google-cloud/compute/build/protos/protos.json',
);
const prunedPath = (part: SchemaPart) => assetPath(`gce-schema-${part}.json`);

function child(parent: Definition, ...path: string[]): Definition {
  return path.reduce((definition, name) => {
    const found = definition.nested?.[name];
    if (!found) throw new Error(`The Compute SDK's schema has no ${name}.`);
    return found;
  }, parent);
}

function prune(part: SchemaPart): Definition {
  const root: Definition = JSON.parse(readFileSync(FULL_SCHEMA_PATH, 'utf8'));
  const google = child(root, 'google');
  const v1 = child(google, 'cloud', 'compute', 'v1');
  // Replies stay JSON, so one empty type stands for them all.
  const kept: Record<string, Definition> = { Reply: { fields: {} } };

  function keep(name: string): void {
    const definition = v1.nested?.[name];
    if (!definition || kept[name]) return;
    kept[name] = definition;
    keepTypesOf(definition);
  }

  function keepTypesOf({ fields = {}, methods = {}, nested = {} }: Definition): void {
    for (const { type } of Object.values(fields)) keep(type.replace(/\..*/, ''));
    for (const method of Object.values(methods)) {
      keep(method.requestType);
      method.responseType = 'Reply';
    }
    Object.values(nested).forEach(keepTypesOf);
  }

  for (const [name, wanted] of Object.entries(PARTS[part])) {
    const service = child(v1, name);
    const methods = Object.entries(service.methods ?? {});
    service.methods = Object.fromEntries(methods.filter(([method]) => wanted.includes(method)));
    keep(name);
  }

  const compute = { nested: { v1: { nested: kept } } };
  const protobuf = { nested: { Any: child(google, 'protobuf', 'Any') } };
  return { nested: { google: { nested: { cloud: { nested: { compute } }, protobuf } } } };
}

/** The build calls this, so that a command need not parse all 12 MB of the SDK's schema. */
export function writePrunedSchema(): void {
  for (const part of ['runs', 'functions'] as const) {
    writeFileSync(prunedPath(part), JSON.stringify(prune(part)));
  }
}

let types: Record<string, Definition> | undefined;

/** Gives the messages that runs send, by their names. It loads none of the SDK's code. */
export function messageTypes(): Record<string, Definition> {
  types ??= child(loadPrunedSchema('runs'), 'google', 'cloud', 'compute', 'v1').nested ?? {};
  return types;
}

/** Prunes on the spot when nothing has been built. */
export function loadPrunedSchema(part: SchemaPart): Definition {
  if (!existsSync(prunedPath(part))) return prune(part);
  return JSON.parse(readFileSync(prunedPath(part), 'utf8'));
}
