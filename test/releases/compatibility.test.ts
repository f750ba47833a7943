/** Holds this release to each one under recorded/. Never edit those files to get a pass. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { BACKENDS, parseLines } from '../support/cli.ts';
import { startDaemon } from '../support/daemon.ts';
import { openRehearsal } from './rehearsal.ts';
import { currentSurface } from './surface.ts';

const RECORDED = join(import.meta.dirname, 'recorded');

describe.each(readdirSync(RECORDED))('release %s', (version) => {
  const read = (name) => readFileSync(join(RECORDED, version, name), 'utf8');

  it('has lost no flag, key, route, field, event or export', async () => {
    const offered = new Set(await currentSurface());
    const released = read('surface.txt').trimEnd().split('\n');
    expect(released.filter((line) => !offered.has(line))).toEqual([]);
  });

  it('left a store that a backup moves to Redis', async () => {
    const saved = JSON.parse(read('store.json'));
    const site = await openRehearsal(saved.files);
    await site.restore(saved);
    await site.moveToRedis();
    const daemon = await startDaemon(site);
    const get = async (path) => (await daemon.request('GET', path, { token: saved.token })).body;

    expect(await get(`/v1/runs/${saved.finishedRun.id}`)).toMatchObject(saved.finishedRun);
    expect((await get('/v1/runs')).runs[0]).toMatchObject({ status: 'cancelled' });
    expect(await get('/v1/maps/site/plan')).toMatchObject({ has_changes: false, complete: true });
    const body = { map_name: 'killed' };
    const rerun = await daemon.request('POST', '/v1/runs?wait', { body });
    expect(rerun.body).toMatchObject({ status: 'succeeded' });
  });

  it.each(BACKENDS)('left a store that opens whole on %s', async (backend) => {
    const saved = JSON.parse(read('store.json'));
    const site = await openRehearsal(saved.files, backend);
    await site.restore(saved);
    const daemon = await startDaemon(site);
    const get = async (path) => (await daemon.request('GET', path, { token: saved.token })).body;

    expect(await get(`/v1/runs/${saved.finishedRun.id}`)).toMatchObject(saved.finishedRun);
    const events = parseLines((await site.succeed('events')).stdout);
    expect(events.slice(0, saved.events.length)).toMatchObject(saved.events);
    expect(await get('/v1/reconcile')).toMatchObject({ maps: [{ name: 'site', paused: true }] });

    const [killed] = (await get('/v1/runs')).runs;
    expect(await get(`/v1/runs/${killed.id}?wait`)).toMatchObject({
      status: 'succeeded',
      counts: { created: 3 },
    });

    const { machines } = await get('/v1/machines');
    expect(machines.map(({ name, map_id, state }) => `${name} ${map_id} ${state}`).sort()).toEqual([
      'db site running',
      'first killed running',
      'idle site stopped',
      'second killed running',
      'third killed running',
      'web site running',
    ]);
    // An upgrade must not find drift in what its predecessor made.
    for (const map of ['site', 'killed']) {
      expect(await get(`/v1/maps/${map}/plan`)).toMatchObject({
        has_changes: false,
        complete: true,
      });
    }
  });
});
