import { describe, expect, it } from 'vitest';
import { SOURCE_NODE } from '../../../src/drivers/proxmox/settings.ts';
import { trackConcurrentTests } from '../../support/concurrent.ts';
import {
  aged,
  CONTAINER,
  driverAt,
  failureOf,
  names,
  newWrite,
  openCluster,
  OSTEMPLATE,
  specOf,
  VM,
} from './cluster.ts';

trackConcurrentTests();

const KEY = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl a@b';
const SHAPED = specOf('web1', { ...VM, parameters: { cores: '2' }, resize: { scsi0: '8G' } });
const UNKNOWN = { kind: 'transient', definite: false };
const TARGET = { machine: { name: 'web1', location: 'pve1' } };

describe.concurrent('create', () => {
  it('clones, shapes and starts a VM on another node', async () => {
    const { create, onlyGuest, cluster, store } = await openCluster();
    cluster.changeGuest(9000, { config: { tags: 'template', protection: '1' } });
    const settings = {
      ...VM,
      parameters: { memory: '2048', net0: 'bridge=vmbr0,tag=5', sshkeys: KEY },
      resize: { scsi0: '20G' },
      tags: ['web', 'eu'],
      pool: 'dev',
      description: 'The shop',
    };
    const spec = specOf('web1', settings, { mapId: 'prod', deployment: { install: {} } });
    const machine = await create(spec, newWrite(), { location: 'pve2' });

    expect(machine).toMatchObject({ id: '100', location: 'pve2', state: 'running', managed: true });
    expect(machine).toMatchObject({ mapId: 'prod', image: 'debian-12', pendingDeploy: 'install' });
    expect(machine.unfinished).toBeUndefined();
    const { config, pool } = onlyGuest();
    expect(pool).toBe('dev');
    expect(config).toMatchObject({ memory: '2048', tags: 'eu;web', protection: '0' });
    expect(config.net0).toMatch(/^virtio=[\dA-F:]{17},.*tag=5/);
    expect(config.scsi0).toContain('size=20G');
    expect(config.description).toMatch(/^The shop\n\ncloudctl-managed=true /);
    expect(decodeURIComponent(config.sshkeys)).toBe(KEY);
    expect(store.notes.size).toBe(0);
  });

  it('makes containers, anew or as clones, and protects one only at the end', async () => {
    const { create, guests } = await openCluster();
    const parameters = { ...CONTAINER.parameters, password: 'hunter2', protection: '1' };
    const made = await create(specOf('ct1', { ...CONTAINER, parameters }));
    const clone = { technology: 'lxc', clone: { vmid: 9100 }, resize: { rootfs: '2G' } };
    const cloned = await create(specOf('ct2', clone), newWrite(), { location: SOURCE_NODE });
    expect(made).toMatchObject({ state: 'running', image: OSTEMPLATE });
    expect(cloned).toMatchObject({ state: 'running', location: 'pve1' });
    expect(guests()[0]).toMatchObject({
      root: { password: 'hunter2' },
      config: { protection: '1' },
    });
  });

  it('gives clones distinct ids without a collision, within the limits', async () => {
    const { create, cluster, count, guests, store } = await openCluster();
    const kinds = [
      VM,
      { ...VM, clone: { vmid: 9000, full: true } },
      { technology: 'lxc', clone: { vmid: 9100 } },
    ];
    await Promise.all(names(18).map((name, index) => create(specOf(name, kinds[index % 3]))));
    expect(guests().map(({ status }) => status)).toEqual(Array(18).fill('running'));
    expect(count('qemu.clone') + count('lxc.clone')).toBe(18);
    const { bySource, fullByStorage } = cluster.clonePeaks();
    expect(bySource[9000]).toBeLessThanOrEqual(4);
    expect(bySource[9100]).toBe(1);
    expect(fullByStorage.shared).toBeLessThanOrEqual(2);
    expect(store.notes.size).toBe(0);
  });

  it('loses races for an id to other stores without harm to either', async () => {
    const { url, guests, count } = await openCluster({ timings: { workerMs: 150 } });
    const machines = await Promise.all(
      names(4).map(async (name) => {
        const request = { spec: specOf(name), location: 'pve1', addresses: [] };
        return (await driverAt([url])).create(request, newWrite());
      }),
    );
    expect(count('qemu.clone')).toBeGreaterThan(4);
    expect(machines.map(({ name }) => name)).toEqual(names(4));
    expect(guests()).toHaveLength(4);
  });

  it('keeps to vmid_range, and to an id that the files ask for', async () => {
    const { create, guests } = await openCluster({}, { vmidRange: { first: 500, last: 500 } });
    expect((await create(specOf('a'))).id).toBe('500');
    expect((await failureOf(create(specOf('b')))).message).toBe('No VMID from 500 to 500 is free.');
    expect((await create(specOf('c', { ...VM, vmid: 700 }))).id).toBe('700');
    const failure = await failureOf(create(specOf('d', { ...VM, vmid: 700 })));
    expect(failure).toMatchObject({ kind: 'conflict', definite: true });
    expect(guests().map(({ config }) => config.name)).toEqual(['a', 'c']);
  });

  it('chooses no id that would make the guest the owner of a volume that it attaches', async () => {
    const { create } = await openCluster();
    const parameters = { scsi1: 'shared:vm-100-disk-1' };
    expect((await create(specOf('a', { ...VM, parameters }))).id).toBe('101');
  });

  it('refuses a name that a guest has', async () => {
    const { create, cluster, onlyGuest } = await openCluster();
    cluster.seed({ guests: [{ name: 'web1', node: 'pve3' }] });
    expect(await failureOf(create())).toMatchObject({ kind: 'conflict', definite: true });
    onlyGuest();
  });

  it('sends nothing, and holds no id, if the intent cannot be stored', async () => {
    const { create, count, store } = await openCluster();
    const write = { ...newWrite(), record: () => Promise.reject(new Error('Lease lost')) };
    await expect(create(SHAPED, write)).rejects.toThrow('Lease lost');
    expect([count('qemu.clone'), store.notes.size]).toEqual([0, 0]);
  });

  it('retries lock errors at every step, and a 595 that passes', async () => {
    const { create, inject } = await openCluster();
    const taskError = "can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout";
    inject(
      { method: 'qemu.clone', status: 595 },
      ...['clone', 'configure', 'resize', 'start'].map((step) => ({
        method: `qemu.${step}`,
        taskError,
      })),
    );
    expect(await create(SHAPED)).toMatchObject({ state: 'running', size: '2 cores, 1024 MiB' });
  });

  it.each([
    ['no memory', { outOfMemory: ['pve1'] }, VM, 'no-capacity'],
    ['no memory for a container', { outOfMemory: ['pve1'] }, CONTAINER, 'no-capacity'],
    [
      'no space',
      { outOfSpace: ['pve1'] },
      { ...VM, clone: { vmid: 9000, full: true } },
      'no-capacity',
    ],
    [
      'an unreachable node',
      { faults: [{ method: 'lxc.create', status: 595, times: 99 }] },
      CONTAINER,
      'no-capacity',
    ],
    ['a bad parameter', {}, { ...VM, parameters: { cores: 'many' } }, 'invalid'],
    ['a disk that it lacks', {}, { ...VM, resize: { scsi5: '1G' } }, 'invalid'],
    ['no quorum', { quorum: false }, VM, 'transient'],
  ])('leaves nothing after %s', async (_case, options, settings, kind) => {
    const { create, guests, cluster, store, driver } = await openCluster(options);
    cluster.changeGuest(9000, { config: { protection: '1' } });
    const write = newWrite();
    const failure = await failureOf(create(specOf('web1', settings), write));
    expect(failure).toMatchObject({ kind, definite: true });
    expect([guests(), store.notes.size]).toEqual([[], 0]);
    expect(await driver.outcomeOf(TARGET, write)).toBe('failed');
  });

  it('never removes a guest that has run', async () => {
    const { create, inject, find } = await openCluster();
    inject({ method: 'qemu.configure', status: 403 });
    expect(await failureOf(create())).toMatchObject({ kind: 'denied', definite: true });
    expect(await find('web1')).toMatchObject({ state: 'running', unfinished: true });
  });

  it("finishes another write's guest, and never removes it", async () => {
    const { create, inject, find, onlyGuest, cluster } = await openCluster();
    inject({ method: 'qemu.configure', status: 595 });
    expect(await failureOf(create(SHAPED))).toMatchObject(UNKNOWN);
    const unfinished = await find('web1');
    expect(unfinished).toMatchObject({ state: 'stopped', unfinished: true, changing: false });

    cluster.configure({ outOfMemory: ['pve1'] });
    expect((await failureOf(create(SHAPED, newWrite(), { unfinished }))).definite).toBe(true);
    cluster.configure({ outOfMemory: [] });
    const machine = await create(SHAPED, newWrite(), { unfinished });
    expect(machine).toMatchObject({ state: 'running', incarnation: unfinished.incarnation });
    expect(onlyGuest().config.description).not.toContain('stage=');
  });
});

