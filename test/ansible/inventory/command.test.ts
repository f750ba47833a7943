import { execFile } from 'node:child_process';
import { cpSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { Client } from '../../../src/client/index.ts';
import { DEFAULT_LOGIN } from '../../../src/emulator/proxmox/options.ts';
import { startProxmoxEmulator } from '../../../src/emulator/proxmox/server.ts';
import { openSite, ROOT, runCli } from '../../support/cli.ts';
import { onTestFinished } from '../../support/concurrent.ts';
import { makeToken, startDaemon } from '../../support/daemon.ts';
import { scratchDirectory, writeFiles } from '../../support/scratch.ts';
import { unwrap } from './support.ts';

const EXECUTABLE = join(ROOT, 'dist/cli/inventory-main.js');
const TEMPLATE = '{{ 7*7 }}';
const MAP = `{% raw %}
node:
  - web:
      metadata: {motd: "${TEMPLATE}", lines: "a\\n{% if %}\\u0085é", version: "1.10"}
      host_vars: {own: "${TEMPLATE}"}
{% endraw %}`;

/** Runs a program with a home and an Ansible configuration of its own. */
function runAlone(program, args, { directory, stateDir }, env = {}) {
  const home = scratchDirectory({ 'ansible.cfg': '[inventory]\nany_unparsed_is_failed = True\n' });
  const running = promisify(execFile)(program, args, {
    cwd: directory,
    env: {
      PATH: `${dirname(process.execPath)}:${process.env.PATH}`,
      HOME: home,
      LC_ALL: 'C.UTF-8',
      ANSIBLE_CONFIG: join(home, 'ansible.cfg'),
      METADATA_SERVER_DETECTION: 'none',
      CLOUDCTL_CONFIG_DIR: directory,
      CLOUDCTL_STATE_DIR: stateDir,
      ...env,
    },
  });
  running.child.stdin.end();
  return running;
}

it('gives Ansible the shipped Kubernetes map, from the executable and from YAML alike', async () => {
  const site = { directory: scratchDirectory(), stateDir: scratchDirectory() };
  for (const folder of ['providers', 'profiles', 'maps']) {
    cpSync(join(ROOT, folder), join(site.directory, folder), { recursive: true });
  }
  const options = { cwd: site.directory, env: { CLOUDCTL_STATE_DIR: site.stateDir } };
  expect((await runCli('--emulate -m maps/kubernetes.yml -Py', options)).code).toBe(0);

  const env = { CLOUDCTL_INVENTORY_MAP: 'maps/kubernetes.yml', CLOUDCTL_INVENTORY_EMULATE: '1' };
  const dynamic = await runAlone('ansible-inventory', ['-i', EXECUTABLE, '--list'], site, env);
  expect(dynamic.stderr).toBe('');
  const read = unwrap(dynamic.stdout);
  expect(read.etcd.hosts).toEqual(['node1', 'node2', 'node3']);
  expect(read.k8s_cluster.children).toEqual(['kube_control_plane', 'kube_node']);
  for (const name of read.etcd.hosts) {
    const { ansible_host, ip, ip6, access_ip, cloudctl_public_ip, cloudctl_private_ip } =
      read._meta.hostvars[name];
    expect([ansible_host, ip, access_ip]).toEqual([cloudctl_public_ip, cloudctl_private_ip, ip]);
    expect([ip, ip6]).toEqual([expect.stringMatching(/^[\d.]+$/), expect.stringContaining(':')]);
  }

  const yaml = await runCli('inventory --emulate -m maps/kubernetes.yml --out yaml', options);
  expect(yaml.stderr).toMatch(/^warning: These hosts are from a rehearsal.*\n$/);
  writeFiles(site.directory, { 'hosts.yml': yaml.stdout });
  const fixed = await runAlone('ansible-inventory', ['-i', 'hosts.yml', '--list'], site);
  expect({ ...unwrap(fixed.stdout), all: undefined }).toEqual({ ...read, all: undefined });
});

it('brings text from the cloud to a task unchanged, in both forms', async () => {
  const main = 'inventory: {compose: {copy: metadata.motd}}';
  const site = await openSite({ files: { cloud: main, 'map.yml': MAP } });
  expect((await site.run('-m map.yml -y')).code).toBe(0);
  site.write({ 'hosts.yml': (await site.run('inventory -m map.yml --out yaml')).stdout });

  for (const source of [EXECUTABLE, 'hosts.yml']) {
    const task = [
      '-c',
      'local',
      '-m',
      'debug',
      '-a',
      'msg={{ [cloudctl_metadata, copy, own|string] }}',
    ];
    const env = { CLOUDCTL_INVENTORY_MAP: 'map.yml' };
    const { stdout } = await runAlone('ansible', ['web', '-i', source, ...task], site, env);
    expect(JSON.parse(stdout.slice(stdout.indexOf('{'))).msg, source).toMatchObject([
      { motd: TEMPLATE, lines: 'a\n{% if %}\u0085é', version: '1.10' },
      TEMPLATE,
      '49',
    ]);
  }
});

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
