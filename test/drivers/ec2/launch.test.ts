import { describe, expect, test } from 'vitest';
import { readAudit } from '../../../src/app/audit/read.ts';
import { listOrphans } from '../../../src/app/machines/orphans.ts';
import { leap } from '../../simulation/clock.ts';
import { startProcess } from '../../simulation/process.ts';
import { createMemoryWorld } from '../../support/memory-backend.ts';
import {
  failureOf,
  inAccount,
  lagOf,
  newWrite,
  REGION,
  sleep,
  specOf,
  withFleet,
  ZONE,
} from './support.ts';

const lag = lagOf(20_000, false);
const IN_ZONES = { availability_zone: ZONE, fallback_locations: ['eu-west-1b'] };

/** Gives the writes of one intent, of which each after the first is a resend with its checkpoint. */
function intent() {
  const { id } = newWrite();
  let checkpoint;
  const record = async (given = checkpoint) =>
    void (checkpoint = JSON.parse(JSON.stringify(given)));
  return () => newWrite({ id, checkpoint, repeated: checkpoint !== undefined, record });
}

function requestOf(profile) {
  const spec = specOf(profile);
  return { spec, location: spec.locations[0], addresses: [] };
}

const outcomes = ({ machines }) =>
  machines.map(({ status, failure }) => failure?.message ?? status);

describe('a launch', () => {
  test('carries the name, the marks and safe defaults, and nothing has to follow it', () =>
    inAccount(async ({ provision, instance, callsOf, count }) => {
      const keys = { subnetname: 'main-b', securitygroup: 'web', iam_profile: 'web' };
      const { machine, write } = await provision({ ...keys, tag: { team: 'a' } });
      expect(machine).toMatchObject({ state: 'running', managed: true, location: 'eu-west-1b' });
      expect(machine.publicIps).toEqual([]);
      expect(instance('web1')).toMatchObject({
        clientToken: write.id,
        metadata: { httpTokens: 'required' },
        profile: { name: 'web' },
        tags: { team: 'a', 'cloudctl-profile': 'node', 'cloudctl-request': write.id },
      });
      expect([callsOf('RunInstances').length, count('CreateTags')]).toEqual([1, 0]);
    }));

  test("refuses a stranger's image, and a subnet or group that is unknown or ambiguous", () =>
    inAccount(async ({ driver, seed }) => {
      seed({
        images: [{ name: 'ours-1', owner: '999999999999' }],
        subnets: ['a', 'b'].map((zone) => ({ name: 'twice', vpc: 'main', zone: REGION + zone })),
      });
      const refusal = async (keys) => {
        const { spec, location } = requestOf(keys);
        return (await failureOf(driver.check(spec, location))).message;
      };
      expect(await refusal({ image: 'ours-*' })).toMatch(/No image of self or amazon/);
      expect(await refusal({ subnetname: 'main-*' })).toMatch(/has no subnet named "main-\*"/);
      expect(await refusal({ subnetname: 'twice' })).toMatch(/Several subnets/);
      expect(await refusal({ subnetname: 'main-a', securitygroup: 'ssh' })).toMatch(
        /no security group named "ssh"/,
      );
      expect(await refusal({ size: 't4g.micro' })).toMatch(/is for x86_64, but t4g.micro/);
      expect(await driver.check(specOf({ subnetname: 'twice', ...IN_ZONES }), ZONE)).toEqual([]);
    }));

  test('waits for a new instance profile, and then for its role', () =>
    inAccount(async ({ cloud, provision }) => {
      const faults = [
        'Value (web) for parameter iamInstanceProfile.name is invalid.',
        'IAM Instance Profile "web" has no associated IAM Roles',
      ].map((message) => ({ method: 'RunInstances', code: 'InvalidParameterValue', message }));
      cloud.configure({ faults });
      expect((await provision({ iam_profile: 'web' })).machine.state).toBe('running');
    }));

  test('is resent unchanged by another process, though a newer image has come out', () =>
    inAccount(
      async ({ driver, open, seed, callsOf, cloud }) => {
        const write = intent();
        const request = requestOf({ userdata: 'echo hush' });
        expect((await failureOf(driver.create(request, write()))).definite).toBe(false);
        expect(JSON.stringify(write().checkpoint)).not.toMatch(/hush|ZWNobyBodXNo/);
        seed({ images: [{ name: 'debian-12-amd64-new', owner: 'amazon', createdAt: 4e12 }] });

        expect(await open().driver.create(request, write())).toMatchObject({ name: 'web1' });
        const [first, second] = callsOf('RunInstances');
        expect(second.parameters).toEqual(first.parameters);
        expect(cloud.snapshot().instances).toHaveLength(1);
      },
      { lag: lagOf(20_000), faults: [{ method: 'RunInstances', loseReply: true }] },
    ));

  test.each(['IdempotentParameterMismatch', 'InsufficientInstanceCapacity'])(
    'looks for its token after a resend is refused with %s',
    (code) =>
      inAccount(
        async ({ driver, cloud }) => {
          const write = intent();
          await failureOf(driver.create(requestOf(), write()));
          expect(await driver.create(requestOf(), write())).toMatchObject({ state: 'running' });
          expect(cloud.snapshot().instances).toHaveLength(1);
        },
        {
          lag,
          faults: [
            { method: 'RunInstances', arrivesAfterMs: 10_000 },
            { method: 'RunInstances', code },
          ],
        },
      ),
  );

  test.each(['refuse', 'answer'])('makes nothing anew where EC2 would %s a dead token', (how) =>
    inAccount(
      async ({ driver, act, instance, cloud }) => {
        const write = intent();
        await failureOf(driver.create(requestOf(), write()));
        act('TerminateInstances', { InstanceId: [instance('web1').id] });
        expect(await driver.create(requestOf(), write())).toBeUndefined();
        expect(await driver.find({ name: 'web1', location: REGION })).toBeUndefined();
        expect(cloud.snapshot().instances).toEqual([]);
      },
      {
        lag: lagOf(20_000),
        unconfirmed: { tokenOfTerminated: how },
        faults: [{ method: 'RunInstances', loseReply: true }],
      },
    ),
  );

  test('that dies while pending gives its reason, and leaves nothing, not even a spot request', () =>
    inAccount(
      async ({ driver, cloud }) => {
        const write = intent();
        const request = requestOf({
          volumes: [{ device: '/dev/sdf', size: 10 }],
          network_interfaces: [{ DeviceIndex: 0, DeleteOnTermination: false }],
          spot_config: { type: 'persistent' },
        });
        const failure = await failureOf(driver.create(request, write()));
        expect(failure).toMatchObject({ kind: 'invalid', definite: true });
        expect(failure.message).toMatch(/as it started: Client.InternalError.*KMS/);
        const machine = { name: 'web1', location: REGION };
        expect(await driver.outcomeOf({ machine }, write())).toBe('failed');
        await sleep(600_000);
        expect(cloud.snapshot()).toMatchObject({ instances: [], volumes: [], interfaces: [] });
      },
      { faults: [{ method: 'RunInstances', failsLate: 'Client.InternalError' }] },
    ));
});

