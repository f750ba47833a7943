import { cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { DEFAULT_LOGIN } from '../../src/emulator/proxmox/options.ts';
import { startProxmoxEmulator } from '../../src/emulator/proxmox/server.ts';
import { note, UNLESS_SICK } from '../engine/lifecycle/support.ts';
import { openSite } from '../support/cli.ts';
import { onTestFinished } from '../support/concurrent.ts';
import { makeToken, startDaemon } from '../support/daemon.ts';
import { scratchDirectory } from '../support/scratch.ts';
import { describeConcurrently, exits, kill, startWorker, until } from './fleet.ts';

const NODE = { provider: 'gce', image: 'debian-12', size: 'e2-micro', location: 'europe-west4-a' };
const GATED = { ready: UNLESS_SICK, before_stop: [note('drain')], after_ready: [note('enter')] };
const UNLESS_STUCK = { run: 'echo evicting; ! test -e stuck' };
const UNTIL_RELEASED = { run: 'touch begun; until test -e released; do sleep 0.05; done' };

const mapOf = (entries) => `# cloudctl-map: web\n${JSON.stringify({ node: entries })}`;
const journalIn = (directory) => {
  const file = join(directory, 'journal');
  return existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean) : [];
};

async function openFleet(node, entries, { files, ...options } = {}) {
  const site = await openSite({
    ...options,
    files: {
      cloud: 'deploy: False',
      'cloud.profiles.d/node.conf': JSON.stringify({ node, plain: NODE }),
      'map.yml': mapOf(entries),
      ...files,
    },
  });
  return { ...site, journal: () => journalIn(site.directory) };
}

