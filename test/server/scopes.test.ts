import { expect, test } from 'vitest';
import { openSite } from '../support/cli.ts';
import { makeToken, startDaemon } from '../support/daemon.ts';
import { eventually, subscribe, subscribeByWebSocket } from './streams/support.ts';

const SCOPE = { maps: ['stage-*'], profiles: ['web-*'] };

/** Whatever belongs to the other team has "theirs" in its name, so one search finds any leak. */
const FILES = {
  cloud: 'enable_hard_maps: True\nreconcile: {theirs: {}, ours: {}}\nquery.selection: [id]',
  'cloud.profiles.d/teams.conf': `
web-small: {extends: node}
theirs: {extends: node, size: e2-small}
theirs-broken: {provider: nowhere}`,
  'maps/theirs.yml':
    '# cloudctl-map: theirs\ntheirs: {theirs: {external_ip: theirs, before_stop: [{run: echo theirs}]}}',
  'maps/ours.yml':
    '# cloudctl-map: stage-a\nweb-small: {ours: {external_ip: ours, before_stop: [{run: echo ours}]}}',
};

async function openTeams(backend) {
  const given = { instances: [{ name: 'theirs-unmarked', zone: 'europe-west4-a' }] };
  const site = await openSite({ backend, files: FILES, given });
  const daemon = await startDaemon(site);
  const runs = await eventually(async () => {
    const { body } = await daemon.request('GET', '/v1/runs');
    expect(body.runs.map(({ status }) => status)).toEqual(['succeeded', 'succeeded']);
    return Object.fromEntries(body.runs.map(({ subject, id }) => [subject.slice(4), id]));
  });
  // No role can do more than an admin, so what holds for this token holds for all.
  const token = await makeToken(site, 'staging', 'admin', { scope: SCOPE });
  const request = (method, path, body) => daemon.request(method, path, { token, body });
  return { site, daemon, runs, token, request };
}

/** A route's path parameters get these values. One with any other must be taught to this test. */
const valuesFor = (team, run) => ({
  name: team,
  id: run,
  kind: 'images',
  function: 'list_nodes',
  action: 'detach_disk',
});

/** These are the requests to the routes that name nothing in their paths, or need more than that. */
const REQUESTS = {
  startRun: [{ body: { action: 'destroy', names: ['theirs'] } }],
  followEvents: [{ query: '?follow=false' }],
  getInventory: [{}, { query: '?format=roster' }],
  runSaltFunctions: ['query', 'full_query', 'select_query'].map((fun) => ({
    body: { client: 'runner', fun: `cloud.${fun}` },
  })),
};
/** These never end, so the test of streams has them. */
const STREAMS = ['followEventsOverWebSocket', 'followSaltEvents'];

/** No route of the OpenAPI document shows the token a stranger's things, or changes them. */
async function walkEveryRoute({ site, daemon, runs, request }) {
  for (const name of ['theirs', 'ours']) {
    expect((await daemon.request('POST', `/v1/machines/${name}/reboot`)).status).toBe(200);
  }
  const before = site.cloud.snapshot();
  const { paths } = (await daemon.request('GET', '/openapi.json')).body;
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, one]) => ({
      ...one,
      path,
      method: method.toUpperCase(),
    })),
  );
  const guarded = operations.filter((one) => one['x-role'] !== 'public');
  expect(guarded.length).toBeGreaterThan(30);

  // Reads come first, since the trail of its refusals repeats the names that the token has tried.
  guarded.sort((a, b) => Number(b.method === 'GET') - Number(a.method === 'GET'));
  for (const { operationId: id, method, path, 'x-scoped': treatment } of guarded) {
    if (STREAMS.includes(id)) continue;
    const fill = (team) => {
      const values = valuesFor(team, runs[team]);
      return path.replaceAll(/\{(\w+)\}/g, (_, key) => {
        expect(values, id).toHaveProperty(key);
        return path.startsWith('/v1/providers') && key === 'name' ? 'gce' : values[key];
      });
    };
    for (const { query = '', body } of REQUESTS[id] ?? [{}]) {
      const url = fill('theirs') + query;
      const { status, text } = await request(method, url, body);
      const said = `${id}: ${status} ${text}`;
      const unscoped = () => daemon.request(method, url, { body });
      if (treatment === 'refused') {
        expect(status, said).toBe(403);
      } else if (treatment === 'same') {
        expect([status, text.includes('theirs')], said).toEqual([200, false]);
      } else if (id === 'getMachineHistory') {
        expect(text).toBe('{"history":[]}');
      } else if (path.includes('{') || id === 'startRun') {
        expect(status, said).toBe(404);
        expect(text.replace(/\\?"theirs\\?"|named theirs/, ''), id).not.toContain('theirs');
        if (method === 'GET') expect((await unscoped()).status, id).toBe(200);
      } else {
        expect([status, text.includes('theirs')], said).toEqual([200, false]);
        expect(text, id).toMatch(/ours|web-small/);
        expect((await unscoped()).text, id).toContain('theirs');
      }
      if (treatment === 'confined' && method === 'GET' && path.includes('{')) {
        const own = await request(method, id === 'getProfile' ? fill('web-small') : fill('ours'));
        expect([own.status, own.text.includes('theirs')], own.text).toEqual([200, false]);
      }
    }
  }
  expect(site.cloud.snapshot()).toEqual(before);
  const { maps } = (await daemon.request('GET', '/v1/reconcile')).body;
  expect(maps.map(({ paused }) => paused)).toEqual([false, false]);

  const { history } = (await request('GET', '/v1/machines/ours/history')).body;
  expect(history.map(({ run }) => run.action)).toEqual(['create', 'reboot']);
  const { entries } = (await daemon.request('GET', '/v1/audit?caller=staging')).body;
  expect(entries.map(({ detail }) => detail)).toContain('DELETE /v1/machines/theirs');
}

