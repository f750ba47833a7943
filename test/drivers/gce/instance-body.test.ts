import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { createClient } from '../../../src/drivers/gce/api/sdk.ts';
import { diskNames, instanceBody } from '../../../src/drivers/gce/instance-body.ts';
import { markOfDisk } from '../../../src/drivers/gce/marks.ts';
import { hasSharedData, sharedPath } from '../../support/shared.ts';
import { specOf } from './read-keys.ts';

const WRITE = '6f1c2a9e-0b7d-4c53-9a41-2d8e5f7b3c10';
const DEBIAN = 'projects/debian-cloud/global/images/debian-12-bookworm-v20260101';

function bodyOf(spec, request = {}) {
  return instanceBody({
    project: 'demo',
    spec,
    zone: spec.locations[0],
    writeId: WRITE,
    addresses: [],
    images: new Map([['debian-12', DEBIAN]]),
    ...request,
  });
}

const EVERYTHING = {
  fallback_locations: ['europe-west4-b'],
  subnetwork: 'apps',
  internal_ip: '10.0.0.5',
  network_tier: 'standard',
  ip_forwarding: true,
  tags: ['web'],
  labels: { team: 'ops' },
  spot: true,
  shielded_vm: true,
  deletion_protection: true,
  ex_accelerator_type: 'nvidia-l4',
  ex_accelerator_count: 2,
  volumes: [
    { size: 20, image: 'debian-12' },
    { size: 30, type: 'pd-ssd', snapshot: 'nightly', auto_delete: true },
  ],
  ex_disks_gce_struct: [
    {
      boot: true,
      autoDelete: true,
      initializeParams: {
        diskType: 'zones/europe-west4-a/diskTypes/pd-ssd',
        labels: { role: 'root' },
      },
    },
    { type: 'SCRATCH', autoDelete: true, initializeParams: { diskType: 'local-ssd' } },
    { initializeParams: { diskSizeGb: '100' } },
  ],
};

describe.skipIf(!hasSharedData)("salt-cloud's recorded request", () => {
  test("differs only by cloudctl's marks and by fields that GCE ignores", () => {
    const text = readFileSync(sharedPath('salt-output', 'instances-insert.json'), 'utf8');
    const expected = JSON.parse(text.replaceAll('https://www.googleapis.com/compute/v1/', ''));
    const [{ initializeParams }] = expected.disks;
    const [nic] = expected.networkInterfaces;
    delete initializeParams.diskSizeGb;
    delete nic.kind;
    delete expected.metadata.fingerprint;
    expected.labels = { 'cloudctl-managed': 'true' };
    initializeParams.labels = {
      ...expected.labels,
      'cloudctl-machine': 'relay1',
      'cloudctl-request': WRITE,
    };
    expected.metadata.items[1].value = 'web';
    expected.metadata.items.push({
      key: 'cloudctl-keys',
      value: 'tags=relay-ingress metadata=sshKeys',
    });

    const keys = {
      size: 'f1-micro',
      network: 'default',
      subnetwork: 'default',
      external_ip: 'relay1',
      tags: expected.tags.items,
      metadata: { sshKeys: expected.metadata.items[0].value },
    };
    const body = bodyOf(specOf(keys, 'relay1'), {
      addresses: [{ ip: nic.accessConfigs[0].natIP }],
      images: new Map([['debian-12', initializeParams.sourceImage]]),
    });
    expect(body).toEqual(expected);
  });
});

test('the SDK sends every field, dropping none as unknown', async () => {
  const body = bodyOf(specOf(EVERYTHING));
  // The SDK adds one for each mapping that was left out.
  const withoutEmptyMappings = (_, value) => (JSON.stringify(value) === '{}' ? undefined : value);
  let sent;
  const client = createClient('instances', 'http://127.0.0.1:1', async (_, request) => {
    sent = JSON.parse(request.body, withoutEmptyMappings);
    return Buffer.from('{}');
  });
  await client.insert({ project: 'demo', zone: 'europe-west4-a', instanceResource: body });

  const sizesAsText = (key, value) => (key === 'diskSizeGb' ? value?.toString() : value);
  expect(sent).toEqual(JSON.parse(JSON.stringify(body, sizesAsText)));
  expect(sent).toMatchObject({
    canIpForward: true,
    deletionProtection: true,
    guestAccelerators: [{ acceleratorCount: 2 }],
    shieldedInstanceConfig: { enableSecureBoot: true, enableVtpm: true },
    networkInterfaces: [{ networkIP: '10.0.0.5', accessConfigs: [{ networkTier: 'STANDARD' }] }],
  });
});

