import { describe, expect, test } from 'vitest';
import { leap, sleep } from '../../simulation/clock.ts';
import { addAddress, LAG_MS, onSlowCloud, terminate } from './support.ts';

const web = (settings = {}) => [{ web: settings }];
const WITH_ADDRESS = web({ address: 'front', delete_address: true });

test('a driver that does not state its lag gets a twin, and a destroy that finds nothing', () =>
  onSlowCloud(
    async ({ apply, destroy, live }) => {
      await apply(['web']);
      await apply(['web']);
      expect(await destroy(['web'])).toEqual({});
      expect(live()).toHaveLength(2);
    },
    { statement: {} },
  ));

const erratic = (chance) => chance * LAG_MS;
describe.each([
  ['a whole minute', {}],
  ['anything up to a minute', { age: erratic, seed: 3 }],
])('with reads that lag by %s', (_, options) => {
  const story = (name, play) => test(name, () => onSlowCloud(play, options));

  story('a machine lives its whole life within the lag', async (site) => {
    const { apply, plan, power, destroy, list, orphans, live, cloud } = site;
    const startedAt = Date.now();
    const machine = (more) => web({ address: 'front', delete_address: true, ...more });
    expect(await apply(machine())).toEqual({ web: 'created' });
    expect(await apply(machine())).toEqual({ web: 'existing' });
    expect(await orphans()).toEqual([]);

    const changed = { size: 'large', labels: { role: 'web' } };
    expect(await apply(machine(changed), { update: true })).toEqual({ web: 'existing' });
    expect(live()).toMatchObject([{ ...changed, state: 'running' }]);
    expect(await plan(machine(changed))).toEqual(['keep']);
    expect(await power('web', 'stop')).toBe('stopped');
    expect(await power('web', 'start')).toBe('running');

    expect(await apply(machine({ image: 'new' }), { replace: true })).toEqual({ web: 'created' });
    expect(await list()).toEqual(live());
    expect(live()).toMatchObject([{ image: 'new', publicIps: [cloud.now.addresses[0].ip] }]);

    expect(await destroy(['web'])).toEqual({ web: 'destroyed' });
    expect([await list(), live(), cloud.now.addresses]).toEqual([[], [], []]);
    expect(await apply(machine())).toEqual({ web: 'created' });
    expect([live().length, cloud.now.addresses.length]).toEqual([1, 1]);
    expect(Date.now() - startedAt).toBeLessThan(LAG_MS / 2);
  });

  story('what has just been deleted is made again, though it is still listed', async (site) => {
    const { apply, destroy, live, cloud } = site;
    await apply(WITH_ADDRESS);
    leap(2 * LAG_MS);
    await destroy(['web']);
    expect(await apply(WITH_ADDRESS)).toEqual({ web: 'created' });
    for (let look = 0; look < 4; look++) {
      await sleep(LAG_MS / 3);
      expect(await apply(WITH_ADDRESS)).toEqual({ web: 'existing' });
    }
    expect(live()).toMatchObject([{ publicIps: cloud.now.addresses.map(({ ip }) => ip) }]);
  });

  story('a new machine is pruned, and the address that it leaves is an orphan', async (site) => {
    const { apply, orphans, live } = site;
    await apply([...web({ address: 'front' }), 'db']);
    expect(await apply(['db'], { prune: true })).toEqual({ db: 'existing', web: 'destroyed' });
    expect(live()).toMatchObject([{ name: 'db' }]);
    expect(await orphans()).toEqual(['front']);
  });

  story(
    'a create that was killed is finished, changed or undone, and never doubled',
    async (site) => {
      const { apply, destroy, live, cloud } = site;
      const sequels = [() => apply(WITH_ADDRESS), () => apply(web({ size: 'large' })), () => {}];
      for (const killAt of ['reserve', 'create']) {
        for (const [index, sequel] of sequels.entries()) {
          await apply(WITH_ADDRESS, { killAt });
          await sequel();
          expect(live()).toHaveLength(index < 2 || killAt === 'create' ? 1 : 0);
          await destroy(['web'], { releaseAddresses: true });
          expect([live(), cloud.now.addresses]).toEqual([[], []]);
          leap(0);
        }
      }
    },
  );

  story('a destroy that was killed does not pass for a machine that exists', async (site) => {
    const { apply, destroy, live, cloud } = site;
    for (const killAt of ['destroy', 'release']) {
      await apply(WITH_ADDRESS);
      leap(2 * LAG_MS);
      await destroy(['web'], { killAt });
      expect(await apply(WITH_ADDRESS)).toEqual({ web: 'created' });
      expect(live()).toMatchObject([{ publicIps: cloud.now.addresses.map(({ ip }) => ip) }]);
    }
  });

  story('a twin from another store is reported, and destroyed by its id', async (site) => {
    const { apply, destroy, operatorOn, live, cloud } = site;
    await Promise.all([apply(['web']), operatorOn().apply(['web'])]);
    leap(LAG_MS);
    const [one, other] = live().map(({ id }) => `${id}/web`);
    const message = `The name exists 2 times: ${one} and ${other}. Destroy the one that you do not want with "cloudctl -d ID/NAME".`;
    expect(await apply(['web'])).toEqual({ web: message });
    expect(await destroy([other])).toEqual({ web: 'destroyed' });
    expect(await apply(['web'])).toEqual({ web: 'existing' });
    expect(live()).toEqual([cloud.now.machines[0]]);
  });
});

