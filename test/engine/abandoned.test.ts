/** What a run may still do once its command has died, or a newer run of its map has come. */
import { expect, test } from 'vitest';
import { planReport } from '../../src/cli/render/plan-report.ts';
import { createProxmoxCluster } from '../../src/emulator/proxmox/cluster.ts';
import { Worker } from '../../src/engine/worker.ts';
import { showRun } from '../../src/app/runs/history.ts';
import { planView } from '../../src/app/api/plan.ts';
import { runSummaries } from '../../src/store/records/runs.ts';
import { sleep } from '../simulation/clock.ts';
import { startProcess } from '../simulation/process.ts';
import { proxmox } from '../simulation/proxmox/platform.ts';
import { ORIGINS } from '../simulation/proxmox/scenario.ts';
import { inStory } from './support.ts';

const MINUTE = 60_000;
const LARGER = { size: 'e2-small' };
const REBUILT = { image: 'debian-11' };
const GUEST = { ...ORIGINS.linkedClone, location: 'pve1' };
const ON_PROXMOX = {
  platform: proxmox,
  files: proxmox.files,
  createCloud: () => createProxmoxCluster({ timings: { requestMs: 20, taskMs: 500 } }),
};

const fleet = (names, settings = {}) =>
  Object.fromEntries([...names].map((name) => [name, settings]));
const statusesOf = ({ machines }) => machines.map(({ status }) => status);
const statesOf = ({ cloud }) => cloud.snapshot().instances.map(({ status }) => status);

function planOf(site, machines, options, { mapId = 'm', names } = {}) {
  const selection = site.select(machines, names);
  const specs = selection.specs.map((spec) => ({ ...spec, mapId }));
  return (engine) => engine.planner().create({ ...selection, mapId, specs }, options);
}
const apply = (site, machines, options, fate = {}) =>
  site.command(planOf(site, machines, options, fate), { parallel: false, ...fate });

/** Stores a run, and leaves its process to the caller. */
async function submit({ world }, plan, request = {}) {
  const process = startProcess(world);
  const asked = { requestedBy: 'test', subject: 'map', parallel: false, ...request };
  const { id } = await process.engine.submit(await plan(process.engine), asked);
  return { ...process, id };
}

/** Changes the run's stored summary. */
async function rewrite({ world }, id, change) {
  const { store } = world.store.open();
  await store.commit({ writes: [runSummaries.put(id, change(await runSummaries.get(store, id)))] });
}

const backdate = (site, id, ms) =>
  rewrite(site, id, (summary) => ({ ...summary, createdAt: summary.createdAt - ms }));

const destroying = (names) => (engine) => engine.planner().destroy({ names: [...names] });

test('a prune that is taken over finishes the destroy in flight, and begins no other', () =>
  inStory(async (site) => {
    await apply(site, fleet('abcd'));
    await apply(site, fleet('a'), { prune: true, maxDestroy: 3 }, { killAt: 'instances.delete' });

    const [run] = await site.takeOver();
    expect(statusesOf(run)).toEqual(['existing', 'destroyed', 'cancelled', 'cancelled']);
    expect(run.status).toBe('cancelled');
    expect(site.instances()).toEqual(['a', 'c', 'd']);
  }));

test.each([
  ['destroy', 'instances.delete', () => destroying('a')],
  ['replacement', 'instances.delete', (site) => planOf(site, { a: REBUILT }, { replace: true })],
  ['restart', 'instances.stop', (site) => planOf(site, { a: LARGER }, { update: true })],
])('the request of a %s that never reached the cloud is not sent again', (_, method, plan) =>
  inStory(async (site) => {
    await apply(site, fleet('a'));
    const [{ id }] = site.cloud.snapshot().instances;
    site.cloud.configure({ faults: [{ method, hang: true }] });
    await site.command(plan(site), { killAt: method });

    const [run] = await site.takeOver();
    expect(statusesOf(run)).toEqual(['cancelled']);
    expect(site.callsOf(method)).toHaveLength(1);
    expect(site.cloud.snapshot().instances).toMatchObject([{ id, status: 'RUNNING' }]);
  }),
);

test('a resize that is taken over starts what it had stopped, and stops no other', () =>
  inStory(async (site) => {
    await apply(site, fleet('abc'));
    await apply(site, fleet('abc', LARGER), { update: true }, { killAt: 'instances.stop' });

    const [run] = await site.takeOver();
    expect(statusesOf(run)).toEqual(['cancelled', 'cancelled', 'cancelled']);
    expect(site.callsOf('instances.stop')).toHaveLength(1);
    expect(statesOf(site)).toEqual(['RUNNING', 'RUNNING', 'RUNNING']);
  }));

test.each([
  ['a takeover', (site) => site.takeOver()],
  ['a run that wants it', (site) => site.create({ a: GUEST })],
])('on Proxmox, a guest that a killed destroy had stopped is started by %s', (_, next) =>
  inStory(async (site) => {
    await site.create({ a: GUEST });
    await site.destroy(['a'], { killAt: 'qemu.stop' });
    await next(site);
    const guests = site.cloud.guests().filter(({ config }) => !config.template);
    expect(guests).toMatchObject([{ status: 'running' }]);
  }, ON_PROXMOX),
);

test('a worker leaves the queued destroys of a dead command, even before anybody takes it over', () =>
  inStory(async (site) => {
    await site.create(fleet('ab'));
    const { id, backend, life } = await submit(site, destroying('ab'));
    await (
      await backend.queue(id)
    ).add(['a', 'b'].map((machine) => ({ machine, step: 'destroy' })));
    life.kill();
    await sleep(MINUTE);

    const worker = startProcess(site.world);
    await worker.engine.workOn(id);
    await sleep(MINUTE);
    expect(statusesOf(await showRun(worker.backend, id))).toEqual(['cancelled', 'cancelled']);
    expect(site.instances()).toEqual(['a', 'b']);
  }));

