import { createRequire } from 'node:module';
import { join } from 'node:path';
import { JWT, UserRefreshClient } from 'google-auth-library';
import { expect, test } from 'vitest';
import { runPython } from '../support/python.ts';
import { scratchDirectory } from '../support/scratch.ts';
import {
  instanceBody,
  newPrivateKey,
  servedCloud,
  uuid,
  withNatIp,
} from '../emulator/gce/support.ts';

const require = createRequire(import.meta.url);
const key = newPrivateKey();
const email = 'robot@demo.iam.gserviceaccount.com';

/** The library's token URL is a constant, so every request to Google is turned to the emulator. */
function aimedAt(url, auth) {
  auth.transporter.interceptors.request.add({
    resolved: async (request) => {
      const { pathname, search } = new URL(request.url);
      return { ...request, url: new URL(pathname + search, url) };
    },
  });
  return auth;
}

test("Google's SDK reserves an address, and creates, lists and deletes an instance", async () => {
  const { url, cloud } = await servedCloud({ pageSize: 2 });
  cloud.seed({ instances: ['a', 'b', 'c'].map((name) => ({ name, zone: 'us-central1-a' })) });
  const authClient = aimedAt(
    url,
    new JWT({ email, key, scopes: ['https://www.googleapis.com/auth/compute'] }),
  );
  const port = Number(new URL(url).port);
  const client = (file, name) =>
    new (require(`@google-cloud/compute/build/src/v1/${file}_client.js`)[name])({
      apiEndpoint: '127.0.0.1',
      port,
      protocol: 'http',
      projectId: 'demo',
      authClient,
    });
  const instances = client('instances', 'InstancesClient');
  const addresses = client('addresses', 'AddressesClient');
  const zoneOperations = client('zone_operations', 'ZoneOperationsClient');
  const regionOperations = client('region_operations', 'RegionOperationsClient');
  const region = { project: 'demo', region: 'europe-west4' };
  const zone = { project: 'demo', zone: 'europe-west4-a' };

  const [reserving] = await addresses.insert({ ...region, addressResource: { name: 'ip' } });
  await regionOperations.wait({ ...region, operation: reserving.latestResponse.name });
  const [{ address }] = await addresses.get({ ...region, address: 'ip' });

  const instanceResource = instanceBody('vpn', withNatIp(address));
  const [creating] = await instances.insert({ ...zone, instanceResource, requestId: uuid(1) });
  const [created] = await zoneOperations.wait({ ...zone, operation: creating.latestResponse.name });
  expect(created).toMatchObject({ status: 'DONE', clientOperationId: uuid(1) });
  expect(created.error).toBeFalsy();

  const listed = [];
  for await (const [, scope] of instances.aggregatedListAsync(
    { project: 'demo' },
    { autoPaginate: false },
  ))
    listed.push(...scope.instances);
  expect(listed.map((instance) => instance.name)).toEqual(['vpn', 'a', 'b', 'c']);
  expect(listed[0].id).toBe(created.targetId);
  expect(listed[0].networkInterfaces[0].accessConfigs[0].natIP).toBe(address);

  await expect(instances.insert({ ...zone, instanceResource })).rejects.toMatchObject({
    code: 409,
  });
  const [deleting] = await instances.delete({ ...zone, instance: created.targetId });
  await zoneOperations.wait({ ...zone, operation: deleting.latestResponse.name });
  await expect(instances.get({ ...zone, instance: 'vpn' })).rejects.toMatchObject({ code: 404 });
});

test("Google's auth library trades a refresh token for one that the API accepts", async () => {
  const { url } = await servedCloud();
  const auth = aimedAt(
    url,
    new UserRefreshClient({ clientId: 'id', clientSecret: 's', refreshToken: 'r' }),
  );
  const { data } = await auth.request({ url: `${url}/compute/v1/projects/demo` });
  expect(data.name).toBe('demo');
});

test('libcloud creates, lists and destroys a node with a static address', async () => {
  const { url, cloud } = await servedCloud();
  const directory = scratchDirectory({ 'key.pem': key });
  const script = join(import.meta.dirname, 'libcloud_client.py');
  const seen = JSON.parse(await runPython([script, new URL(url).port, email, directory]));

  expect(seen.nodes).toEqual([
    {
      name: 'vpn',
      state: 'running',
      ips: [seen.address],
      size: 'e2-micro',
      image: 'debian-12-bookworm-v20260310',
    },
  ]);
  expect(seen.addressStates).toEqual(['RESERVED', 'IN_USE', 'RESERVED']);
  expect(cloud.snapshot()).toMatchObject({ instances: [], addresses: [], disks: [] });
});
