import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { selectPosted } from '../../../src/config/maps/posted.ts';
import { restoreDefinitions } from '../../../src/config/providers/snapshot.ts';
import { dialects } from '../../../src/drivers/builtin.ts';
import { userDataOf } from '../../../src/drivers/ec2/settings.ts';
import { withoutConfidential } from '../../../src/events/confidential.ts';
import { Sealer } from '../../../src/store/records/sealer.ts';
import { loadDirectory } from '../../config/support.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { inAccount } from './support.ts';

const SECRET_KEY = 'made/up/secret/access/key';
const PROVIDER = { driver: 'ec2', id: 'AKIAMADEUP', key: SECRET_KEY, location: 'eu-west-1' };
const PROFILE = { provider: 'aws', image: 'ami-1', size: 't3.micro', deploy: false };

/** Loads files in salt-cloud's own layout. */
function load({ main = {}, provider = {}, profile = {}, entry = {}, files = {} } = {}) {
  const directory = scratchDirectory({
    cloud: JSON.stringify(main),
    'cloud.providers': JSON.stringify({ aws: { ...PROVIDER, ...provider } }),
    'cloud.profiles': JSON.stringify({ web: { ...PROFILE, ...profile } }, null, 1),
    map: JSON.stringify({ web: [{ web1: entry }] }, null, 1),
    ...files,
  });
  return loadDirectory(directory, { dialects });
}

const read = (parts, options?) => load(parts).readMap('map', options);
const details = ({ diagnostics }) => diagnostics.map((one) => `${one.severity}: ${one.detail}`);

function specOf(parts, options?) {
  const { specs, diagnostics } = read(parts, options);
  expect(diagnostics.filter(({ severity }) => severity === 'error')).toEqual([]);
  return specs[0];
}

describe('a provider', () => {
  const connectionOf = (parts) => load(parts).providers[0].connection;
  const NO_KEY = { id: undefined, key: undefined };

  test.each([
    [{}, { credential: { kind: 'key', secret: SECRET_KEY }, readLagMs: 300_000 }],
    [{ session_token: 'brief' }, { credential: { sessionToken: 'brief' } }],
    [{ key: 'use-instance-role-credentials' }, { credential: { kind: 'instance-role' } }],
    [NO_KEY, { credential: { kind: 'default-chain' }, renameOnDestroy: true }],
    [{ location: undefined }, { region: 'us-east-1' }],
    [{ location: undefined, endpoint: 'ec2.eu-north-1.amazonaws.com' }, { region: 'eu-north-1' }],
    [
      { endpoint: 'own.example:1138/services/Cloud' },
      { privateCloud: 'https://own.example:1138/services/Cloud' },
    ],
    [{ endpoint: 'ec2-fips.example' }, { regionHost: 'ec2-fips.example', endpoint: undefined }],
    [
      { service_url: 'amazonaws.com', read_lag: 0 },
      { domain: undefined, readLagMs: 0 },
    ],
  ])('reads %j', (provider, connection) => {
    expect(connectionOf({ provider })).toMatchObject(connection);
  });

  test.each([
    [{ key: undefined }, '"key" has no value'],
    [{ id: null, key: '' }, '"id" has no value'],
    [{ role_arn: null }, '"role_arn" must look like'],
    [{ api_endpoint: null }, '"api_endpoint" must be an origin'],
    [{ location: 'eu-west-1a' }, 'A zone goes in "availability_zone"'],
    [{ endpoint: 'ec2.us-east-2.amazonaws.com' }, '"endpoint" is in us-east-2'],
  ])('is unusable with %j', (provider, detail) => {
    expect(load({ provider }).providers).toEqual([]);
    expect(details(read({ provider })).join('\n')).toContain(detail);
  });

  test("takes nothing from the main file that is Salt's or another cloud's", () => {
    const main = { id: 'minion', reactor: [], location: 'europe-west4-a', network: 'default' };
    const parts = { main: { ...main, owner: 'self' }, provider: NO_KEY };
    expect(connectionOf(parts)).toMatchObject({
      credential: { kind: 'default-chain' },
      imageOwner: 'self',
    });
    expect(specOf(parts).settings).toMatchObject({
      region: 'eu-west-1',
      imageOwners: ['self', 'amazon'],
    });
  });

  test('gives way in its region to the profile, the main file and -L, in that order', () => {
    const [main, profile] = [{ location: 'us-west-2' }, { location: 'ap-south-1' }];
    expect(connectionOf({ main }).region).toBe('us-west-2');
    expect(specOf({ main }).settings.region).toBe('us-west-2');
    expect(specOf({ profile }).settings.region).toBe('ap-south-1');
    for (const outranked of [read({ main, profile }), read({ main, entry: profile })]) {
      expect(outranked.specs[0].locations).toEqual(['us-west-2']);
      expect(details(outranked)).toEqual([expect.stringContaining('of the main file wins')]);
    }
    expect(load({ main }).inRegion('sa-east-1').providers[0].region).toBe('sa-east-1');
    expect(load({ main }).inRegion('europe-west4-a')).toBeUndefined();
    const typed = { flags: { location: 'sa-east-1' } };
    expect(specOf({ main, profile }, typed).locations).toEqual(['sa-east-1']);
  });
});

