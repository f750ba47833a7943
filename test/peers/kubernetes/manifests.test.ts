import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { hasKubernetes, machineMap, pathOf, startCluster } from './support/cluster.ts';

describe.skipIf(!hasKubernetes)('the files in kubernetes/', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster();
  });
  afterAll(() => cluster?.stop());

  it('give the service account its own resource, and no secret', async () => {
    await cluster.apply(machineMap('default', 'shop', { map: { web: ['web1'] } }));
    const token = await cluster.newToken();
    await cluster.mountServiceAccount({ token });
    expect((await cluster.call('GET', pathOf('default', 'shop'), { token })).status).toBe(200);
    await cluster.call('GET', '/api/v1/namespaces/cloudctl/secrets', { token });
    expect(cluster.takeRequests()).toMatchObject([{ code: 200 }, { code: 403 }]);
  });
});
