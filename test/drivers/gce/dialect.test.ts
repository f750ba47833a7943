import { describe, expect, test } from 'vitest';
import { configure, readKeys, specOf } from './read-keys.ts';

const AUTH = 'https://www.googleapis.com/auth/';
const HOST_SUBNET = 'projects/host/regions/europe-west4/subnetworks/apps';
const region = 'europe-west4';

test("three keys are enough, and the rest has salt-cloud's defaults", () => {
  const { spec, diagnostics } = readKeys({});
  expect(diagnostics).toEqual([]);
  expect(spec).toMatchObject({ locations: ['europe-west4-a'], addresses: [] });
  expect(spec.onDestroy).toStrictEqual({});
  expect(spec.settings).toEqual({
    size: 'e2-small',
    image: 'debian-12',
    bootDisk: { type: 'pd-standard', autoDelete: true },
    volumes: [],
    network: 'projects/demo/global/networks/default',
    externalIp: 'ephemeral',
    canIpForward: false,
    tags: [],
    labels: {},
    metadata: { 'salt-cloud-profile': 'web' },
    serviceAccounts: [{ email: 'default', scopes: [`${AUTH}devstorage.read_only`] }],
    provisioning: 'standard',
    deletionProtection: false,
    written: [],
  });
});

test.each([
  ['tags', ['web', 'ssh'], "['web', 'ssh',]"],
  ['metadata', { role: 'web', port: 80 }, '{"role": "web", "port": 80}'],
  ['ex_labels', { team: 'ops' }, "{'team': 'ops'}"],
  ['volumes', [{ size: 20, auto_delete: true }], "[{'size': '20', 'auto_delete': True}]"],
  ['shielded_vm', { secure_boot: true }, "{'secure_boot': True}"],
])('%s reads the same as YAML and as a literal', (key, native, literal) => {
  const { settings } = specOf({ [key]: native });
  expect(specOf({ [key]: literal }).settings).toEqual(settings);
  expect(specOf({}).settings).not.toEqual(settings);
});

test.each([
  [
    { disk_size: 50, ex_disk_type: 'hyperdisk-balanced', ex_disk_auto_delete: false },
    { bootDisk: { sizeGb: 50, type: 'hyperdisk-balanced', autoDelete: false } },
  ],
  [{ ex_disk_size: 50 }, { bootDisk: { sizeGb: 50 } }],
  [{ image: undefined, ex_image_family: 'rocky-linux-9' }, { image: 'rocky-linux-9' }],
  [{ labels: { a: '1' }, ex_labels: { b: 'größe' } }, { labels: { a: '1', b: 'größe' } }],
  [{ metadata: { 'salt-cloud-profile': 'other' } }, { metadata: { 'salt-cloud-profile': 'web' } }],
  [
    { spot: true, spot_termination_action: 'delete' },
    { provisioning: 'spot', spotTerminationAction: 'DELETE' },
  ],
  [{ spot: false, spot_termination_action: 'STOP' }, { provisioning: 'standard' }],
  [
    { shielded_vm: { vtpm: false } },
    { shielded: { secureBoot: false, vtpm: false, integrityMonitoring: false } },
  ],
  [{ ex_service_accounts: [] }, { serviceAccounts: [] }],
  [
    { ex_service_accounts: [{ scopes: ['compute-ro', 'pubsub', `${AUTH}bigquery`] }] },
    {
      serviceAccounts: [
        {
          email: 'default',
          scopes: ['compute.readonly', 'pubsub', 'bigquery'].map((scope) => AUTH + scope),
        },
      ],
    },
  ],
  [
    { volumes: [{ size: 5, auto_delete: 'false' }] },
    { volumes: [{ name: 'web1-sdb', autoDelete: false }] },
  ],
])('%j', (keys, settings) => {
  expect(specOf(keys).settings).toMatchObject(settings);
});

test('each zone is tried once, location first', () => {
  const fallback_locations = ['us-central1-b', 'europe-west4-a', 'us-central1-b'];
  expect(specOf({ fallback_locations }).locations).toEqual(['europe-west4-a', 'us-central1-b']);
});

test('the choices for a destroy are read for a machine and for a profile alone', () => {
  const profile = { delete_address: true, delete_boot_pd: false, ex_disk_auto_delete: false };
  const onDestroy = { releaseAddresses: true, deleteBootDisk: false };
  expect(readKeys(profile)).toMatchObject({ spec: { onDestroy }, warnings: [] });
  expect(configure({ profile }).describeProfile('web').onDestroy).toEqual(onDestroy);
});

