import { expect, it } from 'vitest';
import { selectPosted } from '../../../src/config/maps/posted.ts';
import { restoreDefinitions } from '../../../src/config/providers/snapshot.ts';
import { proxmoxDialect } from '../../../src/drivers/proxmox/dialect.ts';
import { CLONE, configure, CONTAINER, verdictOf } from './read-keys.ts';

function post(profile, overrides) {
  const catalogue = restoreDefinitions(configure({ profile }).snapshot(), [proxmoxDialect]);
  const { specs, diagnostics } = selectPosted(catalogue, { map: { web: [{ web1: overrides }] } });
  return { spec: specs[0], ...verdictOf(diagnostics) };
}

it('lets a request size, place and label its guest', () => {
  const { spec, errors } = post(CLONE, {
    host: 'pve2',
    cores: 4,
    tags: ['web'],
    resize: { scsi0: 40 },
    cipassword: 'posted',
  });
  expect(errors).toEqual([]);
  expect(spec).toMatchObject({
    locations: ['pve2'],
    settings: { parameters: { cores: '4' }, tags: ['web'], resize: { scsi0: '40G' } },
    secrets: [{ value: 'posted' }],
  });
});

it.each([
  [CLONE, { args: '-S' }],
  [CLONE, { hookscript: 'local:snippets/hook.sh' }],
  [CLONE, { cicustom: 'user=local:snippets/other.yml' }],
  [CLONE, { hostpci0: '01:00' }],
  [CLONE, { scsi1: 'shared:vm-100-disk-0' }],
  [CLONE, { clone_from: 100 }],
  [CLONE, { clone: { vmid: 100 } }],
  [CLONE, { delete: 'protection' }],
  [CLONE, { pool: 'prod' }],
  [CLONE, { net0: 'bridge=vmbr9' }],
  [CLONE, { ipconfig0: 'ip=192.0.2.1/24' }],
  [CLONE, { ip_address: '192.0.2.1' }],
  [CLONE, { password: 'other' }],
  [CLONE, { url: 'pve9.example.com' }],
  [CONTAINER, { create: { unprivileged: 0 } }],
  [CONTAINER, { unprivileged: 0 }],
  [CONTAINER, { features: 'mount=nfs' }],
  [CONTAINER, { mp0: '/srv,mp=/host' }],
  [CONTAINER, { dev0: '/dev/kvm' }],
  [CONTAINER, { image: 'local:backup/vzdump-lxc-100.tar' }],
])('refuses in a request what reaches past the profile: %#', (profile, overrides) => {
  const [key] = Object.keys(overrides);
  expect(post(profile, overrides).errors).toEqual([
    expect.stringContaining(`A request cannot set "${key}"`),
  ]);
});
