import { expect, test } from 'vitest';
import { configure, messages, readKeys } from './read-keys.ts';

const ELSEWHERE = { fallback_locations: ['europe-west4-b', 'us-central1-a'] };
const SUBNET = 'projects/host/regions/europe-west4/subnetworks/apps';

const names = (count) => Array.from({ length: count }, (_, n) => `n${n}`);
const mappingOf = (count, value) => Object.fromEntries(names(count).map((name) => [name, value]));
const raw = (...disks) => ({ ex_disks_gce_struct: disks });
const rawBoot = (initializeParams) => raw({ boot: true, initializeParams });

test.each([
  ['GCE needs "size"', { size: undefined }],
  ['GCE needs "image"', { image: null }],
  ['GCE needs "location"', { location: undefined, external_ip: 'door', subnetwork: SUBNET }],
  ['"europe-west4" is not a valid zone', { location: 'europe-west4' }],
  ['"b" is not a valid zone', { fallback_locations: ['b'] }],
  ['not a valid machine type', { size: 'E2 small' }],
  ['not a valid image', { image: 'Debian 12' }],
  ['size', { size: ['e2-small'] }],
  ['preemptible', { preemptible: 'perhaps' }],
  ['tags', { tags: '["web"' }],
  ['Use public_ips or private_ips', { ssh_interface: 'public' }],

  ['cannot fall back to us-central1-a.', { ...ELSEWHERE, external_ip: 'door' }],
  ['cannot fall back to us-central1-a.', { ...ELSEWHERE, external_ip: '203.0.113.7' }],
  ['cannot fall back to us-central1-a.', { ...ELSEWHERE, internal_ip: '10.0.0.5' }],
  ['cannot fall back to us-central1-a.', { ...ELSEWHERE, subnetwork: SUBNET }],
  ['The subnetwork is in europe-west4', { location: 'us-central1-a', subnetwork: SUBNET }],
  [
    'the subnetwork implies it',
    { network: 'projects/other/global/networks/a', subnetwork: SUBNET },
  ],
  ['not a valid network', { network: SUBNET }],
  ['None (with a capital)', { external_ip: 'none' }],
  ['None (with a capital)', { external_ip: true }],
  ['not a valid address', { external_ip: '' }],
  ['not a valid address', { external_ip: '203.0.113.700' }],
  ['the same address', { external_ip: 'door', internal_ip: 'door' }],
  ['Use PREMIUM or STANDARD', { network_tier: 'gold' }],

  ['"Web" is not a valid tag', { tags: ['Web'] }],
  ['at most 64 tags', { tags: names(65) }],
  ['not a valid label key', { labels: { Team: 'ops' } }],
  ['not a valid label value', { ex_labels: { version: 'v1.2' } }],
  ['Reserved label', { labels: { 'cloudctl-map': 'prod' } }],
  ['different values', { labels: { team: 'a' }, ex_labels: { team: 'b' } }],
  ['at most 59 labels', { labels: mappingOf(60, 'x') }],
  ['not a valid metadata key', { metadata: { 'a.b': 'c' } }],
  ['at most 256 KiB', { metadata: { script: 'é'.repeat(131_073) } }],
  ['less than 512 KiB', { metadata: mappingOf(3, 'x'.repeat(200_000)) }],

  ['cannot be both', { spot: true, preemptible: true }],
  ['Add "spot: true"', { spot_termination_action: 'STOP' }],
  ['GCE needs "ex_accelerator_count"', { ex_accelerator_type: 'nvidia-l4' }],
  ['Did you mean "secure_boot"', { shielded_vm: { secureboot: true } }],
  ['needs "vtpm"', { shielded_vm: { vtpm: false, integrity_monitoring: true } }],
  ['at most one service account', { ex_service_accounts: [{}, {}] }],
  ['scopes must be a list', { ex_service_accounts: [{ scopes: 'compute-ro' }] }],
  ['not a valid scope', { ex_service_accounts: [{ scopes: ['compute-ro,storage-ro'] }] }],

  ['at least 1', { disk_size: 0 }],
  ['two values', { disk_size: 20, ex_disk_size: 30 }],
  ['needs a "size"', { volumes: [{ type: 'pd-ssd' }] }],
  ['volumes[0].size must be a whole number', { volumes: [{ size: '20GB' }] }],
  ['both "image" and "snapshot"', { volumes: [{ size: 10, image: 'a', snapshot: 'b' }] }],
  ['at most 25 disks', { volumes: names(26).map(() => ({ size: 10 })) }],

  ['Did you mean "diskSizeGb"', rawBoot({ diskSizeGB: 40 })],
  ['Did you mean "autoDelete"', raw({ boot: true, auto_delete: true })],
  ['ex_disks_gce_struct[0] must be a mapping', raw('boot')],
  ['must have "boot: true"', raw({ initializeParams: {} })],
  ['SCSI or NVME', raw({ boot: true, interface: 'nvme' })],
  ['GCE needs "image"', { ...rawBoot({ diskSizeGb: 40 }), image: undefined }],
  ['Reserved label', rawBoot({ labels: { 'cloudctl-managed': 'false' } })],
  ['Keep one', raw({ boot: true, source: 'zones/europe-west4-a/disks/a', initializeParams: {} })],
  ['needs "initializeParams"', raw({ boot: true }, { autoDelete: true })],
  ['Both must be in one zone', raw({ boot: true, source: 'zones/europe-west4-b/disks/a' })],
  [
    'Remove the fallbacks',
    { ...ELSEWHERE, ...raw({ boot: true, source: 'zones/europe-west4-a/disks/a' }) },
  ],
  ['Two disks are named "web1"', raw({ boot: true }, { initializeParams: { diskName: 'web1' } })],
])('one error says: %s (%#)', (message, keys) => {
  const { spec, errors } = readKeys(keys);
  expect(errors).toEqual([expect.stringContaining(message)]);
  expect(spec).toBeUndefined();
});

test.each(['Web1', 'web.example.com', '1web', 'web-', 'w'.repeat(64)])(
  'no machine is named %s',
  (name) => {
    expect(readKeys({}, name).errors).toEqual([
      expect.stringContaining('not a valid machine name'),
    ]);
  },
);

test("a name must leave room for its volumes' names", () => {
  const { errors } = readKeys({ volumes: [{ size: 10 }] }, 'w'.repeat(60));
  expect(errors).toEqual([expect.stringContaining('-sdb" is not a valid disk name')]);
});

test('all faults of a profile are told in one pass, once, each at its own line', () => {
  const profile = {
    size: 'Big',
    location: 'europe',
    tags: '["A"]',
    external_ip: 'none',
    disk_size: 0,
  };
  const { diagnostics } = configure({ profile }).readProfile('web', ['web1', 'web2', 'web3']);
  expect(messages(diagnostics, 'error')).toHaveLength(5);
  expect(new Set(diagnostics.map(({ at }) => at.line)).size).toBe(5);
});
