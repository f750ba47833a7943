/** The rules of a scope, as any front end gets them: with no token and no HTTP. */
import { describe, expect, test } from 'vitest';
import { readAudit } from '../../src/app/audit/read.ts';
import { describeAddresses, findOne, locateMachines } from '../../src/app/machines/locate.ts';
import { switchPowerOf } from '../../src/app/machines/power.ts';
import { describeRuns } from '../../src/app/runs/history.ts';
import { planRetry } from '../../src/app/runs/lifecycle.ts';
import { Runtime } from '../../src/app/runtime.ts';
import { forgetSpentNames } from '../../src/app/scope/names.ts';
import { createProxmoxCluster } from '../../src/emulator/proxmox/cluster.ts';
import { nameOwners } from '../../src/store/records/owners.ts';
import { trimHistory } from '../../src/store/records/retention.ts';
import { onEc2 } from '../drivers/ec2/support.ts';
import { inStory, ZONE } from '../engine/support.ts';
import { sleep } from '../simulation/clock.ts';
import { startProcess } from '../simulation/process.ts';
import { proxmox } from '../simulation/proxmox/platform.ts';
import { ORIGINS } from '../simulation/proxmox/scenario.ts';
import { createMemoryWorld } from '../support/memory-backend.ts';
import { passes, withMap } from './reconcile/support.ts';

const STAGE = { maps: ['stage-*'], profiles: ['no*'] };
const REGION = 'europe-west4';
const TAKEN = expect.stringMatching(/name is held by something outside the scope/);
const OUTSIDE = expect.stringMatching(/address \S+ is outside the scope/);

const BY_CI = { requestedBy: 'ci', subject: 'posted map', isDetached: true };
const KEEPS_DISK = { ex_disk_auto_delete: false };

const outcomesOf = ({ machines }) => machines.map((one) => one.failure?.message ?? one.status);

/** `stage` works under the scope with posted maps, and `prod` under none. */
const withTeams = (story, platform) =>
  inStory((site) => {
    const select = (machines, id, names) => {
      const selection = site.select(machines, names, id);
      return { ...selection, specs: selection.specs.map((spec) => ({ ...spec, isPosted: true })) };
    };
    const teamOf = (scope, id) => ({
      create: (machines, { names, fate, ...options } = {}) =>
        site.command(
          (engine) => engine.planner(scope).create(select(machines, id, names), options),
          fate,
        ),
      destroy: (names) => site.command((engine) => engine.planner(scope).destroy({ names })),
      tearDown: (machines, options) =>
        site.command((engine) => engine.planner(scope).destroy(select(machines, id), options)),
      adopt: (machines, fromMap) =>
        site.command((engine) => engine.planner(scope).adopt(select(machines, id), { fromMap })),
      runtime: () => new Runtime(startProcess(site.world).engine, scope),
      async sees() {
        const { machines } = await locateMachines(this.runtime().openClouds(), {});
        return machines.map(({ machine }) => machine.name);
      },
    });
    const [stage, prod] = [teamOf(STAGE, 'stage-a'), teamOf(undefined, 'prod')];
    return story({ ...site, select, stage, prod });
  }, platform);

const ON_PROXMOX = {
  platform: proxmox,
  files: proxmox.files,
  createCloud: () => createProxmoxCluster({ timings: { requestMs: 20, createMs: 1000 } }),
};

describe.each([
  ['GCE', undefined, {}],
  ['EC2', onEc2(), {}],
  ['Proxmox', ON_PROXMOX, { ...ORIGINS.fullClone, location: 'pve1' }],
])('on %s', (_, platform, keys) => {
  test("a scope has its own machines, and no way to a stranger's", () =>
    withTeams(async ({ stage, prod }) => {
      await prod.create({ db: keys });
      expect(outcomesOf(await stage.create({ web: keys, db: keys }))).toEqual(['created', TAKEN]);
      const { entries } = await readAudit(
        stage.runtime(),
        { machine: 'db' },
        { name: 'test', scope: STAGE },
      );
      expect(entries).toMatchObject([{ kind: 'refusal', operation: 'create', detail: 'db' }]);
      expect(await stage.sees()).toEqual(['web']);

      expect(outcomesOf(await stage.tearDown({ db: keys }))).toEqual([TAKEN]);
      expect(outcomesOf(await stage.adopt({ db: keys }, 'prod'))).toEqual([TAKEN]);
      await expect(stage.destroy(['db'])).rejects.toMatchObject({ blame: 'missing' });
      expect(outcomesOf(await stage.destroy(['db', 'web']))).toEqual(['destroyed']);
      expect(await prod.sees()).toEqual(['db']);
    }, platform));
});

