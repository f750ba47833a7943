import { describe, expect, test, vi } from 'vitest';
import {
  AUTHORIZED,
  fakeClockCloud,
  linkPath,
  names,
  reasonOf,
  REGION,
  withNatIp,
  ZONE,
} from './support.ts';

const usageOf = ({ quotas }) =>
  Object.fromEntries(quotas.filter((each) => each.usage).map((each) => [each.metric, each.usage]));

describe('a stock-out', () => {
  test('fails on the operation, after the machine was briefly visible', async () => {
    const { cloud, insert, done, reserve } = fakeClockCloud({ outOfStock: ['europe-west4-a'] });
    const reply = await insert('vm', withNatIp((await reserve('ip')).address));
    expect(names(cloud.snapshot().instances)).toEqual(['vm']);
    expect(await done(reply)).toMatchObject({
      status: 'DONE',
      httpErrorStatusCode: 503,
      error: { errors: [{ code: 'ZONE_RESOURCE_POOL_EXHAUSTED' }] },
    });
    expect(cloud.snapshot()).toMatchObject({
      instances: [],
      disks: [],
      addresses: [{ status: 'RESERVED' }],
    });
    expect(cloud.history().addresses[0].everInUse).toBe(false);
    expect(cloud.history().instances[0]).toHaveProperty('failedAt');
  });

  test('can leave its disk behind', async () => {
    const { cloud, insert, call, done } = fakeClockCloud({
      outOfStock: ['europe-west4-a'],
      stockOutLeavesDisk: true,
    });
    await done(insert('vm'));
    expect(cloud.snapshot().disks).toMatchObject([{ name: 'vm', status: 'READY' }]);
    await done(call('DELETE', `${ZONE}/disks/vm`));
    expect(cloud.snapshot().disks).toEqual([]);
  });
});

describe('a quota', () => {
  test('shows live usage', async () => {
    const { insert, call, get, done, reserve } = fakeClockCloud();
    await done(insert('vm', withNatIp((await reserve('ip')).address)));
    const stopped = { INSTANCES: 1, DISKS_TOTAL_GB: 10, STATIC_ADDRESSES: 1 };
    expect(usageOf(await get(REGION))).toEqual({ ...stopped, CPUS: 2, IN_USE_ADDRESSES: 1 });
    expect(usageOf(await get('projects/demo'))).toEqual({ CPUS_ALL_REGIONS: 2 });
    await done(call('POST', `${ZONE}/instances/vm/stop`));
    expect(usageOf(await get(REGION))).toEqual(stopped);
    await done(call('DELETE', `${ZONE}/instances/vm`));
    expect(usageOf(await get(REGION))).toEqual({ STATIC_ADDRESSES: 1 });
  });

  test('refuses an address in the reply, and an instance on the operation', async () => {
    const { cloud, insert, call, done, reserve } = fakeClockCloud({
      quotas: { STATIC_ADDRESSES: 1, 'europe-west4/CPUS': 3 },
    });
    await reserve('one');
    expect(reasonOf(await call('POST', `${REGION}/addresses`, { name: 'two' }))).toBe(
      '403 quotaExceeded',
    );
    await insert('one');
    expect((await done(insert('two'))).error.errors).toMatchObject([
      {
        code: 'QUOTA_EXCEEDED',
        errorDetails: [{ quotaInfo: { limit: 3, dimensions: { region: 'europe-west4' } } }],
      },
    ]);
    await done(insert('three', {}, 'zones/us-central1-a'));
    expect(names(cloud.snapshot().instances)).toEqual(['one', 'three']);
  });
});

test.each([403, 429])(
  'a rate limit answers %i for its group and region until the window ends',
  async (status) => {
    const { insert, call, pass } = fakeClockCloud({
      rateLimits: { windowMs: 10_000, status, writes: 1 },
    });
    await pass(9000);
    await insert('a');
    const refused = await insert('b', {}, 'zones/europe-west4-b');
    expect(reasonOf(refused)).toBe(`${status} rateLimitExceeded`);
    expect(refused.body.error.details[0].metadata.quota_limit_value).toBe('1');
    expect((await call('GET', `${ZONE}/instances/a`)).status).toBe(200);
    expect((await insert('b', {}, 'zones/us-central1-a')).status).toBe(200);
    await pass(1000);
    expect((await insert('b')).status).toBe(200);
  },
);

test('operations in flight are limited until one finishes', async () => {
  const { call, pass } = fakeClockCloud({ operationsInFlight: { 'addresses.insert': 1 } });
  const reserve = (name) => call('POST', `${REGION}/addresses`, { name });
  await reserve('a');
  expect((await reserve('b')).body.error.details[0].reason).toBe(
    'CONCURRENT_OPERATIONS_QUOTA_EXCEEDED',
  );
  await pass(1000);
  expect((await reserve('b')).status).toBe(200);
});