describe('addresses and networks', () => {
  test.each([
    ['Ephemeral', 'ephemeral', []],
    ['None', 'none', []],
    [false, 'none', []],
    [null, 'none', []],
    ['door', 'static', [{ role: 'external', region, name: 'door' }]],
    ['203.0.113.7', 'static', [{ role: 'external', region, ip: '203.0.113.7' }]],
  ])('external_ip: %j', (external_ip, externalIp, addresses) => {
    expect(specOf({ external_ip })).toMatchObject({ addresses, settings: { externalIp } });
  });

  test('a named internal address is reserved, and a literal one is just asked for', () => {
    expect(specOf({ internal_ip: 'db' }).addresses).toEqual([
      { role: 'internal', region, name: 'db' },
    ]);
    expect(specOf({ internal_ip: '10.0.0.5' })).toMatchObject({
      addresses: [],
      settings: { internalIp: '10.0.0.5' },
    });
  });

  test.each([
    [{ subnetwork: 'apps' }, undefined, 'apps'],
    [{ network: 'prod', subnetwork: 'apps' }, 'projects/demo/global/networks/prod', 'apps'],
    [{ network: 'global/networks/prod' }, 'projects/demo/global/networks/prod', undefined],
    [
      { subnetwork: `https://www.googleapis.com/compute/v1/${HOST_SUBNET}` },
      undefined,
      HOST_SUBNET,
    ],
    [
      { network: 'shared', subnetwork: HOST_SUBNET },
      'projects/host/global/networks/shared',
      HOST_SUBNET,
    ],
    [
      { network: 'projects/host/global/networks/shared', subnetwork: 'apps' },
      'projects/host/global/networks/shared',
      HOST_SUBNET,
    ],
  ])('%j', (keys, network, subnetwork) => {
    const { settings } = specOf(keys);
    expect([settings.network, settings.subnetwork]).toEqual([network, subnetwork]);
  });
});

describe('warnings', () => {
  const HONOURED = /salt-cloud ignored .* cloudctl honours it/;

  test.each([
    [{ tags: ['web'] }, HONOURED],
    [{ metadata: { role: 'web' } }, HONOURED],
    [{ metadata: '{"enable-oslogin": true}' }, HONOURED],
    [{ ex_labels: { team: 'ops' } }, HONOURED],
    [{ labels: '{"team": "ops"}' }, HONOURED],
    [{ ex_disk_size: 20 }, HONOURED],
    [{ internal_ip: '10.0.0.5' }, HONOURED],
    [{ image: undefined, ex_image_family: 'debian-12' }, HONOURED],
    [{ ex_image_family: 'debian-12' }, /"image" is set too/],
    [{ external_ip: null }, /no public address/],
    [{ delete_boot_pd: false }, /set "ex_disk_auto_delete: false"/],
    [{ use_persistent_disk: false }, /always persistent/],
    [{ ex_accelerator_count: 1 }, /no accelerator/],
    [{ volumes: [{ size: 5, autodelete: true }] }, /Did you mean "auto_delete"/],
    [
      { ex_disk_type: 'pd-ssd', ex_disks_gce_struct: [{ boot: true }] },
      /in place of "ex_disk_type"/,
    ],
  ])('%j', (keys, warning) => {
    expect(readKeys(keys)).toMatchObject({
      errors: [],
      warnings: [expect.stringMatching(warning)],
    });
  });

  test.each([
    ['profiles/web.yml', 0],
    ['profiles/web.conf', 3],
    ['cloud.profiles.d/web.conf', 3],
  ])(
    'of dormant settings are only for files that salt-cloud may have run: %s',
    (profileFile, count) => {
      const profile = { tags: ['web'], metadata: { role: 'web' }, labels: { team: 'ops' } };
      const { diagnostics } = configure({ profile, profileFile }).readProfile('web', ['a']);
      expect(diagnostics).toHaveLength(count);
    },
  );

  test('what salt-cloud read gives none', () => {
    const keys = {
      tags: '["web"]',
      metadata: '{"enable-oslogin": "true"}',
      ex_labels: '{"team": "ops"}',
      use_persistent_disk: true,
      delete_boot_pd: true,
      ssh_interface: 'private_ips',
      ssh_username: 'operator',
      ssh_keyfile: '~/.ssh/key',
    };
    expect(readKeys(keys).diagnostics).toEqual([]);
  });
});
