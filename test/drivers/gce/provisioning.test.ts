import { describe, expect, it } from 'vitest';
import { newWrite, openAccount, REGION, ZONE } from './account.ts';
import { specOf } from './read-keys.ts';

const WEB1 = { name: 'web1', location: ZONE };
const SHARED = `projects/host/regions/${REGION}/subnetworks/apps`;
const subnetworks = [{ project: 'host', region: REGION, network: 'shared', name: 'apps' }];
const endingIn = (text) => expect.stringMatching(`${text}$`);

describe('the cloud accepts', () => {
  it.each([
    [{ size: 'n2-custom-4-8192' }, { machineType: endingIn('/n2-custom-4-8192') }],
    [{ spot: true }, { scheduling: { provisioningModel: 'SPOT', preemptible: true } }],
    [{ preemptible: true }, { scheduling: { preemptible: true, automaticRestart: false } }],
    [{ shielded_vm: true }, { shieldedInstanceConfig: { enableSecureBoot: true } }],
    [
      { ip_forwarding: true, tags: ['vpn'] },
      { canIpForward: true, tags: { items: ['vpn'] } },
    ],
    [{ labels: { team: 'ops' } }, { labels: { team: 'ops', 'cloudctl-managed': 'true' } }],
    [{ disk_size: 50, ex_disk_type: 'pd-ssd' }, { disks: [{ diskSizeGb: '50' }] }],
    [
      { size: 'n1-standard-1', ex_accelerator_type: 'nvidia-tesla-t4', ex_accelerator_count: 2 },
      { guestAccelerators: [{ acceleratorCount: 2 }] },
    ],
    [
      { network_tier: 'STANDARD', external_ip: 'front' },
      { networkInterfaces: [{ accessConfigs: [{ networkTier: 'STANDARD' }] }] },
    ],
    [
      { subnetwork: SHARED, internal_ip: 'inside' },
      { networkInterfaces: [{ network: endingIn('host/global/networks/shared') }] },
    ],
    [
      { network: 'projects/host/global/networks/default', internal_ip: 'inside' },
      {
        networkInterfaces: [{ subnetwork: endingIn(`host/regions/${REGION}/subnetworks/default`) }],
      },
    ],
  ])('%j', async (keys, expected) => {
    const { provision } = await openAccount({ subnetworks });
    const { machine, instance } = await provision(keys);
    expect(machine).toMatchObject({ ...WEB1, id: instance.id, state: 'running', managed: true });
    expect(instance).toMatchObject(expected);
  });

  it('volumes, which outlive the machine with their mark', async () => {
    const { provision, driver } = await openAccount({
      snapshots: [{ project: 'demo', name: 'backup' }],
    });
    const volumes = [
      { size: 20, snapshot: 'backup' },
      { size: 30, image: 'debian-11', auto_delete: true },
    ];
    const { instance, write } = await provision({ volumes });
    expect(instance.disks.map(({ diskSizeGb }) => diskSizeGb)).toEqual(['10', '20', '30']);

    await driver.destroy(WEB1, newWrite());
    const { resources } = await driver.resources.list(['address', 'disk']);
    expect(resources).toMatchObject([
      { kind: 'disk', name: 'web1-sdb', users: [], mark: { machine: 'web1', write: write.id } },
    ]);
    await driver.resources.release(resources[0], newWrite());
    expect(await driver.resources.find(resources[0])).toBeUndefined();
  });

  it('deletion protection, and then refuses to destroy', async () => {
    const { provision, driver } = await openAccount();
    await provision({ deletion_protection: true });
    const destroying = driver.destroy(WEB1, newWrite());
    await expect(destroying).rejects.toMatchObject({ kind: 'invalid', definite: true });
  });
});

