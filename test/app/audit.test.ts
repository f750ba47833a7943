import { hostname, userInfo } from 'node:os';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { recordControl } from '../../src/app/audit/changes.ts';
import { localCaller } from '../../src/app/audit/local-caller.ts';
import { readAudit } from '../../src/app/audit/read.ts';
import { Refusals } from '../../src/app/audit/refusals.ts';
import { callActionOn } from '../../src/app/functions/functions.ts';
import { setPaused } from '../../src/app/reconcile/control.ts';
import { describeHistory, describeRun, describeRuns } from '../../src/app/runs/history.ts';
import { cancelRun } from '../../src/app/runs/lifecycle.ts';
import { accessOf } from '../../src/engine/cloud/clouds.ts';
import { openBackend } from '../../src/store/open/backend.ts';
import { actionsOf } from '../../src/store/records/actions.ts';
import { DAY_MS } from '../../src/base/time.ts';
import { auditDays, auditWrites, idFloorOf } from '../../src/store/records/audit.ts';
import { trimAudit, trimHistory } from '../../src/store/records/retention.ts';
import { runSummaries } from '../../src/store/records/runs.ts';
import { sleep } from '../simulation/clock.ts';
import { startProcess } from '../simulation/process.ts';
import { startRedis } from '../support/redis.ts';
import { scratchDirectory } from '../support/scratch.ts';
import { withFunctions, ZONE } from './functions/support.ts';

/** Trims on the day that is so many from now, as a daemon does that has run for the week before it. */
async function trimOn(day, store, main = {}, { daysInUse = 7 } = {}) {
  const now = Date.now();
  for (let ago = daysInUse - 1; ago >= 0; ago--) {
    const later = vi.spyOn(Date, 'now').mockReturnValue(now + (day - ago) * DAY_MS);
    await trimAudit(store, main).finally(() => later.mockRestore());
  }
}

/** Adds to a story `trail`, which reads oldest first, and `act`, whose process may be killed once it has sent. */
const withTrail = (story) =>
  withFunctions((operator) => {
    const { world, backend, provider, callsOf } = operator;
    const source = { backend, configuration: world.configuration };
    const trail = async (query = {}) => (await readAudit(source, query)).entries.reverse();

    async function act(requestedBy, action, name, { killAt = '' } = {}) {
      const { engine, backend: own, life } = startProcess(world);
      const clouds = engine.openClouds();
      const driver = await clouds.driverFor(accessOf(provider));
      const machine = await driver.find({ name, location: ZONE });
      const watch = setInterval(() => callsOf(killAt).length > 0 && life.kill(), 10);
      const acting = callActionOn(own, { clouds, provider, machine }, action, {}, { requestedBy });
      return Promise.race([acting, life.died]).finally(() => clearInterval(watch));
    }
    const apply = (machines, mapId) =>
      operator.command((engine) =>
        engine.planner().create(operator.select(machines, undefined, mapId)),
      );
    return story({ ...operator, source, trail, act, apply });
  });

const lines = (entries) =>
  entries.map(({ caller, operation, detail, machine, outcome }) =>
    [caller, machine, operation, detail, outcome].filter(Boolean).join(' '),
  );

it('a process that sets no limit to the history keeps what another has asked for', () =>
  withTrail(async ({ apply, backend, source }) => {
    const { id } = await apply(['web'], 'shop');
    await trimHistory(backend, { historyRuns: 300 });
    const summary = await runSummaries.get(backend.store, id);
    const later = Array.from({ length: 250 }, (_, index) => `${id}-${index}`);
    await backend.store.commit({
      writes: later.map((one) => runSummaries.put(one, { ...summary, id: one })),
    });
    await trimHistory(backend, {});
    expect(await describeRun(source, id)).toBeDefined();
    await trimHistory(backend, { historyRuns: 200 });
    expect(await describeRun(source, id)).toBeUndefined();
  }));

