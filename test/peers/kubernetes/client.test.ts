import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { kubeconfigReader } from '../../../src/server/kubernetes/api/kubeconfig.ts';
import { serviceAccountReader } from '../../../src/server/kubernetes/api/settings.ts';
import { eventually, KIND, openClient, watchWith } from '../../server/kubernetes/api/support.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { hasKubernetes, machineMap, pathOf, startCluster } from './support/cluster.ts';

describe.skipIf(!hasKubernetes)('the client, with a real API server,', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster();
  });
  afterAll(() => cluster?.stop());

  const add = (namespace, name) =>
    cluster.create(pathOf(namespace), machineMap(namespace, name, { map: {} }));
  const errorsIn = (lines) => lines.flatMap(({ error }) => error ?? []);

  async function asServiceAccount({ token, timing } = {}) {
    const { env, rotate } = await cluster.mountServiceAccount({ token });
    return { rotate, ...openClient(serviceAccountReader(env), timing) };
  }

  it('lists by pages once, and follows one watch with the next', async () => {
    const namespace = await cluster.addNamespace();
    await Promise.all(Array.from({ length: 51 }, (_, index) => add(namespace, `map${index}`)));
    const { client, lines } = await asServiceAccount({ timing: { watchMs: 1000 } });
    const { watch, heard } = watchWith(client, namespace);
    const requests = [];
    const count = (verb) => {
      requests.push(...cluster.takeRequests().filter((one) => one.namespace === namespace));
      return requests.filter((one) => one.verb === verb).length;
    };
    await eventually(() => count('watch')).toBeGreaterThan(2);
    await cluster.call('DELETE', pathOf(namespace, 'map7'));

    await eventually(() => heard.slice(51)).toEqual(['listed', 'deleted map7']);
    expect([watch.resources.size, count('list'), errorsIn(lines)]).toEqual([50, 2, []]);
  });

  it('patches only the version that it has seen', async () => {
    const namespace = await cluster.addNamespace();
    const { client } = await asServiceAccount();
    const first = await add(namespace, 'shop');
    const [finalizers, status] = [['cloudctl.internal/test'], { observedGeneration: 1 }];

    const second = await client.patch(KIND, first, { metadata: { finalizers } });
    expect(await client.patch(KIND, first, { status })).toBeUndefined();
    expect(await client.patch(KIND, first, { metadata: { finalizers: null } })).toBeUndefined();
    const third = await client.patch(KIND, second, { status });
    expect(third).toMatchObject({ metadata: { finalizers }, status });

    await cluster.call('DELETE', pathOf(namespace, 'shop'));
    const leaving = await client.get(KIND, namespace, 'shop');
    await client.patch(KIND, leaving, { metadata: { finalizers: null } });
    expect(await client.get(KIND, namespace, 'shop')).toBeUndefined();
    expect(await client.patch(KIND, leaving, { status })).toBeUndefined();
    await add(namespace, 'shop');
    expect(await client.patch(KIND, leaving, { status })).toBeUndefined();
  });

  it('records an event that kubectl shows, whatever the lengths', async () => {
    const namespace = await cluster.addNamespace();
    const { client } = await asServiceAccount();
    const name = `${'a'.repeat(199)}-${'b'.repeat(53)}`;
    const event = { type: 'Warning', reason: 'Failing', message: 'No quota. '.repeat(500) };
    await client.recordEvent(await add(namespace, name), event);
    const shown = await cluster.kubectl(`-n ${namespace} describe machinemap ${name}`);
    expect(shown).toMatch(/Warning +Failing .* cloudctl.* No quota/);
  });

  it('says that a token is refused or lacks a right, and goes on with the next one', async () => {
    const accounts = '/api/v1/namespaces/default/serviceaccounts';
    await cluster.create(accounts, { metadata: { name: 'nobody' } });
    const { status } = await cluster.create(`${accounts}/nobody/token`, { spec: {} });
    const { client, lines, rotate } = await asServiceAccount({ token: 'expired' });
    const { heard } = watchWith(client, 'default');

    await eventually(() => errorsIn(lines)).toHaveLength(1);
    rotate(status.token);
    await eventually(() => errorsIn(lines)).toHaveLength(2);
    rotate(await cluster.newToken());
    await eventually(() => heard).toEqual(['listed']);
    expect(errorsIn(lines)).toEqual([
      expect.stringMatching(/401.*does not accept the credential/),
      expect.stringMatching(/403.*default:nobody" cannot list resource "machinemaps"/),
    ]);
  });

  it('reads a kubeconfig that kubectl wrote, and waits for a CRD that is missing', async () => {
    const config = await cluster.kubectl('config view --flatten');
    const { client, lines } = openClient(
      kubeconfigReader(`${scratchDirectory({ config })}/config`, {}),
    );
    const namespace = await cluster.addNamespace();
    await add(namespace, 'shop');
    const { watch, heard } = watchWith(client, namespace);
    await eventually(() => heard).toContain('listed');

    await cluster.kubectl('delete -f kubernetes/crd.yml');
    await eventually(() => errorsIn(lines).join()).toContain('the CRD is missing');
    await expect(client.get(KIND, namespace, 'shop')).rejects.toMatchObject({ status: 404 });
    await cluster.install();
    await add(namespace, 'again');
    await eventually(() => [...watch.resources.keys()]).toEqual(['again']);
  });
});
