import { randomUUID } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { conformanceChecks } from '../../../src/drivers/conformance/index.ts';
import { DriverError } from '../../../src/drivers/contract/errors.ts';
import { openEc2Driver } from '../../../src/drivers/ec2/open.ts';
import { ec2 } from '../../../src/drivers/ec2/definition.ts';
import { gce } from '../../../src/drivers/gce/definition.ts';
import { proxmox } from '../../../src/drivers/proxmox/definition.ts';
import { saltify } from '../../../src/drivers/saltify/definition.ts';
import * as onEc2 from '../ec2/support.ts';
import { emulate } from '../gce/account.ts';
import { CLONE, CONTAINER } from '../proxmox/read-keys.ts';
import { inVirtualTime, leap } from '../../simulation/clock.ts';
import { createRandom } from '../../simulation/random.ts';
import { freePort } from '../../support/redis.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { FOLDER_DRIVER, installExample } from '../plugins/support.ts';

/** The message of each check that fails, by its name. */
async function failuresOf(options, nameHas = '') {
  const failures = {};
  const checks = conformanceChecks(options).filter(({ name }) => name.includes(nameHas));
  expect(checks).not.toEqual([]);
  for (const { name, run } of checks)
    await run().catch((error) => (failures[name] = error.message));
  return failures;
}

describe('the built-in drivers conform:', () => {
  it('gce', async () => {
    const { cloud, url } = await emulate();
    const open = (provider, host) =>
      gce.open(provider, { ...host, rehearsal: provider.connection.endpoint });
    const providerAt = (endpoint) => ({ project: 'demo', api_endpoint: endpoint });

    const failures = await failuresOf({
      driver: { ...gce, open },
      provider: providerAt(url),
      profile: { image: 'debian-12', size: 'e2-micro', location: 'europe-west4-a' },
      addressKeys: (name) => ({ external_ip: name }),
      calls: [
        { function: 'create_network', args: { name: 'trial', mode: 'custom' } },
        { function: 'show_network', args: { name: 'trial' } },
        { function: 'delete_network', args: { name: 'trial' } },
        { function: 'create_address', args: { name: 'trial', region: 'europe-west4' } },
        { function: 'delete_address', args: { name: 'trial', region: 'europe-west4' } },
      ],
      unreachableProvider: providerAt(`http://127.0.0.1:${await freePort()}`),
    });
    expect(failures).toEqual({});
    expect(cloud.calls().byMethod['instances.insert']).toBeGreaterThan(8);
    expect(cloud.snapshot()).toMatchObject({ instances: [], disks: [], addresses: [] });
  });

  it.each([
    ['containers', { ...CONTAINER, storage: 'local-lvm' }],
    ['clones', CLONE],
  ])('proxmox, with %s', async (_title, profile) => {
    const { cluster, url } = await emulate();
    const guests = () => cluster.guests().map(({ vmid }) => vmid);
    const templates = guests();
    const login = { user: 'cloudctl@pve', token: 'emulator=00000000-0000-4000-8000-000000000000' };

    const failures = await failuresOf({
      driver: proxmox,
      provider: { ...login, url },
      profile,
      profileChanges: { cores: 2, tags: ['changed'] },
      unreachableProvider: { ...login, url: `http://127.0.0.1:${await freePort()}` },
    });
    expect(failures).toEqual({});
    expect(guests()).toEqual(templates);
  });

  it('ec2, whose reads lag and go back in time', async () => {
    await ec2.offering();
    const { driver: _driver, ...provider } = { ...onEc2.PROVIDER, read_lag: 5 };
    const { provider: _provider, ...profile } = onEc2.PROFILE;
    const cloud = onEc2.createCloud({ lag: onEc2.lagOf(5000, false) });
    const refuse = () => Promise.reject(new Error('connection refused'));
    const open = async (one, host) =>
      openEc2Driver(
        one,
        host,
        one.connection.imageOwner === 'nobody' ? refuse : onEc2.transportTo(cloud),
      );

    const checks = conformanceChecks({
      driver: { ...ec2, open },
      provider,
      profile,
      profileChanges: { size: 't3.small', tag: { tier: 'web' } },
      addressKeys: (name) => ({ external_ip: name }),
      calls: [
        { function: 'create_keypair', args: { keyname: 'trial' } },
        { function: 'delete_keypair', args: { keyname: 'trial' } },
        { action: 'set_tags', args: { tier: 'db' } },
        { action: 'get_tags' },
      ],
      unreachableProvider: { ...provider, owner: 'nobody' },
    });
    const failures = {};
    await inVirtualTime(createRandom(1), async () => {
      for (const { name, run } of checks) {
        await run().catch((error) => (failures[name] = error.message));
        leap(0);
      }
      expect(failures).toEqual({});
      expect(cloud.snapshot()).toMatchObject({ instances: [], volumes: [], addresses: [] });
    });
  });

  it('saltify', async () => {
    const profile = { ssh_host: '127.0.0.1' };
    expect(await failuresOf({ driver: saltify, provider: {}, profile })).toEqual({});
  });
});

/** Runs the suite on the manual's example, with the members that `changesTo` gives. */
async function tryExample(changesTo, nameHas) {
  const directory = scratchDirectory();
  installExample(directory);
  const entry = join(directory, 'node_modules', FOLDER_DRIVER, 'index.js');
  const { default: example } = await import(entry);
  const folder = scratchDirectory();
  const open = async (provider, host) => {
    const base = await example.open(provider, host);
    const openWith = (changes) => example.open(provider, { ...host, ...changes });
    return { ...base, ...changesTo(base, openWith) };
  };
  const failures = await failuresOf(
    {
      driver: { ...example, open },
      provider: { folder },
      profile: {},
      unreachableProvider: { folder: join(folder, 'missing') },
    },
    nameHas,
  );
  return { failures, left: readdirSync(folder) };
}