describe('the writes of a run', () => {
  it('are recorded with their ends, outlive the run, and are none if nothing changes', () =>
    withTrail(async ({ apply, destroy, cloud, trail, backend, source }) => {
      const map = [{ web: { external_ip: 'web' } }];
      const { id } = await apply(map, 'shop');
      const [, created] = await trail();
      expect(created).toMatchObject({ run: id, map_id: 'shop', provider: 'gce', location: ZONE });
      expect(created.finished_at > created.time).toBe(true);

      await apply(map, 'shop');
      cloud.configure({ faults: [{ method: 'instances.delete', status: 403, times: 1 }] });
      await destroy(['web']);
      await destroy(['web'], { releaseAddresses: true });
      await trimHistory(backend, { historyRuns: 1 });
      expect(await describeRun(source, id)).toBeUndefined();

      const entries = await trail();
      expect(lines(entries)).toEqual([
        'test web reserve address europe-west4/web succeeded',
        'test web create succeeded',
        'test web destroy failed',
        'test web destroy succeeded',
        'test web release address europe-west4/web succeeded',
      ]);
      expect(entries[2].error.kind).toBe('denied');
      expect(entries.filter(({ map_id }) => map_id !== 'shop')).toEqual([]);
    }));

  it('show as begun if the process is killed, and the run that settles them says how they ended', () =>
    withTrail(async ({ create, trail }) => {
      await create(['web'], { killAt: 'instances.insert' });
      expect(await trail()).toMatchObject([
        { operation: 'create', outcome: 'unknown', finished_at: null },
      ]);
      await create(['web']);
      expect(lines(await trail())).toEqual(['test web create succeeded']);
    }));

  it('are joined by a cancel, and by the deletion of an orphan', () =>
    withTrail(async ({ world, apply, destroy, select, orphans, deleteOrphan, trail, source }) => {
      await apply([{ web: { external_ip: 'web' } }], 'shop');
      await destroy(['web']);
      await deleteOrphan((await orphans())[0]);
      const { engine } = startProcess(world);
      const plan = await engine.planner().create(select(['db'], undefined, 'shop'));
      const { id } = await engine.submit(plan, { requestedBy: 'ann', subject: 'map' });
      await cancelRun({ ...source, engine }, id, 'bob');

      const [release, cancel] = (await trail()).slice(-2);
      expect(cancel).toMatchObject({ caller: 'bob', operation: 'cancel', run: id, map_id: 'shop' });
      expect(lines([release])).toEqual(['test web release address europe-west4/web succeeded']);
      expect(await describeRun(source, release.run)).toMatchObject({ map_id: 'shop' });
    }));

  it('stay unknown, with the cause, if the cloud never answers', () =>
    withTrail(async ({ create, cloud, trail }) => {
      cloud.configure({ faults: [{ method: 'instances.insert', loseReply: true, times: 1e6 }] });
      await create(['web']);
      expect(await trail()).toMatchObject([
        { outcome: 'unknown', error: { kind: 'outcome-unknown' }, finished_at: expect.any(String) },
      ]);
    }));
});

