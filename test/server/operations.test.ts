import { describe, expect, test } from 'vitest';
import { redisClient } from '../store/helpers.ts';
import { BACKENDS, openSite } from '../support/cli.ts';
import { makeToken, startDaemon, startWorker } from '../support/daemon.ts';
import { withShortLeases } from '../support/short-leases.ts';

const eventually = (read) => expect.poll(read, { timeout: 60_000, interval: 100 });
const keyed = (key, map) => ({ body: { map }, headers: { 'idempotency-key': key } });

async function metricOf(daemon, name) {
  const { text } = await daemon.request('GET', '/metrics');
  const line = text.split('\n').find((one) => one.startsWith(`${name} `));
  return Number(line?.slice(name.length));
}

describe('a daemon that ends', () => {
  test('by kill -9 finishes its run after a restart, and remembers its key', async () => {
    const site = withShortLeases(await openSite({ cloud: { timings: { instanceMs: 1000 } } }));
    const request = keyed('deploy-7', 'node: [web1, web2, web3]');
    const first = await startDaemon(site);
    const { id } = (await first.request('POST', '/v1/runs', request)).body;
    await eventually(site.instances).not.toEqual([]);
    first.child.kill('SIGKILL');

    const second = await startDaemon(site);
    const { body, headers } = await second.request('POST', '/v1/runs?wait', request);
    expect(body).toMatchObject({ id, status: 'succeeded', counts: { created: 3 } });
    expect(headers.get('idempotent-replayed')).toBe('true');
    expect(site.instances()).toEqual(['web1', 'web2', 'web3']);
  });

  test.for(BACKENDS)(
    'by SIGTERM ends the tasks in hand, and leaves the rest (%s)',
    async (backend) => {
      const site = await openSite({ backend, cloud: { timings: { instanceMs: 1500 } } });
      const first = await startDaemon(site);
      const body = { map: 'node: [web1, web2, web3]', parallel: false, wait: true };
      const waiting = first.request('POST', '/v1/runs', { body });
      await eventually(site.instances).toContain('web1');
      first.child.kill('SIGTERM');

      const { status, body: run } = await waiting;
      expect([status, run.status]).toEqual([202, 'running']);
      expect((await first.finished).code).toBe(0);
      expect(first.log().filter(({ level }) => level === 'error')).toEqual([]);
      const created = await site.events('--tag', 'salt/cloud/*/created');
      expect(created.map(({ data }) => data.name)).toEqual(site.instances());
      expect(site.instances()).not.toContain('web3');

      site.cloud.configure({ timings: { instanceMs: 20 } });
      const second = await startDaemon(site);
      const { body: ended } = await second.request('GET', `/v1/runs/${run.id}?wait`);
      expect(ended).toMatchObject({ status: 'succeeded', counts: { created: 3 } });
    },
  );
});

