/** What makes one machine for each name hard: tokens, lag, lost replies and limits. */
import { describe, expect, test } from 'vitest';
import { lagOf } from '../../../src/emulator/ec2/model/options.ts';
import { leap, sleep } from '../../simulation/clock.ts';
import { clientsOf, onCloud, outcome, SETTLED_MS, tagged, ZONE_A, ZONE_B } from './support.ts';

const inZone = (AvailabilityZone) => ({ Placement: { AvailabilityZone } });

describe('a client token', () => {
  test('holds within the zone that a launch names, and otherwise within the region', () =>
    onCloud({}, async ({ launch, subnet }) => {
      const ClientToken = 'once';
      const first = await launch({ ClientToken, ...inZone(ZONE_A) });
      expect(await launch({ ClientToken, ...inZone(ZONE_A) })).toBe(first);
      expect(await outcome(launch({ ClientToken, SubnetId: subnet('main-a') }))).toBe(
        'IdempotentParameterMismatch',
      );
      const others = [
        await launch({ ClientToken, ...inZone(ZONE_B) }),
        await launch({ ClientToken }),
      ];
      expect(new Set([first, ...others]).size).toBe(3);
      expect(await launch({ ClientToken })).toBe(others[1]);
    }));

  test.for([
    ['refuse', 'IdempotentInstanceTerminated'],
    ['answer', 'ok'],
  ])('of a terminated instance can %s, until it is forgotten', ([tokenOfTerminated, answer]) =>
    onCloud({ unconfirmed: { tokenOfTerminated } }, async ({ cloud, ec2, launch }) => {
      const id = await launch({ ClientToken: 'once' });
      await ec2.terminateInstances({ InstanceIds: [id] });
      await sleep(SETTLED_MS);
      expect(await outcome(launch({ ClientToken: 'once' }))).toBe(answer);
      expect(cloud.snapshot()).toMatchObject({ instances: [], terminated: [{ id }] });
      leap(86_400_000);
      expect(await launch({ ClientToken: 'once' })).not.toBe(id);
      expect(cloud.snapshot().terminated).toEqual([]);
    }),
  );

  test.for([
    [true, 'IdempotentParameterMismatch'],
    [false, 'ok'],
  ])('is bound by a refusal for capacity: %s', ([refusalBindsToken, answer]) =>
    onCloud(
      { unconfirmed: { refusalBindsToken }, outOfStock: [`${ZONE_A}/t3.micro`] },
      async ({ launch }) => {
        const request = { ClientToken: 'once', ...inZone(ZONE_A) };
        await expect(launch(request)).rejects.toMatchObject({
          name: 'InsufficientInstanceCapacity',
          $metadata: { httpStatusCode: 500 },
        });
        expect(await outcome(launch({ ...request, InstanceType: 't3.small' }))).toBe(answer);
      },
    ),
  );
});

describe('a lagging read', () => {
  test('misses a new instance, and then shows its states and tags late', () =>
    onCloud({ lag: { ...lagOf(10_000), tagsMs: 20_000 } }, async ({ cloud, ec2, launch, read }) => {
      const id = await launch(tagged('instance', { Name: 'old' }));
      const rename = () =>
        ec2.createTags({ Resources: [id], Tags: [{ Key: 'Name', Value: 'new' }] });
      const seen = async () => read(id).then(({ State, Tags }) => [State.Name, Tags[0].Value]);
      await sleep(9999);
      expect(cloud.snapshot().instances).toMatchObject([{ state: 'running' }]);
      expect((await ec2.describeInstances({})).Reservations).toEqual([]);
      expect(await outcome(read(id))).toBe('InvalidInstanceID.NotFound');
      expect(await outcome(rename())).toBe('InvalidInstanceID.NotFound');
      await sleep(1);
      await rename();
      expect(await seen()).toEqual(['pending', 'old']);
      await sleep(19_999);
      expect(await seen()).toEqual(['running', 'old']);
      await sleep(1);
      expect(await seen()).toEqual(['running', 'new']);
    }));

  test('can be older than the one before it, and shows what has been deleted', () =>
    onCloud({ lag: lagOf(10_000, false) }, async ({ ec2, seed }) => {
      const [AllocationId] = seed({ addresses: [{}] }).addresses;
      await ec2.releaseAddress({ AllocationId });
      async function counts() {
        const replies = await Promise.all(
          Array.from({ length: 12 }, () => ec2.describeAddresses({})),
        );
        return replies.map(({ Addresses }) => Addresses.length).join('');
      }
      expect(await counts()).toContain('01');
      await sleep(10_000);
      expect(await counts()).not.toContain('1');
    }));
});

