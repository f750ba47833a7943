import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { callsOf, kill, until } from '../../e2e/fleet.ts';
import { openSite } from '../../support/cli.ts';
import { startDaemon } from '../../support/daemon.ts';
import { hasKubernetes, machineMap, pathOf, startCluster } from './support/cluster.ts';

const SECRET = 'hunter2-of-the-profile';
const PROFILES = `
costly: {extends: node, size: e2-standard-8}
nodes-with-secret: {extends: node, metadata: {db_password: ${SECRET}}}
`;

const serving = (...namespaces) => ({
  cloud: JSON.stringify({
    kubernetes: {
      namespaces: Object.fromEntries(namespaces.map((name) => [name, { profiles: ['node*'] }])),
    },
  }),
});
const conditionOf = (resource, type) =>
  resource.status.conditions?.find((one) => one.type === type);

describe.skipIf(!hasKubernetes)('the operator', { timeout: 120_000 }, () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster();
  }, 120_000);
  afterAll(() => cluster?.stop());

  /** Gives what a person does with the MachineMap "shop" of a new namespace. */
  async function newShop() {
    const namespace = await cluster.addNamespace();
    const get = () => cluster.get(namespace, 'shop');
    const kubectl = (args) => cluster.kubectl(`-n ${namespace} ${args}`);
    return {
      namespace,
      get,
      kubectl,
      apply: (spec) => cluster.apply(machineMap(namespace, 'shop', spec)),
      patch: (body) => cluster.call('PATCH', pathOf(namespace, 'shop'), { body }),
      remove: () => cluster.call('DELETE', pathOf(namespace, 'shop')),
      gone: () => until(async () => expect(await get()).toBeUndefined(), 100),
      /** Resolves to the resource once its present generation has this reason. */
      becomes: (reason) =>
        until(async () => {
          const resource = await get();
          const observedGeneration = resource.metadata.generation;
          expect(conditionOf(resource, 'Ready')).toMatchObject({ reason, observedGeneration });
          return resource;
        }, 100),
      async events() {
        const { body } = await cluster.call('GET', `/api/v1/namespaces/${namespace}/events`);
        return body.items;
      },
    };
  }

  async function operate(...shops) {
    const files = serving(...shops.map(({ namespace }) => namespace));
    const site = await openSite({ files: { ...files, 'cloud.profiles.d/more.conf': PROFILES } });
    const { env } = await cluster.mountServiceAccount();
    const start = (...flags) => startDaemon(site, { args: ['--kubernetes', ...flags], env });
    return { site, start, daemon: await start() };
  }

  /** Has the daemon make a pass over its only map, and resolves once that has ended. */
  async function nextPass(daemon, { namespace }) {
    const now = new Date().toISOString();
    await daemon.request('POST', `/v1/reconcile/${namespace}%2Fshop/resume`);
    await until(async () => {
      const { text } = await daemon.request('GET', '/v1/reconcile');
      expect(/"last_checked_at":"(.*?)"/.exec(text)?.[1] > now).toBe(true);
    }, 100);
  }

  it('makes the machines of a map, is ready only for its latest spec, and is then quiet', async () => {
    const shop = await newShop();
    const { site, daemon, start } = await operate(shop);
    const waitForReady = () =>
      shop.kubectl('wait --for condition=Ready machinemap/shop --timeout 60s');
    const text = 'node: {web2: {metadata: {z: a, b: c}, labels: {y: a, x: b}}, web1: {}}';
    await shop.apply({ map: text, update: true, replace: true });
    await waitForReady();
    expect(site.instances()).toEqual(['web1', 'web2']);

    // The same map comes back from the API server with its keys in another order.
    site.cloud.clearCalls();
    const web2 = { metadata: { z: 'a', b: 'c' }, labels: { y: 'a', x: 'b' } };
    await shop.patch({ spec: { map: { node: [{ web2 }, 'web1', 'web3'] } } });
    await waitForReady();
    expect(site.instances()).toEqual(['web1', 'web2', 'web3']);
    expect(callsOf(site, 'instances.insert')).toHaveLength(1);
    expect(callsOf(site, 'instances.setMetadata')).toEqual([]);

    const { status } = await shop.get();
    const [nic] = site.cloud
      .snapshot()
      .instances.find(({ name }) => name === 'web1').networkInterfaces;
    expect(status).toMatchObject({
      observedGeneration: 2,
      mapId: `k8s_${shop.namespace}_shop`,
      counts: { machines: 3, ready: 3, drifted: 0, failing: 0, unlisted: 0 },
      conditions: [
        { type: 'Ready', status: 'True' },
        { type: 'Reconciling', status: 'False' },
      ],
    });
    expect(status.machines[1]).toEqual({
      name: 'web1',
      state: 'running',
      ready: true,
      publicAddresses: [nic.accessConfigs[0].natIP],
      privateAddresses: [nic.networkIP],
    });
    expect(await shop.kubectl('get machinemaps')).toMatch(/^shop +True +3 +3 +Reconciled /m);
    expect((await site.run('reconcile')).stdout).toMatch(
      RegExp(`^${shop.namespace}/shop +ok `, 'm'),
    );
    const audit = await daemon.request('GET', '/v1/audit');
    expect(audit.text).toContain(`"machinemap:${shop.namespace}/shop"`);

    await until(async () => expect(await shop.events()).toHaveLength(2));
    cluster.takeRequests();
    await nextPass(daemon, shop);
    daemon.child.kill('SIGTERM');
    await daemon.finished;
    const restarted = await start();
    await nextPass(restarted, shop);
    await nextPass(restarted, shop);
    const verbs = cluster.takeRequests().map(({ verb }) => verb);
    expect(verbs).toContain('list');
    expect(verbs.filter((verb) => !['get', 'list', 'watch'].includes(verb))).toEqual([]);
  });

  it('stops at a spec that turns bad or is suspended, and loses nothing', async () => {
    const shop = await newShop();
    const { site, daemon } = await operate(shop);
    const good = { map: { node: ['web1', 'web2'] }, prune: true, maxDestroy: 5 };
    await shop.apply(good);
    await shop.becomes('Reconciled');

    const bad = [
      [{ map: { node: { web1: {}, web2: null } } }, 'could drop a machine under "node"'],
      [{ map: { node: ['web1', { web2: null }] } }, 'could drop a machine under "node"'],
      [{ map: { node: [{ web1: { tags: null } }] } }, 'has dropped node.0.web1.tags'],
      [{ map: 'node: [web1]', maxDestroy: undefined }, 'it needs "maxDestroy"'],
      [{ map: 'costly: [web1]' }, 'only profiles that match node*'],
      [{ map: 'node: {web1: {script: /etc/passwd}}' }, '"script"'],
      [{ map: '# cloudctl-map: other\nnode: [web1]' }, 'cannot be chosen'],
      [{ window: { hours: '1:00-2:00', timezone: 'Mars' } }, 'must name a time zone'],
    ];
    for (const [change, detail] of bad) {
      await shop.apply({ ...good, ...change });
      const resource = await shop.becomes('InvalidSpec');
      expect(conditionOf(resource, 'Stalled')).toMatchObject({ status: 'True' });
      expect(resource.status.diagnostics[0].detail).toContain(detail);
      expect(resource.status.counts.machines).toBe(2);
    }
    expect((await site.run('reconcile')).stdout).toContain(`${shop.namespace}/shop`);
    await site.run(['-d', 'web2', '-y', '--state-dir', `${site.stateDir}-other`]);
    await nextPass(daemon, shop);
    await shop.apply({ ...good, suspend: true });
    await shop.becomes('Suspended');
    expect(site.instances()).toEqual(['web1']);

    await shop.apply(good);
    const mended = await shop.becomes('Reconciled');
    expect(site.instances()).toEqual(['web1', 'web2']);
    expect(mended.status.diagnostics).toBeUndefined();
    expect(conditionOf(mended, 'Stalled')).toBeUndefined();
  });

  it('tells of a failure in an event, and of no secret', async () => {
    const shop = await newShop();
    const { site } = await operate(shop);
    const own = 'hunter3-of-the-map';
    const message = `Invalid values ${SECRET} and ${own}.`;
    site.cloud.configure({
      faults: [{ method: 'instances.insert', status: 400, message, times: 99 }],
    });
    await shop.apply({ map: `nodes-with-secret: {web1: {metadata: {api_token: ${own}}}}` });
    const failing = await shop.becomes('Failing');
    expect(failing.status.machines[0].message).toContain('Invalid values [redacted]');
    await until(async () => expect(await shop.events()).toHaveLength(1));
    expect(await shop.kubectl('describe machinemap shop')).toMatch(/Warning +Failing .*web1/);

    await shop.apply({ map: `node: {web1: {metadata: {api_token: "${own}}}}` });
    const invalid = await shop.becomes('InvalidSpec');
    await until(async () => expect(await shop.events()).toHaveLength(2));
    const told = JSON.stringify([failing.status, invalid.status, await shop.events()]);
    expect(told).not.toContain('hunter');
  });

  it('keeps the machines of a deleted resource, and destroys them only when it says Destroy', async () => {
    const shop = await newShop();
    const { site } = await operate(shop);
    const map = { node: ['web1', { db1: { deletion_protection: true } }] };
    await shop.apply({ map });
    expect((await shop.becomes('Reconciled')).metadata.finalizers).toBeUndefined();
    await shop.remove();
    await shop.gone();

    await shop.apply({ map, deletionPolicy: 'Destroy', suspend: true });
    await shop.becomes('Suspended');
    await shop.remove();
    await shop.becomes('Suspended');
    await shop.patch({ spec: { suspend: null, suspended: true } });
    await shop.becomes('InvalidSpec');
    expect(site.instances()).toEqual(['db1', 'web1']);

    await shop.patch({ spec: { suspended: null, map: ['no map'] } });
    const blocked = await shop.becomes('DestroyBlocked');
    expect(conditionOf(blocked, 'Stalled').message).toMatch(/deletionPolicy to Retain.*db1/);
    await shop.patch({ spec: { deletionPolicy: 'Retain' } });
    await shop.gone();
    expect(site.instances()).toEqual(['db1']);

    await shop.apply({ map });
    await shop.becomes('Reconciled');
    expect(callsOf(site, 'instances.insert')).toHaveLength(3);
  });

  it('leaves a resource either to an emulation or to a real daemon, for good', async () => {
    const [real, trial] = [await newShop(), await newShop()];
    const { site, daemon, start } = await operate(real, trial);
    await real.apply({ map: { node: ['web1'] }, deletionPolicy: 'Destroy' });
    await real.becomes('Reconciled');
    await trial.apply({ map: { node: ['web2'] }, deletionPolicy: 'Destroy', emulate: true });
    await daemon.waitFor('stderr', /let alone/);
    await kill(daemon);
    await real.remove();
    const before = await real.get();
    expect((await real.patch({ spec: { emulate: true } })).status).toBe(422);
    expect((await trial.patch({ spec: { emulate: null } })).status).toBe(422);

    await start('--emulate');
    await trial.becomes('Reconciled');
    await trial.remove();
    await trial.gone();
    await trial.apply({ map: { node: ['web2'] }, emulate: true });
    await trial.becomes('Reconciled');
    site.write(serving('other'));
    await trial.becomes('NamespaceNotServed');
    expect(await real.get()).toEqual(before);
    expect(site.instances()).toEqual(['web1']);
  });

  it('makes no machine for Destroy until it may add its finalizer', async () => {
    const shop = await newShop();
    const { site } = await operate(shop);
    await shop.apply({ map: { node: ['web1'] } });
    await shop.becomes('Reconciled');
    const role = '/apis/rbac.authorization.k8s.io/v1/clusterroles/cloudctl';
    const { rules } = (await cluster.call('GET', role)).body;
    const allow = (some) => cluster.call('PATCH', role, { body: { rules: some } });
    onTestFinished(() => allow(rules));
    await allow([{ ...rules[0], verbs: ['get', 'list', 'watch'] }, ...rules.slice(1)]);

    await shop.apply({ map: { node: ['web1', 'web2'] }, deletionPolicy: 'Destroy' });
    const { status } = await shop.becomes('InvalidSpec');
    expect(status.diagnostics).toMatchObject([{ summary: 'Finalizer cannot be added' }]);
    expect(site.instances()).toEqual(['web1']);
    await allow(rules);
    expect((await shop.becomes('Reconciled')).metadata.finalizers).toHaveLength(1);
    expect(site.instances()).toEqual(['web1', 'web2']);
  });

  it("keeps a namespace from another's machines, and lets one alone that is no longer served", async () => {
    const [ours, theirs] = [await newShop(), await newShop()];
    const { site, daemon, start } = await operate(ours, theirs);
    await ours.apply({ map: { node: ['web1'] }, deletionPolicy: 'Destroy' });
    await ours.becomes('Reconciled');
    const map = { node: [{ web1: { size: 'e2-small' } }, 'web2'] };
    await theirs.apply({ map, update: true, replace: true, deletionPolicy: 'Destroy' });
    const { status } = await theirs.becomes('Failing');
    expect(status.machines[0]).toMatchObject({ name: 'web1', ready: false });
    expect(status.machines[0].privateAddresses).toBeUndefined();
    await until(() => expect(site.instances()).toEqual(['web1', 'web2']));
    await theirs.kubectl('delete machinemap shop --timeout 60s');
    expect(site.cloud.snapshot().instances).toMatchObject([
      { name: 'web1', machineType: expect.stringMatching(/e2-micro$/) },
    ]);

    site.write(serving(theirs.namespace));
    await ours.becomes('NamespaceNotServed');
    site.write(serving(ours.namespace));
    await ours.becomes('Reconciled');

    await kill(daemon);
    site.write(serving(theirs.namespace));
    await ours.remove();
    await start();
    await ours.becomes('NamespaceNotServed');
    expect(site.instances()).toEqual(['web1']);
  });
});
