import { describe, expect, test } from 'vitest';
import { Fleet } from '../../../src/app/fleet/fleet.ts';
import { switchReconciling, warnOfReturns } from '../../../src/app/reconcile/control.ts';
import { listRuns } from '../../../src/app/runs/history.ts';
import { loadConfiguration } from '../../../src/config/load.ts';
import { dialects } from '../../../src/drivers/builtin.ts';
import { onEc2 } from '../../drivers/ec2/support.ts';
import { ZONE } from '../../engine/support.ts';
import { sleep } from '../../simulation/clock.ts';
import { startProcess } from '../../simulation/process.ts';
import { ORIGINS } from '../../simulation/proxmox/scenario.ts';
import { ON_PROXMOX, PRUNING, TEARDOWN, WEB, withSource } from './declared-site.ts';
import { passes } from './support.ts';

test('a declared map is made, repaired and shown, and is read once and then quiet', () =>
  withSource(async (site) => {
    const { first, backend, engine } = site;
    const phases = [];
    first.maps.onStatus((name) => phases.push(site.statusOf(name)?.phase));
    site.declare(WEB, ['a', 'b']);
    await passes(5);
    expect(phases).toEqual(['progressing', 'ready']);
    expect(first.reads).toHaveLength(1);
    const up = { state: 'running', isReady: true, privateIps: [expect.any(String)] };
    expect(site.statusOf()).toMatchObject({ generation: 1, machines: [{ name: 'a', ...up }, up] });
    expect(await listRuns(backend)).toMatchObject([{ requestedBy: `resource:${WEB}` }]);
    expect(await site.shown({ maps: ['shop_*'] })).toMatchObject([{ name: WEB, state: 'ok' }]);
    expect(await site.shown({ maps: ['blog_*'] })).toEqual([]);

    const plan = await engine.planner().destroy({ names: ['a'] });
    expect(await warnOfReturns(backend.store, engine.configuration, plan)).toEqual([
      expect.stringContaining('shop/web is reconciled, so a daemon will create a again.'),
    ]);
    site.source.isAway = true;
    await site.vanish('a');
    await passes(2);
    expect(site.names()).toEqual(['a', 'b']);

    site.declare(WEB, ['a', 'b', 'c'], { isSuspended: true });
    expect(site.statusOf()).toBeUndefined();
    await site.vanish('b');
    await passes(2);
    expect(site.statusOf()).toMatchObject({ generation: 2, phase: 'suspended' });
    expect(await site.shown()).toMatchObject([{ state: 'suspended', next_check_at: null }]);
    expect((await new Fleet(engine).describe()).machines).toMatchObject([
      { name: 'a', state: 'running' },
      { name: 'b', state: 'missing', map_id: 'shop_web' },
    ]);
  }));

test.each([
  ['a hook', { map: { node: { a: { before_stop: [{ run: 'true' }] } } } }, /before_stop/],
  ['a profile of others', { profiles: ['web*'] }, /covers only profiles/],
  ['an id of its own choice', { map: '# cloudctl-map: prod\nnode: [a]' }, /cannot be chosen/],
  ['a bad setting', { settings: { interval: -1 } }, /must be above 0/],
])('a map with %s is invalid, and makes nothing', (_, more, detail) =>
  withSource(async (site) => {
    site.declare(WEB, ['a'], more);
    await passes();
    const diagnostics = [{ severity: 'error', detail: expect.stringMatching(detail) }];
    expect(site.statusOf()).toMatchObject({ phase: 'invalid', diagnostics });
    expect(site.names()).toEqual([]);
    expect(site.first.passes.length).toBeLessThan(4);
  }),
);

