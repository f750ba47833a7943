import { describe, expect, it } from 'vitest';
import { names, openAccount, ZONE } from './account.ts';

const OTHER_ZONE = 'us-central1-a';
const inZone = (list, zone = ZONE) => list.map((name) => ({ name, zone }));

async function accountWith(instances, options) {
  const account = await openAccount(options);
  account.cloud.seed({ instances });
  const findAll = async (wanted, findOptions) => {
    const finds = wanted.map((name) => account.driver.find({ name, location: ZONE }, findOptions));
    return (await Promise.all(finds)).map((machine) => machine?.name);
  };
  return { ...account, findAll };
}

describe('a listing', () => {
  const instances = [...inZone(names(5)), ...inZone(names(2), OTHER_ZONE)];

  it('follows every page, and keeps equal names in two zones apart', async () => {
    const { driver, count } = await accountWith(instances, { pageSize: 2 });
    const { machines, unreachable } = await driver.list();
    expect(machines.map(({ name, location }) => ({ name, zone: location }))).toEqual(instances);
    expect(unreachable).toEqual([]);
    expect(count('instances.aggregatedList')).toBeGreaterThan(3);
  });

  it('names a zone that did not answer', async () => {
    const { driver, cloud } = await accountWith(instances, { pageSize: 2 });
    cloud.configure({ unreachableZones: [ZONE] });
    const { machines, unreachable } = await driver.list();
    expect(machines.map(({ location }) => location)).toEqual([OTHER_ZONE, OTHER_ZONE]);
    expect(unreachable).toEqual([ZONE]);
    expect((await driver.resources.list(['address', 'disk'])).unreachable).toEqual([ZONE]);
  });

  it('fails as a whole when a later page does', async () => {
    let pages = 0;
    const read = (_call, send) => {
      if (++pages === 2) cloud.configure({ faultRates: { errorBefore: 1 } });
      return send();
    };
    const { driver, cloud } = await openAccount({ pageSize: 2 }, { read });
    cloud.seed({ instances });
    await expect(driver.list()).rejects.toMatchObject({ kind: 'transient' });
  });

  it('gives images when asked, and does without them when disks may not be listed', async () => {
    const faults = [{ method: 'disks.aggregatedList', status: 403 }];
    const { driver } = await accountWith(inZone(['web1']), { faults });
    const image = async () => (await driver.list({ images: true })).machines[0].image;
    expect(await image()).toBeNull();
    expect(await image()).toBe('debian-12-bookworm-v20260310');
  });
});

describe('reads by name', () => {
  const present = names(20);

  it('are single when they are few', async () => {
    const { findAll, cloud } = await accountWith(inZone(present));
    expect(await findAll(['web1', 'absent'])).toEqual(['web1', undefined]);
    expect(cloud.calls().byMethod).toEqual({ 'instances.get': 2 });
  });

  it('share a listing when they are many, and confirm an absence', async () => {
    const { findAll, cloud } = await accountWith(inZone(present));
    expect(await findAll([...present, 'web'])).toEqual([...present, undefined]);
    expect(cloud.calls().byMethod).toEqual({ 'instances.list': 1, 'instances.get': 1 });
  });

  it('take the listing at its word where absence is likely', async () => {
    const { findAll, cloud } = await accountWith([]);
    expect(await findAll(present, { likelyAbsent: true })).toEqual(present.map(() => undefined));
    expect(cloud.calls().byMethod).toEqual({ 'instances.list': 1 });
  });

  it('find what a lagging listing does not show yet', async () => {
    const { findAll, count } = await accountWith(inZone(present), {
      unconfirmed: { listLagMs: 600_000 },
    });
    expect(await findAll(present)).toEqual(present);
    expect(count('instances.get')).toBe(20);
  });

  it('keep each filter short', async () => {
    const long = names(100, 'x'.repeat(59));
    const { findAll, cloud } = await accountWith(inZone(long), {
      unconfirmed: { maxFilterLength: 2048 },
    });
    expect(await findAll(long)).toEqual(long);
    expect(cloud.calls().byMethod).toEqual({ 'instances.list': 4 });
  });

  it.each([
    ['for good once a filter is refused', { unconfirmed: { maxFilterLength: 10 } }, 1, 40],
    ['once when a listing fails', { faults: [{ method: 'instances.list', status: 503 }] }, 2, 20],
  ])('become single %s', async (_, options, lists, gets) => {
    const { findAll, cloud } = await accountWith(inZone(present), options);
    expect(await findAll(present)).toEqual(present);
    expect(await findAll(present)).toEqual(present);
    expect(cloud.calls().byMethod).toEqual({ 'instances.list': lists, 'instances.get': gets });
  });
});