describe('a check', () => {
  it.each([
    [{ size: 'e2-vast' }, `Zone ${ZONE} has no machine type "e2-vast".`],
    [{ subnetwork: 'apps' }, `Region ${REGION} of project demo has no subnetwork "apps".`],
  ])('refuses %j', async (keys, message) => {
    const { driver } = await openAccount({ subnetworks });
    const checking = driver.check(specOf(keys), ZONE);
    await expect(checking).rejects.toMatchObject({ kind: 'not-found', message });
  });

  it('leaves it to the write when sizes and subnetworks may not be read', async () => {
    const faults = ['machineTypes.get', 'subnetworks.get'].map((method) => ({
      method,
      status: 403,
    }));
    const { provision } = await openAccount({ subnetworks, faults });
    expect((await provision({ subnetwork: SHARED })).machine.state).toBe('running');
  });
});

describe('addresses', () => {
  it('are attached, found by IP, held, and kept when the machine goes', async () => {
    const { provision, driver } = await openAccount();
    const { resources } = driver;
    const { machine, addresses } = await provision({ external_ip: 'front', internal_ip: 'back' });
    const ipOf = (wanted) => addresses.find(({ name }) => name === wanted).ip;
    expect(machine).toMatchObject({ publicIps: [ipOf('front')], privateIps: [ipOf('back')] });
    expect(await resources.findAddressByIp(REGION, ipOf('front'))).toMatchObject({
      name: 'front',
      users: ['web1'],
    });
    const held = await resources.heldBy(machine, ['address', 'disk']);
    expect(held.map(({ name }) => name)).toEqual(['front', 'back']);

    await driver.destroy(WEB1, newWrite());
    const unused = { users: [], mark: { machine: 'web1' } };
    expect((await resources.list(['address', 'disk'])).resources).toMatchObject([unused, unused]);
  });

  it('are told apart when two networks have the same private IP', async () => {
    const { cloud, driver, url } = await openAccount({ subnetworks });
    const ip = '10.0.0.5';
    cloud.seed({
      addresses: [{ name: 'held', region: REGION, addressType: 'INTERNAL', address: ip }],
      instances: [{ name: 'web1', zone: ZONE, address: 'held' }],
    });
    const twin = { name: 'twin', addressType: 'INTERNAL', address: ip, subnetwork: SHARED };
    await fetch(`${url}/compute/v1/projects/demo/regions/${REGION}/addresses`, {
      method: 'POST',
      headers: { authorization: 'Bearer emulator' },
      body: JSON.stringify(twin),
    });
    await expect.poll(() => cloud.snapshot().addresses.map((one) => one.address)).toEqual([ip, ip]);

    const held = await driver.resources.heldBy(await driver.find(WEB1), ['address']);
    expect(held).toMatchObject([{ name: 'held' }]);
  });

  it('keep their own tier, with a warning', async () => {
    const { cloud, driver } = await openAccount();
    cloud.seed({ addresses: [{ name: 'front', region: REGION, networkTier: 'STANDARD' }] });
    const spec = specOf({ external_ip: 'front', network_tier: 'PREMIUM' });
    const address = await driver.resources.find({ kind: 'address', scope: REGION, name: 'front' });
    const write = newWrite();
    const machine = await driver.create({ spec, location: ZONE, addresses: [address] }, write);
    expect(machine.publicIps).toEqual([address.ip]);
    expect(write.warnings).toEqual([expect.stringContaining('tier STANDARD')]);
  });
});

it('foresees the quotas that the cloud then charges', async () => {
  const { provision, driver } = await openAccount();
  const { quotas } = driver;
  const volumes = [{ size: 20, type: 'pd-ssd' }];
  const keys = { size: 'n1-standard-2', external_ip: 'front', volumes };
  const spec = specOf(keys);
  const demand = [
    ...(await quotas.demandOf(spec, ZONE)),
    quotas.demandOfAddress(spec.addresses[0]),
  ];
  await provision(keys);

  const charged = [...(await quotas.read(REGION)), ...(await quotas.read('global'))]
    .filter(({ usage }) => usage > 0)
    .map(({ metric, scope, usage }) => ({ metric, scope, amount: usage }));
  expect(demand).toHaveLength(7);
  expect(charged).toEqual(expect.arrayContaining(demand));

  const withVolumeKept = await quotas.demandOf(spec, ZONE);
  expect(withVolumeKept.map(({ metric }) => metric)).not.toContain('SSD_TOTAL_GB');
});