test('a failover changes the zone in every path, and nothing else', () => {
  const spec = specOf(EVERYTHING);
  const first = JSON.stringify(bodyOf(spec));
  const second = JSON.stringify(bodyOf(spec, { zone: 'europe-west4-b' }));
  expect(second).toBe(first.replaceAll('europe-west4-a', 'europe-west4-b'));
  expect(second).toContain('"projects/demo/zones/europe-west4-b/diskTypes/local-ssd"');
  expect(spec.settings).toEqual(specOf(EVERYTHING).settings);
});

describe('disks', () => {
  test('every persistent disk that the insert makes is named and marked', () => {
    const spec = specOf(EVERYTHING);
    const marked = bodyOf(spec)
      .disks.map((disk) => disk.initializeParams)
      .filter(({ labels }) => labels);
    expect(diskNames(spec)).toEqual(['web1', 'web1-2', 'web1-sdb', 'web1-sdc']);
    expect(marked.map(({ diskName }) => diskName)).toEqual(diskNames(spec));
    for (const { labels } of marked)
      expect(markOfDisk(labels)).toEqual({ machine: 'web1', write: WRITE });
    expect(marked[0]).toMatchObject({ sourceImage: DEBIAN, labels: { role: 'root' } });
  });

  test('volumes are further disks of the same request', () => {
    expect(bodyOf(specOf({ volumes: EVERYTHING.volumes })).disks).toMatchObject([
      { boot: true },
      {
        deviceName: 'web1-sdb',
        autoDelete: false,
        initializeParams: { diskSizeGb: 20, sourceImage: DEBIAN },
      },
      {
        deviceName: 'web1-sdc',
        autoDelete: true,
        initializeParams: { sourceSnapshot: 'projects/demo/global/snapshots/nightly' },
      },
    ]);
  });

  test('a disk that is only attached is not ours', () => {
    const disk = { boot: true, source: 'zones/europe-west4-a/disks/golden' };
    const spec = specOf({ ex_disks_gce_struct: [disk], image: undefined });
    expect(bodyOf(spec).disks).toEqual([disk]);
    expect(diskNames(spec)).toEqual([]);
  });

  test('a raw boot disk keeps its own image', () => {
    const initializeParams = { sourceImage: 'projects/cos-cloud/global/images/family/cos-stable' };
    const spec = specOf({ ex_disks_gce_struct: [{ boot: true, initializeParams }] });
    expect(bodyOf(spec).disks).toMatchObject([{ initializeParams }]);
  });
});

describe('the network interface', () => {
  test('has no access config without a public address', () => {
    expect(bodyOf(specOf({ external_ip: 'None' })).networkInterfaces).toEqual([
      { network: 'projects/demo/global/networks/default' },
    ]);
  });

  test("takes each static address, its tier, and the subnetwork's network", () => {
    const spec = specOf({ external_ip: 'door', internal_ip: 'db', subnetwork: 'apps' });
    const { networkInterfaces } = bodyOf(spec, {
      addresses: [{ ip: '203.0.113.7', extra: { networkTier: 'STANDARD' } }, { ip: '10.0.0.5' }],
      subnetworkNetwork: 'https://www.googleapis.com/compute/v1/projects/demo/global/networks/prod',
    });
    expect(networkInterfaces).toMatchObject([
      {
        network: 'projects/demo/global/networks/prod',
        networkIP: '10.0.0.5',
        accessConfigs: [{ natIP: '203.0.113.7', networkTier: 'STANDARD' }],
      },
    ]);
  });

  test('never gets an ephemeral address in place of a static one', () => {
    const spec = specOf({ external_ip: 'door' });
    expect(() => bodyOf(spec, { addresses: [{ name: 'door' }] })).toThrow('has no IP yet');
  });
});

const INTERRUPTIBLE = { automaticRestart: false, onHostMaintenance: 'TERMINATE' };

test.each([
  [{ preemptible: true }, { ...INTERRUPTIBLE, preemptible: true }],
  [
    { spot: true },
    { ...INTERRUPTIBLE, provisioningModel: 'SPOT', instanceTerminationAction: 'STOP' },
  ],
  [
    { ex_accelerator_type: 'nvidia-l4', ex_accelerator_count: 1 },
    { preemptible: false, onHostMaintenance: 'TERMINATE' },
  ],
])('%j is scheduled as GCE demands', (keys, scheduling) => {
  expect(bodyOf(specOf(keys)).scheduling).toEqual(scheduling);
});

test('the labels record the map and the choices for a destroy', () => {
  const spec = specOf({ labels: { team: 'ops' }, delete_address: false, delete_boot_pd: true });
  expect(bodyOf({ ...spec, mapId: 'prod' }).labels).toEqual({
    team: 'ops',
    'cloudctl-managed': 'true',
    'cloudctl-map': 'prod',
    'cloudctl-delete-address': 'false',
    'cloudctl-delete-boot-disk': 'true',
  });
});
