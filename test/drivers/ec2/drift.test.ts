import { expect, test } from 'vitest';
import { LAGGING, withDb } from './drifting.ts';
import { REGION, sleep, withFleet, ZONE } from './support.ts';

const UPDATE = { update: true };
const REPLACE = { replace: true };

const FULL = {
  subnetname: 'main-a',
  securitygroupname: ['web'],
  iam_profile: 'web',
  ebs_optimized: false,
  termination_protection: true,
  metadata_options: { imdsv2: 'optional', hop_limit: 2 },
  external_ip: 'db-ip',
  delete_address: false,
  userdata: 'password=hunter2',
  tag: { role: 'db', team: 'data' },
  network_interfaces: [{ DeviceIndex: 0, SourceDestCheck: true, Description: 'first', Name: 'a' }],
  block_device_mappings: [{ DeviceName: '/dev/xvda', 'Ebs.VolumeSize': 20 }],
  volumes: [{ device: '/dev/sdf', size: 10, type: 'gp2', tags: { use: 'data' } }],
};

const CHANGED = {
  ...FULL,
  size: 'm5.large',
  securitygroupname: ['db'],
  iam_profile: 'db',
  ebs_optimized: true,
  termination_protection: false,
  metadata_options: { imdsv2: 'required', hop_limit: 3 },
  external_ip: 'other-ip',
  delete_address: true,
  userdata: 'password=swordfish',
  tag: { role: 'cache' },
  network_interfaces: [{ DeviceIndex: 0, SourceDestCheck: false, Description: 'new', Name: 'b' }],
  block_device_mappings: [{ DeviceName: '/dev/xvda', 'Ebs.VolumeSize': 30 }],
  del_root_vol_on_destroy: false,
  volumes: [
    { device: '/dev/sdf', size: 20, type: 'gp3', iops: 4000, tags: { use: 'logs' } },
    { device: '/dev/sdg', size: 5 },
  ],
};

function groupNamed({ act }, name) {
  const Filter = [{ Name: 'group-name', Value: [name] }];
  return act('DescribeSecurityGroups', { Filter }).securityGroupInfo[0].groupId;
}

test('under lag, an update corrects every key by the mildest remedy, and strips nothing of others', () =>
  withDb(
    FULL,
    async (site) => {
      const { act, instance, planOf, remediesOf, run } = site;
      expect(await remediesOf(FULL)).toEqual({});
      const { id, groupIds, subnetId } = instance('db');
      const [theirs] = site.seed({ groups: [{ name: 'theirs', vpc: 'main' }] }).groups;
      const [volume] = site.seed({ volumes: [{ subnet: subnetId }] }).volumes;
      act('CreateTags', { ResourceId: [id], Tag: [{ Key: 'cost', Value: 'x' }] });
      act('ModifyInstanceAttribute', { InstanceId: id, GroupId: [...groupIds, theirs] });
      act('AttachVolume', { InstanceId: id, VolumeId: volume, Device: '/dev/sdx' });
      await sleep(20_000);
      expect(await remediesOf(FULL)).toEqual({});

      const remedies = await remediesOf(CHANGED);
      const needing = (remedy) => Object.keys(remedies).filter((one) => remedies[one] === remedy);
      expect(needing('replace')).toEqual([]);
      expect(needing('restart')).toEqual(['size', 'ebs_optimized', 'userdata']);
      expect(needing('in-place')).toHaveLength(19);
      expect(JSON.stringify(await planOf(CHANGED, UPDATE))).not.toMatch(/hunter2|swordfish/);

      expect((await run(CHANGED, UPDATE)).failure).toBeUndefined();
      expect(await remediesOf(CHANGED)).toEqual({});
      expect(instance('db')).toMatchObject({
        id,
        state: 'running',
        type: 'm5.large',
        isEbsOptimized: true,
        userData: btoa(CHANGED.userdata),
        profile: { name: 'db' },
        disableApiTermination: false,
        tags: { role: 'cache', cost: 'x' },
      });
      expect(instance('db').tags).not.toHaveProperty('team');
      expect(instance('db').groupIds).toEqual([groupNamed(site, 'db'), theirs]);
      expect(instance('db').volumeIds).toHaveLength(4);
      expect(site.count('ModifyVolume')).toBe(2);
      await sleep(20_000);
      expect(await remediesOf(CHANGED)).toEqual({});
    },
    LAGGING,
  ));

test('the rest needs a new machine, and an image name that has moved on does not', () =>
  withDb({ availability_zone: ZONE }, async ({ remediesOf, seed }) => {
    seed({ images: [{ name: 'debian-12-amd64-2030', owner: 'amazon' }] });
    for (const keys of [{}, { image: 'debian-12-amd??-2025*' }, { tenancy: 'default' }]) {
      expect(await remediesOf(keys)).toEqual({});
    }
    const fallback = { availability_zone: `${REGION}b`, fallback_locations: [ZONE] };
    expect(await remediesOf(fallback)).toEqual({});

    const changes = {
      location: 'us-east-1',
      availability_zone: `${REGION}b`,
      subnetname: 'main-a',
      image: 'debian-13-*',
      size: 't4g.small',
      keyname: false,
      tenancy: 'dedicated',
      placementgroup: 'spread',
      spot_config: {},
      internal_ip: '127.31.0.99',
    };
    for (const [key, value] of Object.entries(changes)) {
      expect(await remediesOf({ [key]: value })).toEqual({ [key]: 'replace' });
    }
  }));

