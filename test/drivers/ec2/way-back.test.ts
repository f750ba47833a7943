import { describe, expect, test } from 'vitest';
import { sampleOf } from '../../support/sample.ts';
import { LAGGING, withDb } from './drifting.ts';
import { failureOf, inAccount, lagOf, newWrite, sleep, ZONE } from './support.ts';

const REPLACE = { replace: true };
const DB = {
  availability_zone: ZONE,
  external_ip: 'db-ip',
  volumes: [{ device: '/dev/sdf', size: 10 }],
  block_device_mappings: [
    { DeviceName: '/dev/sdg', Ebs: { VolumeSize: 5, DeleteOnTermination: true } },
  ],
};
const NEW = { image: 'debian-13-*', size: 'm5.large' };
const FULL = { outOfStock: [`${ZONE}/m5.large`] };

describe.each([
  ['kept whole', DB],
  ['with a fixed private address', { ...DB, internal_ip: '127.31.0.99' }],
])('under lag, a machine that is %s', (_, old) => {
  const rebuilt = { ...old, ...NEW };

  function expectReplaced({ look, before }) {
    const [{ volumes, addresses }] = before.machines;
    expect(look()).toMatchObject({
      machines: [{ name: 'db', state: 'running', type: 'm5.large', addresses }],
      loose: [],
    });
    const isShared = look().machines[0].volumes.map(([, id]) => volumes.flat().includes(id));
    expect(isShared).toEqual([true, false, false]);
  }

  /** Plays the replacement to its end, and then again with a kill at some of its writes. */
  async function withKills(weather, follow) {
    let killPoints;
    const play = (atMoment) =>
      withDb(
        old,
        async (site) => {
          site.cloud.configure(weather);
          const ended = await site.run(rebuilt, { ...REPLACE, atMoment });
          killPoints ??= ended.killPoints;
          await follow(site, ended);
        },
        LAGGING,
      );
    await play();
    const broken = [];
    for (const moment of sampleOf(killPoints, 1)) {
      await play(moment).catch((error) =>
        broken.push(`${moment}: ${error.message} ${JSON.stringify(error.actual)}`),
      );
    }
    expect(broken).toEqual([]);
  }

  test('hands its address and its kept volume to its successor, and leaves nothing', () =>
    withKills({}, async (site, ended) => {
      expect((ended ?? (await site.run(rebuilt, REPLACE))).failure).toBeUndefined();
      expectReplaced(site);
    }));

  test('is put back as it was if there is no room for its successor', () =>
    withKills(FULL, async (site, ended) => {
      if (ended) expect(ended.failure.message).toMatch(/the old machine is running/);
      else expect((await site.run(old)).failure).toBeUndefined();
      expect(site.look()).toEqual(site.before);
      expect(await site.remediesOf(old)).toEqual({});
    }));
});

test("a successor has others' tags and groups, which stay theirs", () =>
  withDb(
    { securitygroup: 'ssh', tag: { role: 'db' } },
    async ({ act, seed, instance, run, remediesOf }) => {
      const { id, groupIds } = instance('db');
      const [theirs] = seed({ groups: [{ name: 'theirs' }] }).groups;
      act('CreateTags', { ResourceId: [id], Tag: [{ Key: 'cost', Value: 'x' }] });
      act('ModifyInstanceAttribute', { InstanceId: id, GroupId: [...groupIds, theirs] });

      const next = { ...NEW, securitygroup: 'http' };
      expect(await run(next, REPLACE)).toMatchObject({ status: 'created', replaced: true });
      expect(instance('db').groupIds).toEqual([theirs, expect.not.stringMatching(groupIds[0])]);
      expect(instance('db').tags).toHaveProperty('cost');
      expect(instance('db').tags).not.toHaveProperty('role');
      expect(await remediesOf(next)).toEqual({});
    },
  ));

test('a one-time spot instance comes back on demand, as the plan says, even if its image is gone', () =>
  withDb(null, async ({ act, cloud, seed, run, look, remediesOf }) => {
    const [image] = seed({ images: [{ name: 'mine', owner: 'self' }] }).images;
    await run({ ...DB, image, spot_config: {} });
    const [{ volumes, addresses }] = look().machines;
    act('DeregisterImage', { ImageId: image });
    cloud.configure(FULL);

    const next = { ...DB, ...NEW, spot_config: {} };
    const { action, warnings } = await run(next, REPLACE);
    expect(action.notes.join()).toMatch(/only its volumes are the way back.*on-demand/);
    expect(warnings.join()).toMatch(/billed in full/);
    expect(look()).toMatchObject({
      machines: [{ state: 'running', volumes, addresses }],
      loose: [],
    });
    expect(await remediesOf(next)).toMatchObject({ image: 'replace' });
  }));

test('a spot instance whose start has failed is left to EC2, and is never kept beside a successor', () => {
  const spot = { availability_zone: ZONE, spot_config: { type: 'persistent' } };
  return withDb(spot, async ({ cloud, run, planOf, look, before }) => {
    const next = { ...spot, ...NEW };
    cloud.configure({ outOfStockLate: [ZONE] });
    expect((await run(next, REPLACE)).failure.message).toMatch(/could not be started again/);
    expect((await planOf(next, REPLACE)).notes.join()).toMatch(/would start it again by itself/);

    cloud.configure({ outOfStockLate: [] });
    await sleep(30_000);
    expect((await run(spot)).failure).toBeUndefined();
    expect(look()).toEqual(before);
  });
});