describeConcurrently('before_stop', () => {
  it('is shown in the question, and runs before a shutdown and a prune on Proxmox', async () => {
    const { url, cluster, close } = await startProxmoxEmulator();
    onTestFinished(close);
    const { user, tokenId, tokenSecret } = DEFAULT_LOGIN;
    const pve = { driver: 'proxmox', url, user, token: `${tokenId}=${tokenSecret}` };
    const guest = { provider: 'pve', technology: 'qemu', clone: true, clone_from: 9000 };
    const site = await openFleet(
      {
        ...guest,
        host: 'pve1',
        wait_for_ip_timeout: 1,
        before_stop: [note('drain'), UNLESS_STUCK],
      },
      ['a', 'b', 'c'],
      { files: { 'cloud.providers.d/pve.conf': JSON.stringify({ pve }) } },
    );
    await exits(0, site.run('-m map.yml -P -y'));
    const shutdown = await exits(0, site.run('-a shutdown a', { input: 'y\n' }));
    expect(shutdown.stdout).toContain('Runs before_stop, run: echo drain');
    await exits(0, site.run('-a start a -y'));

    site.write({ 'map.yml': mapOf(['a', 'c']), stuck: '' });
    const env = { CLOUDCTL_STATE_DIR: scratchDirectory() };
    const prune = await exits(1, site.run('-m map.yml --prune', { env, input: 'y\n' }));
    expect(prune.stdout).toMatch(/go down:\n {2}b\n {4}Runs before_stop, run: echo drain/);
    expect(prune.stderr).toContain('"cloudctl -d b --no-hooks"');
    expect((await site.run('logs b', { env })).stdout).toMatch(/reason: prune\nevicting\n/);

    await exits(0, site.run('-d b --no-hooks -y', { env }));
    expect(site.journal()).toEqual(['drain a stop', 'drain b prune']);
    const guests = cluster.guests().filter(({ config }) => !config.template);
    expect(guests.map(({ config }) => config.name).sort()).toEqual(['a', 'c']);
    expect(JSON.stringify(guests)).not.toContain('unready');
    await exits(2, site.run('-a start a --no-hooks'));
  });

  it('runs beside the command, not on the worker, until that takes the run over', async () => {
    const stuck = { ...NODE, ...GATED, before_stop: [note('drain'), UNTIL_RELEASED, UNLESS_STUCK] };
    const site = await openFleet(stuck, ['a', 'b'], { backend: 'redis' });
    const workerDirectory = scratchDirectory();
    cpSync(site.directory, workerDirectory, { recursive: true });
    await startWorker(site, { cwd: workerDirectory });

    // In one run, b could pass its probe before a does.
    await exits(0, site.run('-m map.yml a -y'));
    await exits(0, site.run('-m map.yml -y'));
    site.write({ released: '', stuck: '' });
    expect((await exits(1, site.run('-d a -y'))).stderr).toMatch(/Hook 3.*status 1.*evicting/s);
    expect((await site.run('logs a')).stdout).toContain('evicting\n');
    expect(site.journal()).toEqual(['enter a create', 'enter b create', 'drain a destroy']);
    expect(journalIn(workerDirectory)).toEqual([]);

    const waiting = scratchDirectory();
    cpSync(workerDirectory, waiting, { recursive: true });
    const command = site.spawn('-d b -y', { cwd: waiting });
    await until(() => expect(existsSync(join(waiting, 'begun'))).toBe(true));
    await kill(command);
    cpSync(join(site.directory, 'released'), join(workerDirectory, 'released'));
    // The command is gone, so its run spares the machine.
    await until(() => expect(journalIn(workerDirectory)).toEqual(['enter b restore']));
    expect(existsSync(join(workerDirectory, 'begun'))).toBe(true);
    expect(site.instances()).toEqual(['a', 'b']);
  });

  it('leaves no machine drained after a kill, once a run wants it again', async () => {
    const site = await openFleet({ ...NODE, ...GATED, before_stop: [UNTIL_RELEASED] }, ['a']);
    await exits(0, site.run('-m map.yml -y'));
    const command = site.spawn('-d a -y');
    await until(() => expect(existsSync(join(site.directory, 'begun'))).toBe(true));
    await kill(command);

    const env = { CLOUDCTL_STATE_DIR: scratchDirectory() };
    await exits(0, site.run('-m map.yml -y', { env }));
    expect(site.journal()).toEqual(['enter a create', 'enter a restart']);
    expect(site.cloud.snapshot().instances[0].labels).not.toHaveProperty('cloudctl-not-ready');
  });

  it('lets a reboot of a map take one machine down at a time, and stop at a sick one', async () => {
    const sickens = { run: 'test "$CLOUDCTL_MACHINE" != b || touch sick-b' };
    const node = { ...NODE, ...GATED, before_stop: [note('drain'), sickens] };
    const site = await openFleet(node, ['a', 'b', 'c']);
    await exits(0, site.run('-m map.yml -P -y'));

    site.write({ journal: '' });
    await exits(0, site.run('-a reboot a c -P -y'));
    expect(site.journal().map((line) => line.split(' ')[0])).toEqual([
      'drain',
      'enter',
      'drain',
      'enter',
    ]);
    site.write({ journal: '' });
    const { stderr } = await exits(1, site.run('-a reboot -m map.yml -y'));
    expect(stderr).toContain('c: It was left as it is, because b has failed.');
    expect(site.journal()).toEqual(['drain a restart', 'enter a restart', 'drain b restart']);
  });

  it('binds a provision token, whatever it posts', async () => {
    const node = { ...NODE, ready: UNLESS_SICK, before_stop: [note('drain'), UNLESS_STUCK] };
    const site = await openFleet(node, ['a'], {
      files: {
        stuck: '',
        'cloud.providers.d/metal.conf': 'metal: {driver: saltify}',
        'cloud.profiles.d/host.conf': 'host: {provider: metal, before_stop: [{ssh: consul leave}]}',
      },
    });
    const token = await makeToken(site, 'ci', 'provision');
    const reader = await makeToken(site, 'viewer', 'read');
    const daemon = await startDaemon(site);
    const post = (body, as = token) =>
      daemon.request('POST', '/v1/runs', { token: as, body: { ...body, wait: true } });
    site.write({ 'sick-a': '' });
    await post({ profile: 'node', names: ['a'] });
    expect((await post({ map: { plain: ['a'] } })).body.machines.a.error.kind).toBe('not-ready');
    rmSync(join(site.directory, 'sick-a'));

    // Neither a run nor a destroy under another profile may part the machine from its hooks.
    await post({ map: { plain: ['a'] } });
    const { body: run } = await post({ action: 'destroy', map: { plain: ['a'] } });
    expect(run.machines.a.error).toMatchObject({
      kind: 'hook',
      message: expect.stringContaining('evicting'),
    });
    const shown = await daemon.request('GET', `/v1/runs/${run.id}`, { token: reader });
    expect(shown.text).not.toContain('evicting');

    const { body: aimed } = await post({ profile: 'host', names: ['127.0.0.1'], dry_run: true });
    expect(aimed.diagnostics[0].detail).toContain('whichever host is named "127.0.0.1"');

    const refusals = await Promise.all([
      post({ action: 'destroy', names: ['a'], no_hooks: true }),
      daemon.request('DELETE', '/v1/machines/a?no_hooks=true', { token }),
      daemon.request('POST', '/v1/machines/a/stop?no_hooks=true', { token }),
      daemon.request('POST', '/v1/machines/a/stop', { token }),
    ]);
    expect(refusals.map(({ status }) => status)).toEqual([403, 403, 403, 409]);
    expect(JSON.stringify(daemon.log())).not.toContain('evicting');

    const env = { CLOUDCTL_TOKEN: daemon.token };
    const remote = (args) =>
      exits(0, site.run(`${args} --server ${daemon.url}`, { env, input: 'y\n' }));
    expect((await remote('logs a')).stdout).toMatch(/reason: stop\nevicting\n/);
    expect((await remote('-a stop a --no-hooks')).stdout).toContain('Skips before_stop, run:');
    await remote('-d a -y --no-hooks');
    expect(site.instances()).toEqual([]);
    expect(site.journal()).toEqual(['drain a destroy', 'drain a stop']);
  });
});