describe('a machine', () => {
  test('reads the spellings that real profiles have', () => {
    const profiles = `
web:
  provider: aws
  image: ami-1
  image_owners: 099720109477
  size: m5.large
  private_key: /keys/aws.pem
  ssh_username: [ubuntu, admin]
  securitygroup: Web and SSH
  securitygroupid: sg-1a
  securitygroupname: [db]
  tag: {Release: 1.10, Name: web1}
  spot_config: {spot_price: 0.10}
  network_interfaces:
    - {DeviceIndex: 1, NetworkInterfaceId: eni-2, associate_eip: eipalloc-3}
    - DeviceIndex: 0
      SubnetId: subnet-4
      PrivateIpAddresses:
        - Primary: True
      AssociatePublicIpAddress: False
      SecondaryPrivateIpAddressCount: 1
      allocate_new_eip: False
      allocate_new_eips: True
  block_device_mappings:
    - {DeviceName: xvda, Ebs.VolumeSize: '20', Ebs.DeleteOnTermination: 'true'}
    - {DeviceName: /dev/sdb, Ebs: {VolumeType: gp3, Throughput: 200}, tag: {Name: logs}}
    - {DeviceName: /dev/sdc, VirtualName: ephemeral0}
    - {DeviceName: /dev/sdd, NoDevice: ''}
  del_all_vols_on_destroy: True
  volumes:
    - {device: /dev/sdf, size: 10}
    - {device: /dev/sdg, volume_id: vol-5}
`;
    const spec = specOf({ files: { 'cloud.profiles': profiles } });
    expect(spec.settings).toMatchObject({
      placements: [{ location: 'eu-west-1', subnet: { id: 'subnet-4' } }],
      securityGroups: [{ id: 'sg-1a' }, { name: 'Web and SSH' }, { name: 'db' }],
      spot: { maxPrice: '0.10', isPersistent: false },
      imageOwners: ['099720109477'],
      interfaces: [
        { deviceIndex: 0, privateIps: [], hasEphemeralIp: undefined, deleteOnTermination: true },
        { deviceIndex: 1, id: 'eni-2', deleteOnTermination: false },
      ],
      addressTargets: [
        { deviceIndex: 0, privateIpIndex: 0 },
        { deviceIndex: 0, privateIpIndex: 1 },
        { deviceIndex: 1, privateIpIndex: 0 },
      ],
    });
    expect(spec.settings.tags).toEqual({ Release: '1.10' });
    expect(spec.settings.deviceMappings).toEqual([
      { device: 'xvda', ebs: { sizeGb: 20, deleteOnTermination: true }, tags: {} },
      { device: '/dev/sdb', ebs: { type: 'gp3', throughput: 200 }, tags: { Name: 'logs' } },
      { device: '/dev/sdc', virtualName: 'ephemeral0', tags: {} },
      { device: '/dev/sdd', tags: {} },
    ]);
    expect(spec.settings.volumes).toEqual([
      { device: '/dev/sdf', ebs: { sizeGb: 10, deleteOnTermination: true }, tags: {} },
      { device: '/dev/sdg', volumeId: 'vol-5', ebs: {}, tags: {} },
    ]);
    expect(spec.addresses.map(({ name, id }) => name ?? id)).toEqual([
      'web1-eth0',
      'web1-eth0-1',
      'eipalloc-3',
    ]);
    expect(spec.deployment.login).toMatchObject({ username: 'ubuntu', keyFile: '/keys/aws.pem' });
    expect(spec.secrets).toEqual([]);
  });

  test('has a subnet in each fallback zone', () => {
    const fallbacks = [{ availability_zone: 'eu-west-1b', subnetid: 'subnet-b' }];
    const placementsOf = (profile) => specOf({ profile }).settings.placements;
    for (const written of [fallbacks, JSON.stringify(fallbacks)]) {
      expect(placementsOf({ subnetid: 'subnet-a', fallback_locations: written })).toEqual([
        { location: 'eu-west-1', subnet: { id: 'subnet-a' } },
        { location: 'eu-west-1b', zone: 'eu-west-1b', subnet: { id: 'subnet-b' } },
      ]);
    }
    const [, byName] = placementsOf({
      availability_zone: 'eu-west-1a',
      subnetname: 'app',
      fallback_locations: ['eu-west-1c'],
    });
    expect(byName).toEqual({ location: 'eu-west-1c', zone: 'eu-west-1c', subnet: { name: 'app' } });
  });

  const ELSEWHERE = { fallback_locations: ['eu-west-1b'] };
  const nic = (fields) => ({ network_interfaces: [{ DeviceIndex: 0, ...fields }] });
  test.each([
    [{ instance_id: 'i-1' }, 'cloudctl adopt'],
    [{ ssm_document: 'patch' }, '"ssm_document" is not supported'],
    [{ max_instance: 3 }, 'One name is one machine'],
    [{ deploy: true, win_installer: 'salt.exe' }, 'over SSH only'],
    [{ load_balancers: ['front'] }, 'has no load balancers'],
    [{ size: 'Micro Instance' }, 'such as t3.micro'],
    [{ private_key: '-----BEGIN RSA PRIVATE KEY-----' }, 'give its path'],
    [{ image_owners: [] }, 'at least one owner'],
    [{ image_owners: 'all' }, 'not a valid image owner'],
    [{ availability_zone: 'us-east-1a' }, 'not a zone of eu-west-1'],
    [{ subnetid: 'subnet-a', ...ELSEWHERE }, 'eu-west-1b needs its own'],
    [{ internal_ip: '10.0.0.5', ...ELSEWHERE }, 'ties the machine to one zone'],
    [{ volumes: [{ device: '/dev/sdf', volume_id: 'vol-1' }], ...ELSEWHERE }, 'to one zone'],
    [{ internal_ip: 'db' }, 'must be an IPv4 address'],
    [{ external_ip: 'none' }, 'None (with a capital)'],
    [{ external_ip: 'front', ...nic({ allocate_new_eip: true }) }, 'Remove one'],
    [{ external_ip: 'None', ...nic({ AssociatePublicIpAddress: true }) }, 'Remove one'],
    [nic({ SubnetID: 'subnet-a' }), 'Did you mean "SubnetId"?'],
    [nic({ DeviceIndex: 1 }), 'whose "DeviceIndex" is 0'],
    [{ block_device_mappings: [{ DeviceName: 'sdb', 'Ebs.Encrypt': true }] }, '"Ebs.Encrypted"?'],
    [{ volumes: [{ device: '/dev/sdf' }] }, 'needs "size", "snapshot" or "volume_id"'],
    [{ tag: { 'cloudctl-map': 'other' } }, 'which is reserved'],
    [{ spot_config: {}, termination_protection: true }, 'cannot protect a spot machine'],
    [{ userdata_file: 'absent' }, 'no such file'],
    [{ userdata: 'é'.repeat(8193) }, 'gives 16386'],
    [{ userdata: '{{ opts.nothing }}', userdata_template: 'jinja' }, 'at its line 1'],
    [{ userdata: 'text', userdata_template: 'mako' }, 'rendered by jinja'],
  ])('is refused: case %#', (profile, detail) => {
    const errors = details(read({ profile })).filter((one) => one.startsWith('error'));
    expect(errors).toEqual([expect.stringContaining(detail)]);
  });

  test.each([
    [{ internal_ip: '10.0.0.5' }, nic({ PrivateIpAddress: '10.0.0.5' })],
    [nic({ NetworkInterfaceId: 'eni-1' }), nic({ NetworkInterfaceId: 'eni-1' })],
    [{ external_ip: 'eipalloc-1' }, nic({ associate_eip: 'eipalloc-1' })],
    ...[{ volumes: [{ device: '/dev/sdf', volume_id: 'vol-1' }] }].map((one) => [one, one]),
  ])('shares nothing with another: %j', (web1, web2) => {
    const files = { map: JSON.stringify({ web: [{ web1 }, { web2 }] }, null, 1) };
    expect(details(read({ files }))).toEqual([expect.stringContaining('can serve one machine')]);
  });

  test("keeps its volumes in spite of the slip in Salt's manual", () => {
    const profile = { del_all_vol_on_destroy: true, volumes: [{ device: '/dev/sdf', size: 1 }] };
    const selection = read({ profile });
    expect(selection.specs[0].settings.volumes[0].ebs).toEqual({ sizeGb: 1 });
    expect(details(selection)).toEqual([expect.stringContaining('salt-cloud ignored it too')]);
  });

  test('is told that a key for Windows does nothing', () => {
    const selection = read({ provider: { win_password: 'auto', use_winrm: false } });
    expect(details(selection)).toEqual([expect.stringMatching(/^warning: .*"win_password"/)]);
  });

  test('is told what differs from salt-cloud', async () => {
    const configuration = load({
      profile: { image: 'debian-*', ...nic({ allocate_new_eip: true }) },
    });
    const notes = await configuration.differences('map', []);
    expect(notes.map(({ summary }) => summary)).toEqual([
      'New machines require IMDSv2',
      'The image may be another',
      'Elastic IPs are named and reused',
    ]);
  });
});

