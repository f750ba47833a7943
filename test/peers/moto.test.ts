/**
 * moto is an EC2 that nobody here wrote. It hands out routable addresses, so no machine here has a
 * deploy, a probe or a hook.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import * as sdk from '@aws-sdk/client-ec2';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { openSite } from '../support/cli.ts';
import { freePort } from '../support/redis.ts';

const ec2 = { ...sdk };
const MOTO = process.env.CLOUDCTL_TEST_MOTO;
const [REGION, ZONE] = ['eu-west-1', 'eu-west-1a'];
const [ID, KEY] = ['AKIAMOTO', 'moto-takes-any-secret'];

describe.skipIf(!MOTO)('on moto', () => {
  let server, endpoint, client;
  const call = (action, input = {}) => client.send(new ec2[`${action}Command`](input));
  const tagsOf = ({ Tags = [] }) => Object.fromEntries(Tags.map(({ Key, Value }) => [Key, Value]));

  async function instances() {
    const { Reservations } = await call('DescribeInstances');
    const all = Reservations.flatMap(({ Instances }) => Instances);
    return all.filter(({ State }) => State.Name !== 'terminated');
  }

  beforeAll(async () => {
    const port = await freePort();
    endpoint = `http://127.0.0.1:${port}`;
    server = spawn(join(MOTO, 'bin/moto_server'), ['-H', '127.0.0.1', '-p', `${port}`], {
      env: { MOTO_EC2_LOAD_DEFAULT_AMIS: 'false', AWS_EC2_METADATA_DISABLED: 'true' },
      stdio: 'ignore',
    });
    vi.stubEnv('AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED', 'true');
    const credentials = { accessKeyId: ID, secretAccessKey: KEY };
    client = new ec2.EC2Client({ region: REGION, endpoint, credentials });
    await vi.waitFor(() => call('DescribeRegions'), { timeout: 60_000, interval: 250 });

    const { Vpc } = await call('CreateVpc', { CidrBlock: '10.9.0.0/16' });
    await call('CreateSubnet', {
      VpcId: Vpc.VpcId,
      CidrBlock: '10.9.1.0/24',
      AvailabilityZone: ZONE,
      TagSpecifications: [{ ResourceType: 'subnet', Tags: [{ Key: 'Name', Value: 'main-a' }] }],
    });
    await call('CreateSecurityGroup', { VpcId: Vpc.VpcId, GroupName: 'web', Description: 'web' });
    await call('CreateKeyPair', { KeyName: 'deploy' });
    for (const Name of ['base-1', 'next-1']) {
      await call('RegisterImage', { Name, RootDeviceName: '/dev/sda1', Architecture: 'x86_64' });
    }
  }, 120_000);

  afterAll(async () => {
    server.kill();
    await once(server, 'exit');
  });

  test('the built command creates, reruns, plans with no drift, updates, replaces and destroys', async () => {
    const aws = { driver: 'ec2', id: ID, key: KEY, location: REGION, api_endpoint: endpoint };
    const node = {
      provider: 'aws',
      image: 'base-*',
      size: 't3.micro',
      keyname: 'deploy',
      subnetname: 'main-a',
      securitygroupname: 'web',
      userdata: '#!/bin/sh\necho hello\n',
      // moto's images keep their root volume, and misstate its type and encryption.
      block_device_mappings: [
        { DeviceName: '/dev/sda1', Ebs: { VolumeType: 'gp2', Encrypted: true } },
      ],
      del_root_vol_on_destroy: true,
      deploy: false,
    };
    const mapWith = (team, image = 'base-*') => {
      const volumes = [{ device: '/dev/sdf', size: 20, type: 'gp3' }];
      const machines = {
        web1: { external_ip: 'front', image },
        web2: { tag: { team } },
        db1: { volumes, image },
      };
      return { 'map.yml': `# cloudctl-map: shop\n${JSON.stringify({ node: machines })}` };
    };
    const site = await openSite({
      files: {
        'cloud.providers.d/00-gce.conf': JSON.stringify({ aws }),
        'cloud.profiles.d/node.conf': JSON.stringify({ node }),
        ...mapWith('red'),
      },
    });
    async function json(line) {
      const result = await site.run(`${line} --out json`);
      expect(result.code, result.stdout + result.stderr).toBe(0);
      return result.json();
    }
    const planned = async () => (await json('plan -m map.yml')).actions.map(({ action }) => action);

    const created = await json('-m map.yml -P -y');
    const made = Object.fromEntries((await instances()).map((one) => [tagsOf(one).Name, one]));
    const { Addresses } = await call('DescribeAddresses');
    expect(Object.keys(made).toSorted()).toEqual(['db1', 'web1', 'web2']);
    expect(Addresses).toMatchObject([
      { NetworkInterfaceId: made.web1.NetworkInterfaces[0].NetworkInterfaceId },
    ]);
    expect(created.web1).toMatchObject({
      id: made.web1.InstanceId,
      public_ips: Addresses[0].PublicIp,
    });
    expect(made.web1.MetadataOptions.HttpTokens).toBe('required');

    await json('-m map.yml -P -y');
    expect(await instances()).toHaveLength(3);
    expect(await planned()).toEqual(['keep', 'keep', 'keep']);

    site.write(mapWith('blue'));
    await json('-m map.yml -P -y --update');
    expect((await instances()).map((one) => tagsOf(one).team)).toContain('blue');
    expect(await planned()).toEqual(['keep', 'keep', 'keep']);

    const dataVolumes = async () =>
      (await call('DescribeVolumes')).Volumes.filter(({ Size }) => Size === 20);
    const [{ VolumeId }] = await dataVolumes();
    /** Checks that the first address and volume are in use again, and gives the new `db1`. */
    async function successorOf(former) {
      const all = await instances();
      const [web1, db1] = ['web1', 'db1'].map((name) =>
        all.find((one) => tagsOf(one).Name === name),
      );
      expect(all).toHaveLength(3);
      expect(db1.InstanceId).not.toBe(former.InstanceId);
      const [{ NetworkInterfaceId }] = web1.NetworkInterfaces;
      expect((await call('DescribeAddresses')).Addresses).toMatchObject([
        { PublicIp: Addresses[0].PublicIp, NetworkInterfaceId },
      ]);
      expect(await dataVolumes()).toMatchObject([
        { VolumeId, Attachments: [{ InstanceId: db1.InstanceId }] },
      ]);
      expect(await planned()).toEqual(['keep', 'keep', 'keep']);
      return db1;
    }

    await json('-d -m map.yml -P -y');
    expect(await instances()).toEqual([]);
    expect(await json('orphans')).toMatchObject([
      { kind: 'address', name: 'front', machine: 'web1', standing: 'kept' },
      { kind: 'disk', name: VolumeId, machine: 'db1', standing: 'kept' },
    ]);
    await json('-m map.yml -P -y');
    const recreated = await successorOf(made.db1);
    expect(await json('orphans')).toEqual([]);

    site.write(mapWith('blue', 'next-1'));
    const replaced = await json('-m map.yml -P -y --replace');
    expect(replaced).toMatchObject({ web1: { replaced: true }, db1: { replaced: true } });
    await successorOf(recreated);

    await json('-d -m map.yml -P -y --release-addresses');
    await json(`orphans --delete ${VolumeId} -y`);
    expect(await instances()).toEqual([]);
    expect((await call('DescribeAddresses')).Addresses).toEqual([]);
    expect(await dataVolumes()).toEqual([]);
  }, 240_000);
});