/** Plays a story in which the test says how old each read is. */
function withAges(story) {
  const reads = { ages: [] };
  const age = () => (reads.ages.length > 1 ? reads.ages.shift() : (reads.ages[0] ?? 0));
  return onSlowCloud((site) => story(site, (...ages) => (reads.ages = ages)), { age });
}

test('what somebody else does within the lag counts once the cloud shows it', () =>
  withAges(async ({ apply, list, live, cloud }, setAges) => {
    await apply(WITH_ADDRESS);
    cloud.change(({ machines }) => (machines[0].state = 'stopped'));
    expect(await list()).toMatchObject([{ state: 'stopped' }]);

    await sleep(5000);
    terminate(cloud, live()[0].id);
    expect(await list()).toEqual([]);
    setAges(3000);
    expect(await apply(WITH_ADDRESS)).toEqual({ web: 'created' });
  }));

test('an old machine that somebody else has deleted is made again, though a later read shows it', () =>
  withAges(async ({ apply, live, cloud }, setAges) => {
    await apply(WITH_ADDRESS);
    leap(2 * LAG_MS);
    terminate(cloud, live()[0].id);
    setAges(0, 0, 10_000);
    expect(await apply(WITH_ADDRESS)).toEqual({ web: 'created' });
    expect(await apply(WITH_ADDRESS)).toEqual({ web: 'existing' });
    expect(live()).toHaveLength(1);
  }));

test('a daemon makes a machine once, and makes again one that somebody else has deleted', () =>
  onSlowCloud(async ({ reconcile, live, cloud }) => {
    await reconcile(['web'], async () => {
      await sleep(2 * LAG_MS);
      expect(cloud.now.machines).toHaveLength(1);
      terminate(cloud, live()[0].id);
      await sleep(4 * LAG_MS);
    });
    expect([cloud.now.machines.length, live().length]).toEqual([2, 1]);
  }));

test("another store's new machine is not lost between two reads", () =>
  withAges(async ({ destroy, operatorOn, live }, setAges) => {
    await operatorOn().apply(['web']);
    setAges(0, LAG_MS);
    expect(await destroy(['web'])).toEqual({ web: 'destroyed' });
    expect(live()).toEqual([]);
  }));

test('a secret on a machine stays out of the store, and a process without the key still knows the machine', () =>
  onSlowCloud(async ({ apply, plan, power, operatorOn, tables }) => {
    const machine = web({ labels: { password: 'correct-horse' } });
    await apply(machine);
    await power('web', 'stop');
    expect(await plan(machine)).toEqual(['keep']);
    const stored = [...tables.values()].flatMap((table) => [...table.values()]);
    expect(Buffer.concat(stored).includes('correct-horse')).toBe(false);

    const keyless = operatorOn(tables, 'other.key');
    expect((await keyless.apply(machine)).web).toContain('lacks the seal.key');
  }));

test('an address that has no name, or shares it, is known by its id', () =>
  onSlowCloud(async ({ apply, destroy, live, cloud }) => {
    const [unnamed, , named] = [{}, { name: 'old' }, { name: 'old' }].map((one) =>
      addAddress(cloud, one),
    );
    leap(2 * LAG_MS);
    const map = [...web({ address_id: unnamed.id }), { db: { address_id: named.id } }];
    expect(await apply([...map, { lost: { address_id: 'a-9' } }])).toEqual({
      web: 'created',
      db: 'created',
      lost: 'No address that is reserved in here has the id a-9.',
    });
    expect(
      live()
        .flatMap(({ publicIps }) => publicIps)
        .sort(),
    ).toEqual([unnamed.ip, named.ip]);

    await destroy(['db'], { releaseAddresses: true });
    expect(cloud.now.addresses.map(({ id }) => id)).toEqual(['a-1', 'a-2']);
  }));

test('old records are removed by a later write', () =>
  onSlowCloud(async ({ apply, tables }) => {
    await apply(['web']);
    leap(3 * LAG_MS);
    await apply(['db']);
    expect([...tables.get('recent-machines/slow:account').keys()]).toEqual(['db']);
  }));