test('wait_for_ip_timeout bounds the wait for a launch', () =>
  inAccount(
    async ({ provision }) => {
      await expect(provision({ wait_for_ip_timeout: 30 }, 'web1')).rejects.toThrow(
        /as running.* 30 s/,
      );
      await provision({}, 'web2');
    },
    { timings: { instanceMs: 100_000 } },
  ));

describe('user data', () => {
  const fromFile = (boot, more = {}) => ({
    profile: { userdata_file: 'boot', ...more },
    files: { boot },
  });

  test('is rendered with the keys of the machine, those of its own among them', () => {
    const boot = '\uFEFF#!/bin/sh\r\necho {{ opts.name }} {{ opts.role }} {{ opts.team }}\r\n';
    const parts = {
      ...fromFile(boot, { role: 'www' }),
      main: { userdata_template: 'jinja' },
      entry: { team: 'blue' },
    };
    expect(specOf(parts).settings.userData).toBe('#!/bin/sh\necho web1 www blue\n');
    parts.entry.userdata_template = false;
    expect(specOf(parts).settings.userData).toContain('{{ opts.name }}');
  });

  test("may read the provider's keys, and only a key that it does not read is unknown", () => {
    const boot = "{{ opts.location }} {{ opts['site'] }} {{ opts.get('role') }} {{ opts.team }}";
    const selection = read({
      ...fromFile(boot, { role: 'www', rol: 'slip' }),
      main: { userdata_template: 'jinja', team: 'blue' },
      provider: { site: 'dub' },
    });
    expect(selection.specs[0].settings.userData).toBe('eu-west-1 dub www blue');
    expect(details(selection)).toEqual([expect.stringContaining('"rol" is not a key')]);
  });

  test('takes references from a file', () => {
    const { profile, files } = fromFile('db=${cloudctl:db1.private_ip}');
    const map = JSON.stringify({ web: [{ web1: profile }, 'db1'] });
    const { specs, diagnostics } = read({ files: { ...files, map } });
    expect(diagnostics).toEqual([]);
    expect(specs.find(({ name }) => name === 'web1').references.create).toEqual(['db1']);
  });

  test('keeps every byte of a gzip file', () => {
    const boot = gzipSync('{{ text }}\r\n'.repeat(5000));
    const { settings } = specOf(fromFile(boot, { userdata_template: 'jinja' }));
    expect(userDataOf(settings)).toEqual(boot);
  });

  test.each([
    ['a file', fromFile('mysql -phunter2')],
    ['a profile', { profile: { userdata: 'mysql -phunter2' } }],
  ])('from %s is never stored or shown in the clear, nor is the key', (_, parts) => {
    const configuration = load(parts);
    const { specs, written } = configuration.readMap('map', { withWritten: true });
    const keyFile = `${configuration.directory}/sealer.key`;
    const stored = new Sealer(keyFile).protect(specs[0]);
    const emulated = new Sealer(keyFile, { isEmulated: true }).asSent(specs[0]).settings;
    const settings = withoutConfidential(configuration.showProfiles());
    const shown = JSON.stringify([
      stored,
      emulated,
      written,
      settings,
      configuration.showProviders(),
    ]);
    expect(shown).not.toContain('hunter2');
    expect(shown).not.toContain(SECRET_KEY);
    expect(new Sealer(keyFile).reveal(stored, configuration).settings.userData).toBe(
      'mysql -phunter2',
    );
  });

  test('from a file is among what a review covers', () => {
    const reviewed = (boot) => read(fromFile(boot), { withWritten: true }).written;
    expect(reviewed('one')).toEqual(reviewed('one'));
    expect(reviewed('one')).not.toEqual(reviewed('two'));
  });
});

