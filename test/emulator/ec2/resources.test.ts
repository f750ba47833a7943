import { expect, test } from 'vitest';
import { sleep } from '../../simulation/clock.ts';
import { onCloud, outcome, SETTLED_MS, tagged, ZONE_A, ZONE_B } from './support.ts';

const SPOT = { InstanceMarketOptions: { MarketType: 'spot' } };
const disk = (Ebs, DeviceName = '/dev/sdf') => ({ BlockDeviceMappings: [{ DeviceName, Ebs }] });

test('a launch that EC2 would refuse makes nothing', () =>
  onCloud({}, async ({ cloud, launch, seed, subnet }) => {
    const SubnetId = subnet('main-a');
    const { interfaces, groups } = seed({
      interfaces: [{ subnet: SubnetId, privateIp: '127.32.0.9' }],
      groups: [{ name: 'stray' }],
    });
    const before = cloud.snapshot();
    const cards = (...all) => ({
      NetworkInterfaces: all.map((one, DeviceIndex) => ({ DeviceIndex, ...one })),
    });
    const existing = { NetworkInterfaceId: interfaces[0] };
    const many = Object.fromEntries(Array.from({ length: 51 }, (_, n) => [`tag${n}`, '']));
    const refusals = [
      [{ ImageId: 'ami-00000000' }, 'InvalidAMIID.NotFound'],
      [{ InstanceType: 't4g.micro' }, 'InvalidParameterValue'],
      [{ KeyName: 'nobody' }, 'InvalidKeyPair.NotFound'],
      [{ IamInstanceProfile: { Name: 'nobody' } }, 'InvalidParameterValue'],
      [{ UserData: btoa('x'.repeat(16_385)) }, 'InvalidParameterValue'],
      [{ SubnetId, Placement: { AvailabilityZone: ZONE_B } }, 'InvalidParameterValue'],
      [{ SubnetId, SecurityGroups: ['web'] }, 'InvalidParameterCombination'],
      [{ SubnetId, SecurityGroupIds: groups }, 'InvalidParameter'],
      [{ SubnetId, PrivateIpAddress: '127.32.0.9' }, 'InvalidIPAddress.InUse'],
      [{ SubnetId, PrivateIpAddress: '127.32.16.9' }, 'InvalidParameterValue'],
      [{ SubnetId, ...cards({ SubnetId }) }, 'InvalidParameterCombination'],
      [
        cards({ SubnetId, AssociatePublicIpAddress: true }, { SubnetId }),
        'InvalidParameterCombination',
      ],
      [cards({ SubnetId }, { SubnetId }, { SubnetId }), 'AttachmentLimitExceeded'],
      [cards({ ...existing, DeleteOnTermination: true }), 'InvalidParameterCombination'],
      [{ ...cards(existing), ...tagged('network-interface', { a: 'b' }) }, 'InvalidParameterValue'],
      [tagged('instance', many), 'TagLimitExceeded'],
      [tagged('instance', { 'aws:mine': '' }), 'InvalidParameterValue'],
      [disk({ VolumeSize: 4 }, '/dev/xvda'), 'InvalidBlockDeviceMapping'],
      [disk({ VolumeSize: 9 }, '/dev/sda1'), 'InvalidBlockDeviceMapping'],
      [disk({ VolumeSize: 9, VolumeType: 'gp2', Iops: 300 }), 'InvalidParameterCombination'],
      [disk({ VolumeSize: 9, KmsKeyId: 'alias/mine' }), 'InvalidParameterDependency'],
      [disk({ VolumeType: 'gp3' }), 'MissingParameter'],
      [{ ...SPOT, DisableApiTermination: true }, 'InvalidParameterCombination'],
      [{ KernelId: 'aki-1' }, 'UnknownParameter'],
      [{ DryRun: true }, 'DryRunOperation'],
    ];
    for (const [request, code] of refusals)
      expect([request, await outcome(launch(request))]).toEqual([request, code]);
    expect(cloud.snapshot()).toEqual(before);
  }));

test('a stop costs the ephemeral address, and only a stopped instance is resized', () =>
  onCloud({}, async ({ ec2, launch, read }) => {
    const InstanceId = await launch();
    const InstanceIds = [InstanceId];
    const resize = () =>
      outcome(ec2.modifyInstanceAttribute({ InstanceId, InstanceType: { Value: 'm5.large' } }));
    expect(await outcome(ec2.stopInstances({ InstanceIds }))).toBe('IncorrectInstanceState');
    await sleep(SETTLED_MS);
    const first = await read(InstanceId);
    expect(await resize()).toBe('IncorrectInstanceState');
    await ec2.stopInstances({ InstanceIds });
    await sleep(SETTLED_MS);
    expect((await read(InstanceId)).PublicIpAddress).toBeUndefined();
    expect(await resize()).toBe('ok');
    await ec2.startInstances({ InstanceIds });
    await sleep(SETTLED_MS);
    expect([first.PublicIpAddress, await read(InstanceId)]).toMatchObject([
      '127.128.0.1',
      {
        InstanceType: 'm5.large',
        PublicIpAddress: '127.128.0.2',
        PrivateIpAddress: first.PrivateIpAddress,
      },
    ]);
  }));

