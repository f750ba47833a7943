/** The operator runs under the shipped RBAC with a real token, while things go wrong around it. */
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { describeConcurrently, kill, until, untilRequested } from '../../e2e/fleet.ts';
import { hasKubernetes, pathOf, startCluster } from './support/cluster.ts';
import { openTeam } from './support/team.ts';

const DESTROY = { deletionPolicy: 'Destroy' };
const PRUNE = { prune: true, maxDestroy: 10 };
const SLOW = { timings: { instanceMs: 1500, deleteMs: 1500 } };

describe.skipIf(!hasKubernetes)('the operator', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster();
    cluster.startControllers('namespace-controller');
  });
  afterAll(() => cluster?.stop());

  describeConcurrently('in a healthy cluster', () => {
    it("spares another cluster's machine of the same id, and says so as the resource goes", async () => {
      const team = await openTeam(cluster);
      await Promise.all([team.start(), team.makeElsewhere('shop', 'theirs')]);
      await team.create('shop', ['ours'], { ...DESTROY, ...PRUNE });
      await team.untilReady('shop');
      await team.delete('shop');
      await team.untilGone('shop');
      expect(team.site.instances()).toEqual(['theirs']);
      const { body } = await cluster.call('GET', `/api/v1/namespaces/${team.namespace}/events`);
      const told = body.items.find(({ reason }) => reason === 'Destroyed');
      expect(told.message).toContain('Not destroyed: theirs.');
    });

    it('acts once with two replicas on one Redis, of which one is cut off and one is killed', async () => {
      const team = await openTeam(cluster, { backend: 'redis' });
      const stale = await team.start();
      await team.create('shop', ['web1', 'web2'], { ...DESTROY, ...PRUNE });
      await team.untilReady('shop');
      const killed = await team.start();
      await team.change('shop', ['web1', 'web2', 'web3']);
      await team.untilReady('shop');
      expect(team.writes()).toEqual({ made: 3, deleted: 0 });

      // By the spec that it last saw, the first replica would prune web4, and later make all anew.
      stale.gate.close();
      await team.change('shop', ['web1', 'web2', 'web3', 'web4']);
      await team.untilReady('shop');
      await kill(killed);
      await team.delete('shop');
      const last = await team.start();
      await team.untilGone('shop');
      await team.untilReconciled(last, []);
      stale.gate.open();
      stale.gate.breakWatches();
      await kill(last);

      await team.create('blog', ['blog1']);
      await team.untilReady('blog');
      expect(team.site.instances()).toEqual(['blog1']);
      expect(team.writes()).toEqual({ made: 5, deleted: 4 });
    });

    it('finishes a create and a teardown that kill -9 has cut off', async () => {
      const team = await openTeam(cluster, { cloud: SLOW });
      const first = await team.start();
      await team.create('shop', ['web1', 'web2', 'web3'], DESTROY);
      await untilRequested(team.site, 1);
      await kill(first);
      const second = await team.start();
      await team.untilReady('shop');
      expect(team.site.cloud.history().instances).toHaveLength(3);

      await team.delete('shop');
      await until(() => expect(team.writes().deleted).toBeGreaterThan(0));
      await kill(second);
      expect(await cluster.get(team.namespace, 'shop')).toBeDefined();
      await team.start();
      await team.untilGone('shop');
      expect(team.site.cloud.snapshot()).toMatchObject({ instances: [], disks: [] });
      expect(team.site.cloud.history().instances).toHaveLength(3);
    });

    it('catches up after a broken watch, and after a revoked token is rotated', async () => {
      const team = await openTeam(cluster);
      const daemon = await team.start();
      await team.create('shop', ['web1'], { ...DESTROY, ...PRUNE });
      await team.untilReady('shop');

      daemon.gate.close();
      await team.change('shop', ['web1', 'web2']);
      daemon.gate.breakWatches();
      daemon.gate.open();
      await team.untilReady('shop');

      const secrets = '/api/v1/namespaces/cloudctl/secrets';
      await cluster.create(secrets, { metadata: { name: 'bond' } });
      const revoked = await cluster.newToken({
        boundObjectRef: { apiVersion: 'v1', kind: 'Secret', name: 'bond' },
      });
      await cluster.call('DELETE', `${secrets}/bond`);
      daemon.rotate(revoked);
      daemon.gate.breakWatches();
      await daemon.waitFor('stderr', /"level":"error".*401/);
      await team.change('shop', ['web1', 'web2', 'web3']);
      daemon.rotate(await cluster.newToken());
      await team.untilReady('shop');
      expect(team.writes()).toEqual({ made: 3, deleted: 0 });
      expect(daemon.printed('stderr')).not.toContain(revoked);
    });

    it('lets a deleted namespace go, and destroys only the machines that say Destroy', async () => {
      const team = await openTeam(cluster, { cloud: SLOW });
      const daemon = await team.start();
      await team.create('kept', ['kept1']);
      await team.create('doomed', ['doomed1'], DESTROY);
      await Promise.all(['kept', 'doomed'].map(team.untilReady));

      await cluster.call('DELETE', `/api/v1/namespaces/${team.namespace}`);
      await Promise.all(['kept', 'doomed'].map(team.untilGone));
      await team.untilReconciled(daemon, []);
      expect(team.site.instances()).toEqual(['kept1']);
    });
  });

  it('learns what it missed from a new list, once its resource version has expired', async () => {
    const team = await openTeam(cluster);
    const daemon = await team.start();
    await team.create('shop', ['web1']);
    await team.create('blog', ['blog1']);
    await Promise.all(['shop', 'blog'].map(team.untilReady));

    daemon.gate.close();
    await team.change('shop', ['web1', 'web2']);
    await team.delete('blog');
    daemon.gate.endWatches();
    // A new API server knows no history from before its start.
    await cluster.killApiServer();
    await cluster.startApiServer();
    await team.untilGone('blog');
    daemon.gate.open();

    await team.untilReady('shop');
    await team.untilReconciled(daemon, ['shop']);
    expect(daemon.gate.watched()).toContain('"code":410');
    expect(team.site.instances()).toEqual(['blog1', 'web1', 'web2']);
  });

  it('destroys nothing while the API server is away, and goes on with what it last saw', async () => {
    const team = await openTeam(cluster);
    const first = await team.start();
    await team.create('shop', ['web1', 'web2'], { ...DESTROY, ...PRUNE });
    await team.untilReady('shop');

    await cluster.killApiServer();
    await first.waitFor('stderr', /cannot be watched/);
    await team.lose('web2');
    await until(() => expect(team.site.instances()).toEqual(['web1', 'web2']));
    expect((await first.request('GET', '/readyz')).status).toBe(200);

    await kill(first);
    const second = await team.start();
    await second.waitFor('stderr', /cannot be watched/);
    await team.untilReconciled(second, ['shop']);
    await cluster.startApiServer();
    await team.change('shop', ['web1', 'web2', 'web3']);
    await team.untilReady('shop');
    expect(team.writes()).toEqual({ made: 4, deleted: 1 });
  });

  it('obeys each policy when the CRD is deleted, and finds the retained machines again', async () => {
    const team = await openTeam(cluster);
    const daemon = await team.start();
    await team.create('shop', ['web1', 'web2'], PRUNE);
    await team.create('doomed', ['doomed1'], DESTROY);
    await Promise.all(['shop', 'doomed'].map(team.untilReady));

    // The daemons of earlier tests have ended, and so cannot remove their finalizers.
    const all = '/apis/cloudctl.internal/v1alpha1/machinemaps';
    for (const { metadata } of (await cluster.call('GET', all)).body.items) {
      if (metadata.namespace === team.namespace) continue;
      const body = { metadata: { finalizers: null } };
      await cluster.call('PATCH', pathOf(metadata.namespace, metadata.name), { body });
    }
    await cluster.kubectl('delete -f kubernetes/crd.yml');
    await team.untilReconciled(daemon, []);
    expect(team.site.instances()).toEqual(['web1', 'web2']);
    await cluster.install();
    await team.create('shop', ['web1', 'web2'], PRUNE);
    await team.untilReady('shop');
    expect(team.writes()).toEqual({ made: 3, deleted: 1 });
  });
});
