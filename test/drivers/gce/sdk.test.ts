/** Guards what the driver assumes of the insides of Google's SDK. Read it before an upgrade. */
import { createRequire } from 'node:module';
import { expect, it } from 'vitest';
import { FULL_SCHEMA_PATH, loadPrunedSchema } from '../../../src/drivers/gce/api/schema.ts';
import { createClient } from '../../../src/drivers/gce/api/sdk.ts';

const require = createRequire(import.meta.url);
const v1Of = (root) => root.nested.google.nested.cloud.nested.compute.nested.v1.nested;

it.each([
  ['runs', 'Instance'],
  ['functions', 'Firewall'],
])(
  'prunes the schema for %s to a small part that refers to nothing outside itself',
  (part, message) => {
    const { protobuf } = createRequire(FULL_SCHEMA_PATH)('google-gax');
    const pruned = loadPrunedSchema(part);
    expect(() => protobuf.Root.fromJSON(pruned).resolveAll()).not.toThrow();
    expect(JSON.stringify(pruned).length).toBeLessThan(500_000);
    expect(v1Of(pruned)[message].fields).toHaveProperty('selfLink');
  },
);

it('sends through our transport alone, to the endpoint, with the request id', async () => {
  const sent = [];
  const client = createClient('instances', 'http://127.0.0.1:1', async (url, { method }) => {
    sent.push(`${method} ${url}`);
    return Buffer.from('{"name": "operation-1", "targetId": "18446744073709551615"}');
  });
  const request = { project: 'demo', zone: 'z', instance: 'web1', requestId: 'id' };
  const [{ latestResponse }] = await client.delete(request);
  expect(sent).toEqual([
    'DELETE http://127.0.0.1:1/compute/v1/projects/demo/zones/z/instances/web1?requestId=id',
  ]);
  expect(latestResponse).toMatchObject({ name: 'operation-1', targetId: '18446744073709551615' });
});

it('loads clients on the pruned schema, and leaves the whole SDK to its other users', async () => {
  const path = require.resolve('@google-cloud/compute/build/src/v1/disks_client.js');
  const client = createClient('disks', 'http://127.0.0.1:1', async () => Buffer.from('{}'));
  expect(await client.initialize()).not.toHaveProperty('setIamPolicy');
  expect(require.cache[FULL_SCHEMA_PATH]).toBeUndefined();
  expect(require.cache[path]).toBeUndefined();

  const full = require(FULL_SCHEMA_PATH);
  createClient('images', 'http://127.0.0.1:1', async () => Buffer.from('{}'));
  expect(require(FULL_SCHEMA_PATH) === full).toBe(true);
  expect(v1Of(full).Disks.methods).toHaveProperty('Resize');
});