test('a request can lose its reply, or arrive after its connection broke', () => {
  const faults = [
    { method: 'AllocateAddress', name: 'lost', loseReply: true },
    { method: 'AllocateAddress', name: 'late', arrivesAfterMs: 5000 },
  ];
  return onCloud({ faults }, async ({ cloud, ec2 }) => {
    const allocate = (Name) => outcome(ec2.allocateAddress(tagged('elastic-ip', { Name })));
    const names = () =>
      cloud
        .snapshot()
        .addresses.map(({ name }) => name)
        .sort();
    expect([await allocate('late'), await allocate('lost'), await allocate('lost')]).toEqual([
      'reset',
      'reset',
      'ok',
    ]);
    expect(names()).toEqual(['lost', 'lost']);
    await sleep(5001);
    expect(names()).toEqual(['late', 'lost', 'lost']);
  });
});

test('an accepted launch can die while pending, and tells why', () =>
  onCloud(
    { outOfStockLate: [ZONE_A], quotas: { volumeGb: 20 } },
    async ({ cloud, launch, read }) => {
      const large = [{ DeviceName: '/dev/xvda', Ebs: { VolumeSize: 30 } }];
      const ids = [
        await launch(inZone(ZONE_A)),
        await launch({ ...inZone(ZONE_B), BlockDeviceMappings: large }),
      ];
      await sleep(SETTLED_MS);
      expect(await Promise.all(ids.map(read))).toMatchObject([
        {
          State: { Name: 'terminated' },
          StateReason: { Code: 'Server.InsufficientInstanceCapacity' },
        },
        { State: { Name: 'terminated' }, StateReason: { Code: 'Client.VolumeLimitExceeded' } },
      ]);
      expect(cloud.snapshot()).toMatchObject({ volumes: [], interfaces: [] });
    },
  ));

test('launches have a burst of five and then two a second, in each region', () =>
  onCloud({ throttles: true }, async ({ cloud, launch, request }) => {
    async function admitted(count) {
      const outcomes = await Promise.all(Array.from({ length: count }, () => outcome(launch())));
      expect(outcomes).toContain('RequestLimitExceeded');
      return outcomes.filter((one) => one === 'ok').length;
    }
    expect(await admitted(7)).toBe(5);
    const { ec2: elsewhere } = clientsOf(cloud, { region: 'us-east-1' });
    expect(await outcome(elsewhere.runInstances(request))).toBe('InvalidAMIID.NotFound');
    await sleep(1000);
    expect(await admitted(3)).toBe(2);
  }));

test('quotas count addresses, and the vCPUs of what runs', () =>
  onCloud({ quotas: { vcpus: 2, addresses: 1 } }, async ({ ec2, launch, seed }) => {
    seed({ addresses: [{}], instances: [{ state: 'stopped' }, {}] });
    expect(await outcome(ec2.allocateAddress({}))).toBe('AddressLimitExceeded');
    expect(await outcome(launch())).toBe('VcpuLimitExceeded');
    expect(await outcome(launch({ InstanceMarketOptions: { MarketType: 'spot' } }))).toBe('ok');
  }));
