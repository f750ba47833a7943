import { expect, it } from 'vitest';
import { Client } from '../../../src/client/index.ts';
import { DEFAULT_LOGIN } from '../../../src/emulator/proxmox/options.ts';
import { startProxmoxEmulator } from '../../../src/emulator/proxmox/server.ts';
import { openSite, runCli } from '../../support/cli.ts';
import { onTestFinished } from '../../support/concurrent.ts';
import { makeToken, startDaemon } from '../../support/daemon.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { EXECUTABLE, MAP, runAlone, TEMPLATE } from './programs.ts';
import { unwrap } from './support.ts';

it('lists a container that tells no address and a guest that is offline, but no cluster that is down', async () => {
  const emulator = await startProxmoxEmulator({ lxcInterfaces: 'unforwarded' });
  onTestFinished(() => emulator.close());
  const { cluster, url } = emulator;
  const { user, password } = DEFAULT_LOGIN;
  const pve = { driver: 'proxmox', url, user, password };
  const site = await openSite({ files: { 'cloud.providers.d/pve.conf': JSON.stringify({ pve }) } });
  const container = { name: 'box', type: 'lxc', node: 'pve2', status: 'running' };
  cluster.seed({ guests: [container, { name: 'away', node: 'pve3' }] });
  cluster.configure({ offlineNodes: ['pve3'] });

  const { stdout, stderr } = await runAlone(EXECUTABLE, ['--list'], site);
  const { state_running, state_unknown, _meta } = unwrap(stdout);
  expect([stderr, state_running.hosts, state_unknown.hosts]).toEqual(['', ['box'], ['away']]);
  expect(_meta.warnings).toEqual([expect.stringMatching(/no ansible_host.* away, box\.$/)]);

  site.write({
    'cloud.providers.d/pve.conf': JSON.stringify({ pve: { ...pve, password: 'wrong' } }),
  });
  expect(await site.run('inventory --list')).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('Provider "pve" could not be listed'),
  });
});

it('is the same through a daemon, which shows metadata only to an admin', async () => {
  const site = await openSite({ files: { 'maps/site.yml': MAP } });
  const token = await makeToken(site, 'reader', 'read');
  const daemon = await startDaemon(site);
  const client = new Client(daemon);
  await client.waitForRun((await client.startRun({ map_name: 'site' })).id);

  const local = await site.run('inventory -m maps/site.yml');
  expect(await client.getInventory({ map: 'site' })).toEqual(local.json());
  const env = { CLOUDCTL_SERVER: daemon.url, CLOUDCTL_TOKEN: token };
  const { cloudctl_metadata, ...open } = local.json()._meta.hostvars.web;
  expect(cloudctl_metadata.motd).toEqual({ __ansible_unsafe: TEMPLATE });
  expect((await site.run('inventory -m site --host web', { env })).json()).toEqual(open);
  expect((await site.run('inventory --out ssh_config', { env })).stdout).toMatch(/^Host web\n/);
  expect((await site.run('inventory -m maps/site.yml', { env })).code).toBe(2);
  expect((await daemon.request('GET', '/v1/inventory?map=nope')).status).toBe(404);

  const { body } = await daemon.request('GET', '/openapi.json');
  const { content } = body.paths['/v1/inventory'].get.responses[200];
  expect(Object.keys(content)).toEqual(['application/json', 'text/plain']);

  site.write({ cloud: 'inventory: {groups: {greeted: metadata.motd}}' });
  const statusForReader = async () =>
    (await daemon.request('GET', '/v1/inventory', { token })).status;
  await expect.poll(statusForReader, { timeout: 20_000, interval: 200 }).toBe(403);
  expect((await client.getInventory()).greeted.hosts).toEqual(['web']);
});

it('has validate refuse a name that no host could have', async () => {
  const cwd = scratchDirectory({ cloud: 'inventory:\n  groups:\n    db: lables.role\n' });
  const { code, stderr } = await runCli('validate', { cwd });
  expect([code, stderr]).toEqual([
    2,
    expect.stringContaining('cloud:3:5: error: Invalid expression'),
  ]);
});