describe('a posted map', () => {
  const volume = { device: '/dev/sdf', size: 10, encrypted: true };
  const profile = { tag: { Team: 'blue' }, volumes: [volume], termination_protection: true };
  const post = (entry) =>
    selectPosted(restoreDefinitions(load({ profile }).snapshot(), dialects), {
      map: { web: [{ web1: entry }] },
    });

  test('may size a machine, and add to it', () => {
    const { specs, diagnostics } = post({
      size: 'm5.large',
      tag: { Job: '7' },
      volumes: [{ ...volume, size: 50 }],
      fallback_locations: ['eu-west-1b'],
      external_ip: 'None',
    });
    expect(diagnostics).toEqual([]);
    expect(specs[0].settings.tags).toEqual({ Team: 'blue', Job: '7' });
  });

  test.each([
    [{ web1: { grains: { role: 'www', note: 'not in the template' } } }, []],
    [{ web1: { grains: { role: 'www; reboot' } } }, ['Not allowed in a request']],
    [{ 'web$(reboot)': { grains: { role: 'www' } } }, ['Not allowed in a request']],
  ])('puts only plain words into a template of user data: %j', (entry, summaries) => {
    const userdata = 'setup {{ opts.name }} {{ opts.grains.role | upper }}';
    const loaded = load({
      profile: { userdata, userdata_template: 'jinja', grains: { role: 'db' } },
    });
    const { diagnostics } = selectPosted(restoreDefinitions(loaded.snapshot(), dialects), {
      map: { web: [entry] },
    });
    expect(diagnostics.map(({ summary }) => summary)).toEqual(summaries);
  });

  const subnet = { availability_zone: 'eu-west-1b', subnetid: 'subnet-1' };
  test.each([
    ...`image image_owners iam_profile keyname userdata userdata_file location subnetid securitygroup
      network_interfaces block_device_mappings internal_ip metadata_options delete_address private_key`
      .split(/\s+/)
      .map((key) => ({ [key]: 'other' })),
    { external_ip: 'front' },
    { external_ip: 'ephemeral' },
    { tag: { team: 'red' } },
    { tag: null },
    { tag: '{"Job": "7"}' },
    { volumes: [{ ...volume, snapshot: 'snap-1' }] },
    { volumes: JSON.stringify([{ ...volume, volume_id: 'vol-1' }]) },
    { volumes: [{ ...volume, encrypted: false }] },
    { fallback_locations: [subnet] },
    { fallback_locations: JSON.stringify(subnet) },
    { spot_config: { type: 'persistent' } },
    { termination_protection: null },
  ])('cannot set %j', (entry) => {
    expect(post(entry).diagnostics).toMatchObject([{ summary: 'Not allowed in a request' }]);
  });
});