const unrecorded = (write) => ({ ...write, record: async () => {} });
const creating = (base, change) => ({
  create: (request, write) =>
    base.create({ ...request, spec: { ...request.spec, ...change } }, write),
});

describe('a broken driver', () => {
  it('is made from one that passes', async () => {
    expect(await tryExample(() => ({}))).toEqual({ failures: {}, left: [] });
  });

  it.each([
    [
      'never records',
      (base) => ({ create: (request, write) => base.create(request, unrecorded(write)) }),
      'sends nothing before',
      /create resolved although record had rejected/,
    ],
    [
      'records after it has sent',
      (base) => ({
        async destroy(ref, write) {
          await base.destroy(ref, unrecorded(write));
          await write.record();
        },
      }),
      'sends nothing before',
      /is gone although record had rejected/,
    ],
    [
      'does not await the record',
      (base) => ({
        power(ref, action, write) {
          void write.record();
          return base.power(ref, action, unrecorded(write));
        },
      }),
      'sends nothing before',
      /power resolved/,
    ],
    [
      'makes a new machine of a resend',
      (base) => ({
        async create(request, write) {
          if (write.repeated) await base.destroy(request.spec, write).catch(() => {});
          return base.create(request, { ...write, id: randomUUID() });
        },
      }),
      'sent twice',
      /The resend gave another machine/,
    ],
    [
      'calls a lost reply a definite failure',
      (base) => ({
        create: (request, write) =>
          base.create(request, write).catch((error) => {
            throw error.with?.({ definite: true }) ?? error;
          }),
      }),
      'reply to a create is lost',
      /called a failure definite/,
    ],
    [
      'sends a create past the host, where no reply can be lost',
      (_base, openWith) => ({
        async create(request, write) {
          const direct = await openWith({ write: (_call, send) => send() });
          return direct.create(request, write);
        },
      }),
      'reply to a create is lost',
      /nothing through host.write/,
    ],
    [
      'lists nothing',
      () => ({ list: async () => ({ machines: [], unreachable: [] }) }),
      'alike',
      /list gives 0 machines/,
    ],
    [
      'lists nothing when the cloud is down',
      (base) => ({ list: () => base.list().catch(() => ({ machines: [], unreachable: [] })) }),
      'failed read',
      /gave a whole listing/,
    ],
    [
      'finds nothing when the cloud is down',
      (base) => ({ find: (ref) => base.find(ref).catch(() => undefined) }),
      'failed read',
      /find resolved/,
    ],
    [
      'leaves out what did not answer',
      (base) => ({ list: async () => ({ machines: (await base.list()).machines }) }),
      'alike',
      /malformed: unreachable/,
    ],
    [
      'lets an error of its own out',
      (base) => ({ find: (ref) => base.find(ref).catch(() => Promise.reject(new Error('down'))) }),
      'does not answer',
      /no sound DriverError: down/,
    ],
    [
      'returns what is no plain data',
      (base) => ({
        create: async (...args) => ({ ...(await base.create(...args)), extra: { at: new Date() } }),
      }),
      'alike',
      /not plain data/,
    ],
    ['forgets the map', (base) => creating(base, { mapId: undefined }), 'marks a machine', /mapId/],
    [
      'never takes the pending mark off',
      (base) => ({ deploys: { ...base.deploys, markDeployed: async () => {} } }),
      'marks a machine',
      /pendingDeploy/,
    ],
    [
      'cannot stop a stopped machine',
      (base) => ({
        async power(ref, action, write) {
          if (action === 'stop' && (await base.find(ref)).state === 'stopped') {
            throw new DriverError('conflict', 'It is not running.', { definite: true });
          }
          return base.power(ref, action, write);
        },
      }),
      'stops and starts',
      /It is not running/,
    ],
    [
      'cannot destroy twice',
      (base) => ({
        async destroy(ref, write) {
          if (!(await base.find(ref))) throw new DriverError('not-found', 'No such machine.');
          return base.destroy(ref, write);
        },
      }),
      'gone already',
      /No such machine/,
    ],
    [
      'claims that every write took effect',
      () => ({ outcomeOf: async () => 'applied' }),
      'outcome',
      /never sent is said to be applied/,
    ],
    [
      'forgets a write within its window',
      () => ({ replayWindowMs: 60_000 }),
      'outcome',
      /took effect is said to be unseen/,
    ],
    [
      'uses an id again',
      (base) => ({ create: (request, write) => base.create(request, { ...write, id: '100' }) }),
      'earlier one',
      /same id/,
    ],
    [
      'destroys by the start of a name',
      (base) => ({
        async destroy({ name }, write) {
          const { machines } = await base.list();
          await base.destroy(machines.find((one) => one.name.startsWith(name)) ?? { name }, write);
        },
      }),
      'similar name',
      /list gives 0 machines/,
    ],
  ])('that %s is caught, and cleaned up after', async (_title, changesTo, check, expected) => {
    const { failures, left } = await tryExample(changesTo, check);
    expect(Object.values(failures)).toEqual([expect.stringMatching(expected)]);
    expect(left).toEqual([]);
  });

  it('that cannot destroy has each machine that is left named', async () => {
    const { failures, left } = await tryExample(() => ({ destroy: async () => {} }));
    const named = Object.values(failures).flatMap(
      (message) => /"(conformance-\w+)" may be left behind/.exec(message)?.[1] ?? [],
    );
    expect(left).not.toEqual([]);
    expect(named.map((name) => `${name}.json`).sort()).toEqual(left.sort());
  });
});
