import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { hasSharedData, sharedPath } from '../../support/shared.ts';
import { deriveSchema } from './sdk-schema.ts';
import { bootDisk, fakeClockCloud, REGION, withNatIp, ZONE } from './support.ts';

const IMAGES = 'projects/debian-cloud/global/images';

/** Replies that between them show every field that the emulator sends, by the SDK's message name. */
async function replies() {
  const { cloud, call, get, insert, done, reserve } = fakeClockCloud({
    snapshots: [{ project: 'demo', name: 'nightly' }],
    unreachableZones: ['us-west1-a'],
    unconfirmed: { addressLabelsOnInsert: 'keep' },
  });
  const reserving = await call('POST', `${REGION}/addresses`, { name: 'spare' });
  const reserved = await done(reserving);
  const address = await reserve('ip', { labels: { env: 'test' } });
  await reserve('inner', { addressType: 'INTERNAL' });
  const creating = await insert('vm', {
    ...withNatIp(address.address),
    disks: [bootDisk({ diskSizeGb: 20 })],
    labels: { env: 'test' },
    metadata: { items: [{ key: 'role', value: 'vpn' }] },
    serviceAccounts: [{ email: 'default' }],
  });
  const created = await done(creating);
  cloud.configure({ quotas: { CPUS: 2 } });
  const aggregated = (plural) => get(`aggregated/${plural}`, { returnPartialSuccess: true });
  return {
    Operation: [reserving.body, reserved, creating.body, created, await done(insert('too-many'))],
    Address: [address],
    Instance: [await get(`${ZONE}/instances/vm`)],
    Project: [await get('projects/demo')],
    Region: [await get(REGION)],
    Image: [await get(`${IMAGES}/family/debian-12`)],
    Snapshot: [await get('global/snapshots/nightly')],
    ImageList: [await get(IMAGES)],
    ZoneList: [await get('zones', { maxResults: 2 })],
    RegionList: [await get('regions')],
    NetworkList: [await get('global/networks')],
    SubnetworkList: [await get(`${REGION}/subnetworks`)],
    DiskTypeList: [await get(`${ZONE}/diskTypes`)],
    AcceleratorTypeList: [await get(`${ZONE}/acceleratorTypes`)],
    OperationList: [await get(`${ZONE}/operations`)],
    InstanceList: [await get(`${ZONE}/instances`)],
    MachineTypeAggregatedList: [await aggregated('machineTypes')],
    InstanceAggregatedList: [await aggregated('instances')],
    DiskAggregatedList: [await aggregated('disks')],
    AddressAggregatedList: [await aggregated('addresses')],
    error: [await get(`${ZONE}/instances/none`)],
  };
}

const JSON_TYPES = {
  string: 'string',
  int64: 'string',
  uint64: 'string',
  bool: 'boolean',
  int32: 'number',
  double: 'number',
};

/** The places where `value` is not what the schema says. The API sends no empty list. */
function departures(schema, type, value, path) {
  if (type === undefined) return [path];
  const within = (typeOf) =>
    Object.entries(value).flatMap(([key, item]) =>
      departures(schema, typeOf(key), item, `${path}.${key}`),
    );
  if (type.endsWith('[]'))
    return Array.isArray(value) && value.length > 0 ? within(() => type.slice(0, -2)) : [path];
  if (type.endsWith('{}')) return within(() => type.slice(0, -2));
  if (schema[type]) return within((key) => schema[type][key]);
  const fits =
    type in JSON_TYPES ? typeof value === JSON_TYPES[type] : type.split('|').includes(value);
  return fits ? [] : [path];
}

test("every reply fits the SDK's schema", async () => {
  const { error: _, ...all } = await replies();
  const schema = deriveSchema(Object.keys(all));
  const found = Object.entries(all).flatMap(([type, bodies]) =>
    bodies.flatMap((body) => departures(schema, type, body, type)),
  );
  expect(found).toEqual([]);
  expect(
    departures(schema, 'Instance', { id: 1, natIp: '', status: 'ON', disks: [] }, ''),
  ).toHaveLength(4);
});

/** `path: type` for every leaf, with the keys of maps left out. */
function leaves(value, path = '') {
  if (typeof value !== 'object') return [`${path}: ${typeof value}`];
  const isNamed = (key) =>
    !Array.isArray(value) && !path.endsWith('.labels') && !/^global$|\//.test(key);
  return Object.entries(value).flatMap(([key, item]) =>
    leaves(item, isNamed(key) ? `${path}.${key}` : path),
  );
}

describe.skipIf(!hasSharedData)(
  'a recorded reply has no field that the emulator lacks or types otherwise',
  () => {
    const NOT_EMULATED =
      /licenses|disks\.(guestOsFeatures|architecture)|IntegrityPolicy|satisfiesPzi|resourceStatus|rawDisk|archiveSizeBytes|deprecated\.(deleted|deprecated|obsolete)|commonInstanceMetadata\.items|addresses\.(prefixLength|network):/;

    test.each([
      ['cc-address-regional', 'Address'],
      ['cc-addresses-aggregated', 'AddressAggregatedList'],
      ['cc-error-404', 'error'],
      ['cc-instance-running', 'Instance'],
      ['cc-instances-aggregated', 'InstanceAggregatedList'],
      ['cc-operation-address-setlabels-done', 'Operation'],
      ['cc-operation-setmetadata-running', 'Operation'],
      ['cc-project-quotas', 'Project'],
      ['cc-zones-list', 'ZoneList'],
      ['kcc-operation-address-insert-done', 'Operation'],
      ['lc-image-family', 'Image'],
      ['lc-images-list-deprecated', 'ImageList'],
      ['lc-operation-error-already-exists', 'Operation'],
      ['lc-region', 'Region'],
    ])('%s', async (file, type) => {
      const recorded = JSON.parse(
        readFileSync(sharedPath('gce-responses', `${file}.json`), 'utf8'),
      );
      const bodies = (await replies())[type];
      const ours = new Set(leaves(bodies));
      expect(
        [...new Set(leaves(recorded))].filter(
          (leaf) => !ours.has(leaf) && !NOT_EMULATED.test(leaf),
        ),
      ).toEqual([]);
      expect(bodies[0].kind).toBe(recorded.kind);
    });
  },
);
