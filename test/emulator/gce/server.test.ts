import { expect, test, vi } from 'vitest';
import { names, servedCloud, ZONE } from './support.ts';

async function control(url, method, path, body) {
  const response = await fetch(`${url}/emulator/${path}`, { method, body: JSON.stringify(body) });
  return { status: response.status, body: await response.json() };
}

test('another process can configure, seed and inspect the cloud', async () => {
  const { url, insert, wait } = await servedCloud();
  await control(url, 'POST', 'configure', {
    outOfStock: ['europe-west4-a'],
    operationsInFlight: { 'instances.insert': 5 },
  });
  await control(url, 'POST', 'seed', { instances: [{ name: 'old', zone: 'us-central1-a' }] });
  expect((await wait((await insert('new')).body)).httpErrorStatusCode).toBe(503);

  expect(names((await control(url, 'GET', 'snapshot')).body.instances)).toEqual(['old']);
  expect(names((await control(url, 'GET', 'history')).body.instances)).toEqual(['old', 'new']);
  expect((await control(url, 'GET', 'calls')).body.byMethod).toEqual({
    'instances.insert': 1,
    'zoneOperations.wait': 1,
  });
  await control(url, 'DELETE', 'calls');
  expect((await control(url, 'GET', 'calls')).body.total).toBe(0);
});

test.each([
  ['configure', { outOfStok: [] }, 'outOfStok'],
  ['configure', { faultRates: { hang: 5 } }, 'faultRates.hang'],
  ['configure', { faults: [{ method: 'instance.insert' }] }, 'faults[0].method'],
  ['configure', undefined, 'not JSON'],
  ['seed', { instances: [{ name: 'vm', zone: 'nowhere' }] }, 'Unknown zone'],
])('%s refuses %j', async (path, body, message) => {
  const reply = await control((await servedCloud()).url, 'POST', path, body);
  expect(reply.status).toBe(400);
  expect(reply.body.error.message).toContain(message);
});

test('a lost reply is a broken connection, after the work was done', async () => {
  const { insert, get } = await servedCloud({
    faults: [{ method: 'instances.insert', loseReply: true }],
  });
  await expect(insert('vm')).rejects.toThrow('fetch failed');
  expect((await get(`${ZONE}/instances/vm`)).name).toBe('vm');
});

test('closing ends the calls that are held', async () => {
  const { cloud, insert, wait, close } = await servedCloud({ timings: { instanceMs: 600_000 } });
  const held = wait((await insert('vm')).body).catch((error) => error.message);
  await vi.waitUntil(() => cloud.calls().total === 2, { timeout: 30_000 });
  await close();
  expect(await held).toBe('fetch failed');
  await vi.waitUntil(() => cloud.calls().byStatus.reset === 1, { timeout: 30_000 });
});

test('a port that is taken is an error', async () => {
  const { url } = await servedCloud();
  await expect(servedCloud({ port: Number(new URL(url).port) })).rejects.toThrow('EADDRINUSE');
});
