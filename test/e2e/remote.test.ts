import { expect, it, vi } from 'vitest';
import { openSite, runCli, spawnCli } from '../support/cli.ts';
import { startDaemon } from '../support/daemon.ts';
import { freePort } from '../support/redis.ts';
import { scratchDirectory } from '../support/scratch.ts';

const MAPS = {
  'map.yml': 'node: [{a: {external_ip: front}}, old]',
  'more.yml': 'node: [a, broken, {needy: {requires: [broken]}}]',
};
const PATIENTLY = { timeout: 60_000, interval: 10 };

/** A daemon's site, and a user who has only the maps, the daemon's URL and a token. */
async function openRemote({ files, ...options } = {}) {
  const site = await openSite({ files, ...options });
  const daemon = await startDaemon(site);
  const cwd = scratchDirectory(MAPS);
  const spawn = (args, { env, ...rest } = {}) =>
    spawnCli(args, {
      cwd,
      env: { CLOUDCTL_SERVER: daemon.url, CLOUDCTL_TOKEN: daemon.token, ...env },
      ...rest,
    });
  return {
    site,
    daemon,
    spawn,
    run: (args, more) => spawn(args, { fresh: false, ...more }).finished,
  };
}

it('reads the same history, events and partial listing as a command beside the daemon', async () => {
  const { site, daemon, run } = await openRemote({
    files: { 'cloud.providers.d/alias.conf': 'alias: {extends: "gce:gce"}' },
    cloud: { faults: [{ method: 'instances.insert', name: 'broken', status: 403, times: 100 }] },
  });
  const { body } = await daemon.request('POST', '/v1/runs?wait', {
    body: { map: MAPS['more.yml'] },
  });
  site.cloud.configure({ unreachableZones: ['us-central1-a'] });
  const commands = [
    ['runs', 0],
    [`runs ${body.id}`, 0],
    [`runs ${body.id} --out json`, 0],
    ['runs nothing', 1],
    ['why broken', 0],
    ['events --tag */created', 0],
    ['events --out msgpack', 0],
    ['events --from nonsense', 2],
    ['-Q --out json', 1],
  ];
  for (const [args, code] of commands) {
    const [here, there] = await Promise.all([site.run(args), run(args)]);
    expect(there, args).toMatchObject({ code, stdout: here.stdout, stderr: here.stderr });
    expect(there.bytes.equals(here.bytes), args).toBe(true);
  }
});

it('runs a map that the daemon holds, while another command follows the events', async () => {
  const { site, spawn, run } = await openRemote({ files: { 'maps/vpn.yml': 'node: [vpn1]' } });
  const follower = spawn('events --follow');
  await follower.waitFor('stderr', /Waiting for new events/);

  expect(await run('-m vpn -y')).toMatchObject({ code: 0 });
  expect(site.instances()).toEqual(['vpn1']);
  await follower.waitFor('stdout', /vpn1\/created/);
  follower.child.kill('SIGINT');
  expect(await follower.finished).toMatchObject({ code: 130 });

  const { code, stderr } = await run('-m other -y');
  expect(code).toBe(2);
  expect(stderr).toMatch(/does not exist here.*holds no map/);

  const astray = await run('-d -m vpn.yml -y');
  expect(astray).toMatchObject({ code: 2, stderr: expect.stringContaining('Cannot read vpn.yml') });
  expect(site.instances()).toEqual(['vpn1']);
});

it('lists and acts through the daemon, and says what it cannot do there', async () => {
  const given = { instances: [{ name: 'a', zone: 'europe-west4-a' }] };
  const { site, run } = await openRemote({ given });
  expect((await run('--list-profiles all --out json')).json()).toEqual({ node: { gce: {} } });
  expect((await run('-a stop a -y --out json')).json()).toEqual({ gce: { gce: { a: true } } });
  expect((await run('-F --out json')).json().gce.gce.a.extra.status).toBe('TERMINATED');

  const { code, stderr } = await run('-p node b -L europe-west4-b');
  expect(code).toBe(2);
  expect(stderr).toMatch(/CLOUDCTL_SERVER asks to act through a daemon, which .* cannot do/);
  expect(site.instances()).toEqual(['a']);
});

it('destroys nothing that the prompt did not show', async () => {
  const stray = (name) => ({ instances: [{ name, zone: 'europe-west4-a' }] });
  const files = { cloud: 'enable_hard_maps: True' };
  const { site, spawn } = await openRemote({ files, given: stray('shown') });
  const command = spawn('-m map.yml -H', { input: null });
  await command.waitFor('stdout', /Proceed\?/);
  site.cloud.seed(stray('newcomer'));
  command.child.stdin.end('y\n');

  const { code, stderr } = await command.finished;
  expect(code).toBe(1);
  expect(stderr).toContain('would now also destroy newcomer');
  expect(site.instances()).toEqual(['newcomer', 'shown']);
});

