import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { hasKubernetes, machineMap, startCluster } from './support/cluster.ts';

describe.skipIf(!hasKubernetes)('the files in kubernetes/', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster();
  });
  afterAll(() => cluster?.stop());

  it('give the service account no more than anybody has, but for its own resource and events', async () => {
    const rightsOf = async (account) => {
      const as = `system:serviceaccount:cloudctl:${account}`;
      const table = await cluster.kubectl(`auth can-i --list -n cloudctl --as ${as}`);
      return table.split('\n').map((row) => row.replaceAll(/(\s|\[\])+/g, ' '));
    };
    const [own, anybodys] = await Promise.all([rightsOf('cloudctl'), rightsOf('nobody')]);
    expect(own.filter((row) => !anybodys.includes(row)).sort()).toEqual([
      'events [create]',
      'machinemaps.cloudctl.internal [get list watch patch]',
      'machinemaps.cloudctl.internal/status [patch]',
    ]);
  });

  it('have a pod that Pod Security admits as restricted', async () => {
    const deployment = await cluster.kubectl('get -n cloudctl deployment/cloudctl -o json');
    const { spec } = JSON.parse(deployment).spec.template;
    const admit = (pod) =>
      cluster.create('/api/v1/namespaces/cloudctl/pods?dryRun=All', {
        metadata: { name: 'trial' },
        spec: pod,
      });
    await admit(spec);
    await expect(admit({ ...spec, securityContext: {} })).rejects.toThrow('"restricted:latest"');
  });

  it('keep a map as an object or as text, and a mistyped field for the operator to refuse', async () => {
    const specs = {
      object: { map: { web: ['web1', { web2: { labels: { team: 'shop' } } }] }, batch: 2 },
      text: { map: 'web: [web1]\n', batch: '25%', interval: 7.5 },
      typos: { map: {}, suspended: true, window: { hours: '1:00-2:00', timezone: 'UTC', day: [] } },
    };
    for (const [name, spec] of Object.entries(specs)) {
      await cluster.apply(machineMap('default', name, spec));
      const stored = await cluster.get('default', name);
      expect(stored.spec).toEqual(spec);
      expect(stored.status).toEqual({ observedGeneration: -1 });
    }
  });

  it.each([
    [{ deletionPolicy: 'Delete', map: {} }, 'supported values: "Retain", "Destroy"'],
    [{ suspend: 'yes', map: {} }, 'must be of type boolean'],
    [{ maps: {} }, 'spec.map: Required value'],
  ])('refuse the spec %j', async (spec, reason) => {
    await expect(cluster.apply(machineMap('default', 'bad', spec))).rejects.toThrow(reason);
  });
});
