import { describe, expect, test } from 'vitest';
import { nextExternalIp, nextInternalIp } from '../../../src/emulator/gce/ips.ts';
import { subnetworks } from '../../../src/emulator/gce/networks.ts';
import { DEFAULT_SETTINGS } from '../../../src/emulator/gce/options.ts';
import { ComputeWorld } from '../../../src/emulator/gce/world.ts';
import { createMemoryStore } from '../../../src/emulator/core/store.ts';
import {
  bootDisk,
  fakeClockCloud,
  instanceBody,
  linkPath,
  names,
  reasonOf,
  REGION,
  uuid,
  withNatIp,
  ZONE,
} from './support.ts';

const VM = `${ZONE}/instances/vm`;
const IP = `${REGION}/addresses/ip`;
const natIpOf = (instance) => instance.networkInterfaces[0].accessConfigs[0].natIP;
const codeOf = (operation) => operation.error?.errors[0].code;

describe('an instance', () => {
  test('passes through its states as time goes by', async () => {
    const { cloud, insert, get, call, pass } = fakeClockCloud();
    const start = Date.now();
    const { body: operation } = await insert('vm');
    const states = [];
    for (let step = 0; step < 3; step += 1) {
      states.push(`${(await get(VM)).status} ${(await get(linkPath(operation.selfLink))).status}`);
      await pass(2000);
    }
    expect(states).toEqual(['PROVISIONING RUNNING', 'STAGING RUNNING', 'RUNNING DONE']);

    await call('DELETE', VM);
    expect((await get(VM)).status).toBe('STOPPING');
    await pass(60_000);
    expect(reasonOf(await call('GET', VM))).toBe('404 notFound');
    expect(cloud.history().instances).toMatchObject([
      {
        id: operation.targetId,
        requestedAt: start,
        runningAt: start + 4000,
        deletedAt: start + 8000,
      },
    ]);
  });

  test('has a name that is unique only in its zone and project', async () => {
    const { insert, call } = fakeClockCloud();
    await insert('vm');
    expect(reasonOf(await insert('vm'))).toBe('409 alreadyExists');
    expect((await insert('vm', {}, 'zones/europe-west4-b')).status).toBe(200);
    expect(
      (await call('POST', `projects/other/${ZONE}/instances`, instanceBody('vm'))).status,
    ).toBe(200);
  });

  test('has an id that names one incarnation', async () => {
    const { insert, call, done } = fakeClockCloud();
    const { targetId } = await done(insert('vm'));
    expect(String(Number(targetId))).not.toBe(targetId);
    await done(call('DELETE', `${ZONE}/instances/${targetId}`));
    await done(insert('vm'));
    expect(reasonOf(await call('DELETE', `${ZONE}/instances/${targetId}`))).toBe('404 notFound');
  });

  test('is not deleted while it is being made or is protected', async () => {
    const { insert, call, done, pass } = fakeClockCloud();
    await insert('vm', { deletionProtection: true });
    expect(reasonOf(await call('DELETE', VM))).toBe('400 resourceNotReady');
    await pass(4000);
    expect(reasonOf(await call('DELETE', VM))).toBe('400 invalidResourceUsage');
    await done(call('POST', `${VM}/setDeletionProtection?deletionProtection=false`));
    expect(codeOf(await done(call('DELETE', VM)))).toBeUndefined();
  });

  test('that is deleted twice spares its successor', async () => {
    const { insert, call, done, pass, get } = fakeClockCloud();
    await done(insert('vm'));
    await call('DELETE', VM);
    await pass(1000);
    const second = await call('DELETE', VM);
    await pass(1000);
    await insert('vm');
    expect(codeOf(await done(second))).toBe('RESOURCE_NOT_FOUND');
    expect((await get(VM)).status).toBe('RUNNING');
  });

  test('loses an ephemeral IP when it stops, and gets another when it starts', async () => {
    const { insert, call, done, get } = fakeClockCloud();
    await done(insert('vm'));
    const before = natIpOf(await get(VM));
    await done(call('POST', `${VM}/stop`));
    expect(codeOf(await done(call('POST', `${VM}/stop`)))).toBeUndefined();
    expect((await get(VM)).status).toBe('TERMINATED');
    expect(natIpOf(await get(VM))).toBeUndefined();
    await done(call('POST', `${VM}/start`));
    expect(natIpOf(await get(VM))).toMatch(/^127\./);
    expect(natIpOf(await get(VM))).not.toBe(before);
  });

  test('takes new labels only with the current fingerprint', async () => {
    const { insert, call, done, get } = fakeClockCloud();
    await done(insert('vm', { labels: { old: 'yes' } }));
    const change = { labels: { fresh: 'yes' }, labelFingerprint: (await get(VM)).labelFingerprint };
    await done(call('POST', `${VM}/setLabels`, change));
    expect((await get(VM)).labels).toEqual({ fresh: 'yes' });
    expect(reasonOf(await call('POST', `${VM}/setLabels`, change))).toBe('412 conditionNotMet');
  });

  test('reads back as preemptible when it is a Spot VM', async () => {
    const { insert, get } = fakeClockCloud();
    await insert('vm', { scheduling: { provisioningModel: 'SPOT' } });
    expect((await get(VM)).scheduling).toMatchObject({
      preemptible: true,
      automaticRestart: false,
    });
  });

  const image = (name) => ({
    disks: [bootDisk({ sourceImage: `projects/debian-cloud/global/images/${name}` })],
  });
  const size = (name) => ({ machineType: `${ZONE}/machineTypes/${name}` });
  const nic = (fields) => ({ networkInterfaces: [fields] });
  const gpu = { acceleratorType: `${ZONE}/acceleratorTypes/nvidia-tesla-t4`, acceleratorCount: 1 };

  test.each([
    [nic({ accessConfigs: [{ natIp: '127.1.0.1' }] }), '400 invalid', 'Unknown name "natIp"'],
    [{ constructor: 1 }, '400 invalid', 'Unknown name "constructor"'],
    [{ canIpForward: 'yes' }, '400 invalid', 'resource.canIpForward'],
    [{ scheduling: { onHostMaintenance: 'migrate' } }, '400 invalid', 'Must be one of'],
    [{ name: 'web.example' }, '400 invalid', 'resource.name'],
    [{ name: undefined }, '400 required', 'resource.name'],
    [{ labels: { Role: 'web' } }, '400 invalid', "Label key 'Role'"],
    [{ tags: { items: ['a_b'] } }, '400 invalid', 'resource.tags.items[0]'],
    [{ metadata: { items: [{ key: 'port', value: 80 }] } }, '400 invalid', 'Must be a string'],
    [{ metadata: { items: [{ key: 'a' }, { key: 'a' }] } }, '400 invalid', 'duplicate'],
    [size('e2-huge'), '400 invalid', 'does not exist in zone'],
    [size('custom-3-4096'), '400 invalid', 'does not exist in zone'],
    [size('t2a-standard-1'), '400 invalid', 'architecture'],
    [{ machineType: 'e2-micro' }, '400 invalid', 'malformed'],
    [{ machineType: 'zones/us-central1-a/machineTypes/e2-micro' }, '400 invalid', 'same zone'],
    [image('family/debian-99'), '404 notFound', 'debian-99'],
    [image('debian-12-bookworm-v20240110'), '400 invalid', 'obsolete'],
    [{ ...image('family/debian-9'), shieldedInstanceConfig: {} }, '400 invalid', 'UEFI'],
    [{ disks: [] }, '400 invalid', 'No disks'],
    [{ disks: [bootDisk({ diskSizeGb: '5' })] }, '400 invalid', 'smaller than the image'],
    [nic({ subnetwork: `${REGION}/subnetworks/none` }), '400 invalid', 'cannot be found'],
    [nic({ subnetwork: 'regions/us-central1/subnetworks/default' }), '400 invalid', 'region'],
    [nic({ networkIP: '198.51.100.1' }), '400 invalid', 'outside the subnetwork'],
    [withNatIp('203.0.113.9'), '400 invalid', 'not found in region'],
    [{ scheduling: { onHostMaintenance: 'TERMINATE' } }, '400 badRequest', 'e2 instances'],
    [{ scheduling: { preemptible: true, automaticRestart: true } }, '400 invalid', 'preemptible'],
    [{ ...size('n1-standard-1'), guestAccelerators: [gpu] }, '400 badRequest', 'live migration'],
  ])('with %j is refused, and nothing is made', async (changes, reason, message) => {
    const { cloud, insert } = fakeClockCloud();
    const reply = await insert('vm', changes);
    expect(reasonOf(reply)).toBe(reason);
    expect(reply.body.error.message).toContain(message);
    expect(cloud.snapshot()).toEqual({ instances: [], addresses: [], disks: [], operations: [] });
  });

  test('is made from a deprecated image, with a warning', async () => {
    const { insert, done } = fakeClockCloud();
    const operation = await done(insert('vm', image('debian-12-bookworm-v20250415')));
    expect(operation.error).toBeUndefined();
    expect(operation.warnings).toMatchObject([{ code: 'DEPRECATED_RESOURCE_USED' }]);
  });

  test("can use a custom type, a snapshot and another project's subnetwork", async () => {
    const { insert, done, get } = fakeClockCloud({
      snapshots: [{ project: 'demo', name: 'nightly' }],
      subnetworks: [{ project: 'host', region: 'europe-west4', network: 'shared', name: 'apps' }],
    });
    const disks = [
      { boot: true, initializeParams: { sourceSnapshot: 'global/snapshots/nightly' } },
    ];
    const subnetwork = `projects/host/${REGION}/subnetworks/apps`;
    await done(insert('vm', { ...size('n2-custom-4-8192'), disks, ...nic({ subnetwork }) }));
    expect((await get(VM)).networkInterfaces[0].network).toMatch(/host\/global\/networks\/shared$/);
    expect(
      reasonOf(await insert('b', nic({ network: 'projects/host/global/networks/shared' }))),
    ).toBe('400 invalid');
  });
});

