import { describe, expect, test } from 'vitest';
import { sampleOf } from '../../support/sample.ts';
import { LAGGING, withDb } from './drifting.ts';
import { inAccount, lagOf, newWrite, sleep, ZONE } from './support.ts';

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