describe('on Redis', () => {
  test('one key gives one run across daemons, which only a worker carries out', async () => {
    const site = await openSite({ backend: 'redis' });
    const token = await makeToken(site, 'ci', 'provision');
    const args = ['--no-worker'];
    const [one, two] = await Promise.all([
      startDaemon(site, { args }),
      startDaemon(site, { args }),
    ]);
    const post = (daemon, options) => daemon.request('POST', '/v1/runs', options);
    const request = keyed('deploy-7', 'node: [web1, web2]');

    const answers = await Promise.all([one, two, one, two].map((daemon) => post(daemon, request)));
    const ids = new Set(answers.map(({ body }) => body.id));
    expect([ids.size, ...answers.map(({ status }) => status)]).toEqual([1, 202, 202, 202, 202]);
    expect((await post(two, keyed('deploy-7', 'node: [web3]'))).status).toBe(422);
    expect(await metricOf(two, 'cloudctl_runs_active')).toBe(1);
    expect(await metricOf(two, 'cloudctl_queue_depth')).toBe(2);
    expect(site.instances()).toEqual([]);

    expect(await metricOf(two, 'cloudctl_workers')).toBe(0);
    const worker = await startWorker(site, { args: ['--port', '0'] });
    await worker.waitFor('stderr', new RegExp(`"run":"${answers[0].body.id}"`));
    await one.request('GET', `/v1/runs/${answers[0].body.id}?wait`);
    expect(site.instances()).toEqual(['web1', 'web2']);
    expect(await metricOf(two, 'cloudctl_queue_depth')).toBe(0);

    expect(await metricOf(two, 'cloudctl_workers')).toBe(1);
    const [, url] = await worker.waitFor('stderr', /"url":"([^"]+)"/);
    const ask = (path, secret) =>
      fetch(url + path, { headers: secret ? { authorization: `Bearer ${secret}` } : {} });
    const probes = [ask('/readyz'), ask('/metrics'), ask('/metrics', 'wrong'), ask('/v1/runs')];
    expect((await Promise.all(probes)).map(({ status }) => status)).toEqual([200, 401, 401, 404]);
    await eventually(async () => (await ask('/metrics', token)).text()).toMatch(
      /method="instances.insert",outcome="ok"} 2\n[^]*cloudctl_tasks_active 0\n[^]*_count{step="instance"} 2\n/,
    );

    const ofAnotherCaller = await post(two, { ...request, token });
    expect(ofAnotherCaller.body.requested_by).toBe('ci');
    expect((await post(one, keyed('refused', 'nod: [web1]'))).status).toBe(422);
    expect((await post(one, keyed('refused', 'node: [web1]'))).status).toBe(202);
  });

  test('a daemon is not ready while Redis is silent, dead or full, and recovers', async (context) => {
    const site = await openSite({ backend: 'redis' });
    const daemon = await startDaemon(site);
    const statusOf = async (path) => (await daemon.request('GET', path)).status;
    const statuses = () => Promise.all(['/healthz', '/readyz', '/v1/runs'].map(statusOf));
    const post = () => daemon.request('POST', '/v1/runs?wait', { body: { map: 'node: [web1]' } });

    for (const [leave, comeBack] of [
      ['freeze', 'thaw'],
      ['kill', 'start'],
    ]) {
      await site.redis[leave]();
      expect(await statuses()).toEqual([200, 503, 503]);
      expect((await post()).body).toMatchObject({ status: 503 });
      await site.redis[comeBack]();
      await eventually(statuses).toEqual([200, 200, 200]);
    }
    expect((await daemon.request('GET', '/v1/runs')).body.runs).toEqual([]);

    const redis = redisClient(context, site.redis.url);
    await redis.config('SET', 'maxmemory', 1);
    await eventually(statuses).toEqual([200, 503, 200]);
    expect(await metricOf(daemon, 'cloudctl_store_writable')).toBe(0);
    await daemon.waitFor('stderr', /OOM.*Nothing can be written/);
    await redis.config('SET', 'maxmemory', 0);
    await eventually(statuses).toEqual([200, 200, 200]);

    expect((await post()).body.status).toBe('succeeded');
    const succeeded = 'cloudctl_runs_total{action="create",status="succeeded"}';
    const inserts = 'cloudctl_cloud_calls_total{method="instances.insert",outcome="ok"}';
    await eventually(() => metricOf(daemon, succeeded)).toBe(1);
    expect(await metricOf(daemon, inserts)).toBe(1);
  });

  test('a daemon and a worker follow edits, and keep the last good files', async () => {
    const site = await openSite({ backend: 'redis' });
    const [daemon, worker] = await Promise.all([
      startDaemon(site, { args: ['--no-worker'] }),
      startWorker(site),
    ]);
    const ready = async () => (await daemon.request('GET', '/readyz')).body;
    const create = async (name) => {
      const body = { profile: 'newer', names: [name], wait: true };
      return (await daemon.request('POST', '/v1/runs', { body })).body.status;
    };
    expect(await create('web1')).toBe(422);

    site.write({
      'providers/second.yml': 'second: {extends: gce, project: second}\n',
      'profiles/newer.yml': 'newer: {extends: node, provider: second}\n',
    });
    await Promise.all([daemon, worker].map((one) => one.waitFor('stderr', /Reloaded/)));
    expect(await create('web1')).toBe('succeeded');

    site.write({ 'providers/second.yml': 'second: {extends: [\n' });
    const complaint = /"file":"providers\/second.yml".*last good one stays/;
    await Promise.all([daemon, worker].map((one) => one.waitFor('stderr', complaint)));
    expect(await ready()).toEqual({ status: 'ready', configuration: 'stale' });
    expect(await metricOf(daemon, 'cloudctl_config_stale')).toBe(1);
    expect(await create('web2')).toBe('succeeded');

    site.write({ 'providers/second.yml': 'second: {extends: gce, project: second}\n' });
    await eventually(ready).toEqual({ status: 'ready', configuration: 'current' });
  });
});
