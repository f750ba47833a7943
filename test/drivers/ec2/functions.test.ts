// Loaded now, since the virtual clock does not wait for an import.
import '../../../src/drivers/ec2/functions/offering.ts';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { callAction, callFunction } from '../../../src/app/functions/functions.ts';
import { shortFingerprint } from '../../../src/ssh/minion-keys.ts';
import { withFileTexts } from '../../../src/cli/file-arguments.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { lagOf, REGION, sleep, withFleet, ZONE } from './support.ts';

const LAGGING = { lag: lagOf(10_000, false), provider: { read_lag: 10 } };

/** `f` and `a` give the result of a function or an action, and throw its failure. */
function withCalls(machines, story, options = LAGGING) {
  async function play(site) {
    const { engine, world } = site;
    const warnings = [];
    function resultOf(outcome) {
      warnings.push(...outcome.warnings);
      if (outcome.failure) throw new Error(outcome.failure.message);
      return outcome.result;
    }
    async function f(name, given = {}) {
      const [provider] = world.configuration.providers;
      return resultOf(
        await callFunction(engine.backend, engine.openClouds(), provider, name, given),
      );
    }
    async function a(action, name, given = {}) {
      const [{ target, found }] = (await engine.planner().destroy({ names: [name] })).actions;
      const clouds = engine.openClouds();
      return resultOf(await callAction(engine.backend, clouds, target, found, action, given));
    }
    const loseReplyTo = (method) => site.cloud.configure({ faults: [{ method, loseReply: true }] });
    if (Object.keys(machines).length > 0) await site.apply();
    return story({ ...site, f, a, warnings, loseReplyTo });
  }
  return withFleet(machines, play, options);
}

const WEB = { web1: { availability_zone: ZONE } };

test('power actions give what salt-cloud gives on EC2', () =>
  withCalls(WEB, async ({ a, instance }) => {
    const running = { code: '16', name: 'running' };
    const stopped = { code: '80', name: 'stopped' };
    const instanceId = instance('web1').id;
    expect(await a('reboot', 'web1')).toEqual({ Reboot: 'Complete' });
    expect(await a('stop', 'web1')).toEqual([
      { instanceId, previousState: running, currentState: stopped },
    ]);
  }));

test('tags are set and deleted, but neither the name nor a mark', () =>
  withCalls(WEB, async ({ a, f, instance }) => {
    const { id, volumeIds } = instance('web1');
    const tag = { resourceId: id, resourceType: 'instance', key: 'team', value: 'a=b *' };
    expect(await a('set_tags', 'web1', { team: 'a=b *', old: '' })).toContainEqual(tag);
    await a('del_tags', 'web1', { tags: 'old' });
    expect(instance('web1').tags).not.toHaveProperty('old');
    const ofVolume = await f('set_tags', { resource_id: volumeIds[0], Name: 'root' });
    expect(ofVolume).toContainEqual(expect.objectContaining({ key: 'Name', value: 'root' }));

    await expect(a('set_tags', 'web1', { Name: 'web2' })).rejects.toThrow('Use the action rename');
    await expect(f('del_tags', { resource_id: id, tags: 'Name' })).rejects.toThrow('rename');
    await expect(a('del_tags', 'web1', { tags: 'cloudctl-map' })).rejects.toThrow('reserved');
    await expect(f('set_tags', { team: 'web' })).rejects.toThrow('resource_id');
    await expect(f('set_tags', { resource_id: 'vol-1', a: 'b' })).rejects.toThrow('vol-1');
  }));

test('a mistyped id is not awaited for the whole lag', () =>
  withCalls(
    {},
    async ({ f }) => {
      const call = f('set_tags', { resource_id: 'vol-0123456789abcdef0', a: 'b' });
      await expect(Promise.race([call, sleep(60_000)])).rejects.toThrow('does not exist');
    },
    {},
  ));

test('a new machine can be asked about, and its tags give no secret away', () =>
  withCalls(
    { web1: { userdata: 'echo secret', tag: { api_token: 'swordfish' } } },
    async ({ a, f, instance }) => {
      expect(await a('show_term_protect', 'web1')).toBe('false');
      const { id, tags } = instance('web1');
      const shown = [await a('get_tags', 'web1'), await f('get_tags', { instance_id: id })];
      for (const text of shown.map((one) => JSON.stringify(one))) {
        expect(text).toContain('web1');
        expect(text).not.toContain('swordfish');
        expect(text).not.toContain(tags['cloudctl-userdata']);
      }
    },
    { lag: { newIdMs: 30_000 } },
  ));

test('an action records its own change, and not the stale rest of the reading that shows it', () =>
  withCalls(
    WEB,
    async ({ a, f, find, instance }) => {
      const { id } = instance('web1');
      await sleep(60_000);
      await a('keepvol_on_destroy', 'web1');
      await a('stop', 'web1');
      const [root] = await a('show_delvol_on_destroy', 'web1');
      expect(root.deleteOnTermination).toBe('false');

      await f('set_tags', { instance_id: id, one: '1' });
      await a('set_tags', 'web1', { two: '2' });
      await sleep(70_000);
      const { machine } = await find('web1');
      expect(machine).toMatchObject({ state: 'stopped', labels: { one: '1', two: '2' } });
    },
    { lag: { stateMs: 60_000, isMonotonic: false } },
  ));