test("one group's hostile or broken maps neither see nor hold up another's machines", () =>
  withSource(async (site) => {
    site.declare(WEB, ['a', 'b', 'c'], PRUNING);
    await passes();
    await site.power('c', 'stop');
    site.declare('evil/thief', ['a', 'b', 'c'], { settings: { interval: 0.001, replace: true } });
    site.declare('evil/broken', [], { map: 'node: [' });
    await passes();
    const unseen = { state: 'unknown', privateIps: [], failure: expect.stringMatching(/held by/) };
    expect(site.statusOf('evil/thief')).toMatchObject({ machines: [unseen, unseen, unseen] });
    expect(site.first.passes.filter((name) => name === 'evil/thief').length).toBeLessThan(8);
    expect(await site.shown({ maps: ['evil_thief'] })).toMatchObject([{ stopped: [] }]);
    expect(site.statusOf()).toMatchObject({
      phase: 'failing',
      message: expect.stringMatching(/c: It was stopped/),
    });

    site.declare('evil/thief', ['a', 'b', 'c'], TEARDOWN);
    site.declare(WEB, ['a', 'b'], PRUNING);
    await passes(3);
    expect(site.statusOf('evil/thief').phase).toBe('destroyed');
    expect(site.statusOf().phase).toBe('ready');
    expect(site.names()).toEqual(['a', 'b']);
  }));

test('a hard map, and a prune under the same id, spare what a declared map has', () =>
  withSource(async (site) => {
    await site.create(['stray']);
    site.declare(WEB, ['a', 'b']);
    site.declare('evil/shield', ['stray']);
    await passes();
    const { engine } = startProcess(site.world);
    const destroysOf = async (selection, options) => {
      const { actions, warnings } = await engine.planner().create(selection, options);
      expect(warnings.join()).toContain('It belongs to the declared map shop/web.');
      return actions.filter(({ kind }) => kind === 'destroy').map(({ target }) => target.name);
    };
    expect(await destroysOf(site.select(['own']), { hard: true })).toEqual(['stray']);
    expect(await destroysOf(site.select(['a'], [], 'shop_web'), { prune: true })).toEqual([]);
  }));

test('a withdrawn map leaves its machines and no record but a pause, and finds them again', () =>
  withSource(async (site) => {
    site.declare(WEB, ['a']);
    await passes();
    site.withdraw(WEB);
    await sleep(2000);
    expect(await site.stored()).toEqual([]);
    site.declare(WEB, ['a']);
    await passes();
    expect(site.statusOf().phase).toBe('ready');
    expect(site.callsOf('instances.insert')).toHaveLength(1);

    await switchReconciling(site.engine, WEB, 'pause', 'admin');
    await site.first.stop();
    const { maps } = site.startReplica();
    await maps.forgetMissing(({ group }) => group === 'blog');
    expect(await site.shown()).toHaveLength(1);
    await maps.forgetMissing(({ group }) => group === 'shop');
    expect(await site.shown()).toEqual([]);
    site.source.maps.clear();
    maps.declare(site.source.put(WEB, ['a']));
    await passes();
    expect(maps.statusOf(WEB).phase).toBe('paused');
    await switchReconciling(site.engine, WEB, 'resume', 'admin');
    await sleep(2000);
    expect(maps.statusOf(WEB).phase).toBe('ready');
  }));

test('a replica that has missed the news neither prunes nor creates, and gives way', () =>
  withSource(async (site) => {
    const { source, first } = site;
    site.declare(WEB, ['a'], PRUNING);
    await passes();
    const { maps } = site.startReplica();
    maps.declare(source.maps.get(WEB));
    await passes();
    expect(maps.statusOf(WEB)).toBeUndefined();

    maps.declare(source.put(WEB, ['a', 'b'], PRUNING));
    await passes(4);
    expect(site.names()).toEqual(['a', 'b']);
    expect([first.maps.statusOf(WEB), maps.statusOf(WEB).phase]).toEqual([undefined, 'ready']);

    maps.declare(source.put(WEB, ['a', 'b'], TEARDOWN));
    await passes();
    expect(maps.statusOf(WEB).phase).toBe('destroyed');
    source.maps.clear();
    maps.withdraw(WEB);
    await passes(2);
    source.isAway = true;
    await passes(2);
    expect(site.callsOf('instances.insert')).toHaveLength(2);
    expect([site.names(), await site.stored()]).toEqual([[], []]);
  }));

test('a replica whose source has fallen silent gives way without waiting for an answer', () =>
  withSource(async (site) => {
    const { source } = site;
    let isSilent = false;
    const confirm = () => sleep(isSilent ? 300_000 : 0).then(() => !isSilent);
    site.declare(WEB, ['a'], { confirm });
    await passes();
    isSilent = true;
    const { maps } = site.startReplica();
    maps.declare(source.put(WEB, ['a', 'b']));
    await passes(2);
    expect(site.names()).toEqual(['a', 'b']);
  }));