describe('an action or a function', () => {
  it('has a caller, a place in why, and an id that is answered', () =>
    withTrail(async ({ apply, act, trail, source }) => {
      await apply(['web'], 'shop');
      await act('ann', 'stop', 'web');
      await act('bob', 'reboot', 'web');
      await act('eve', 'start', 'web', { killAt: 'instances.start' });
      const story = async () =>
        (await describeHistory(source, 'web')).map(({ run, machine }) =>
          [run.requested_by, run.action, run.status, machine.error?.kind].join(' ').trim(),
        );
      expect((await story()).at(-1)).toBe('eve start running');

      await sleep(60_000);
      expect(await story()).toEqual([
        'test create succeeded',
        'ann stop succeeded',
        'bob reboot failed conflict',
        'eve start failed outcome-unknown',
      ]);
      const [, stop, ...rest] = await trail();
      expect(lines([stop, ...rest])).toEqual(['ann web stop succeeded', 'eve web start unknown']);
      expect(await describeRun(source, stop.run)).toMatchObject({
        map_id: 'shop',
        machines: { web: { action: 'stop', changes: ['stopped'] } },
      });
      expect(await describeRuns(source)).toHaveLength(1);
      const toldTo = (map) => describeHistory({ ...source, scope: { maps: [map] } }, 'web');
      expect([(await toldTo('shop')).length, (await toldTo('stage')).length]).toEqual([4, 0]);
    }));

  it('is filed under the names that it is given, and keeps no other value', () =>
    withTrail(async ({ create, f, cloud, events, trail, source, backend }) => {
      await create(['web']);
      await f('create_lb name=front region=europe-west4 ports=80 members=web');
      const told = await describeRun(source, events[0].run);
      expect(told).toMatchObject({ action: 'call', requested_by: 'test', status: 'succeeded' });
      expect(told.subject).toBe('create_lb name=front region=europe-west4 ports=… members=web');
      expect((await describeHistory(source, 'web')).at(-1).run.id).toBe(told.id);
      expect((await trail({ machine: 'web' })).at(-1).run).toBe(told.id);

      const before = await trail();
      await f('show_lb name=front');
      expect(await trail()).toEqual(before);

      const message = 'Invalid description "hunter2-hunter2".';
      cloud.configure({ faults: [{ method: 'networks.insert', status: 400, message }] });
      await f('create_network name=lan mode=custom description=hunter2-hunter2');
      const stored = JSON.stringify([
        await trail(),
        await backend.store.entries(actionsOf('lan').name),
      ]);
      expect(stored).toContain('Invalid description');
      expect(stored).not.toContain('hunter2');
    }));

  it('is forgotten with the trail, after 400 days', () =>
    withTrail(async ({ create, act, trail, backend }) => {
      await create(['web']);
      await act('ann', 'stop', 'web');
      const kept = async (days) => {
        await trimOn(days, backend.store);
        return [(await trail()).length, (await actionsOf('web').keys(backend.store)).length];
      };
      expect(await kept(400)).toEqual([2, 1]);
      expect(await kept(401)).toEqual([0, 0]);
    }));
});

it('keeps each day for the longest audit_days that has been used with it', () =>
  withTrail(async ({ backend: { store } }) => {
    const start = Date.now();
    async function keptOn(day, main, { writes = false } = {}) {
      const later = vi.spyOn(Date, 'now').mockReturnValue(start + day * DAY_MS);
      if (writes) await store.commit({ writes: recordControl('ann', 'cancel', {}) });
      later.mockRestore();
      await trimOn(day, store, main);
      return (await auditDays.keys(store)).length;
    }
    await keptOn(0, { auditDays: 2000 }, { writes: true });
    // The daemon is gone from here on, and a laptop has the default.
    expect(await keptOn(500, {}, { writes: true })).toBe(2);
    expect(await keptOn(900, { auditDays: 1 })).toBe(2);
    expect(await keptOn(901, {})).toBe(1);
    expect(await keptOn(2000, {})).toBe(1);
    expect(await keptOn(2001, {})).toBe(0);
  }));

it('loses no day of the trail to a clock that is set far ahead for less than a week', () =>
  withTrail(async ({ create, trail, backend: { store } }) => {
    await create(['web']);
    for (const day of [5000, 0, -20_000, 5000]) await trimOn(day, store, {}, { daysInUse: 3 });
    await trimOn(0, store, {}, { daysInUse: 1 });
    await trimOn(5000, store, {}, { daysInUse: 6 });
    expect(await trail()).toHaveLength(1);
  }));

it('answers the run id in the event of a pause or resume, within the scope of its map', () =>
  withTrail(async ({ backend, source, trail }) => {
    await setPaused(backend.store, 'shop.yml', true, 'ann', 'shop');
    const [{ data }] = (await backend.events.read(undefined, 1)).events;
    expect(await describeRun(source, data.run)).toMatchObject({
      action: 'pause',
      subject: 'map shop.yml',
      requested_by: 'ann',
      status: 'succeeded',
    });
    expect(lines(await trail({ run: data.run }))).toEqual(['ann pause map shop.yml succeeded']);
    expect(await describeRun({ ...source, scope: { maps: ['stage'] } }, data.run)).toBeUndefined();
  }));