describe.concurrent('a create whose request got no answer', () => {
  const LOSSES = {
    'reply is lost': [{ loseReply: true }, (write) => write],
    'request comes late': [{ late: true }, (write) => write],
    'request is lost': [{ loseReply: true, takesEffect: false }, aged],
  };
  const cases = ['clone', 'configure', 'resize', 'start'].flatMap((step) =>
    Object.keys(LOSSES).map((loss) => [step, loss]),
  );

  it.each(cases)('ends as one guest when the %s %s', async (step, loss) => {
    const [fault, resend] = LOSSES[loss];
    const { create, inject, onlyGuest, cluster, store } = await openCluster();
    const write = newWrite();
    inject({ method: `qemu.${step}`, ...fault });
    expect(await failureOf(create(SHAPED, write))).toMatchObject(UNKNOWN);

    expect(await create(SHAPED, resend(write))).toMatchObject({ id: '100', state: 'running' });
    expect(onlyGuest().config).toMatchObject({ cores: '2', scsi0: expect.stringContaining('8G') });
    expect(cluster.tasks().filter(({ type }) => type === 'qmclone')).toHaveLength(1);
    expect(store.notes.size).toBe(0);
  });

  it('waits for a clone that has not yet claimed its id, however long ago it was sent', async () => {
    const { create, inject, count, driver } = await openCluster({ timings: { workerMs: 400 } });
    const write = newWrite();
    inject({ method: 'qemu.clone', status: 596 });
    await failureOf(create(undefined, write));
    expect(await driver.outcomeOf(TARGET, aged(write))).toBe('applied');
    await create(undefined, write);
    expect(count('qemu.clone')).toBe(1);
  });

  it('keeps others off its id, and takes another only if a stranger has it', async () => {
    const { create, inject, cluster, guests, driver } = await openCluster();
    const write = newWrite();
    inject({ method: 'qemu.clone', loseReply: true, takesEffect: false });
    await failureOf(create(undefined, write));
    expect((await create(specOf('web2'))).id).toBe('101');

    cluster.seed({ guests: [{ name: 'stranger', vmid: 100 }] });
    expect(await driver.outcomeOf(TARGET, aged(write))).toBe('unseen');
    expect((await create(undefined, write)).id).toBe('102');
    expect(guests().map(({ config }) => config.name)).toEqual(['stranger', 'web2', 'web1']);
  });

  it('learns from its task that a start failed, and goes on with an interrupted removal', async () => {
    const { create, inject, guests } = await openCluster({ outOfMemory: ['pve1'] });
    const write = newWrite();
    inject({ method: 'qemu.start', loseReply: true }, { method: 'qemu.delete', loseReply: true });
    expect(await failureOf(create(undefined, write))).toMatchObject(UNKNOWN);
    expect(await failureOf(create(undefined, write))).toMatchObject(UNKNOWN);
    const failure = await failureOf(create(undefined, write));
    expect(failure).toMatchObject({ kind: 'no-capacity', definite: true });
    expect(guests()).toEqual([]);
  });

  it('does not make again what was made and deleted, nor touch the heir of its id', async () => {
    const { create, cluster, onlyGuest, driver } = await openCluster();
    const write = newWrite();
    await create(undefined, write);
    cluster.removeGuest(100);
    cluster.seed({ guests: [{ name: 'web1', status: 'stopped' }] });
    expect(await create(undefined, write)).toBeUndefined();
    expect(await driver.outcomeOf(TARGET, write)).toBe('applied');
    expect(onlyGuest().status).toBe('stopped');
  });
});