describe('a scripted fault', () => {
  test('hits the given number of calls about its name', async () => {
    const { insert } = fakeClockCloud({
      faults: [
        {
          method: 'instances.insert',
          name: 'b',
          times: 2,
          status: 400,
          reason: 'resourceNotReady',
        },
      ],
    });
    const replies = [await insert('a'), await insert('b'), await insert('b'), await insert('b')];
    expect(replies.map((reply) => reply.status)).toEqual([200, 400, 400, 200]);
    expect(reasonOf(replies[1])).toBe('400 resourceNotReady');
  });

  test.each([
    [{ loseReply: true }, 'reset', ['vm']],
    [{ loseReply: true, takesEffect: false }, 'reset', []],
    [{ status: 503 }, 503, []],
    [{ status: 503, takesEffect: true }, 503, ['vm']],
    [{ operationError: 'INTERNAL_ERROR' }, 200, []],
    [{ operationError: 'INTERNAL_ERROR', takesEffect: true }, 200, ['vm']],
  ])('%j answers %s and leaves %j', async (fault, status, left) => {
    const { cloud, insert, pass } = fakeClockCloud({
      faults: [{ method: 'instances.insert', ...fault }],
    });
    expect((await insert('vm')).status).toBe(status);
    await pass(5000);
    expect(names(cloud.snapshot().instances)).toEqual(left);
    expect(cloud.snapshot().operations[0]?.error?.errors[0].code).toBe(fault.operationError);
    expect(cloud.calls().calls).toMatchObject([{ method: 'instances.insert', name: 'vm', status }]);
  });

  test('that fails a delete leaves the instance running', async () => {
    const { cloud, insert, call, done } = fakeClockCloud({
      faults: [{ method: 'instances.delete', operationError: 'INTERNAL_ERROR' }],
    });
    await done(insert('vm'));
    await done(call('DELETE', `${ZONE}/instances/vm`));
    expect(cloud.snapshot().instances).toMatchObject([{ status: 'RUNNING' }]);
  });
});

test.each([
  ['errorBefore', /^50\d$/, 0],
  ['errorAfter', /^50\d$/, 1],
  ['resetAfter', /^reset$/, 1],
  ['operationError', /^200$/, 0],
])('the fault %s answers %s and makes %i machines', async (kind, status, made) => {
  const { cloud, insert, pass } = fakeClockCloud({ faultRates: { [kind]: 1 } });
  expect(String((await insert('vm')).status)).toMatch(status);
  await pass(5000);
  expect(cloud.snapshot().instances).toHaveLength(made);
});

test('random faults follow their rate, and repeat with their seed', async () => {
  const { cloud, call } = fakeClockCloud({ faultRates: { errorBefore: 0.1, nonJson: 0.1 } });
  const run = async (seed) => {
    cloud.configure({ seed });
    return Promise.all(Array.from({ length: 1000 }, () => call('GET', 'projects/demo')));
  };
  const replies = await run(7);
  expect(replies.filter((reply) => reply.status !== 200).length / 1000).toBeCloseTo(0.2, 1);
  expect(replies.filter((reply) => typeof reply.body === 'string').length / 1000).toBeCloseTo(
    0.1,
    1,
  );
  expect(await run(7)).toEqual(replies);
  expect(await run(8)).not.toEqual(replies);
});

test('a hung or held call ends when the client gives up, and leaves no timer', async () => {
  const { cloud, insert, pass } = fakeClockCloud({
    faults: [{ method: 'projects.get', hang: true }],
  });
  const { body } = await insert('vm');
  const client = new AbortController();
  const send = (method, path) =>
    cloud.handle({ method, url: `/compute/v1/${path}`, headers: AUTHORIZED }, client.signal);
  const replies = Promise.all([
    send('GET', 'projects/demo'),
    send('POST', `${linkPath(body.selfLink)}/wait`),
  ]);
  await pass(1000);
  expect(cloud.calls().calls.map((call) => call.status)).toEqual([200, 'pending', 'pending']);
  client.abort();
  expect(await replies).toEqual(['reset', 'reset']);
  expect(vi.getTimerCount()).toBe(0);
});

test('the log keeps the latest calls and counts them all', async () => {
  const { cloud, insert } = fakeClockCloud({ callLogSize: 2 });
  for (const name of ['a', 'b', 'c', 'd', 'e', 'e']) await insert(name);
  expect(cloud.calls()).toMatchObject({
    total: 6,
    byMethod: { 'instances.insert': 6 },
    byStatus: { 200: 5, 409: 1 },
    calls: [
      { name: 'e', status: 200 },
      { name: 'e', status: 409 },
    ],
  });
});

describe('a token', () => {
  const ask = async (cloud, body) =>
    JSON.parse((await cloud.handle({ method: 'POST', url: '/token', headers: {}, body })).body);
  const statusWith = async (cloud, token) => {
    const headers = token ? { authorization: `Bearer ${token}` } : {};
    return (await cloud.handle({ method: 'GET', url: '/compute/v1/projects/demo', headers }))
      .status;
  };
  const REFRESH = 'grant_type=refresh_token&refresh_token=r';

  test('is needed, and expires', async () => {
    const { cloud, pass } = fakeClockCloud({ tokenLifetimeMs: 60_000 });
    const { access_token: token, expires_in: seconds } = await ask(cloud, REFRESH);
    expect(seconds).toBe(60);
    expect([
      await statusWith(cloud, token),
      await statusWith(cloud),
      await statusWith(cloud, 'guess'),
    ]).toEqual([200, 401, 401]);
    await pass(60_000);
    expect([await statusWith(cloud, token), await statusWith(cloud, 'emulator')]).toEqual([
      401, 200,
    ]);
  });

  test('is not issued for a malformed assertion or a refused credential', async () => {
    const { cloud } = fakeClockCloud();
    const malformed = 'grant_type=urn:ietf:params:oauth:grant-type:jwt-bearer&assertion=a.b.c';
    expect((await ask(cloud, malformed)).error).toBe('invalid_grant');
    cloud.configure({ refuseCredentials: true });
    expect((await ask(cloud, REFRESH)).error).toBe('invalid_grant');
    expect(await statusWith(cloud, 'emulator')).toBe(401);
  });
});