test.each([
  ['GCE', undefined, { volumes: [{ name: 'data', size: 10 }], ex_disk_auto_delete: false }],
  ['EC2', onEc2(), { volumes: [{ device: '/dev/sdf', size: 10 }], del_all_vols_on_destroy: false }],
])('a kept disk on %s stays with the map that had it last', (_, platform, keeps) =>
  withTeams(async ({ stage, prod, world, command, select }) => {
    await stage.create({ own: keeps, given: keeps });
    await prod.create({ db: keeps });
    await prod.adopt({ given: keeps }, 'stage-a');
    await prod.destroy(['db', 'given', 'own']);

    // Even a machine without disks would make the name the scope's, and the disks with it.
    const run = await stage.create({ db: {}, given: keeps, own: keeps });
    expect(outcomesOf(run)).toEqual([TAKEN, TAKEN, 'created']);
    expect(run.machines[2].stakes.keeps).toContainEqual(
      expect.objectContaining({ kind: 'volume', note: expect.stringContaining('reused') }),
    );

    // A lost store gives nobody anything, and an operator hands a name back by making its machine.
    await stage.destroy(['own']);
    world.store = createMemoryWorld();
    expect(outcomesOf(await stage.create({ db: keeps, own: keeps }))).toEqual([TAKEN, TAKEN]);
    await command((engine) => engine.planner().create(select({ own: keeps }, 'stage-a')));
    await stage.destroy(['own']);
    const again = await stage.create({ own: keeps });
    expect(again.machines[0].stakes.keeps).toEqual(run.machines[2].stakes.keeps);
  }, platform),
);