test('protection and monitoring are switched, and the console is read', () =>
  withCalls(WEB, async ({ a, instance }) => {
    expect(await a('enable_term_protect', 'web1')).toBe('true');
    expect(await a('enable_detailed_monitoring', 'web1')).toEqual({ state: 'enabled' });
    expect(instance('web1')).toMatchObject({ disableApiTermination: true, isMonitored: true });
    expect(await a('disable_term_protect', 'web1')).toBe('false');
    expect(await a('disable_detailed_monitoring', 'web1')).toEqual({ state: 'disabled' });
    expect(instance('web1')).toMatchObject({ disableApiTermination: false, isMonitored: false });
    // A read that still shows the instance as pending has no console.
    await sleep(10_000);
    expect((await a('get_console_output', 'web1')).output_decoded).toMatch(/cloud-init/i);
  }));

test('a volume is made once, attached, kept, detached and deleted', () =>
  withCalls({ ...WEB, web2: WEB.web1 }, async ({ a, f, cloud, loseReplyTo }) => {
    const truth = () => cloud.snapshot().volumes.filter(({ tags }) => tags.use === 'data');
    loseReplyTo('CreateVolume');
    const made = await f('create_volume', {
      zone: ZONE,
      type: 'gp3',
      iops: '4000',
      tags: '{use: data}',
    });
    expect(made).toMatchObject({ size: '10', status: 'available', iops: '4000' });
    expect(truth()).toHaveLength(1);

    const volume = { volume_id: made.volumeId };
    await a('attach_volume', 'web1', { ...volume, device: '/dev/sdf' });
    await expect(a('detach_volume', 'web2', volume)).rejects.toThrow('It has no volume');
    expect(await a('delvol_on_destroy', 'web1', volume)).toEqual([
      { ...volume, device_name: '/dev/sdf', deleteOnTermination: 'true' },
    ]);
    await a('keepvol_on_destroy', 'web1', { device: 'xvdf' });
    expect(truth()[0].attachment.deleteOnTermination).toBe(false);
    await expect(f('delete_volume', volume)).rejects.toThrow(/in use|attached/);

    await a('detach_volume', 'web1', volume);
    const [[described]] = await f('describe_volumes', volume);
    expect(described.volumeId).toBe(made.volumeId);
    expect(await f('delete_volume', volume)).toBe(true);
    expect(truth().filter(({ state }) => state !== 'deleting')).toEqual([]);
  }));

test('create_attach_volumes keeps what it makes, and takes no device that is in use', () =>
  withCalls(WEB, async ({ a, cloud, instance }) => {
    const volumes = "[{'device': '/dev/sdf', 'size': 20, 'encrypted': True}]";
    const [sentence] = await a('create_attach_volumes', 'web1', { volumes, zone: ZONE });
    const made = cloud.snapshot().volumes.find(({ sizeGb }) => sizeGb === 20);
    expect(sentence).toBe(
      `${made.id} attached to ${instance('web1').id} (aka web1) as device /dev/sdf`,
    );
    expect(made).toMatchObject({ isEncrypted: true, attachment: { deleteOnTermination: false } });

    const again = { volumes, del_all_vols_on_destroy: 'true' };
    await expect(a('create_attach_volumes', 'web1', again)).rejects.toThrow('/dev/sdf already');
    await expect(a('create_attach_volumes', 'web1', { volumes: '[{size: 1}]' })).rejects.toThrow(
      'must be a list',
    );
  }));

test('a lost reply makes no second snapshot, image or key pair', () =>
  withCalls({}, async ({ f, seed, count, loseReplyTo }) => {
    const { volumes } = seed({ volumes: [{ zone: ZONE, sizeGb: 8 }] });
    loseReplyTo('CreateSnapshot');
    const { snapshotId } = await f('create_snapshot', { volume_id: volumes[0] });
    loseReplyTo('CopySnapshot');
    const copy = await f('copy_snapshot', {
      source_region: REGION,
      source_snapshot_id: snapshotId,
    });
    loseReplyTo('RegisterImage');
    const image = { ami_name: 'base', snapshot_id: snapshotId, root_device_name: '/dev/xvda' };
    const { imageId } = await f('register_image', image);
    expect(['CreateSnapshot', 'CopySnapshot', 'RegisterImage'].map(count)).toEqual([1, 1, 1]);

    loseReplyTo('CreateKeyPair');
    const pair = await f('create_keypair', { keyname: 'ops' });
    expect(pair.keyMaterial).toContain('PRIVATE KEY');
    await expect(f('create_keypair', { keyname: 'ops' })).rejects.toThrow('already exists');

    expect(await f('avail_images', { owner: 'self' })).toMatchObject({
      [imageId]: { name: 'base', architecture: 'x86_64', imageState: 'available' },
    });
    await expect(f('delete_snapshot', { snapshot_id: snapshotId })).rejects.toThrow('in use');
    expect(await f('delete_snapshot', { snapshot_id: copy.snapshotId })).toBe(true);
  }));

