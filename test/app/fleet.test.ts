import { expect, test, vi } from 'vitest';
import { Fleet } from '../../src/app/fleet/fleet.ts';
import { ZONE } from '../engine/support.ts';
import { sleep } from '../simulation/clock.ts';
import { passes, withFleet, withMap } from './reconcile/support.ts';

const OTHER_ZONE = 'europe-west4-b';

function openFleet({ engine }) {
  const fleet = new Fleet(engine);
  async function states(options) {
    const { machines } = await fleet.describe(options);
    const shown = machines.map(({ name, state, stale, work, failure }) => [
      name,
      [state, stale && 'stale', work?.action, failure && 'failed'].filter(Boolean).join(' '),
    ]);
    return Object.fromEntries(shown);
  }
  return { fleet, states };
}

test('what a partial listing lacks is stale, unless a run has destroyed it', () =>
  withFleet({ a: {}, b: { location: OTHER_ZONE }, c: {} }, {}, async (site, daemon) => {
    const { engine, cloud } = site;
    await daemon.stop();
    site.configure(undefined);
    const { states } = openFleet(daemon);
    await states();
    await site.power('a', 'stop');
    const plan = await engine.planner().destroy({ names: ['c'] });
    await engine.runToEnd((await engine.submit(plan, { requestedBy: 'test', subject: '' })).id);

    cloud.configure({ unreachableZones: [ZONE] });
    await sleep(10);
    expect(await states({ refresh: true })).toEqual({ a: 'stopped stale', b: 'running' });
    expect(await openFleet(daemon).states()).toEqual({ a: 'stopped stale', b: 'running' });
    expect(await states({ scope: { maps: ['other'] } })).toEqual({});
  }));

test('a cloud that hangs is reported within seconds, and is listed again unasked', () =>
  withFleet({ a: {} }, {}, async (site, daemon) => {
    await daemon.stop();
    const { fleet, states } = openFleet(site);
    await states();
    await sleep(10);
    site.cloud.configure({ faultRates: { hang: 1 } });
    const asked = Date.now();
    expect(await fleet.describe({ refresh: true })).toMatchObject({
      machines: [{ stale: { reason: expect.stringContaining('has not answered') } }],
      is_listing: true,
    });
    expect(Date.now() - asked).toBeLessThan(5000);

    site.cloud.configure({ faultRates: { hang: 0 } });
    for (let second = 0; second < 40; second++) await sleep(1000).then(() => states());
    expect(await states()).toEqual({ a: 'running' });
  }));

test('a repair is followed without a listing, and one that fails says why', () =>
  withFleet({ a: {} }, {}, async (site) => {
    const { states } = openFleet(site);
    const seen = new Set([(await states()).a]);
    site.cloud.configure({ faults: [{ method: 'instances.insert', status: 403 }] });
    await site.vanish('a');
    for (let step = 0; step < 200; step++) seen.add((await sleep(300).then(() => states())).a);
    expect([...seen]).toEqual(expect.arrayContaining(['missing create', 'unknown failed']));
    expect(await states()).toEqual({ a: 'running' });
  }));

test('a listing counts even after the clock has been set back', () =>
  withFleet({ a: {} }, {}, async (site, daemon) => {
    await daemon.stop();
    const { states } = openFleet(site);
    const { now } = Date;
    const ahead = vi.spyOn(Date, 'now').mockImplementation(() => now() + 600_000);
    await states();
    ahead.mockRestore();
    await site.vanish('a');
    expect(await states({ refresh: true })).toEqual({ a: 'missing' });
  }));

test('a failed stop is told until the next action', () =>
  withMap({ a: {} }, {}, async (site) => {
    site.startDaemon();
    await passes();
    const { states } = openFleet(site);
    site.cloud.configure({ faults: [{ method: 'instances.stop', status: 403 }] });
    await site.power('a', 'stop');
    expect(await states()).toEqual({ a: 'running failed' });

    const stopping = site.power('a', 'stop');
    await site.next('instances.stop');
    expect(await states()).toEqual({ a: 'running stop' });
    await stopping;
    expect(await states()).toEqual({ a: 'stopped' });
  }));
