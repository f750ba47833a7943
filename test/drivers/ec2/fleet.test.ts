/** What the engine builds on drift and the way back, on EC2: rolls, prunes, moves and the reconciler. */
import { expect, test } from 'vitest';
import { passes } from '../../app/reconcile/support.ts';
import { LAGGING, withDb } from './drifting.ts';
import { sleep, withFleet, ZONE } from './support.ts';

const NEW = { image: 'debian-13-*' };
const namesIn = (cloud) =>
  cloud
    .snapshot()
    .instances.map(({ name }) => name)
    .toSorted();

test('a roll under lag takes one machine down at a time, and prunes last', () => {
  const all = (names, keys) =>
    Object.fromEntries(names.map((name) => [name, { ready: { tcp: 80 }, ...keys }]));
  return withFleet(
    all(['a', 'b', 'c']),
    async ({ apply, cloud, stateOf, writeMap }) => {
      await apply();
      writeMap(all(['a', 'b'], NEW));
      const fewestUp = new Set();
      const count = () =>
        fewestUp.add(['a', 'b', 'c'].filter((one) => stateOf(one) === 'running').length);
      const watch = setInterval(count, 500);
      const run = await apply({ replace: true, prune: true, batch: 1 });
      clearInterval(watch);
      expect(run.status).toBe('succeeded');
      expect(Math.min(...fewestUp)).toBe(2);
      expect(namesIn(cloud)).toEqual(['a', 'b']);
    },
    LAGGING,
  );
});

test('a private address passes to a renamed machine, or back to the old one if that cannot be made', () => {
  const keys = { availability_zone: ZONE, internal_ip: '127.31.0.99' };
  return withDb(keys, async ({ apply, before, cloud, look, writeMap }) => {
    writeMap({ db: keys, other: {} });
    await apply();
    const db = () => look().machines.find(({ name }) => name === 'db');

    writeMap({ pg: { ...keys, size: 'm5.large' }, other: {} });
    cloud.configure({ outOfStock: [`${ZONE}/m5.large`] });
    expect((await apply({ prune: true })).status).toBe('failed');
    expect([db(), look().loose]).toEqual([before.machines[0], []]);

    cloud.configure({ outOfStock: [] });
    expect((await apply({ prune: true })).status).toBe('succeeded');
    expect([namesIn(cloud), look().loose]).toEqual([['other', 'pg'], []]);
  });
});

test('a daemon corrects drift, makes a lost machine again, and waits for an interrupted one', () => {
  const machines = {
    web: { tag: { role: 'web' } },
    lost: {},
    spot: { spot_config: { type: 'persistent' } },
  };
  return withFleet(
    machines,
    async ({ act, instance, preempt, startDaemon, status, count, stateOf }) => {
      startDaemon();
      await passes(2);
      await sleep(6000);
      act('CreateTags', { ResourceId: [instance('web').id], Tag: [{ Key: 'role', Value: 'x' }] });
      act('TerminateInstances', { InstanceId: [instance('lost').id] });
      preempt('spot');
      await passes(3);
      expect([instance('web').tags.role, stateOf('lost')]).toEqual(['web', 'running']);
      expect((await status()).error).toMatch(/EC2 starts it again by itself/);
      expect(count('RunInstances')).toBe(4);
    },
    { reconcile: { update: true }, provider: { read_lag: 5 } },
  );
});