test('a restart says what it loses, and a size that cannot start is refused or put back', () =>
  withDb({ size: 'm5d.large' }, async ({ cloud, count, instance, planOf, run }) => {
    const { publicIp, zone } = instance('db');
    const { loses } = await planOf({ size: 'c5.large' }, UPDATE);
    expect(loses.map(({ name }) => name)).toEqual([publicIp, 'instance-store']);

    cloud.configure({ unsupported: [`${zone}/c5.large`], outOfStock: [`${zone}/m5.large`] });
    expect((await run({ size: 'c5.large' }, UPDATE)).failure.message).toMatch(/does not offer/);
    expect(count('StopInstances')).toBe(0);
    expect((await run({ size: 'm5.large' }, UPDATE)).failure.message).toMatch(/put back to size/);
    expect(instance('db')).toMatchObject({ state: 'running', type: 'm5d.large' });
  }));

test('keys that are left out change nothing, and hold up a replacement until the files decide', () =>
  withDb(
    { ...FULL, termination_protection: false },
    async ({ planOf, remediesOf, run, instance }) => {
      const bare = { tag: FULL.tag };
      expect(await remediesOf(bare)).toEqual({});
      const image = 'debian-13-*';
      const { action, error } = await planOf({ ...bare, image }, REPLACE);
      expect(action).toBe('blocked');
      const lines = [...error.message.matchAll(/Write "(\w+):/g)].map(([, key]) => key);
      expect(lines).toEqual([
        'iam_profile',
        'metadata_options',
        'userdata_file',
        'subnetid',
        'securitygroupid',
        'external_ip',
        'block_device_mappings',
      ]);

      const decided = {
        ...FULL,
        termination_protection: false,
        iam_profile: false,
        userdata: false,
      };
      expect((await run(decided, UPDATE)).changes).toEqual(
        expect.arrayContaining(['userdata', 'iam_profile']),
      );
      expect(instance('db').profile).toBeUndefined();
      expect((await planOf({ ...decided, image }, REPLACE)).action).toBe('replace');
    },
  ));

test("salt-cloud's machine adopts with no drift and no change but tags, and keeps what it only names", () =>
  withDb(null, async (site) => {
    const { act, cloud, seed, instance } = site;
    const [nic] = seed({ interfaces: [{ subnet: 'main-a' }] }).interfaces;
    const [address] = seed({ addresses: [{}] }).addresses;
    const { subnetId } = cloud.snapshot().interfaces[0];
    const NetworkInterface = [
      { DeviceIndex: 0, SubnetId: subnetId, SecurityGroupId: [groupNamed(site, 'web')] },
      { DeviceIndex: 1, NetworkInterfaceId: nic },
    ];
    const launch = {
      KeyName: 'deploy',
      UserData: btoa('echo'),
      NetworkInterface,
      SubnetId: undefined,
    };
    seed({ instances: [{ name: 'db', tags: { role: 'db' }, type: 't3.micro', launch }] });
    const [first, second] = cloud
      .snapshot()
      .interfaces.toSorted((a, b) => a.attachment.deviceIndex - b.attachment.deviceIndex);
    act('AssociateAddress', { AllocationId: address, NetworkInterfaceId: first.id });
    const Attachment = { AttachmentId: second.attachment.id, DeleteOnTermination: true };
    act('ModifyNetworkInterfaceAttribute', { NetworkInterfaceId: nic, Attachment });

    const keys = {
      userdata: 'echo',
      tag: { role: 'db' },
      network_interfaces: [
        { DeviceIndex: 0, subnetname: 'main-a', securitygroupname: 'web', allocate_new_eip: true },
        { DeviceIndex: 1, NetworkInterfaceId: nic },
      ],
    };
    expect(await site.remediesOf(keys)).toEqual({});
    expect((await site.command((engine) => engine.planner().adopt(site.read()))).status).toBe(
      'succeeded',
    );
    expect(await site.remediesOf(keys)).toEqual({});
    const writes = Object.keys(cloud.calls().byMethod).filter(
      (one) => !/^(Describe|Get)/.test(one),
    );
    expect(writes.toSorted()).toEqual(['CreateTags', 'DeleteTags']);
    expect(await site.remediesOf({ ...keys, tag: {} })).toEqual({ 'tag.role': 'in-place' });

    const { publicIp } = instance('db');
    const next = { ...keys, image: 'debian-13-*', metadata_options: { imdsv2: 'required' } };
    expect((await site.run(next, REPLACE)).failure).toBeUndefined();
    expect(instance('db')).toMatchObject({ publicIp, interfaceIds: [expect.anything(), nic] });
  }));

test('a quiet plan makes no call for each machine', () => {
  const { termination_protection: _, external_ip: __, ...keys } = FULL;
  const names = Array.from({ length: 12 }, (_, index) => `web${index}`);
  const machines = names.map((name) => [name, { ...keys, external_ip: name, spot_config: {} }]);
  return withFleet(Object.fromEntries(machines), async ({ apply, plan, cloud }) => {
    await apply();
    const { length: earlier } = cloud.calls().calls;
    const { actions } = await plan(UPDATE);
    expect(actions.map(({ kind, drift }) => [kind, drift])).toEqual(names.map(() => ['keep', []]));
    expect(cloud.calls().calls.length - earlier).toBeLessThan(12);
  });
});

test('a reviewed restart, which marks the machine meanwhile, does not wait out the lag', () =>
  withDb({}, async ({ run, count }) => {
    const { failure } = await run({ size: 't3.small' }, { ...UPDATE, isReviewed: true });
    expect(failure).toBeUndefined();
    expect(count('DescribeInstances')).toBeLessThan(80);
  }));