test('a map is ready once another process has finished the run of one that died', () =>
  withSource(async (site) => {
    site.declare(WEB, ['a'], { settings: { interval: 86_400 } });
    await site.next('instances.insert');
    site.first.life.kill();
    const { maps } = site.startReplica();
    maps.declare(site.source.maps.get(WEB));
    await passes();
    expect(maps.statusOf(WEB).phase).toBe('progressing');
    await site.takeOver();
    await sleep(2000);
    expect(maps.statusOf(WEB).phase).toBe('ready');
  }));

describe('a teardown', () => {
  test('takes all that it has made, whatever the map says, and waits for protection and the cloud', () =>
    withSource(async (site) => {
      const { cloud } = site;
      await site.create(['other']);
      site.declare(WEB, ['a', 'b', 'dropped']);
      await passes();
      await site.power('a', 'stop');
      const protect = (isOn) =>
        cloud.handle({
          method: 'POST',
          url: `/compute/v1/projects/demo/zones/${ZONE}/instances/b/setDeletionProtection?deletionProtection=${isOn}`,
          headers: { authorization: 'Bearer emulator' },
        });
      await protect(true);
      site.declare(WEB, [], { ...TEARDOWN, isSuspended: true });
      await passes();
      expect(site.names()).toHaveLength(4);

      site.declare(WEB, [], { ...TEARDOWN, map: 'node: [' });
      await passes();
      expect(site.names()).toEqual(['b', 'other']);
      expect(site.statusOf()).toMatchObject({
        phase: 'destroy-blocked',
        machines: [{ name: 'b' }],
      });

      await protect(false);
      cloud.configure({ unreachableZones: [ZONE] });
      await passes(2);
      expect(site.statusOf().phase).toBe('destroying');
      cloud.configure({ unreachableZones: [] });
      await passes(5);
      expect([site.statusOf().phase, site.names()]).toEqual(['destroyed', ['other']]);
    }));

  test.each([
    ['EC2', onEc2(), {}],
    ['Proxmox', ON_PROXMOX, { ...ORIGINS.fullClone, location: 'pve1' }],
  ])('leaves only the machines of others on %s', (_, platform, keys) =>
    withSource(async (site) => {
      site.write({ 'profiles/kind.yml': JSON.stringify({ kind: { extends: 'node', ...keys } }) });
      const { directory } = site.world.configuration;
      const configuration = loadConfiguration({ directory, env: {}, cwd: directory, dialects });
      const { engine } = site.first;
      await engine.reconfigure(configuration, engine.setup.options.drivers);
      const ofKind = (names) => ({ map: { kind: names }, profiles: ['kind'] });
      site.declare(WEB, [], ofKind(['a', 'b']));
      site.declare('blog/web', [], ofKind(['c']));
      await passes(6);
      expect(site.statusOf().phase).toBe('ready');
      site.declare(WEB, [], { ...ofKind(['c']), ...TEARDOWN });
      await passes(10);
      expect(site.statusOf().phase).toBe('destroyed');
      const { machines } = await new Fleet(engine).describe();
      const left = machines.filter(({ managed, state }) => managed && state !== 'terminated');
      expect(left.map(({ name }) => name)).toEqual(['c']);
    }, platform),
  );

  test.each(['instances.insert', 'instances.delete'])('ends after a kill at %s', (method) =>
    withSource(async (site) => {
      site.declare(WEB, ['a', 'b', 'c']);
      if (method === 'instances.delete') await passes().then(() => site.declare(WEB, [], TEARDOWN));
      await site.next(method);
      site.first.life.kill();
      const { maps } = site.startReplica();
      const leftWhenDone = [];
      maps.onStatus(() => {
        if (maps.statusOf(WEB).phase === 'destroyed') leftWhenDone.push(site.names());
      });
      maps.declare(site.source.put(WEB, [], { ...TEARDOWN, settings: { interval: 86_400 } }));
      await site.takeOver();
      await passes(8);
      expect([leftWhenDone, site.names()]).toEqual([[[]], []]);
    }),
  );
});