describe('a disk', () => {
  test('outlives its instance without autoDelete, and is attached to the next of that name', async () => {
    const { cloud, insert, call, done, get } = fakeClockCloud();
    const DISK = `${ZONE}/disks/vm`;
    await done(
      insert('vm', {
        disks: [{ ...bootDisk({ labels: { keep: 'yes' } }), autoDelete: undefined }],
      }),
    );
    const disk = await get(DISK);
    expect(disk).toMatchObject({ labels: { keep: 'yes' }, users: [(await get(VM)).selfLink] });
    expect(reasonOf(await call('DELETE', DISK))).toBe('400 resourceInUseByAnotherResource');
    await done(call('DELETE', VM));
    expect(await get(DISK)).not.toHaveProperty('users');

    cloud.configure({ unconfirmed: { existingDisk: 'refuse' } });
    expect(reasonOf(await insert('vm'))).toBe('409 alreadyExists');
    cloud.configure({ unconfirmed: { existingDisk: 'attach' }, outOfStock: ['europe-west4-a'] });
    await done(insert('vm'));
    cloud.configure({ outOfStock: [] });
    await done(insert('vm'));
    expect((await get(DISK)).id).toBe(disk.id);
    await done(call('DELETE', VM));
    expect(cloud.snapshot().disks).toEqual([]);
  });
});

