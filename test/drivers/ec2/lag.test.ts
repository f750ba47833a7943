/** The engine's rules on a read lag, with the real driver. Each command is a process of its own. */
import { expect, test } from 'vitest';
import { createMemoryWorld } from '../../support/memory-backend.ts';
import { inAccount, lagOf, newWrite, REGION, sleep, withFleet } from './support.ts';

const LAG_MS = 60_000;
const LAGS = {
  'everything alike': lagOf(LAG_MS, false),
  'tags more than states': { ...lagOf(5000, false), tagsMs: LAG_MS },
  'states more than tags': { ...lagOf(5000, false), stateMs: LAG_MS },
  'new ids most': { ...lagOf(5000, false), existenceMs: LAG_MS, newIdMs: LAG_MS },
};
/** `LAG_SEEDS=N` plays every kind of lag with that many seeds. */
const { LAG_SEEDS } = process.env;
const SEEDS = Array.from({ length: Number(LAG_SEEDS ?? 1) }, (_, index) => index + 1);
const KINDS = LAG_SEEDS ? Object.keys(LAGS) : ['tags more than states'];
const CASES = KINDS.flatMap((name) => SEEDS.map((seed) => [name, seed]));

const WEB = { external_ip: 'front', delete_address: true, ready: { tcp: 80 } };

const outcomesOf = ({ machines }) => machines.map((one) => one.failure?.message ?? one.status);

test.each(CASES)('no command is misled when reads lag: %s (seed %i)', (name, seed) =>
  withFleet(
    { web: WEB },
    async ({ apply, plan, power, destroy, find, orphans, writeMap, cloud }) => {
      const live = () => cloud.snapshot().instances;
      /** Several reads are asked, since each has an age of its own. */
      async function expectSettled(state) {
        expect(live()).toMatchObject([{ state }]);
        for (let look = 0; look < 3; look++) {
          const { machine } = await find('web');
          expect(machine).toMatchObject({ id: live()[0].id, state, changing: false });
          expect(machine.publicIps).toEqual(cloud.snapshot().addresses.map(({ ip }) => ip));
          expect(machine.unfinished ?? false).toBe(false);
          if (state === 'running') expect(machine.notReady).toBeUndefined();
          const { actions } = await plan({ inspect: true });
          if (state === 'running')
            expect(actions.map(({ kind, drift = [] }) => [kind, ...drift])).toEqual([['keep']]);
          expect(await orphans()).toEqual([]);
        }
      }

      expect(outcomesOf(await apply())).toEqual(['created']);
      await expectSettled('running');
      expect((await power('web', 'stop')).failure).toBeUndefined();
      await expectSettled('stopped');
      expect((await power('web', 'start')).failure).toBeUndefined();
      await expectSettled('running');

      writeMap({ web: { ...WEB, size: 't3.small', tag: { role: 'web' } } });
      expect(outcomesOf(await apply({ update: true }))).toEqual(['existing']);
      await expectSettled('running');
      writeMap({ web: { ...WEB, image: 'debian-13-amd64-*' } });
      expect(outcomesOf(await apply({ replace: true }))).toEqual(['created']);
      await expectSettled('running');

      expect(outcomesOf(await destroy(['web']))).toEqual(['destroyed']);
      expect([live(), cloud.snapshot().addresses]).toEqual([[], []]);
      expect(outcomesOf(await apply())).toEqual(['created']);
      await expectSettled('running');
    },
    { seed, lag: LAGS[name], provider: { read_lag: LAG_MS / 1000 } },
  ),
);

const options = { lag: LAGS['everything alike'], provider: { read_lag: LAG_MS / 1000 } };

test('a twin from another store is reported, and destroyed by its id', () =>
  withFleet(
    { web: {} },
    async ({ apply, destroy, world, cloud }) => {
      const first = apply();
      const own = world.store;
      world.store = createMemoryWorld();
      const second = apply();
      world.store = own;
      await Promise.all([first, second]);
      await sleep(LAG_MS);

      const [kept, unwanted] = cloud.snapshot().instances.map(({ id }) => id);
      const [message] = outcomesOf(await apply());
      for (const text of [`${kept}/web`, `${unwanted}/web`, '"cloudctl -d ID/NAME"'])
        expect(message).toContain(text);
      expect(outcomesOf(await destroy([`${unwanted}/web`]))).toEqual(['destroyed']);
      expect(outcomesOf(await apply())).toEqual(['existing']);
      expect(cloud.snapshot().instances).toMatchObject([{ id: kept }]);
    },
    options,
  ));

test('a machine that somebody renames is not taken for deleted, and so gets no twin', () =>
  withFleet(
    { web: {} },
    async ({ apply, act, instance, writeMap }) => {
      await apply();
      await sleep(LAG_MS);
      act('CreateTags', { ResourceId: [instance('web').id], Tag: [{ Key: 'Name', Value: 'old' }] });
      await sleep(LAG_MS);
      expect(outcomesOf(await apply())).toEqual(['created']);
      writeMap({ web: {}, old: {} });
      expect(outcomesOf(await apply())).toEqual(['existing', 'existing']);
    },
    options,
  ));

