/**
 * moto is an EC2 that nobody here wrote. It hands out routable addresses, so no machine here has a
 * deploy, a probe or a hook.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import * as ec2 from '@aws-sdk/client-ec2';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { openSite } from '../support/cli.ts';
import { freePort } from '../support/redis.ts';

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
    await call('RegisterImage', {
      Name: 'base-1',
      RootDeviceName: '/dev/sda1',
      Architecture: 'x86_64',
    });
  }, 120_000);

  afterAll(async () => {
    server.kill();
    await once(server, 'exit');
  });

  test('the built command creates, reruns, plans with no drift, updates and destroys', async () => {
    const aws = { driver: 'ec2', id: ID, key: KEY, location: REGION, api_endpoint: endpoint };
    const node = {
      provider: 'aws',
      image: 'base-*',
      size: 't3.micro',
      keyname: 'deploy',
      subnetname: 'main-a',
      securitygroupname: 'web',
      userdata: '#!/bin/sh\necho hello\n',
      deploy: false,
    };
    const mapWith = (team) => {
      const volumes = [{ device: '/dev/sdf', size: 20, type: 'gp3' }];
      const machines = {
        web1: { external_ip: 'front' },
        web2: { tag: { team } },
        db1: { volumes },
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

    await json('-d -m map.yml -P -y');
    expect(await instances()).toEqual([]);
    expect((await call('DescribeAddresses')).Addresses).toHaveLength(1);
    const { Volumes } = await call('DescribeVolumes');
    expect(Volumes.filter(({ Size }) => Size === 20).map(tagsOf)).toMatchObject([
      { 'cloudctl-machine': 'db1' },
    ]);
  }, 240_000);
});