describe('an address', () => {
  test('is reserved, used by one instance at a time, and freed but not released with it', async () => {
    const { cloud, insert, call, done, get, pass } = fakeClockCloud();
    await call('POST', `${REGION}/addresses`, { name: 'ip' });
    expect((await get(IP)).status).toBe('RESERVING');
    expect(await get(IP)).not.toHaveProperty('address');
    await pass(1000);
    const { address } = await get(IP);

    await done(insert('vm', withNatIp(address)));
    await done(call('POST', `${VM}/stop`));
    expect(await get(IP)).toMatchObject({ status: 'IN_USE', users: [(await get(VM)).selfLink] });
    expect(reasonOf(await insert('second', withNatIp(address)))).toBe('400 invalid');
    await done(call('DELETE', VM));
    expect((await get(IP)).status).toBe('RESERVED');
    expect(await get(IP)).not.toHaveProperty('users');
    expect(cloud.history().addresses).toMatchObject([{ name: 'ip', everInUse: true }]);
  });

  test('serves only its own region and tier', async () => {
    const { insert, reserve } = fakeClockCloud();
    const { address } = await reserve('ip', { networkTier: 'STANDARD' });
    const standard = withNatIp(address, { networkTier: 'STANDARD' });
    expect((await insert('vm', withNatIp(address))).status).toBe(400);
    expect((await insert('vm', standard, 'zones/us-central1-a')).status).toBe(400);
    expect((await insert('vm', standard, 'zones/europe-west4-c')).status).toBe(200);
  });

  test('can be deleted under its instance, which keeps the IP', async () => {
    const { cloud, insert, call, done, get, reserve } = fakeClockCloud({
      unconfirmed: { deleteAddressInUse: 'refuse' },
    });
    const { address } = await reserve('ip');
    await done(insert('vm', withNatIp(address)));
    expect(reasonOf(await call('DELETE', IP))).toBe('400 resourceInUseByAnotherResource');
    cloud.configure({ unconfirmed: { deleteAddressInUse: 'allow' } });
    await done(call('DELETE', IP));
    expect(cloud.snapshot().addresses).toEqual([]);
    expect(natIpOf(await get(VM))).toBe(address);
  });

  test("can keep an instance's ephemeral IP, but no other chosen one", async () => {
    const { insert, call, done, get, reserve } = fakeClockCloud();
    await done(insert('vm'));
    expect((await reserve('ip', { address: natIpOf(await get(VM)) })).status).toBe('IN_USE');
    expect(
      (await call('POST', `${REGION}/addresses`, { name: 'b', address: '203.0.113.1' })).status,
    ).toBe(400);
  });

  test('that is internal fails a second instance on the operation', async () => {
    const { cloud, insert, done, get, reserve } = fakeClockCloud();
    const reserved = await reserve('ip', {
      addressType: 'INTERNAL',
      subnetwork: `${REGION}/subnetworks/default`,
    });
    const changes = { networkInterfaces: [{ networkIP: reserved.address }] };
    await done(insert('vm', changes));
    expect(await get(IP)).toMatchObject({ status: 'IN_USE', purpose: 'GCE_ENDPOINT' });
    expect(codeOf(await done(insert('second', changes)))).toBe('IP_IN_USE_BY_ANOTHER_RESOURCE');
    expect(names(cloud.snapshot().instances)).toEqual(['vm']);
  });
});