test('a destroy does not wait out the lag to rename an instance that EC2 has forgotten', () =>
  withFleet({ web: {} }, async ({ apply, cloud, destroy }) => {
    await apply();
    const code = 'InvalidInstanceID.NotFound';
    cloud.configure({ faults: [{ method: 'CreateTags', code, times: 1000 }] });
    const run = await Promise.race([destroy(['web']), sleep(60_000)]);
    expect(run?.machines).toMatchObject([
      { status: 'destroyed', warnings: [expect.stringContaining('under its name')] },
    ]);
  }));

test.each(SEEDS)(
  'a new machine whose replacement fails is put back, and then stays (seed %i)',
  (seed) =>
    withFleet(
      { web: WEB },
      async ({ apply, plan, writeMap, cloud }) => {
        await apply();
        const [{ id, publicIp }] = cloud.snapshot().instances;
        cloud.configure({
          outOfStockLate: ['a', 'b', 'c'].map((zone) => `${REGION}${zone}/t3.large`),
        });
        writeMap({ web: { ...WEB, image: 'debian-13-amd64-*', size: 't3.large' } });
        expect(outcomesOf(await apply({ replace: true }))[0]).toContain(
          'the old machine is running',
        );

        writeMap({ web: WEB });
        for (let look = 0; look < 3; look++) {
          const { actions } = await plan({ inspect: true });
          expect(actions.map(({ kind, stakes }) => [kind, stakes?.loses ?? []])).toEqual([
            ['keep', []],
          ]);
        }
        expect(cloud.snapshot().instances).toMatchObject([
          { id, publicIp, name: 'web', state: 'running' },
        ]);
      },
      { ...options, seed },
    ),
);

test('a takeover starts a machine that reads still show running', () =>
  withFleet(
    { web: {} },
    async ({ apply, writeMap, takeOver, stateOf }) => {
      await apply();
      await sleep(LAG_MS);
      writeMap({ web: { size: 't3.small' } });
      await apply({ update: true }, { killAt: 'StopInstances' });
      await sleep(LAG_MS / 2);
      await takeOver();
      expect(stateOf('web')).toBe('running');
    },
    { ...options, seed: 1 },
  ));

test('a takeover knows its own machine for the holder of its address', () =>
  withFleet(
    { web: { external_ip: 'front' } },
    async ({ apply, takeOver }) => {
      await apply({}, { killAt: 'AssociateAddress' });
      expect(outcomesOf((await takeOver())[0])).toEqual(['created']);
    },
    // With this seed, the takeover's first reads lack the instance.
    { ...options, seed: 10, lag: { ...lagOf(1000, false), existenceMs: LAG_MS } },
  ));

test('an update does not succeed with a machine that other files have begun', () =>
  withFleet({ web: { external_ip: 'front', tag: { tier: 'old' } } }, async (site) => {
    const { apply, writeMap, instance } = site;
    await apply({}, { killAt: 'AssociateAddress' });
    writeMap({ web: { external_ip: 'front', tag: { tier: 'new' } } });
    const [message] = outcomesOf(await apply({ update: true }));
    expect(message).toMatch(/differs in tag.tier. Run the same command again/);
    expect(outcomesOf(await apply({ update: true }))).toEqual(['existing']);
    expect(instance('web').tags.tier).toBe('new');
  }));

test('just after a release, two addresses of the name are read again until one is left', () =>
  withFleet({ web: WEB }, async ({ apply, destroy, seed, act, cloud }) => {
    await apply();
    await destroy(['web']);
    // A stale read shows the same: the released address, and one that no store has recorded.
    seed({ addresses: [{ name: 'front' }, { name: 'front' }] });
    const [{ id }] = cloud.snapshot().addresses;
    setTimeout(() => act('ReleaseAddress', { AllocationId: id }), 10_000);
    expect(outcomesOf(await apply())).toEqual(['created']);
  }));

test('an address whose release has outlasted the lag is not shown again', () =>
  withFleet(
    { web: WEB },
    async ({ apply, destroy, orphans, cloud }) => {
      await apply();
      await sleep(5000);
      cloud.configure({
        faults: [{ method: 'ReleaseAddress', code: 'RequestLimitExceeded', times: 12 }],
      });
      expect(outcomesOf(await destroy(['web']))).toEqual(['destroyed']);
      for (let look = 0; look < 10; look++) expect(await orphans()).toEqual([]);
    },
    { lag: lagOf(5000, false), provider: { read_lag: 5 } },
  ));

test('a stale reading that arrives after the lag does not fail a stop', () =>
  inAccount(
    async ({ provision, driver, region }) => {
      const { machine } = await provision({});
      const { instances } = region;
      const byId = instances.byId.bind(instances);
      const running = await byId(machine.id);
      // Whatever is asked for within the lag of the stop shows it running, and is slow to arrive.
      let lagEndsAt = 0;
      instances.byId = async (id) => {
        if (performance.now() >= lagEndsAt) return byId(id);
        await sleep(11_000);
        return running;
      };
      const record = async () => void (lagEndsAt = performance.now() + 10_000);
      await driver.power(machine, 'stop', { ...newWrite(), record });
      expect(await driver.find(machine)).toMatchObject({ state: 'stopped' });
    },
    { provider: { read_lag: 10 } },
  ));