it("cancels the daemon's run on Ctrl-C, and waits for what is in flight", async () => {
  const { site, spawn } = await openRemote({ cloud: { timings: { instanceMs: 3000 } } });
  const command = spawn('-m map.yml -y --out json');
  await command.waitFor('stderr', /a: creating/);
  await vi.waitFor(() => expect(site.instances()).toEqual(['a']), PATIENTLY);
  command.child.kill('SIGINT');

  const { code, json, stderr } = await command.finished;
  expect(code).toBe(130);
  expect(stderr).toContain('1 machine in flight: a.');
  expect(json()).toMatchObject({
    a: { state: 'running' },
    old: { Error: expect.stringContaining('cancelled') },
  });
  expect(site.instances()).toEqual(['a']);
});

it('says that the daemon has lost Redis', async () => {
  const { site, daemon, run } = await openRemote({ backend: 'redis' });
  await site.redis.kill();
  const readiness = async () => (await daemon.request('GET', '/readyz')).status;
  await vi.waitFor(async () => expect(await readiness()).toBe(503), {
    timeout: 60_000,
    interval: 200,
  });
  for (const { code, stderr } of await Promise.all([run('events'), run('-m map.yml -y')])) {
    expect(code).toBe(1);
    expect(stderr).toMatch(/The daemon that CLOUDCTL_SERVER names says: .*Redis/);
  }
});

it('names the setting that is wrong, and never runs here instead', async () => {
  const site = await openSite({ files: MAPS });
  const { url, token } = await startDaemon(site);
  const dead = `http://127.0.0.1:${await freePort()}`;
  const refusals: [string, object, number, RegExp][] = [
    [`-m map.yml -y --server ${dead}`, {}, 1, /ECONNREFUSED.*Check --server/],
    ['events', { CLOUDCTL_SERVER: dead }, 1, /Check CLOUDCTL_SERVER/],
    ['-Q --server localhost:8090', {}, 2, /--server must be a URL/],
    [`-p node a --server ${url}`, { CLOUDCTL_TOKEN: '' }, 2, /CLOUDCTL_TOKEN must hold/],
    [`-p node a --server ${url}`, { CLOUDCTL_TOKEN: 'wrong' }, 2, /refused CLOUDCTL_TOKEN/],
    ['-p node a --emulate', { CLOUDCTL_SERVER: url }, 2, /CLOUDCTL_SERVER .* --emulate/],
    [`-p node a --server ${url} --redis redis://127.0.0.1:1`, {}, 2, /--server .* --redis/],
    [`orphans --server ${url}`, {}, 2, /which this command cannot do/],
  ];
  for (const [args, env, code, message] of refusals) {
    expect(await site.run(args, { env: { CLOUDCTL_TOKEN: token, ...env } }), args).toMatchObject({
      code,
      stdout: '',
      stderr: expect.stringMatching(message),
    });
  }
  const cwd = scratchDirectory({ cloud: `server: ${dead}` });
  const { stderr } = await runCli('-Q', { cwd, env: { CLOUDCTL_TOKEN: token } });
  expect(stderr).toContain('Check "server" in the main file');
  expect(site.cloud.calls().total).toBe(0);
});

it('loses local SSDs only to a stop that has agreed, through every front end', async () => {
  const { site, daemon, run } = await openRemote();
  const names = ['local', 'remote', 'rest', 'salt'];
  const map = { node: names.map((name) => ({ [name]: { size: 'c3-standard-4-lssd' } })) };
  await daemon.request('POST', '/v1/runs?wait', { body: { map, parallel: true } });
  const running = () => site.cloud.snapshot().instances.filter((one) => one.status === 'RUNNING');
  const salt = (more) => {
    const call = { client: 'runner', fun: 'cloud.action', func: 'stop', instance: 'salt', ...more };
    return daemon.request('POST', '/run', { body: [call] });
  };

  const refusals = [
    (await run('-a stop remote -y')).stderr,
    (await daemon.request('POST', '/v1/machines/rest/stop')).text,
    (await salt()).text,
  ];
  for (const text of refusals)
    expect(text).toMatch(/local SSD local-ssd-0.*discard_local_ssd=true/);
  expect(running()).toHaveLength(4);

  const { stdout, stderr } = await site.run('-a stop local', { input: 'y\n' });
  expect(stdout + stderr).toContain('is lost:\n  local: local SSD local-ssd-0\n');
  await run('-a stop remote discard_local_ssd=true -y');
  await daemon.request('POST', '/v1/machines/rest/stop?discard_local_ssd=true');
  await salt({ discard_local_ssd: true });
  expect(running()).toEqual([]);
});