test('twenty thousand machines get distinct loopback or documentation IPs', () => {
  const world = new ComputeWorld(createMemoryStore(), {
    ...DEFAULT_SETTINGS,
    documentationIps: true,
  });
  const place = { project: 'demo', scope: REGION };
  const subnetwork = subnetworks.find(world, place, 'default');
  const ipsOfOne = () => [nextExternalIp(world, place), nextInternalIp(world, place, subnetwork)];
  const ips = Array.from({ length: 20_000 }, ipsOfOne).flat();
  expect(new Set(ips).size).toBe(40_000);
  expect(
    ips.filter((ip) => !/^(127\.\d+\.\d+|203\.0\.113|198\.51\.100|192\.0\.2)\.\d+$/.test(ip)),
  ).toEqual([]);
});

describe('an operation', () => {
  const insertWith = (call, requestId) =>
    call('POST', `${ZONE}/instances?requestId=${requestId}`, instanceBody('vm'));

  test('is replayed for its requestId while it runs and afterwards, until that is forgotten', async () => {
    const { call, pass } = fakeClockCloud({ requestIdMemoryMs: 60_000 });
    const { body: first } = await insertWith(call, uuid(1));
    expect((await insertWith(call, uuid(1))).body).toEqual(first);
    expect(reasonOf(await insertWith(call, uuid(2)))).toBe('409 alreadyExists');
    await pass(5000);
    expect((await insertWith(call, uuid(1))).body).toMatchObject({
      name: first.name,
      status: 'DONE',
    });
    await pass(60_000);
    expect(reasonOf(await insertWith(call, uuid(1)))).toBe('409 alreadyExists');
  });

  test.each(['vm-1', '00000000-0000-0000-0000-000000000000'])(
    'refuses the requestId %s',
    async (id) => {
      expect(reasonOf(await insertWith(fakeClockCloud().call, id))).toBe('400 invalid');
    },
  );

  test('is gone after its retention', async () => {
    const { insert, call, done, pass } = fakeClockCloud({ operationRetentionMs: 10_000 });
    const { selfLink } = await done(insert('vm'));
    await pass(9000);
    expect(reasonOf(await call('GET', linkPath(selfLink)))).toBe('404 notFound');
  });

  test('holds a wait until it is done, or for two minutes', async () => {
    const { insert, call, pass } = fakeClockCloud({ timings: { instanceMs: 150_000 } });
    const start = Date.now();
    const { body } = await insert('vm');
    const wait = async () => [
      (await call('POST', `${linkPath(body.selfLink)}/wait`, '')).body.status,
      Date.now() - start,
    ];
    const both = (async () => [await wait(), await wait()])();
    await pass(200_000);
    expect(await both).toEqual([
      ['RUNNING', 120_000],
      ['DONE', 150_000],
    ]);
  });
});
