import { describe, expect, it } from 'vitest';
import { hasInstanceStore } from '../../../../src/drivers/ec2/instances/instance-store.ts';
import { lagOf, sleep } from '../support.ts';
import { withLaggingFleet } from './support.ts';

const DATA = { device: '/dev/sdf', size: 100, tags: { role: 'data' } };
const DB = { db: { volumes: [DATA] } };
const ZONES = { availability_zone: 'eu-west-1a', fallback_locations: ['eu-west-1b'] };

const dataVolumes = ({ volumes }) => volumes.filter(({ sizeGb }) => sizeGb === 100);

describe('a kept volume', () => {
  it('is listed as kept, and goes to the next machine of the name in its own zone', () =>
    withLaggingFleet(
      { db: { ...ZONES, volumes: [DATA] } },
      async ({ apply, destroy, truth, cloud, instance, plan, stakesOfDestroy, events }) => {
        expect(await apply()).toEqual({ db: 'created' });
        const [{ id }] = dataVolumes(truth());
        expect(await stakesOfDestroy('db')).toEqual({
          loses: ['machine', '/dev/xvda'],
          keeps: ['/dev/sdf'],
        });
        await destroy(['db']);

        cloud.configure({ outOfStock: ['eu-west-1b'] });
        expect((await plan()).actions).toMatchObject([
          {
            stakes: { keeps: [{ id }] },
            notes: ['It is made in eu-west-1b, where its volumes are.'],
          },
        ]);
        expect((await apply()).db).toMatch(/InsufficientInstanceCapacity/);
        cloud.configure({ outOfStock: [] });
        expect(await apply()).toEqual({ db: 'created' });
        expect(dataVolumes(truth())).toMatchObject([
          { id, tags: { role: 'data' }, attachment: { instanceId: instance('db').id } },
        ]);
        expect(await events(/disk\/created/)).toHaveLength(1);
      },
      { outOfStock: ['eu-west-1a'] },
    ));

  it('gets no empty twin while reads do not show it', () =>
    withLaggingFleet(
      DB,
      async ({ apply, destroy, truth, cloud, instance }) => {
        await apply();
        await destroy(['db']);
        const [{ id }] = dataVolumes(truth());
        cloud.configure({ lag: lagOf(60_000), faults: [] });
        expect(await apply()).toEqual({ db: 'created' });
        expect(dataVolumes(truth())).toMatchObject([
          { id, attachment: { instanceId: instance('db').id } },
        ]);
      },
      { provider: { read_lag: 90 } },
    ));

  it('is not left by a launch that dies, and is kept by one whose run is killed', () =>
    withLaggingFleet(
      { db: { volumes: [DATA], del_root_vol_on_destroy: false } },
      async ({ apply, destroy, truth, orphans, deleteOrphan }) => {
        expect((await apply()).db).toMatch(/terminated .* as it started/);
        await sleep(1000);
        expect(truth().volumes).toEqual([]);

        await apply({}, { killAt: 'CreateTags' });
        expect(await apply()).toEqual({ db: 'created' });
        await destroy(['db']);
        await sleep(5000);
        const found = await orphans();
        expect(found).toMatchObject([{ standing: 'kept' }, { machine: { name: 'db' } }]);
        for (const orphan of found) expect(await deleteOrphan(orphan)).toBeUndefined();
        expect(truth().volumes).toEqual([]);
        expect(await apply()).toEqual({ db: 'created' });
      },
      { faults: [{ method: 'RunInstances', failsLate: 'Client.InternalError' }] },
    ));

  it.each(['RunInstances', 'ModifyInstanceAttribute'])(
    'stays kept if its run is killed at %s, and files that no longer name it finish the machine',
    (killAt) =>
      withLaggingFleet(
        {
          db: { volumes: [DATA, { device: '/dev/sdg', size: 5 }], del_root_vol_on_destroy: false },
        },
        async ({ apply, destroy, truth, writeMap }) => {
          await apply({}, { killAt });
          await sleep(30_000);
          const going = {
            DeviceName: '/dev/sdg',
            Ebs: { DeleteOnTermination: true, VolumeSize: 5 },
          };
          writeMap({ db: { block_device_mappings: [going] } });
          expect(await apply()).toEqual({ db: 'created' });
          await destroy(['db']);
          const devices = truth().volumes.map(({ tags }) => tags['cloudctl-device']);
          expect(devices.toSorted()).toEqual(['/dev/sdf', 'root']);
        },
      ),
  );

  it('blocks a machine that would delete it, leave it behind, or take it from another', () =>
    withLaggingFleet(DB, async ({ apply, destroy, truth, writeMap, seed, act }) => {
      await apply();
      await destroy(['db']);
      const [{ id }] = dataVolumes(truth());
      await sleep(30_000);
      const outcomeWith = async (keys) => {
        writeMap({ db: { volumes: [DATA], ...keys } });
        return (await apply()).db;
      };
      expect(await outcomeWith({ del_all_vols_on_destroy: true })).toMatch(/would now be deleted/);
      expect(await outcomeWith({ availability_zone: 'eu-west-1c' })).toMatch(/is in eu-west-1a/);
      expect(await outcomeWith({ location: 'us-east-1' })).toMatch(/is in eu-west-1a/);
      const { instances } = seed({ instances: [{ name: 'rescue' }] });
      act('AttachVolume', { VolumeId: id, InstanceId: instances[0], Device: '/dev/sdg' });
      expect(await outcomeWith({})).toMatch(/is in use by rescue/);
      expect(truth().instances).toHaveLength(1);
    }));

  it('is the one that the machine last had at the device, and never one that the files only named', () =>
    withLaggingFleet({}, async ({ apply, destroy, truth, writeMap, seed, act, instance }) => {
      const [named, restored] = seed({ volumes: [{ name: 'db' }, { sizeGb: 100 }] }).volumes;
      const keys = { volumes: [DATA, { device: '/dev/sdg', volume_id: named }] };
      writeMap({ db: { ...keys } });
      expect(await apply()).toEqual({ db: 'created' });
      const damaged = dataVolumes(truth()).find(({ id }) => id !== restored);
      await sleep(30_000);
      act('DetachVolume', { VolumeId: damaged.id });
      await sleep(1000);
      act('AttachVolume', {
        VolumeId: restored,
        InstanceId: instance('db').id,
        Device: '/dev/sdf',
      });
      await sleep(1000);
      await destroy(['db']);

      writeMap({ db: { volumes: [{ device: '/dev/sdg', size: 10 }, DATA] } });
      expect(await apply()).toEqual({ db: 'created' });
      expect(instance('db').volumeIds).toContain(restored);
      expect(instance('db').volumeIds).not.toContain(named);
    }));
});

