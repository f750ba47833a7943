import { describe, expect, test } from 'vitest';
import { openSite } from '../support/cli.ts';
import { startDaemon } from '../support/daemon.ts';

async function serve(options) {
  const site = await openSite(options);
  const daemon = await startDaemon(site);
  const post = (body, more) => daemon.request('POST', '/v1/runs', { body, ...more });
  const run = async (body) => (await post({ ...body, wait: true })).body;
  return { site, daemon, post, run };
}

const statusesOf = ({ machines }) =>
  Object.fromEntries(Object.entries(machines).map(([name, { status }]) => [name, status]));

describe('runs', () => {
  test('come from a posted map, a held map or a profile, and are listed in pages', async () => {
    const files = { 'maps/prod.yml': '# cloudctl-map: prod\nnode: [held1, held2]\n' };
    const { site, daemon, post, run } = await serve({ files });

    const accepted = await post({ map: 'node:\n  - text1\n' });
    const { id } = accepted.body;
    expect([accepted.status, accepted.headers.get('location')]).toEqual([202, `/v1/runs/${id}`]);
    const { body: first } = await daemon.request('GET', `/v1/runs/${id}?wait`);
    expect(first).toMatchObject({ status: 'succeeded', requested_by: 'CLOUDCTL_TOKEN' });
    expect(first.machines.text1).toMatchObject({
      status: 'created',
      driver: 'gce',
      node: { id: site.cloud.snapshot().instances[0].id, size: 'e2-micro', state: 'running' },
    });

    const waited = await post({ map: { node: ['text1', 'object1'] }, wait: true });
    expect(waited.status).toBe(200);
    expect(statusesOf(waited.body)).toEqual({ text1: 'existing', object1: 'created' });
    expect(await run({ map_name: 'prod', names: ['held2'] })).toMatchObject({ map_id: 'prod' });
    const big = await run({ profile: 'node', names: ['big'], overrides: { size: 'e2-small' } });
    expect(big.machines.big.node.size).toBe('e2-small');
    expect(site.instances()).toEqual(['big', 'held2', 'object1', 'text1']);

    await run({ action: 'destroy', names: ['big', 'text1'] });
    await run({ action: 'destroy', map_name: 'prod.yml' });
    expect(site.instances()).toEqual(['object1']);

    const { body: newer } = await daemon.request('GET', '/v1/runs?limit=4');
    const { body: older } = await daemon.request('GET', `/v1/runs?limit=4&after=${newer.next}`);
    expect([...newer.runs, ...older.runs].map(({ subject }) => subject)).toEqual([
      'map prod.yml',
      'names big text1',
      'profile node',
      'map prod',
      'posted map',
      'posted map',
    ]);
    expect(older.next).toBeNull();
    expect(daemon.log()).toContainEqual(expect.objectContaining({ run: id, status: 'succeeded' }));
  });

  test('the body that made machines destroys them, overrides and all', async () => {
    const { site, run } = await serve();
    const overrides = { external_ip: 'door', delete_address: true };
    const body = { profile: 'node', names: ['web1'], overrides };
    await run(body);
    expect(site.cloud.snapshot().addresses).toHaveLength(1);

    expect(statusesOf(await run({ ...body, action: 'destroy' }))).toEqual({ web1: 'destroyed' });
    expect(site.cloud.snapshot()).toMatchObject({ instances: [], addresses: [] });
  });

  test('a bad request changes nothing, and a bad map has the diagnostics of the CLI', async () => {
    const files = { 'maps/typo.yml': 'nod: [web1]\n', 'outside.yml': 'node: [web1]\n' };
    const { site, daemon, post } = await serve({ files });

    const { status, body } = await post({ map_name: 'typo' });
    const [{ at, summary, detail }] = body.diagnostics;
    const { stderr } = await site.run('-m maps/typo.yml -y');
    expect(status).toBe(422);
    expect(stderr).toBe(`${at.file}:${at.line}:${at.column}: error: ${summary}\n  ${detail}\n`);

    const map = 'node: [web1]';
    const refusals = [
      [400, {}],
      [400, { map, dryrun: true }],
      [400, { map, profile: 'node', names: ['web1'] }],
      [400, { map, names: [] }],
      [400, { map, hard: true, names: ['web1'] }],
      [400, { map, release_addresses: true }],
      [400, { map, overrides: {} }],
      [400, { action: 'destroy', profile: 'node' }],
      [404, { map_name: '../outside' }],
      [404, { map_name: `${site.directory}/outside.yml` }],
      [422, { map: 'nod: [web1]' }],
      [422, { map, hard: true }],
    ];
    for (const [expected, request] of refusals) {
      expect((await post(request)).status, JSON.stringify(request)).toBe(expected);
    }
    expect((await post({ map: ['web1'] })).body.detail).toMatch(/map: .*YAML text or an object/);
    const misplaced = await daemon.request('POST', '/v1/runs?dry_run=true', { body: { map } });
    expect(misplaced.status).toBe(400);
    expect((await daemon.request('GET', '/v1/runs')).body.runs).toEqual([]);
    expect(site.instances()).toEqual([]);
  });

  test('a reviewed plan may shrink, and may not grow', async () => {
    const files = { cloud: 'enable_hard_maps: True\n' };
    const { site, post, run } = await serve({ files });
    const plant = (name) => site.cloud.seed({ instances: [{ name, zone: 'europe-west4-a' }] });
    const request = { map: 'node: [web1, web2]', hard: true };
    const review = async () => (await post({ ...request, dry_run: true })).body;
    plant('old');

    const plan = await review();
    expect(plan.actions.map(({ action, name }) => `${action} ${name}`)).toEqual([
      'create web1',
      'create web2',
      'destroy old',
    ]);
    plant('precious');
    const grown = await post({ ...request, plan_digest: plan.digest });
    expect(grown.body).toMatchObject({ status: 409 });
    expect(grown.body.detail).toContain('also destroy precious.');
    expect((await post({ ...request, plan_digest: 'unheard-of' })).status).toBe(409);
    expect(site.instances()).toEqual(['old', 'precious']);

    const { digest } = await review();
    plant('web1');
    expect(await run({ ...request, plan_digest: digest })).toMatchObject({ status: 'succeeded' });
    expect(site.instances()).toEqual(['web1', 'web2']);
  });

  test('what failed or was cancelled can be retried', async () => {
    const faults = [{ method: 'instances.insert', name: 'bad', status: 400 }];
    const { site, daemon, post, run } = await serve({ cloud: { faults } });
    const act = (id, verb) => daemon.request('POST', `/v1/runs/${id}/${verb}`);

    const failed = await run({ map: 'node: [good, bad]' });
    expect(failed).toMatchObject({ status: 'failed', counts: { created: 1, failed: 1 } });
    const { body: retried } = await act(failed.id, 'retry?wait');
    expect(statusesOf(retried)).toEqual({ bad: 'created' });
    expect((await act(retried.id, 'retry')).status).toBe(409);

    site.cloud.configure({ timings: { instanceMs: 1500 } });
    const { id } = (await post({ map: 'node: [a, b, c]', parallel: false })).body;
    expect((await act(id, 'retry')).status).toBe(409);
    const { body: cancelled } = await act(id, 'cancel?wait');
    expect(cancelled).toMatchObject({
      status: 'cancelled',
      machines: { c: { status: 'cancelled' } },
    });
    expect(site.instances()).not.toContain('c');

    site.cloud.configure({ timings: { instanceMs: 20 } });
    await act(id, 'retry?wait');
    expect(site.instances()).toEqual(['a', 'b', 'bad', 'c', 'good']);
    expect((await act('no-such-run', 'cancel')).status).toBe(404);
  });
});
