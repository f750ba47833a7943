import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';

/** The SDK methods that the driver calls. Any other is missing from the pruned schema. */
const METHODS: Record<string, string[]> = {
  Addresses: ['AggregatedList', 'Delete', 'Get', 'Insert', 'List'],
  Disks: ['AggregatedList', 'Delete', 'Get', 'Insert', 'List'],
  Firewalls: ['Delete', 'Get', 'Insert'],
  ForwardingRules: ['AggregatedList', 'Delete', 'Get', 'Insert'],
  GlobalOperations: ['List', 'Wait'],
  Images: ['Get', 'GetFromFamily', 'List'],
  Instances: [
    'AggregatedList',
    'Delete',
    'Get',
    'Insert',
    'List',
    'AttachDisk',
    'DetachDisk',
    'Reset',
    'SetLabels',
    'GetGuestAttributes',
    'Start',
    'Stop',
  ],
  MachineTypes: ['AggregatedList', 'Get'],
  Networks: ['Delete', 'Get', 'Insert'],
  Projects: ['Get'],
  RegionOperations: ['List', 'Wait'],
  Regions: ['Get'],
  Snapshots: ['Delete', 'Get', 'Insert'],
  Subnetworks: ['Delete', 'Get', 'Insert'],
  TargetPools: ['AddInstance', 'AggregatedList', 'Delete', 'Get', 'Insert', 'RemoveInstance'],
  ZoneOperations: ['List', 'Wait'],
  Zones: ['List'],
};

interface Definition {
  nested?: Record<string, Definition>;
  fields?: Record<string, { type: string }>;
  methods?: Record<string, { requestType: string; responseType: string }>;
}

export const FULL_SCHEMA_PATH = createRequire(import.meta.url).resolve(
  '@google-cloud/compute/build/protos/protos.json',
);
const PRUNED_SCHEMA_URL = new URL('pruned-schema.json', import.meta.url);

function child(parent: Definition, ...path: string[]): Definition {
  return path.reduce((definition, name) => {
    const found = definition.nested?.[name];
    if (!found) throw new Error(`The Compute SDK's schema has no ${name}.`);
    return found;
  }, parent);
}

function prune(): Definition {
  const root: Definition = JSON.parse(readFileSync(FULL_SCHEMA_PATH, 'utf8'));
  const google = child(root, 'google');
  const v1 = child(google, 'cloud', 'compute', 'v1');
  const kept: Record<string, Definition> = {};

  function keep(name: string): void {
    const definition = v1.nested?.[name];
    if (!definition || kept[name]) return;
    kept[name] = definition;
    keepTypesOf(definition);
  }

  function keepTypesOf({ fields = {}, methods = {}, nested = {} }: Definition): void {
    for (const { type } of Object.values(fields)) keep(type.replace(/\..*/, ''));
    for (const { requestType, responseType } of Object.values(methods)) {
      keep(requestType);
      keep(responseType);
    }
    Object.values(nested).forEach(keepTypesOf);
  }

  for (const [name, wanted] of Object.entries(METHODS)) {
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
  writeFileSync(PRUNED_SCHEMA_URL, JSON.stringify(prune()));
}

/** Prunes on the spot when run from source. */
export function loadPrunedSchema(): object {
  if (!existsSync(PRUNED_SCHEMA_URL)) return prune();
  return JSON.parse(readFileSync(PRUNED_SCHEMA_URL, 'utf8'));
}