async function withGuest(guest = {}, ...options) {
  const opened = await openCluster(...options);
  opened.cluster.seed({ guests: [{ name: 'web1', ...guest }] });
  return { ...opened, machine: await opened.find('web1') };
}

describe.concurrent('destroy', () => {
  it.each([{}, { type: 'lxc' }, { status: 'stopped' }, { ha: true }])(
    'removes a guest with %o, and is content if it is gone',
    async (guest) => {
      const { driver, guests, machine, store } = await withGuest(guest);
      await driver.destroy(TARGET.machine, newWrite());
      await driver.destroy(machine, newWrite());
      expect([guests(), store.notes.size]).toEqual([[], 0]);
    },
  );

  it.each([
    [{ config: { protection: '1' } }, {}, /Protection is on/],
    [{}, { deniedPrivileges: ['VM.Allocate'] }, /lacks VM.Allocate/],
    [{ config: { lock: 'backup' } }, {}, /locked \(backup\)/],
  ])('leaves running a guest that it could not delete (%#)', async (guest, options, message) => {
    const host = { operationTimeoutMs: 200 };
    const { driver, machine, onlyGuest } = await withGuest(guest, options, {}, host);
    const failure = await failureOf(driver.destroy(machine, newWrite()));
    expect(failure).toMatchObject({ definite: true, message: expect.stringMatching(message) });
    expect(onlyGuest()).toMatchObject({ status: 'running', config: guest.config ?? {} });
  });

  it('respects protection that somebody gave an unfinished guest', async () => {
    const { create, inject, cluster, driver, onlyGuest } = await openCluster();
    inject({ method: 'qemu.start', status: 595 });
    await failureOf(create());
    cluster.changeGuest(100, { config: { protection: '1' } });
    await expect(driver.destroy(TARGET.machine, newWrite())).rejects.toThrow('Protection is on');
    onlyGuest();
  });

  it('does not call a guest on an offline node gone', async () => {
    const { driver, machine, cluster } = await withGuest({ node: 'pve2' });
    cluster.configure({ offlineNodes: ['pve2'] });
    for (const ref of [machine, TARGET.machine]) {
      await expect(driver.destroy(ref, newWrite())).rejects.toThrow('Node pve2 is offline');
    }
  });

  it('spares a guest that took the id and the name before a resend', async () => {
    const { driver, cluster, inject, onlyGuest } = await withGuest({ status: 'stopped' });
    const write = newWrite();
    inject({ method: 'qemu.delete', loseReply: true, takesEffect: false });
    expect(await failureOf(driver.destroy(TARGET.machine, write))).toMatchObject(UNKNOWN);
    expect(await driver.outcomeOf(TARGET, aged(write))).toBe('unseen');

    cluster.removeGuest(100);
    cluster.seed({ guests: [{ name: 'web1' }] });
    await driver.destroy(TARGET.machine, write);
    expect(await driver.outcomeOf(TARGET, write)).toBe('applied');
    expect(onlyGuest().status).toBe('running');
  });

  it('spares a guest that took the id while the call waited for its turn', async () => {
    async function write(_call, send, follow) {
      cluster.removeGuest(100);
      cluster.seed({ guests: [{ name: 'web1' }] });
      return follow(await send());
    }
    const { driver, cluster, machine, onlyGuest } = await withGuest({}, {}, {}, { write });
    await driver.destroy(machine, newWrite());
    expect(onlyGuest().status).toBe('running');
  });

  it('keeps new guests off the id while a delete may be on its way', async () => {
    const { driver, cluster, machine, inject, create } = await withGuest({ status: 'stopped' });
    inject({ method: 'qemu.delete', loseReply: true, takesEffect: false });
    await failureOf(driver.destroy(machine, newWrite()));
    cluster.removeGuest(100);
    expect((await create(specOf('web2'))).id).toBe('101');
  });
});

