import { expect, it } from 'vitest';
import { ROOT, runCli } from '../support/cli.ts';
import { scratchDirectory } from '../support/scratch.ts';

/** Creates the map under `--emulate`, and returns its machines once a plan has found no drift. */
async function emulate(cwd, map) {
  const options = { cwd, env: { HOME: scratchDirectory(), SALT_CONFIG_DIR: cwd } };
  const created = await runCli(`-m ${map} -P -y --out json --emulate`, options);
  expect(created.code, created.stderr).toBe(0);
  expect(created.stderr).not.toContain('warning');
  expect((await runCli(`plan -m ${map} --emulate`, options)).stdout).toContain('No changes');
  return JSON.parse(created.stdout);
}

it('runs the shipped maps for EC2, alone and beside GCE and Proxmox', async () => {
  const [alone, across] = await Promise.all([
    emulate(ROOT, 'maps/ec2.yml'),
    emulate(ROOT, 'maps/three-clouds.yml'),
  ]);
  expect(Object.keys(alone).sort()).toEqual(['store1', 'web1', 'web2']);
  expect(across.front1.tagSet.item).toContainEqual({
    key: 'Gateway',
    value: across.gateway1.public_ips[0],
  });
}, 120_000);

it("makes whatever salt-cloud's files take from a real account", async () => {
  const cwd = scratchDirectory({
    'cloud.providers': `
aws:
  driver: ec2
  id: use-instance-role-credentials
  key: use-instance-role-credentials
  role_arn: arn:aws:iam::123456789012:role/salt
  location: ap-southeast-2
  keyname: ours
  securitygroup: Web and SSH
  deploy: False
`,
    'cloud.profiles': `
db:
  provider: aws
  image: ami-0123abcd
  size: m6g.large
  iam_profile: backups
  network_interfaces:
    - {DeviceIndex: 0, SubnetId: subnet-0a, PrivateIpAddress: 10.9.8.7, associate_eip: eipalloc-0b}
    - {DeviceIndex: 1, NetworkInterfaceId: eni-0c}
  block_device_mappings: [{DeviceName: /dev/sda1, Ebs.VolumeSize: 30}]
  volumes: [{device: /dev/sdf, volume_id: vol-0d}, {device: /dev/sdg, snapshot: snap-0e}]
app:
  provider: aws
  image: golden-*
  size: t3.small
  availability_zone: ap-southeast-2c
  subnetid: subnet-0a
  securitygroupid: sg-0f
  external_ip: 198.51.100.7
far:
  provider: aws
  location: us-west-2
  image: golden-*
  image_owners: [210987654321]
  size: t3.small
  subnetname: private
  availability_zone: us-west-2b
  fallback_locations: [us-west-2c]
`,
    map: 'db: [db1]\napp: [app1]\nfar: [far1]',
  });
  const { db1, app1, far1 } = await emulate(cwd, 'map');
  expect(db1).toMatchObject({
    private_ips: '10.9.8.7',
    architecture: 'arm64',
    rootDeviceName: '/dev/sda1',
    placement: { availabilityZone: 'ap-southeast-2c' },
  });
  expect(app1).toMatchObject({ public_ips: '198.51.100.7', subnetId: 'subnet-0a' });
  expect(far1.placement.availabilityZone).toBe('us-west-2b');
}, 120_000);