async function cleanUpsIn(world) {
  const { entries } = await readAudit(startProcess(world), {});
  const cleanUps = entries.filter(({ operation }) => operation === 'clean-up');
  return cleanUps.map(({ machine, outcome }) => `${machine} ${outcome}`);
}

describe('a run under lag', () => {
  test.each(['outOfStock', 'outOfStockLate'])(
    'leaves a zone that is %s, with a new token',
    (full) =>
      withFleet(
        { web1: {} },
        async ({ apply, callsOf, cloud }) => {
          expect(outcomes(await apply())).toEqual(['created']);
          expect(cloud.snapshot().instances).toMatchObject([{ zone: 'eu-west-1b' }]);
          const tokens = callsOf('RunInstances').map(({ parameters }) => parameters.ClientToken);
          expect(new Set(tokens).size).toBe(2);
        },
        { profile: IN_ZONES, lag, [full]: [ZONE] },
      ),
  );

  test('takes no old reading of a launch that died slowly for a twin of the next', () =>
    withFleet(
      { web1: {} },
      async ({ apply, count, plan }) => {
        const run = apply();
        while (count('RunInstances') < 2) await sleep(100);
        for (let look = 0; look < 8; look++) {
          await sleep(500);
          expect((await plan()).actions.flatMap(({ failure }) => failure ?? [])).toEqual([]);
        }
        expect(outcomes(await run)).toEqual(['created']);
      },
      {
        profile: IN_ZONES,
        provider: { read_lag: 20 },
        lag,
        outOfStockLate: [ZONE],
        timings: { instanceMs: 30_000, deleteMs: 100 },
      },
    ));

  test('is undone by a destroy whose listing is the first to tell of it, with no volume yet', () =>
    withFleet(
      { web1: {} },
      async ({ apply, cloud, destroy }) => {
        cloud.configure({ faults: [{ method: 'DescribeInstances', hang: true }] });
        const destroying = destroy(['web1']);
        await sleep(1000);
        await apply();
        expect(outcomes(await destroying)).toEqual(['destroyed']);
      },
      { lag: lagOf(60_000) },
    ));

  test.each(['RunInstances', 'AssociateAddress', 'ModifyInstanceAttribute'])(
    'that is killed at %s is finished by the next, with one whole machine',
    (killAt) =>
      withFleet(
        { web1: { external_ip: 'web1', volumes: [{ device: '/dev/sdf', size: 10 }] } },
        async ({ apply, cloud }) => {
          await apply({}, { killAt });
          expect(outcomes(await apply())).toEqual(['created']);
          const { instances, addresses, volumes } = cloud.snapshot();
          expect(addresses).toMatchObject([{ instanceId: instances[0].id }]);
          expect(instances.map(({ tags }) => tags['cloudctl-unfinished'])).toEqual([undefined]);
          expect(volumes.filter(({ attachment }) => !attachment.deleteOnTermination)).toHaveLength(
            1,
          );
        },
        { profile: IN_ZONES, lag: { ...lag, tagsMs: 30_000 }, unconfirmed: { firstTagsLag: true } },
      ),
  );

  test('that is killed as it attaches a volume is finished while that is still attaching', () =>
    withFleet(
      { web1: { volumes: [{ device: '/dev/sdg', volume_id: 'vol-00000000000000001' }] } },
      async ({ apply, seed }) => {
        seed({ volumes: [{ id: 'vol-00000000000000001', zone: ZONE }] });
        await apply({}, { killAt: 'AttachVolume' });
        expect(outcomes(await apply())).toEqual(['created']);
      },
      { profile: { availability_zone: ZONE }, timings: { volumeMs: 60_000 } },
    ));

  test('that is killed while its persistent spot launch dies leaves no relaunch unnoticed', () =>
    withFleet(
      { web1: { spot_config: { type: 'persistent' } } },
      async ({ apply, cloud, world }) => {
        await apply({}, { killAt: 'RunInstances' });
        await sleep(60_000);
        world.store = createMemoryWorld();
        const [{ id, name }] = cloud.snapshot().instances;
        expect(name).toBeFalsy();
        const { engine, backend } = startProcess(world);
        const strays = async () => (await listOrphans(backend, engine.openClouds())).strays;
        expect(await strays()).toEqual([expect.stringMatching(`of web1 .*"cloudctl -d ${id}"`)]);

        expect(outcomes(await apply())).toEqual(['created']);
        await sleep(60_000);
        expect(cloud.snapshot().instances).toMatchObject([{ name: 'web1' }]);
        expect(await strays()).toEqual([]);
        expect(await cleanUpsIn(world)).toEqual(['web1 succeeded']);
      },
      { lag, faults: [{ method: 'RunInstances', failsLate: 'Server.InternalError' }] },
    ));

  test('that takes over a spot launch which died days ago ends its relaunch', () =>
    withFleet(
      { web1: { spot_config: { type: 'persistent' } } },
      async ({ apply, cloud, world }) => {
        await apply({}, { killAt: 'RunInstances' });
        leap(2 * 24 * 3_600_000);
        expect(cloud.snapshot().instances).toMatchObject([{ name: undefined }]);
        expect(outcomes(await apply())).toEqual(['created']);
        await sleep(60_000);
        expect(cloud.snapshot().instances).toMatchObject([{ name: 'web1' }]);
        expect(await cleanUpsIn(world)).toEqual(['web1 succeeded']);
      },
      { lag, faults: [{ method: 'RunInstances', failsLate: 'Server.InternalError' }] },
    ));

  test('that takes over a dead spot launch gets past a fault as it terminates the relaunch', () =>
    withFleet(
      { web1: { spot_config: { type: 'persistent' } } },
      async ({ apply, cloud }) => {
        await apply({}, { killAt: 'RunInstances' });
        await sleep(60_000);
        cloud.configure({ faults: [{ method: 'TerminateInstances', code: 'Unavailable' }] });
        expect(outcomes(await apply())).toEqual(['created']);
        expect(cloud.snapshot().instances).toMatchObject([{ name: 'web1' }]);
      },
      { faults: [{ method: 'RunInstances', failsLate: 'Server.InternalError' }] },
    ));

  test("fires salt-cloud's events, with no user data in any", () =>
    withFleet(
      { web1: { userdata: 'echo hush-hush', spot_config: { type: 'persistent' }, reactor: true } },
      async ({ apply, power, destroy, events, instance }) => {
        await apply();
        const instance_id = instance('web1').id;
        await power('web1', 'stop');
        await destroy(['web1']);
        const fired = await events(/^salt/);
        const told = fired.map(({ tag, data }) => [
          tag.split('/')[3],
          data.event,
          data.instance_id,
        ]);
        expect(told).toEqual([
          ['creating', 'starting create', undefined],
          ['requesting', 'requesting instance', undefined],
          ['waiting_for_spot', 'waiting for spot instance', undefined],
          ['querying', 'querying instance', instance_id],
          ['query_reactor', 'instance queried', undefined],
          ['tagging', 'setting tags', undefined],
          ['created', 'created instance', instance_id],
          ['stopping', 'stopping instance', instance_id],
          ['stopped', 'stop instance', instance_id],
          ['destroying', 'destroying instance', instance_id],
          ['destroyed', 'destroyed instance', instance_id],
        ]);
        expect(JSON.stringify(fired)).not.toMatch(/hush|ZWNobyBodXNo/);
      },
      { lag },
    ));
});
