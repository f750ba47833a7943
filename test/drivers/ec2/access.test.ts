// Loaded now, since the virtual clock does not wait for an import.
import '../../../src/drivers/ec2/functions/offering.ts';
import { describe, expect, test } from 'vitest';
import { callAction, callFunction } from '../../../src/app/functions/functions.ts';
import { COMMANDS } from '../../../src/drivers/ec2/api/actions.ts';
import { Ec2Api } from '../../../src/drivers/ec2/api/ec2-api.ts';
import { Ec2Driver } from '../../../src/drivers/ec2/driver.ts';
import { allowedBy, limitedTo, POLICY } from './policy.ts';
import { inAccount, newWrite, REGION, specOf, transportOver, withFleet, ZONE } from './support.ts';

const neededBy = (cloud) =>
  [...new Set(cloud.calls().calls.flatMap(({ iam }) => iam))].map(String).sort();

// Every other test of the driver runs under the whole policy, which shows that it is enough.
describe('the shipped policy', () => {
  const ofMachines = allowedBy('Read', 'Machines', 'InstanceProfiles');

  test('has every call that the driver can make', () => {
    expect(
      Object.keys(COMMANDS)
        .map((action) => `ec2:${action}`)
        .sort(),
    ).toEqual(POLICY.filter((action) => action.startsWith('ec2:')));
  });

  test('allows machines nothing that they do not need', () => {
    const data = { device: '/dev/sdf', size: 5 };
    const encrypted = [{ DeviceName: '/dev/xvda', 'Ebs.Encrypted': true }];
    const before = {
      db: { iam_profile: 'web', volumes: [data], availability_zone: ZONE },
      app: {
        external_ip: 'app',
        delete_address: true,
        volumes: [data],
        block_device_mappings: encrypted,
      },
      job: { spot_config: { type: 'persistent' }, iam_profile: 'web', securitygroupname: 'ssh' },
    };
    const after = {
      db: {
        size: 't3.small',
        iam_profile: 'db',
        metadata_options: { hop_limit: 2 },
        network_interfaces: [{ DeviceIndex: 0, SourceDestCheck: false }],
        volumes: [
          { ...data, size: 6 },
          { device: '/dev/sdg', size: 1 },
        ],
      },
      app: { ...before.app, image: 'debian-13-amd64-*' },
      job: { ...before.job, iam_profile: 'db' },
    };
    async function story({ cloud, apply, plan, writeMap, destroy, find }) {
      expect(await apply()).toMatchObject({ status: 'succeeded' });
      const { driver, machine } = await find('db');
      await driver.deploys.hostKeysOf(machine);
      await driver.power(machine, 'reboot', newWrite());

      const waiting = specOf({ subnetname: 'main-a', internal_ip: '127.32.0.50' });
      const hold = await driver.resources.reserve(
        driver.addressing.holdFor(waiting),
        waiting,
        newWrite(),
      );
      await driver.resources.release(hold, newWrite());

      // A replacement that leaves encryption out asks whether the region has it by default.
      writeMap({ app: { ...after.app, block_device_mappings: [] } });
      await plan({ replace: true });

      writeMap(after);
      cloud.configure({ faults: [{ method: 'ModifyVolume', loseReply: true }] });
      expect(await apply({ update: true, replace: true })).toMatchObject({ status: 'succeeded' });
      await destroy(Object.keys(after));
      const {
        resources: [kept],
      } = await driver.resources.list(['disk']);
      await driver.resources.release(kept, newWrite());
      expect(neededBy(cloud)).toEqual(ofMachines);
    }
    return withFleet(before, story, limitedTo(ofMachines));
  });

  test('allows functions nothing more that they do not need', () =>
    withFleet(
      { web1: { availability_zone: ZONE } },
      async ({ cloud, engine, world, apply, instance }) => {
        await apply();
        const [provider] = world.configuration.providers;
        const [{ target, found }] = (await engine.planner().destroy({ names: ['web1'] })).actions;
        const f = async (name, given) =>
          (await callFunction(engine.backend, engine.openClouds(), provider, name, given)).result;
        for (const name of [
          'get_tags',
          'enable_detailed_monitoring',
          'disable_detailed_monitoring',
        ]) {
          await callAction(engine.backend, engine.openClouds(), target, found, name, {});
        }
        const { snapshotId } = await f('create_snapshot', {
          volume_id: instance('web1').volumeIds[0],
        });
        const copy = await f('copy_snapshot', {
          source_region: REGION,
          source_snapshot_id: snapshotId,
        });
        await f('register_image', {
          ami_name: 'mine',
          snapshot_id: snapshotId,
          root_device_name: '/dev/xvda',
        });
        await f('delete_snapshot', { snapshot_id: copy.snapshotId });
        await f('create_keypair', { keyname: 'one' });
        const file = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIA==';
        await f('import_keypair', { keyname: 'other', file });
        await f('show_keypair', { keyname: 'one' });
        await f('delete_keypair', { keyname: 'one' });
        await f('get_tags', { resource_id: 'vol-1' });
        const beyond = neededBy(cloud).filter((action) => !ofMachines.includes(action));
        expect(beyond).toEqual(allowedBy('Functions'));
      },
    ));

  test('lets its reads alone make a plan', () =>
    withFleet(
      { web1: { external_ip: 'web1', volumes: [{ device: '/dev/sdf', size: 5 }] } },
      async ({ cloud, apply, plan }) => {
        await apply();
        cloud.configure(limitedTo(allowedBy('Read')));
        expect((await plan()).actions).toMatchObject([{ kind: 'keep' }]);
        expect(cloud.calls().calls.filter(({ status }) => status === 403)).toEqual([]);
      },
    ));
});