test('import_keypair sends a public key, and no other file', () =>
  withCalls(
    {},
    async ({ f, count }) => {
      const directory = scratchDirectory({
        'key.pub': '\ufeffssh-ed25519 AAAAC3NzaC1lZDI1NTE5 ops\r\n',
        key: '-----BEGIN OPENSSH PRIVATE KEY-----\n',
      });
      const typed = async (file) => {
        const args = { keyname: 'ops', file: join(directory, file) };
        return (await withFileTexts('ec2', { name: 'import_keypair', args })).args;
      };
      for (const file of ['key', 'absent', '.']) {
        await expect(typed(file)).rejects.toThrow('must be a file with the text of an RSA or Ed');
      }
      await f('import_keypair', await typed('key.pub'));
      expect(count('ImportKeyPair')).toBe(1);
      expect(await f('show_keypair', { keyname: 'ops' })).toMatchObject([[{ keyName: 'ops' }], {}]);
      expect(await f('delete_keypair', { keyname: 'ops' })).toBe(true);
    },
    {},
  ));

test('the catalogues and listings have the shapes of salt-cloud, and what is left out is named', () =>
  withCalls(WEB, async ({ f, instance }) => {
    const { id } = instance('web1');
    expect((await f('avail_locations'))[REGION].endpoint).toBe(`ec2.${REGION}.amazonaws.com`);
    expect((await f('avail_sizes')).t3['t3.micro']).toMatchObject({ cores: '2', ram: '1 GiB' });
    expect(await f('list_availability_zones')).toMatchObject({ [ZONE]: 'available' });
    expect(await f('list_nodes_min')).toEqual({ web1: { id, state: 'running' } });
    expect(await f('show_instance', { name: 'web1' })).toMatchObject({ instanceId: id });
    expect(await f('show_instance', { instance_id: id })).toMatchObject({ name: 'web1' });
    await expect(f('show_pricing')).rejects.toThrow('cloudctl has no show_pricing');
  }));

test('a renamed machine keeps its volumes, leaves its map, and takes no name that is in use', () => {
  const volumes = [{ device: '/dev/sdf', size: 20 }];
  return withCalls({ web1: { volumes }, web2: {} }, async (site) => {
    const { a, apply, cloud, instance, warnings } = site;
    const { id } = instance('web1');
    await expect(a('rename', 'web1', { newname: 'web2' })).rejects.toThrow('named web2 already');
    expect(await a('rename', 'web1', { newname: 'old' })).toBe(true);
    expect(warnings.join()).toContain('It has left the map fleet');

    await apply({ prune: true });
    expect(instance('old').id).toBe(id);
    const data = cloud.snapshot().volumes.filter(({ sizeGb }) => sizeGb === 20);
    const owners = data.map(({ tags, attachment }) => [
      tags['cloudctl-machine'],
      attachment.instanceId,
    ]);
    expect(Object.fromEntries(owners)).toEqual({ old: id, web1: instance('web1').id });
  });
});

test('a rename that is refused leaves the minion key with the old name, and nothing to prune', () =>
  withCalls(
    WEB,
    async ({ a, act, cloud, instance, world }) => {
      const key = '-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n';
      const pkiDir = scratchDirectory({ 'minions/web1': key });
      world.configuration.main.deploy.pkiDir = pkiDir;
      const Tag = [
        { Key: 'cloudctl-minion', Value: 'web1' },
        { Key: 'cloudctl-minion-key', Value: shortFingerprint(key) },
      ];
      act('CreateTags', { ResourceId: [instance('web1').id], Tag });
      const owner = () => readFileSync(join(pkiDir, 'cloudctl-owners/web1'), 'utf8');
      const rename = () => a('rename', 'web1', { newname: 'old' });
      // The virtual clock would otherwise race ahead while the key's files are being written.
      setInterval(() => {}, 1);

      for (const method of ['DeleteTags', 'CreateTags']) {
        cloud.configure({ faults: [{ method, code: 'UnauthorizedOperation' }] });
        await expect(rename()).rejects.toThrow('UnauthorizedOperation');
        expect(instance('old')).toBeUndefined();
        expect(owner()).toMatch(/web1\n/);
      }
      expect(await rename()).toBe(true);
      expect(owner()).toMatch(/old\n/);
    },
    {},
  ));

test('a renamed machine holds its address under the new name at once', () =>
  withCalls(
    { web1: { external_ip: 'front' } },
    async ({ a, apply }) => {
      await a('rename', 'web1', { newname: 'old' });
      const run = await Promise.race([apply(), sleep(60_000)]);
      expect(run?.machines[0].failure.message).toContain('held by old');
    },
    {},
  ));