describe.concurrent('power', () => {
  it.each([{}, { type: 'lxc' }, { ha: true }])(
    'can be repeated on a guest with %o',
    async (guest) => {
      const { driver, machine, onlyGuest } = await withGuest(guest, { timings: { haMs: 200 } });
      for (const [action, status] of Object.entries({ stop: 'stopped', start: 'running' })) {
        await driver.power(machine, action, newWrite());
        expect(onlyGuest().status).toBe(status);
        await driver.power(machine, action, newWrite());
      }
    },
  );

  it.each([
    ['start', 'stopped', 'VM 100 not running'],
    ['stop', 'running', 'VM 100 already running'],
  ])('does not call a %s done that left it %s', async (action, status, taskError) => {
    const { driver, machine, inject } = await withGuest({ status });
    inject({ method: `qemu.${action}`, taskError });
    const failure = await failureOf(driver.power(machine, action, newWrite()));
    expect(failure.message).toContain(taskError);
  });

  it('is content if somebody else started it first', async () => {
    const { driver, machine, inject, onlyGuest } = await withGuest({ status: 'stopped' });
    inject({ method: 'qemu.start', taskError: 'VM 100 already running', takesEffect: true });
    await driver.power(machine, 'start', newWrite());
    expect(onlyGuest().status).toBe('running');
  });

  it('resumes a paused VM', async () => {
    const { driver, machine, onlyGuest } = await withGuest({ status: 'paused' });
    await driver.power(machine, 'start', newWrite());
    expect(onlyGuest().status).toBe('running');
  });

  it('reboots once for each write, whatever is lost', async () => {
    const { driver, machine, inject, cluster } = await withGuest();
    await driver.power(machine, 'reboot', newWrite());
    for (const takesEffect of [true, false]) {
      const write = newWrite();
      inject({ method: 'qemu.reboot', loseReply: true, takesEffect });
      expect(await failureOf(driver.power(machine, 'reboot', write))).toMatchObject(UNKNOWN);
      await driver.power(machine, 'reboot', aged(write));
      await driver.power(machine, 'reboot', write);
    }
    expect(cluster.tasks().map(({ type }) => type)).toEqual(Array(3).fill('qmreboot'));
  });

  it('fails for a guest that is gone, and to reboot one that is stopped', async () => {
    const { driver, machine, cluster } = await withGuest({ status: 'stopped' });
    await expect(driver.power(machine, 'reboot', newWrite())).rejects.toThrow('not running');
    cluster.removeGuest(100);
    const failure = await failureOf(driver.power(machine, 'start', newWrite()));
    expect(failure).toMatchObject({ kind: 'not-found', definite: true });
  });
});

it("marks a guest as deployed without undoing somebody's edit", async () => {
  let meddle;
  async function write(_call, send, follow) {
    meddle?.();
    meddle = undefined;
    return follow(await send());
  }
  const { create, driver, cluster, onlyGuest, find } = await openCluster({}, {}, { write });
  const machine = await create(specOf('web1', VM, { deployment: {} }));
  expect(machine.pendingDeploy).toBe('inline');

  const description = `Call Ops\n${onlyGuest().config.description}`;
  meddle = () => cluster.changeGuest(100, { config: { description } });
  await driver.deploys.markDeployed(machine, {}, newWrite());
  expect(onlyGuest().config.description).toMatch(/^Call Ops\n/);
  expect(await find('web1', machine.incarnation)).not.toHaveProperty('pendingDeploy');
});

it('finds no snapshots of a guest that is gone, though another has its vmid', async () => {
  const { create, driver } = await openCluster();
  const gone = await create(specOf('ct1', CONTAINER));
  await driver.destroy(gone, newWrite());
  expect(await create(specOf('web1', VM))).toMatchObject({ id: gone.id });
  expect((await driver.partsOf(gone)).map(({ kind }) => kind)).toEqual(['boot_disk']);
});