test.each([
  ['goes on after a restart', 50 * MINUTE, []],
  ['destroys nothing after an idle hour', 61 * MINUTE, ['a', 'b']],
])("a daemon's run %s", (_, idleMs, left) =>
  inStory(async (site) => {
    await site.create(fleet('ab'));
    const { id, life } = await submit(site, destroying('ab'), { isDetached: true });
    life.kill();
    await backdate(site, id, idleMs);
    await site.takeOver();
    expect(site.instances()).toEqual(left);
  }),
);

test('a run that works for over an hour is not idle', () =>
  inStory(async (site) => {
    await site.create(fleet('ab'));
    site.cloud.configure({ timings: { deleteMs: 2 * MINUTE } });
    const { id, engine } = await submit(site, destroying('ab'));
    await backdate(site, id, 59 * MINUTE);
    await engine.runToEnd(id);
    expect(site.instances()).toEqual([]);
  }));

test('a run that has waited an hour for a worker is idle', () =>
  inStory(async (site) => {
    await site.create(fleet('ab'));
    const { id, engine } = await submit(site, destroying('ab'), { isDetached: true });
    Object.defineProperty(engine, 'takesTasks', { value: false });
    await backdate(site, id, 59 * MINUTE);
    const scheduling = engine.runToEnd(id);
    await sleep(2 * MINUTE);
    await new Worker(startProcess(site.world).engine, { failed() {} }).start();
    expect(statusesOf(await scheduling)).toEqual(['cancelled', 'cancelled']);
  }));

test.each([
  ['me@laptop', ['a']],
  ['reconciler', ['a']],
  ['ci', []],
])('a destroy that 0.1.0 stored for %s leaves %j', (requestedBy, left) =>
  inStory(async (site) => {
    await site.create(fleet('a'));
    const { id, life } = await submit(site, destroying('a'), { requestedBy });
    life.kill();
    await rewrite(site, id, (summary) => ({ ...summary, isDetached: undefined }));
    await site.takeOver();
    expect(site.instances()).toEqual(left);
  }),
);

test.each([
  ['the same map', ['a'], {}],
  ['another map', ['a', 'b', 'c'], { mapId: 'other' }],
  ['a part of the map', ['a', 'b', 'c'], { names: ['a'] }],
])('after a newer run of %s, a killed create ends with %j', (_, made, newer) =>
  inStory(async (site) => {
    await apply(site, fleet('abc'), {}, { killAt: 'instances.insert' });
    await apply(site, fleet('a'), {}, newer);
    await site.takeOver();
    expect(site.instances()).toEqual(made);
  }),
);

test('a map without an id supersedes too, and what was reserved for a dropped machine goes', () =>
  inStory(async (site) => {
    site.cloud.configure({ faults: [{ method: 'instances.insert', hang: true, times: 2 }] });
    await site.create(
      { a: {}, b: { external_ip: 'b-ip' } },
      { killAt: 'instances.insert', times: 2 },
    );
    await site.create({ a: {} });
    await site.takeOver();
    expect([site.instances(), site.addresses()]).toEqual([['a'], []]);
  }));

test.each([
  ['prune', fleet('a'), { prune: true }],
  ['replacement', fleet('ab', REBUILT), { replace: true }],
  ['restart', fleet('ab', LARGER), { update: true }],
])("a plain run of the map supersedes a live run's %s", (_, machines, options) =>
  inStory(async (site) => {
    await apply(site, fleet('ab'));
    const older = await submit(site, planOf(site, machines, options));
    await apply(site, machines);
    site.cloud.clearCalls();

    expect((await older.engine.runToEnd(older.id)).status).toBe('cancelled');
    expect([...site.callsOf('instances.delete'), ...site.callsOf('instances.stop')]).toEqual([]);
  }),
);

test('a plan names the abandoned run, and the start of the machine that it left stopped', () =>
  inStory(async (site) => {
    await apply(site, fleet('ab'));
    await apply(site, fleet('ab', LARGER), { update: true }, { killAt: 'instances.stop' });
    await sleep(MINUTE);
    const view = async (options) =>
      planView(await planOf(site, fleet('ab', LARGER), options)(startProcess(site.world).engine));

    const plan = await view({ inspect: true });
    const [{ id }] = plan.abandoned_runs;
    expect(plan.abandoned_runs).toMatchObject([{ unfinished: ['a', 'b'], resumes: false }]);
    expect(plan.actions).toMatchObject([{ action: 'start', needs: 'update' }, { action: 'keep' }]);
    expect(planReport(plan).join('\n')).toMatch(
      new RegExp(`started again[^]*Run ${id}.*abandoned`),
    );
    expect((await view({ update: true })).actions[0]).toMatchObject({ left_stopped: true });

    const newer = await apply(site, fleet('ab'));
    expect((await view({})).abandoned_runs).toMatchObject([{ id, superseded_by: newer.id }]);
  }));

test('a run that is taken over after a newer one has ended releases the address that it reserved', () =>
  inStory(async (site) => {
    const machines = { a: { external_ip: 'a-ip' } };
    await apply(site, machines, {}, { killAt: 'addresses.insert' });
    const { engine, id } = await submit(site, planOf(site, machines));
    await engine.cancel(id);
    await engine.runToEnd(id);
    expect(site.addresses()).toEqual(['a-ip']);

    const [, older] = await site.takeOver();
    expect(older.machines).toMatchObject([{ reason: expect.stringContaining('dealt with it') }]);
    expect([site.instances(), site.addresses()]).toEqual([[], []]);
  }));