test('what could not be set aside is refused before it goes down', () =>
  withDb({ termination_protection: true }, async ({ act, instance, planOf }) => {
    const InstanceId = instance('db').id;
    act('ModifyInstanceAttribute', { InstanceId, DisableApiStop: { Value: true } });
    const { error } = await planOf(NEW, REPLACE);
    expect(error.message).toMatch(/termination protection.*--update first.*stop protection/);
  }));

test('a stale read never has a machine discarded that is in service again, running or not', () =>
  inAccount(
    async ({ cloud, driver, open, provision, instance }) => {
      const { wayBack } = driver;
      const { machine } = await provision({});
      const { kept, description } = await wayBack.describe(machine);
      await wayBack.setAside(machine, newWrite(), kept);
      await sleep(1000);

      cloud.configure({ lag: lagOf(50_000, false) });
      await wayBack.putBack({ machine, kept, description, takesAnyAddress: false }, newWrite());
      for (let round = 0; round < 3; round++)
        await open().driver.wayBack.discard(kept[0], newWrite());
      expect(instance('web1')).toMatchObject({ id: machine.id, state: 'stopped' });
    },
    { provider: { read_lag: 60 } },
  ));

describe('a machine of which only the volumes are kept', () => {
  const FIXED = { availability_zone: ZONE, internal_ip: '127.31.0.99' };

  async function setAside({ driver: { wayBack }, provision }) {
    const { machine } = await provision(FIXED);
    const { kept, description } = await wayBack.describe(machine, { yieldsAddress: true });
    await wayBack.setAside(machine, newWrite(), kept);
    return { machine, kept, description, takesAnyAddress: false };
  }

  /** Gives a write that runs `act` just before it sends its call of that number. */
  const beforeCall = (number, act) => newWrite({ record: async () => --number === 0 && act() });

  test('comes back although its key pair and its instance profile are gone', () =>
    withDb({ ...FIXED, iam_profile: 'db' }, async ({ act, cloud, instance, run, look, before }) => {
      act('DeleteKeyPair', { KeyName: 'deploy' });
      const { id } = instance('db');
      const message = 'Invalid IAM Instance Profile ARN';
      const fault = { method: 'RunInstances', code: 'InvalidParameterValue', message };
      cloud.configure({ ...FULL, faults: [{ ...fault, name: `db-old-${id}` }] });

      const next = { ...FIXED, ...NEW, keyname: false, iam_profile: false };
      const { warnings } = await run(next, REPLACE);
      expect(look()).toEqual(before);
      expect(warnings.join()).toMatch(/key pair deploy no longer.*profile\/db no longer/);
    }));

  test('gets one carrier, even if its address comes free while reads miss that', () =>
    inAccount(
      async (account) => {
        const { cloud, act, open, provision } = account;
        const request = await setAside(account);
        const { machine: other } = await provision(FIXED, 'other');
        cloud.configure({ lag: lagOf(50_000) });
        const faults = [{ method: 'RunInstances', loseReply: true }];
        const losing = beforeCall(2, () => cloud.configure({ faults }));
        await failureOf(
          open().driver.wayBack.putBack({ ...request, takesAnyAddress: true }, losing),
        );

        act('TerminateInstances', { InstanceId: [other.id] });
        await open().driver.wayBack.putBack(request, newWrite());
        expect(cloud.snapshot().instances.map(({ name }) => name)).toEqual(['web1']);
      },
      { provider: { read_lag: 60 } },
    ));

  test('leaves nothing if it is discarded, wherever its return was cut short', async () => {
    for (let call = 1, isBack = false; !isBack; call++) {
      await inAccount(
        async (account) => {
          const { cloud, driver, open } = account;
          const request = await setAside(account);
          const dying = beforeCall(call, () => Promise.reject(new Error('killed')));
          await expect(driver.wayBack.putBack(request, dying)).rejects.toThrow('killed');
          isBack = (await driver.list()).machines.length > 0;
          if (isBack) return;

          const { wayBack } = open().driver;
          for (const kept of await wayBack.listKept()) await wayBack.discard(kept, newWrite());
          const { instances, volumes } = cloud.snapshot();
          expect([...instances, ...volumes], `before call ${call}`).toEqual([]);
        },
        { provider: { read_lag: 1 } },
      );
    }
  });

  test("is not set aside unless its carrier's marks would fit too", () =>
    inAccount(async ({ driver, provision, act, instance }) => {
      const { machine } = await provision(FIXED);
      const room = 46 - Object.keys(instance('web1').tags).length;
      const Tag = Array.from({ length: room }, (_, at) => ({ Key: `t${at}`, Value: '' }));
      act('CreateTags', { ResourceId: [machine.id], Tag });

      const crowded = await driver.find(machine);
      expect((await driver.wayBack.describe(crowded)).kept).toMatchObject([{ kind: 'machine' }]);
      const describing = driver.wayBack.describe(crowded, { yieldsAddress: true });
      await expect(describing).rejects.toThrow('Take 3 of its tags off');
    }));
});