describe('a check of the credential', () => {
  const PROFILE = { iam_profile: 'web', external_ip: 'front', userdata: 'hunter2' };
  const without = (...lacking) => limitedTo(POLICY.filter((one) => !lacking.includes(one)));
  const readOnly = { host: { write: () => Promise.reject(new Error('A check wrote.')) } };

  test('tries a launch and an address, and makes neither', () =>
    inAccount(async ({ driver, cloud, callsOf }) => {
      const report = await driver.checkAccess(undefined, [specOf(PROFILE)]);
      expect(report).toMatchObject({ denied: [], hasManagedMachines: false });
      expect(report.granted).toEqual(
        expect.arrayContaining(['ec2:RunInstances', 'ec2:AllocateAddress']),
      );
      expect(cloud.snapshot()).toMatchObject({ instances: [], addresses: [] });
      expect(callsOf('RunInstances')[0].parameters).not.toHaveProperty('UserData');
    }, readOnly));

  test('names the very right that is lacking', () =>
    inAccount(
      async ({ driver }) => {
        const { denied } = await driver.checkAccess(ZONE, [specOf(PROFILE)]);
        expect(denied).toMatchObject([
          { permission: 'ec2:DescribeRegions', isOptional: true },
          { permission: 'iam:PassRole', isOptional: false, neededTo: 'launch the profile "node"' },
        ]);
      },
      without('iam:PassRole', 'ec2:DescribeRegions'),
    ));

  test('says why a launch was not tried', () =>
    inAccount(async ({ driver }) => {
      const { unchecked } = await driver.checkAccess(ZONE, [specOf({ subnetname: 'absent' })]);
      expect(unchecked).toContain('has no subnet named "absent"');
    }));

  test('sends no write to an endpoint that ignores DryRun', () =>
    inAccount(async ({ api: { connection, host }, cloud, count }) => {
      const transport = transportOver(({ signal, body, ...request }) =>
        cloud.handle({ ...request, url: '/', body: body.replace(/&?DryRun=true/, '') }, signal),
      );
      const driver = new Ec2Driver(
        new Ec2Api({ provider: { alias: 'aws', connection }, host, transport }),
      );
      const { unchecked } = await driver.checkAccess(ZONE, [specOf(PROFILE)]);
      expect(unchecked).toContain('No launch was tried.');
      expect(count('RunInstances') + count('AllocateAddress')).toBe(0);
    }));
});
