import { describe, expect, test } from 'vitest';
import {
  failureOf,
  inAccount,
  lagOf,
  newWrite,
  REGION,
  resendOf,
  sleep,
  withFleet,
} from './support.ts';

const web1 = { name: 'web1', location: REGION };

test('a terminated namesake is absent, and twins are told apart only by their ids', () =>
  inAccount(async ({ driver, seed, cloud }) => {
    seed({ instances: [{ name: 'web1', state: 'terminated' }, { tags: { role: 'web1' } }] });
    expect(await driver.find(web1)).toBeUndefined();
    const [nameless] = (await driver.list()).machines;
    expect(await driver.find({ name: nameless.id, location: REGION })).toEqual(nameless);

    seed({ instances: [{ name: 'web1' }, { name: 'web1', zone: 'eu-west-1b' }] });
    expect((await failureOf(driver.destroy(web1, newWrite()))).kind).toBe('conflict');
    const [one, other] = (await driver.list()).machines.filter(({ name }) => name === 'web1');
    expect(await driver.namesakesOf(one)).toEqual([other]);
    await driver.destroy(one, newWrite());
    await driver.destroy(one, newWrite());
    const left = cloud.snapshot().instances.map(({ id }) => id);
    expect(new Set(left)).toEqual(new Set([nameless.id, other.id]));
  }));

describe('a destroy', () => {
  test('renames a machine only once it is terminated', () =>
    inAccount(async ({ driver, provision, act, instance, cloud }) => {
      const { machine } = await provision({ termination_protection: true });
      await expect(driver.checkDestroy(machine)).rejects.toThrow('disable_term_protect');
      await expect(driver.destroy(machine, newWrite())).rejects.toThrow('disable_term_protect');
      expect(instance('web1').state).toBe('running');

      act('ModifyInstanceAttribute', {
        InstanceId: machine.id,
        DisableApiTermination: { Value: false },
      });
      await driver.destroy(machine, newWrite());
      expect(cloud.snapshot().terminated[0].name).toMatch(/^web1-DEL[\da-f]{32}$/);
    }));

  test('cancels a persistent spot request, which would launch another instance', () =>
    inAccount(
      async ({ driver, provision, cloud }) => {
        const { machine } = await provision({ spot_config: { type: 'persistent' } });
        await driver.destroy(machine, newWrite());
        await sleep(600_000);
        expect(cloud.snapshot()).toMatchObject({ instances: [], terminated: [{ name: 'web1' }] });
      },
      { provider: { rename_on_destroy: false }, lag: lagOf(20_000, false) },
    ));
});

describe('power', () => {
  test('is not fooled by a read of an earlier stop or start', () =>
    inAccount(
      async ({ driver, provision, instance }) => {
        const { machine } = await provision();
        for (const action of ['stop', 'start', 'stop', 'start', 'start']) {
          await driver.power(machine, action, newWrite());
          expect(instance('web1').state).toBe(action === 'stop' ? 'stopped' : 'running');
        }
      },
      { lag: lagOf(60_000, false), timings: { instanceMs: 20_000, deleteMs: 20_000 } },
    ));

  test('tells why a start failed, never stops a one-time spot machine, and reboots once', () =>
    inAccount(async ({ driver, provision, cloud, count }) => {
      const { machine: spot } = await provision({ spot_config: { spot_price: 0.1 } }, 'spot');
      await expect(driver.checkStop(spot)).rejects.toThrow('one-time spot');
      await expect(driver.power(spot, 'stop', newWrite())).rejects.toThrow('one-time spot');
      const write = newWrite();
      await driver.power(spot, 'reboot', write);
      await failureOf(driver.power(spot, 'reboot', resendOf(write)));
      expect([count('StopInstances'), count('RebootInstances')]).toEqual([0, 1]);

      const { machine } = await provision();
      await driver.power(machine, 'stop', newWrite());
      cloud.configure({ outOfStockLate: [machine.location] });
      expect((await failureOf(driver.power(machine, 'start', newWrite()))).kind).toBe(
        'no-capacity',
      );
    }));
});

test('host keys are awaited on the console while the machine boots, and no longer', () =>
  inAccount(
    async ({ driver, provision, cloud }) => {
      const { machine } = await provision({ size: 't2.micro' });
      const keys = () => driver.deploys.hostKeysOf(machine);
      expect(await keys()).toEqual([]);
      await sleep(60_000);
      expect(await keys()).toBeUndefined();
      await sleep(60_000);
      expect(await keys()).toEqual(['ssh-ed25519 AAAAC3Nz+/A=']);
      const actions = ['ec2:Describe*'];
      cloud.configure({ credentials: { AKIAEMULATOR: { account: '111111111111', actions } } });
      expect(await keys()).toBeUndefined();
    },
    { hostKeys: ['ssh-ed25519 AAAAC3Nz+/A='], timings: { consoleMs: 100_000 } },
  ));

test.each([
  ['tags', 1, { tagsMs: 90_000, stateMs: 0 }],
  ['states', 3, { tagsMs: 0, stateMs: 90_000 }],
  ['states', 7, { tagsMs: 0, stateMs: 90_000 }],
])('a mark and a stop do not undo each other while the %s lag, by seed %i', (_half, seed, lag) =>
  withFleet({ web1: {} }, async ({ apply, find, cloud, stateOf }) => {
    await apply();
    cloud.configure({ seed, lag: { ...lag, isMonotonic: false } });
    for (const [action, state, notReady] of Array(3)
      .fill([
        ['stop', 'stopped', 'drained'],
        ['start', 'running', null],
      ])
      .flat()) {
      // This driver has not read the machine itself, as a worker's may not have.
      const { driver, machine } = await find('web1');
      await driver.setMarks(machine, { notReady }, newWrite());
      expect((await find('web1')).machine.state).toBe(machine.state);
      await driver.power(machine, action, newWrite());
      expect(stateOf('web1')).toBe(state);
      const after = (await find('web1')).machine;
      expect([after.state, after.notReady ?? null]).toEqual([state, notReady]);
    }
  }),
);
