import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { DEFAULT_LOGIN } from '../../src/emulator/proxmox/options.ts';
import { runPython } from '../support/python.ts';
import { scratchDirectory } from '../support/scratch.ts';
import {
  newTlsIdentity,
  OSTEMPLATE,
  PUBLIC_KEY,
  servedCluster,
} from '../emulator/proxmox/support.ts';

const { user, password, tokenId, tokenSecret } = DEFAULT_LOGIN;
const NO_PROXY = { no_proxy: '127.0.0.1' };

test.each([
  ['a token', { user, token_name: tokenId, token_value: tokenSecret }],
  ['a password', { user, password }],
])('with %s, proxmoxer makes, reads and deletes a VM and a container', async (_, login) => {
  const { url, cluster } = await servedCluster({
    tls: { pve1: newTlsIdentity() },
    timings: { bootMs: 0 },
  });
  const script = join(import.meta.dirname, 'proxmoxer_client.py');
  const args = [script, new URL(url).port, JSON.stringify(login), OSTEMPLATE, PUBLIC_KEY];
  // With either bundle set, requests ignores proxmoxer's choice not to verify.
  const env = { ...NO_PROXY, REQUESTS_CA_BUNDLE: '', CURL_CA_BUNDLE: '' };

  expect(JSON.parse(await runPython(args, { env }))).toMatchObject({
    config: {
      name: 'web',
      tags: 'a;b',
      sshkeys: encodeURIComponent(PUBLIC_KEY),
      scsi0: expect.stringContaining('size=10G'),
    },
    vm: '192.0.2.50',
    container: '192.0.2.1/24',
    afterwards: expect.stringContaining("100.conf' does not exist"),
  });
  expect(cluster.guests().map(({ vmid }) => vmid)).toEqual([9000, 9001, 9100]);
});

test("Ansible's inventory plugin finds the guests, their groups and their facts", async () => {
  const { url, cluster } = await servedCluster({ offlineNodes: ['pve3'] });
  cluster.seed({
    guests: [
      { name: 'web', pool: 'prod', config: { tags: 'eu;www' }, snapshots: ['before'] },
      { name: 'cache', type: 'lxc', node: 'pve2' },
      { name: 'idle', node: 'pve2', status: 'stopped' },
      { name: 'far', node: 'pve3' },
    ],
  });
  const source = {
    plugin: 'community.general.proxmox',
    url,
    user,
    password,
    want_facts: true,
    want_proxmox_nodes_ansible_host: true,
  };
  const cwd = scratchDirectory({ 'test.proxmox.yml': JSON.stringify(source) });
  const env = { PATH: process.env.PATH, HOME: cwd, LC_ALL: 'C.UTF-8', ...NO_PROXY };
  const { stdout } = await promisify(execFile)(
    'ansible-inventory',
    ['-i', 'test.proxmox.yml', '--list'],
    { cwd, env },
  );

  const inventory = JSON.parse(stdout, (_, value) => value?.__ansible_unsafe ?? value);
  expect(inventory).toMatchObject({
    proxmox_nodes: { hosts: ['pve1', 'pve2', 'pve3'] },
    proxmox_all_qemu: { hosts: ['web', 'idle'] },
    proxmox_all_running: { hosts: ['web', 'cache'] },
    proxmox_pve2_lxc: { hosts: ['cache'] },
    proxmox_pool_prod: { hosts: ['web'] },
  });
  const { web, cache, pve2 } = inventory._meta.hostvars;
  expect(web).toMatchObject({
    proxmox_vmid: 100,
    proxmox_tags_parsed: ['eu', 'www'],
    proxmox_snapshots: ['before'],
    proxmox_scsi0: { disk_image: 'shared:vm-100-disk-0', size: '2G' },
  });
  expect(web.proxmox_agent_interfaces[2]['ip-addresses']).toContain('192.0.2.1/24');
  expect(cache.proxmox_net0).toMatchObject({ name: 'eth0', ip: 'dhcp' });
  expect(pve2.ansible_host).toBe('198.18.0.2');
});