test("a disk's name that is taken tells nothing of the disk", () =>
  withTeams(async ({ stage, prod }) => {
    await prod.create({ db: { volumes: [{ name: 'main-data', size: 77 }] } });
    const run = await stage.create({ 'db-main': { volumes: [{ name: 'data', size: 10 }] } });
    expect(outcomesOf(run)).toEqual([
      expect.stringMatching(/^A disk named \S+ is already in \S+ and is another machine's/),
    ]);
  }));

test('a name is forgotten once nothing is left under it', () =>
  withTeams(async ({ stage, cloud }) => {
    await stage.create({ address: { external_ip: 'vip' }, disk: KEEPS_DISK, live: {}, spent: {} });
    await stage.destroy(['address', 'disk', 'spent']);
    const runtime = stage.runtime();
    const remembered = async () => {
      await forgetSpentNames(runtime);
      const keys = await nameOwners.keys(runtime.backend.store);
      return keys.map((key) => key.slice(key.lastIndexOf('/') + 1)).sort();
    };
    expect(await remembered()).toContain('spent');
    await trimHistory(runtime.backend, { historyRuns: 0 });
    cloud.configure({ unreachableZones: [ZONE] });
    expect(await remembered()).toContain('spent');
    cloud.configure({ unreachableZones: [] });
    expect(await remembered()).toEqual(['address', 'disk', 'live']);
  }));

test("a stranger's address can be neither seen, taken nor released", () =>
  withTeams(async ({ stage, prod, cloud, addresses }) => {
    cloud.seed({ addresses: [{ name: 'by-hand', region: REGION }] });
    await prod.create({
      gone: { external_ip: 'left', internal_ip: 'inner' },
      db: { external_ip: 'used' },
    });
    await stage.create({ old: { external_ip: 'ours' } });
    await prod.destroy(['gone', 'old']);
    const ipOf = (name) => cloud.snapshot().addresses.find((one) => one.name === name).address;

    const grabs = {
      a: { external_ip: 'left' },
      b: { external_ip: 'used' },
      c: { external_ip: ipOf('by-hand') },
      d: { internal_ip: ipOf('inner') },
    };
    const run = await stage.create({ ...grabs, web: { external_ip: 'ours' } });
    expect(outcomesOf(run)).toEqual([OUTSIDE, OUTSIDE, OUTSIDE, OUTSIDE, 'created']);
    await stage.tearDown(grabs, { releaseAddresses: true });
    expect(addresses().sort()).toEqual(['by-hand', 'inner', 'left', 'ours', 'used']);
    const listed = await describeAddresses(stage.runtime().openClouds());
    expect(listed.addresses).toMatchObject([{ name: 'ours', users: ['web'] }]);

    // Nobody reviews a retry, so even one by a caller with no scope takes nothing.
    const again = await stage.create({ e: grabs.a });
    const retry = await planRetry(prod.runtime(), again.id, () => {});
    expect(retry.plan.actions).toMatchObject([{ kind: 'blocked', reason: OUTSIDE }]);
  }));

test('a scope replaces its machines and moves their addresses, even one that was reserved by hand', () =>
  withTeams(async ({ stage, cloud, command, select }) => {
    cloud.seed({ addresses: [{ name: 'vip', region: REGION }] });
    const blue = { external_ip: 'vip' };
    await command((engine) => engine.planner().create(select({ blue }, 'stage-a')));

    const rebuilt = await stage.create(
      { blue: { ...blue, image: 'debian-11' } },
      { replace: true },
    );
    expect(rebuilt.machines).toMatchObject([{ status: 'created', replaced: true }]);
    const moved = await stage.create(
      { blue: { image: 'debian-11', external_ip: 'ephemeral' }, green: blue },
      { update: true },
    );
    expect(moved.status, outcomesOf(moved).join()).toBe('succeeded');
    expect(cloud.snapshot().addresses[0].users).toEqual([expect.stringMatching(/green$/)]);
  }));

test("a scope cannot overrule a stranger's run, nor read a stranger's facts", () =>
  withTeams(async ({ stage, prod, takeOver, instances, select, cloud }) => {
    await prod.create(
      { first: {}, second: { requires: ['first'] } },
      {
        fate: { killAt: 'instances.insert' },
      },
    );
    await expect(stage.destroy(['first', 'second'])).rejects.toThrow('No machine within the scope');
    expect(outcomesOf(await stage.tearDown({ second: {} }))).toEqual([TAKEN]);
    const plan = await stage
      .runtime()
      .engine.planner(STAGE)
      .create(select({ web: {} }, 'stage-a'));
    expect(plan.abandonedRuns).toEqual([]);
    // An outage hides whose the name is, and must not make it the scope's.
    cloud.configure({ unreachableZones: [ZONE] });
    expect((await stage.tearDown({ second: {} })).status).toBe('failed');
    cloud.configure({ unreachableZones: [] });
    await takeOver();
    expect(instances().sort()).toEqual(['first', 'second']);

    const spy = { metadata: { ip: '${cloudctl:first.private_ip}' } };
    const run = await stage.create({ first: {}, spy }, { names: ['spy'] });
    expect(outcomesOf(run)).toEqual([expect.stringContaining('first, which was not found')]);
  }));

describe('two teams that want one free name', () => {
  const PROD = { maps: ['prod'] };
  const wantsOf = (select) => ({
    create: (planner) => planner.create(select({ db: {} }, 'stage-a')),
    tearDown: (planner) => planner.destroy(select({ db: {} }, 'stage-a')),
  });

  test.each(['create', 'tearDown'])('the first to be stored has it, against a %s', (verb) =>
    withTeams(async ({ world, select, cloud }) => {
      const [first, second] = [startProcess(world).engine, startProcess(world).engine];
      const ofProd = await first.planner(PROD).create(select({ db: {} }, 'prod'));
      const ofStage = await wantsOf(select)[verb](second.planner(STAGE));
      const [won, lost] = await Promise.allSettled([
        first.submit(ofProd, BY_CI),
        sleep(1).then(() => second.submit(ofStage, BY_CI)),
      ]);
      expect(lost.reason).toMatchObject({
        blame: 'state',
        message: expect.stringMatching(/took db/),
      });
      expect(outcomesOf(await first.runToEnd(won.value.id))).toEqual(['created']);
      await expect(second.submit(ofStage, BY_CI)).rejects.toThrow('took db');
      expect(cloud.snapshot().instances).toMatchObject([{ labels: { 'cloudctl-map': 'prod' } }]);
    }),
  );

  test.each([
    ['a map without an id', undefined, {}],
    ['the reconciler', 'prod', { yieldsAfter: new Map() }],
  ])('a queued run of %s keeps it', (_, mapId, options) =>
    withTeams(async ({ world, select }) => {
      const { engine } = startProcess(world);
      const plan = await engine.planner().create(select({ db: {}, web: {} }, mapId));
      const { id } = await engine.submit(plan, { ...BY_CI, ...options });
      const rival = await wantsOf(select).create(engine.planner(STAGE));
      expect(rival.actions).toMatchObject([{ reason: TAKEN }]);
      await engine.submit(rival, BY_CI);
      expect(outcomesOf(await engine.runToEnd(id))).toEqual(['created', 'created']);
    }),
  );

  test('the reconciler leaves it to a team that came during its pass', () =>
    withTeams(async ({ world, select }) => {
      const { engine } = startProcess(world);
      const repair = await engine.planner().create(select({ db: {} }, 'prod'));
      const { id } = await engine.submit(
        await wantsOf(select).create(engine.planner(STAGE)),
        BY_CI,
      );
      await engine.submit(repair, { ...BY_CI, yieldsAfter: new Map() });
      expect(outcomesOf(await engine.runToEnd(id))).toEqual(['created']);
    }));
});

describe('what changes hands after the plan', () => {
  /** Stores the scope's run, lets something else happen, and has another process carry the run out. */
  async function racing({ world, takeOver }, plan, meanwhile) {
    const { engine, life } = startProcess(world);
    const planned = await plan(engine.planner(STAGE));
    await meanwhile();
    const { id } = await engine.submit(planned, BY_CI);
    life.kill();
    return outcomesOf((await takeOver()).find((run) => run.id === id));
  }

  test('a machine is neither destroyed nor stopped', () =>
    withTeams(async (site) => {
      const { stage, prod, cloud } = site;
      await stage.create({ web: {} });
      const runtime = stage.runtime();
      const located = await findOne(runtime.openClouds(), 'web', {});
      const destroy = (planner) => planner.destroy({ names: ['web'] });
      const adoptFromAnotherStore = async () => {
        const { store } = site.world;
        site.world.store = createMemoryWorld();
        await prod.adopt({ web: {} }, 'stage-a');
        site.world.store = store;
      };
      expect(await racing(site, destroy, adoptFromAnotherStore)).toEqual([TAKEN]);
      const { failure } = await switchPowerOf(runtime.backend, located, 'stop');
      expect([failure.message, cloud.snapshot().instances[0].status]).toEqual([TAKEN, 'RUNNING']);
    }));

  test('an address is not taken', () =>
    withTeams(async (site) => {
      const wanted = site.select({ web: { external_ip: 'vip' } }, 'stage-a');
      const reserve = () => site.cloud.seed({ addresses: [{ name: 'vip', region: REGION }] });
      expect(await racing(site, (planner) => planner.create(wanted), reserve)).toEqual([OUTSIDE]);
    }));

  test('a name is left to the run that has taken it since', () =>
    withTeams(async ({ world, select, prod, takeOver, cloud }) => {
      const { engine, life } = startProcess(world);
      const keeps = { db: KEEPS_DISK };
      const plan = await engine.planner(STAGE).create(select(keeps, 'stage-a'));
      await engine.submit(plan, BY_CI);
      life.kill();
      await prod.create(keeps);
      await prod.destroy(['db']);
      expect(outcomesOf((await takeOver()).at(-1))).toEqual([TAKEN]);
      expect(cloud.snapshot().instances).toEqual([]);
    }));
});

test('a run is shown only if all of its machines are within the scope', () =>
  withTeams(async ({ stage, prod }) => {
    const own = await stage.create({ a: {}, b: {} });
    await prod.create({ db: {} });
    const byOperator = await prod.destroy(['a']);
    await prod.destroy(['b', 'db']);
    const shown = await describeRuns(stage.runtime());
    expect(shown.map(({ id }) => id)).toEqual([byOperator.id, own.id]);
  }));

test('a reconciled map is held to the scope that its front end gives it', () =>
  withMap({ web: {}, db: {} }, {}, async ({ world, cloud, startDaemon, status, instances }) => {
    cloud.seed({ instances: [{ name: 'db', zone: ZONE }] });
    const [settings] = world.configuration.main.reconcile;
    settings.scope = { maps: ['fleet'], profiles: ['other'] };
    startDaemon();
    await passes(1);
    expect((await status()).error).toContain('profiles that match other, and "node" does not');
    expect(instances()).toEqual(['db']);

    settings.scope = { maps: ['fleet'] };
    await passes(2);
    expect(instances().sort()).toEqual(['db', 'web']);
    expect((await status()).error).toEqual(TAKEN);
  }));