test('a termination leaves what was to outlive it, and a protected instance spares its zone', () =>
  onCloud({}, async ({ cloud, ec2, read, seed }) => {
    const kept = { DeviceName: '/dev/sdf', Ebs: { VolumeSize: 5, DeleteOnTermination: false } };
    const { instances } = seed({
      addresses: [{ name: 'front' }],
      instances: [
        { name: 'guarded', zone: ZONE_A, launch: { DisableApiTermination: true } },
        { name: 'beside', zone: ZONE_A },
        { name: 'apart', zone: ZONE_B, address: 'front', launch: { BlockDeviceMapping: [kept] } },
      ],
    });
    const terminate = (InstanceIds) => outcome(ec2.terminateInstances({ InstanceIds }));
    expect(await terminate([instances[1], 'i-00000000'])).toBe('InvalidInstanceID.NotFound');
    expect(await terminate(instances)).toBe('OperationNotPermitted');
    const { State, PrivateIpAddress, NetworkInterfaces } = await read(instances[2]);
    expect([State.Name, PrivateIpAddress, NetworkInterfaces.length]).toEqual([
      'shutting-down',
      undefined,
      1,
    ]);
    await sleep(SETTLED_MS);
    const { terminated, addresses, volumes, interfaces } = cloud.snapshot();
    expect({ terminated, addresses }).toMatchObject({
      terminated: [{ name: 'apart' }],
      addresses: [{ association: undefined }],
    });
    expect([...volumes, ...interfaces].filter(({ zone }) => zone === ZONE_B)).toMatchObject([
      { sizeGb: 5, state: 'available' },
    ]);
    expect(await terminate([instances[2]])).toBe('ok');
  }));

test('an association takes the address from its holder, unless it is told not to', () =>
  onCloud({}, async ({ cloud, ec2, launch, seed }) => {
    const { addresses, instances } = seed({
      addresses: [{ name: 'front' }],
      instances: [{ address: 'front' }, { subnet: 'main-a' }],
    });
    const [AllocationId] = addresses;
    const associate = (InstanceId, AllowReassociation) =>
      outcome(ec2.associateAddress({ AllocationId, InstanceId, AllowReassociation }));
    expect(await associate(await launch())).toBe('InvalidInstanceID');
    expect(await associate(instances[0], false)).toBe('ok');
    expect(await associate(instances[1], false)).toBe('Resource.AlreadyAssociated');
    expect(await associate(instances[1])).toBe('ok');
    expect(cloud.snapshot().addresses).toMatchObject([{ instanceId: instances[1] }]);
    expect(await outcome(ec2.releaseAddress({ AllocationId }))).toBe('InvalidIPAddress.InUse');
  }));

test('a volume is attached within its zone, grows, and is deleted only once it is free', () =>
  onCloud({}, async ({ ec2, seed }) => {
    const { instances } = seed({ instances: [{ zone: ZONE_A }, { zone: ZONE_B }] });
    const create = () =>
      ec2.createVolume({ AvailabilityZone: ZONE_A, Size: 5, ClientToken: 'once' });
    const { VolumeId } = await create();
    expect((await create()).VolumeId).toBe(VolumeId);
    const attach = (InstanceId) =>
      outcome(ec2.attachVolume({ VolumeId, InstanceId, Device: '/dev/sdf' }));
    const resize = (Size) => outcome(ec2.modifyVolume({ VolumeId, Size }));
    const size = async () => (await ec2.describeVolumes({ VolumeIds: [VolumeId] })).Volumes[0].Size;
    expect(await attach(instances[0])).toBe('IncorrectState');
    await sleep(SETTLED_MS);
    expect([await attach(instances[1]), await attach(instances[0])]).toEqual([
      'InvalidVolume.ZoneMismatch',
      'ok',
    ]);
    expect([await resize(4), await resize(6), await size()]).toEqual([
      'InvalidParameterValue',
      'ok',
      5,
    ]);
    await sleep(SETTLED_MS);
    expect([await size(), await resize(7)]).toEqual([6, 'IncorrectModificationState']);
    await ec2.detachVolume({ VolumeId });
    expect(await outcome(ec2.deleteVolume({ VolumeId }))).toBe('VolumeInUse');
    await sleep(SETTLED_MS);
    expect(await outcome(ec2.deleteVolume({ VolumeId }))).toBe('ok');
  }));

test('a persistent spot request replaces its instance with a nameless one until it is cancelled', () =>
  onCloud({}, async ({ cloud, ec2, launch }) => {
    const SpotOptions = { SpotInstanceType: 'persistent', InstanceInterruptionBehavior: 'stop' };
    const id = await launch({
      InstanceMarketOptions: { MarketType: 'spot', SpotOptions },
      ...tagged('instance', { Name: 'batch' }),
    });
    await ec2.terminateInstances({ InstanceIds: [id] });
    await sleep(10_000);
    const [second] = cloud.snapshot().instances;
    expect(second).toMatchObject({ name: undefined, state: 'running' });
    await ec2.cancelSpotInstanceRequests({ SpotInstanceRequestIds: [second.spotRequestId] });
    await ec2.terminateInstances({ InstanceIds: [second.id] });
    await sleep(10_000);
    expect(cloud.snapshot().instances).toEqual([]);
  }));