async function createAndListen({ site, daemon, token, request }) {
  const streams = [
    await subscribe(daemon, '', { token }),
    await subscribe(daemon, '', { token, path: '/events' }),
    await subscribeByWebSocket(daemon, '?from=start', { token }),
  ];
  const start = (body) => request('POST', '/v1/runs?wait', body);
  const salt = (fun, kwarg) => request('POST', '/run', { client: 'runner', fun, kwarg });
  const web = { 'web-small': ['new'] };

  const refusals = [
    [403, { map: web }],
    [403, { map: web, map_id: 'prod' }],
    [403, { map: { node: ['new'] }, map_id: 'stage-b' }],
    [403, { profile: 'node', names: ['new'], map_id: 'stage-b' }],
    [403, { provider: 'gce', names: ['new'], map_id: 'stage-b' }],
    [403, { map_name: 'ours', hard: true }],
    [403, { map_name: 'ours', map_id: 'prod' }],
    [404, { map_name: 'their', map_id: 'stage-b' }],
    [404, { map_name: 'theirs.yml', map_id: 'stage-b' }],
    [422, { map: { 'web-heirs': ['new'] }, map_id: 'stage-b' }],
    [422, { map: { 'web-small': { new: { extends: 'node' } } }, map_id: 'stage-b' }],
    [422, { map: { 'web-small': { new: { provider: 'gce' } } }, map_id: 'stage-b' }],
    [
      422,
      { map: { 'web-small': { new: { labels: { 'cloudctl-map': 'prod' } } } }, map_id: 'stage-b' },
    ],
  ];
  for (const [expected, body] of refusals) {
    const { status, text } = await start(body);
    expect([status, /theirs(?!\.yml\\")/.test(text)], text).toEqual([expected, false]);
  }
  for (const source of [{ map: web, map_id: 'stage-b' }, { map_name: 'ours' }]) {
    const { status, text } = await start({ ...source, prune: true, dry_run: true, review: true });
    expect([status, text.includes('theirs')], text).toEqual([200, false]);
  }
  expect((await salt('cloud.list_images', { provider: 'gce' })).status).toBe(403);
  const stop = await salt('cloud.action', { func: 'stop', instance: 'theirs' });
  expect(stop.body.return).toMatchObject([{ 'Not Found': ['theirs'] }]);
  const attach = { func: 'attach_disk', instance: 'ours', disk_name: 'theirs' };
  expect((await salt('cloud.action', attach)).status).toBe(403);
  expect((await salt('cloud.action', { func: 'list_nodes', provider: 'gce' })).status).toBe(403);
  expect(site.instances()).toEqual(['ours', 'theirs', 'theirs-unmarked']);

  await daemon.request('POST', '/v1/reconcile/theirs/pause');
  await daemon.request('POST', '/v1/machines/theirs/stop');
  const made = await salt('cloud.profile', {
    prof: 'web-small',
    instances: 'new',
    map_id: 'stage-b',
  });
  expect(made.status, made.text).toBe(200);
  await request('POST', '/v1/reconcile/ours/pause');
  expect((await request('POST', '/v1/machines/new/stop')).status).toBe(200);
  for (const { events } of streams) {
    await eventually(() => expect(events.at(-1)?.tag).toBe('salt/cloud/new/stopped'));
    const text = JSON.stringify(events);
    expect(text).not.toMatch(/theirs|_maps/);
    expect(text).toMatch(/\/started.*new\/created.*\/finished.*reconcile\/ours\/paused/);
  }
}

/** A token that expires is refused with the reason, and its stream ends. */
async function outliveToken({ site, daemon }) {
  const flags = ['--role', 'read', '--maps', 'stage-*,qa', '--profiles', 'web-*', '--expires'];
  const lasting = (await site.run(['token', 'create', 'ci', ...flags, '30d'])).stdout.trim();
  const { token: shown } = (await daemon.request('GET', '/v1/daemon', { token: lasting })).body;
  expect(shown).toMatchObject({ maps: ['stage-*', 'qa'], profiles: ['web-*'] });
  expect(Math.round((Date.parse(shown.expires_at) - Date.now()) / 86_400_000)).toBe(30);

  const expiresAt = new Date(Date.now() + 2000).toISOString();
  const token = await makeToken(site, 'brief', 'read', { expiresAt });
  const { ended } = await subscribe(daemon, '', { token });
  await ended;
  const { status, body } = await daemon.request('GET', '/v1/runs', { token });
  expect([status, body.detail]).toEqual([401, `The token "brief" expired at ${expiresAt}.`]);
}

// A daemon's start costs more than its requests, so each store has one for all of its checks.
test('a scoped token sees, changes and hears only its own, on every route', async () => {
  const teams = await openTeams('local');
  await walkEveryRoute(teams);
  await createAndListen(teams);
});

test('it creates and hears only its own on Redis too, and a token expires', async () => {
  const teams = await openTeams('redis');
  await Promise.all([createAndListen(teams), outliveToken(teams)]);
});