it('lets the process do other work while it searches the embedded store', async () => {
  const backend = await openBackend({ kind: 'local', directory: scratchDirectory() });
  const writes = Array.from({ length: 2000 }, () => recordControl('ann', 'cancel', {})).flat();
  await backend.store.commit({ writes });
  const reads = vi.spyOn(backend.store, 'getMany');
  const searching = readAudit({ backend }, { caller: 'bob' });
  await new Promise(setImmediate);
  const soFar = reads.mock.calls.length;
  await searching.finally(() => backend.close());
  expect(soFar).toBeLessThan(reads.mock.calls.length);
});

it('bounds the entries of refusals, and still counts every one', () =>
  withTrail(async ({ backend, trail }) => {
    const refusals = new Refusals(backend.store, (error) => expect.unreachable(String(error)));
    const commits = vi.spyOn(backend.store, 'commit');
    for (let nth = 0; nth < 5000; nth++) await refusals.record({ address: `10.0.0.${nth % 250}` });
    await refusals.record({ caller: 'stage', detail: 'DELETE /v1/machines/prod' });
    await sleep(10_000);

    const entries = await trail();
    expect(entries.map(({ count }) => count)).toEqual([...Array(10).fill(20), 4800, 1]);
    expect(entries.at(-1).caller).toBe('stage');
    expect(commits).toHaveBeenCalledTimes(12);
  }));

it.each(['local', 'redis'])('searches, pages and trims the trail on %s', async (kind) => {
  const redis = kind === 'redis' && (await startRedis());
  if (redis) onTestFinished(() => redis.stop());
  const backend = await openBackend(
    redis ? { kind, url: redis.url, prefix: 'audit' } : { kind, directory: scratchDirectory() },
  );
  const now = Date.now();
  const ago = (days) => new Date(now - days * DAY_MS).toISOString();
  const writes = [
    { days: 9, caller: 'ann@ops (as root)', machine: 'web-1', mapId: 'stage-a' },
    { days: 7, caller: 'stage', machine: 'db-1', mapId: 'prod' },
    { days: 5, caller: 'ann@ops', kind: 'token' },
    { days: 3, caller: 'stage', kind: 'refusal', machine: 'db-1' },
    { days: 2, kind: 'refusal' },
    { days: 1, caller: 'anna@ops', mentions: ['web-2'] },
  ].flatMap(({ days, ...fields }) => {
    const at = now - days * DAY_MS;
    const entry = { kind: 'write', operation: `${days}`, outcome: 'succeeded', ...fields };
    return auditWrites({ id: `${idFloorOf(at)}-0`, at, ...entry });
  });
  await backend.store.commit({ writes });

  async function found(query, reader?) {
    const { entries, next } = await readAudit({ backend }, { ...query, limit: 2 }, reader);
    const days = entries.map(({ operation }) => operation).join('');
    return next === null ? days : days + (await found({ ...query, after: next }, reader));
  }
  try {
    expect(await found({})).toBe('123579');
    expect(await found({ machine: 'web-*' })).toBe('19');
    expect(await found({ caller: 'ann' })).toBe('59');
    expect(await found({ caller: 'root' })).toBe('9');
    expect(await found({ since: ago(7), until: ago(2) })).toBe('357');
    expect(await found({ kind: 'refusal', machine: 'db-1' })).toBe('3');
    expect(await found({}, { name: 'stage', scope: { maps: ['stage-*'] } })).toBe('39');

    await trimAudit(backend.store, { auditDays: 4 });
    expect(await found({})).toBe('123');
    expect(await auditDays.keys(backend.store)).toHaveLength(3);
  } finally {
    await backend.close();
  }
});

it('names the user of sudo, and the account that acts', () => {
  const { username } = userInfo();
  const under = (sudoer) => (vi.stubEnv('SUDO_USER', sudoer), localCaller());
  expect(under('ann')).toBe(`ann@${hostname()} (as ${username})`);
  for (const sudoer of ['', username, 'ann\nroot']) {
    expect(under(sudoer)).toBe(`${username}@${hostname()}`);
  }
  vi.unstubAllEnvs();
});