it('lists every volume that goes with a machine, and refuses to lose one that the files keep', () =>
  withLaggingFleet(
    {
      db: {
        size: 'm5d.large',
        volumes: [DATA],
        del_all_vols_on_destroy: true,
        block_device_mappings: [
          { DeviceName: '/dev/sdb', 'Ebs.VolumeSize': 20, tag: { role: 'log' } },
        ],
      },
    },
    async ({ apply, destroy, truth, stakesOfDestroy, writeMap }) => {
      expect(await apply()).toEqual({ db: 'created' });
      expect(
        truth()
          .volumes.map(({ tags }) => tags.role)
          .toSorted(),
      ).toEqual(['data', 'log', undefined]);
      const loses = ['machine', '/dev/xvda', '/dev/sdb', '/dev/sdf', 'local_ssd'];
      expect(await stakesOfDestroy('db')).toEqual({ loses, keeps: [] });

      writeMap(DB);
      expect(await stakesOfDestroy('db')).toMatch(/says to keep vol-\w+ \(\/dev\/sdf\)/);
      writeMap({});
      await destroy(['db']);
      await sleep(1000);
      expect(truth().volumes).toEqual([]);
    },
  ));

it('knows the types with an instance store by their names', () => {
  const stored = ['m5d.large', 'c7gd.xlarge', 'i4i.large', 'g5.xlarge', 'p5.48xlarge', 'm3.medium'];
  const others = ['t3.micro', 'm7i-flex.large', 'inf2.xlarge', 'g5g.xlarge', 'hpc7g.4xlarge'];
  expect([...stored, ...others].filter(hasInstanceStore)).toEqual(stored);
});

it('stops only the machines that draw on a quota of vCPUs which is used up', () =>
  withLaggingFleet(
    { a: {}, b: {}, c: {}, spot: { spot_config: { spot_price: 0.1 } } },
    async ({ apply, count }) => {
      const outcomes = await apply({}, { parallel: false });
      expect(outcomes).toMatchObject({ a: 'created', spot: 'created' });
      expect(outcomes.c).toMatch(/VcpuLimitExceeded/);
      expect(count('RunInstances')).toBe(3);
    },
    { quotas: { vcpus: 2 } },
  ));
