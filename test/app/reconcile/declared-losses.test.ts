import { expect, test, vi } from 'vitest';
import { describeMaps } from '../../../src/app/reconcile/control.ts';
import { sweepDeclared } from '../../../src/app/reconcile/declared/records.ts';
import { loadConfiguration } from '../../../src/config/load.ts';
import { dialects } from '../../../src/drivers/builtin.ts';
import { createMemoryWorld } from '../../support/memory-backend.ts';
import { ORIGINS } from '../../simulation/proxmox/scenario.ts';
import { ON_PROXMOX, PRUNING, TEARDOWN, WEB, withSource } from './declared-site.ts';
import { passes } from './support.ts';

const DAY_MS = 24 * 3600_000;

async function reload({ world, write, first: { engine } }, files) {
  write(files);
  const { directory } = world.configuration;
  world.configuration = loadConfiguration({ directory, env: {}, cwd: directory, dialects });
  await engine.reconfigure(world.configuration, engine.setup.options.drivers);
}

test("a prune and a teardown spare, and name, another store's machines of the same id", () =>
  withSource(async (site) => {
    const staging = site.startReplica(createMemoryWorld());
    const stage = async (...args) => {
      staging.maps.declare(site.source.put(WEB, ...args));
      await passes(3);
      return staging.maps.statusOf(WEB);
    };
    await stage(['s1', 's2', 'reused'], PRUNING);
    await stage(['s1', 's2'], PRUNING);
    site.declare(WEB, ['p1', 'reused']);
    await passes();

    // To have listed a machine by mistake does not make it the map's own.
    await stage(['s1', 's2', 'p1'], PRUNING);
    const detail = expect.stringContaining('Not destroyed: p1');
    expect(await stage(['s1'], PRUNING)).toMatchObject({
      phase: 'ready',
      diagnostics: [{ severity: 'warning', detail }],
    });
    expect(site.names()).toEqual(['p1', 'reused', 's1']);
    expect(await describeMaps(staging.backend, site.world.configuration)).toMatchObject([
      { state: 'ok', spared: ['p1', 'reused'] },
    ]);

    expect(await stage(['s1'], TEARDOWN)).toMatchObject({ phase: 'destroyed', message: detail });
    expect(site.names()).toEqual(['p1', 'reused']);
    expect(site.callsOf('instances.delete')).toHaveLength(3);
  }));

test('a machine that was adopted is pruned like one that was made', () =>
  withSource(async (site) => {
    await site.create(['a', 'b']);
    const { engine: other } = site.startReplica(createMemoryWorld());
    const plan = await other.planner().adopt(site.select(['a', 'b'], [], 'shop_web'));
    await other.runToEnd((await other.submit(plan, { requestedBy: 'ann', subject: 'map' })).id);
    const selection = site.select(['a'], [], 'shop_web');
    const { actions } = await other.planner().create(selection, { prune: true, isDeclared: true });
    expect(actions.map(({ kind }) => kind)).toEqual(['keep', 'destroy']);
  }));

test('with a lost store, a teardown waits for a node that is offline, and for a map that can be read', () =>
  withSource(async (site) => {
    const kind = { extends: 'node', ...ORIGINS.fullClone, location: 'pve2' };
    await reload(site, { 'profiles/kind.yml': JSON.stringify({ kind }) });
    const sound = { map: { kind: ['a'] }, profiles: ['kind'] };
    site.declare(WEB, [], sound);
    await passes(6);
    expect(site.statusOf().phase).toBe('ready');
    await site.first.stop();

    const { maps, engine } = site.startReplica(createMemoryWorld());
    const tearDown = async (more) => {
      maps.declare(site.source.put(WEB, [], { ...sound, ...TEARDOWN, ...more }));
      await passes(6);
      return maps.statusOf(WEB);
    };
    const waits = (text) => ({ phase: 'destroying', message: expect.stringContaining(text) });
    expect(await tearDown({ map: 'kind: [' })).toMatchObject(waits('it may list a.'));
    site.cloud.configure({ offlineNodes: ['pve2'] });
    expect(await tearDown()).toMatchObject(waits('cannot tell the state of a.'));
    site.cloud.configure({ offlineNodes: [] });
    expect(await tearDown()).toMatchObject({ phase: 'destroyed', message: undefined });
    expect((await engine.planner().destroy({ names: ['a'] })).unmatched).toEqual(['a']);
  }, ON_PROXMOX));

test('a broken held map keeps from a prune only what it names, and stays unknown', () =>
  withSource(async (site) => {
    site.declare(WEB, ['a', 'b', 'moved', 'c'], PRUNING);
    await passes();
    const files = { cloud: 'reconcile: {secret: }', 'maps/secret.yml': 'node: [moved, ' };
    await reload(site, files);
    site.declare(WEB, ['a'], { settings: { ...PRUNING.settings, maxDestroy: 1 } });
    await passes(2);
    expect(site.statusOf().message).toContain('"maxDestroy" allows 1');
    site.declare(WEB, ['a'], PRUNING);
    await passes(3);
    expect([site.statusOf().phase, site.names()]).toEqual(['ready', ['a', 'moved']]);
    const told = [site.statusOf(), await site.shown({ maps: ['shop_*'] })];
    expect(JSON.stringify(told)).not.toContain('secret');
  }));

test('a map that no daemon has kept for 30 days is forgotten, and its machines stay', () =>
  withSource(async (site) => {
    site.declare(WEB, ['a'], PRUNING);
    await passes();
    await site.first.stop();
    const sweepAfter = async (days) => {
      const now = Date.now();
      vi.setSystemTime(now + days * DAY_MS);
      await sweepDeclared(site.backend);
      vi.setSystemTime(now);
    };
    await sweepAfter(29);
    expect(await site.shown()).toMatchObject([{ name: WEB, state: 'unattended' }]);
    await sweepAfter(31);
    expect([await site.stored(), site.names()]).toEqual([[], ['a']]);
  }));
