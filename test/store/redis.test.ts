import { inspect } from 'node:util';
import { RedisQueueBackend } from 'bullmq';
import { describe, expect, test, vi } from 'vitest';
import { openBackend } from '../../src/store/open/backend.ts';
import { parseAddress } from '../../src/store/redis/address.ts';
import { FORGET_HOLDER_MS } from '../../src/store/writer.ts';
import { encode } from '../../src/events/codec.ts';
import { freePort } from '../support/redis.ts';
import {
  event,
  eventually,
  never,
  noAbort,
  openForTest,
  ownRedis,
  put,
  range,
  redisChoice,
  redisClient,
  task,
} from './helpers.ts';

const refusal = (reason) => ({
  name: 'BackendError',
  message: expect.stringMatching(new RegExp(`${reason}.*--redis, CLOUDCTL_REDIS_URL or redis_url`)),
});
const failureOf = (url) => openBackend(redisChoice(url)).then(expect.unreachable, (error) => error);

describe.concurrent('opening Redis', () => {
  test('names an unreachable server without its password', async () => {
    const host = `127.0.0.1:${await freePort()}`;
    const error = await failureOf(`redis://ops:hunter2@${host}/3?password=hunter2`);
    expect(error).toMatchObject(refusal(`redis://ops@${host}/3: .*ECONNREFUSED`));
    expect(inspect(error)).not.toContain('hunter2');
  });

  test('needs the right password, and a database that exists', async (context) => {
    const { server } = await ownRedis(context, ['--requirepass', 'p@ss']);
    const host = `127.0.0.1:${server.port}`;
    const wrong = await failureOf(`redis://:hunter2@${host}`);
    expect(wrong).toMatchObject(refusal('WRONGPASS'));
    expect(inspect(wrong)).not.toContain('hunter2');
    expect(await failureOf(server.url)).toMatchObject(refusal('NOAUTH'));
    expect(await failureOf(`redis://:p%40ss@${host}/99`)).toMatchObject(refusal('out of range'));
    const backend = await openForTest(context, redisChoice(`redis://:p%40ss@${host}/2`));
    expect(await backend.warnings()).toEqual([]);
  });

  test('gives up on a server that does not answer', async (context) => {
    const { server } = await ownRedis(context);
    server.freeze();
    expect(await failureOf(server.url)).toMatchObject(refusal('does not answer'));
  });

  test('guesses nothing from a malformed URL, and does not repeat it', async () => {
    const host = `127.0.0.1:${await freePort()}`;
    const tails = ['/hunter2', '#hunter2@x', '?hunter2@x'].map((tail) => `redis://${host}${tail}`);
    for (const url of ['', '6379', host, 'redis://', 'redis:///1', `http://${host}`, ...tails]) {
      expect(() => parseAddress(url)).toThrow(/^(?!.*hunter2).*--redis.* is not a Redis URL/);
    }
  });

  test('refuses a newer format', async (context) => {
    const { server, choice } = await ownRedis(context);
    await redisClient(context, server.url).hset('cloudctl:meta', 'format', 2);
    await expect(openBackend(choice)).rejects.toMatchObject(refusal('format 2.*upgrade cloudctl'));
  });

  test.for([
    { args: [], warnings: [] },
    { args: ['--maxmemory-policy', 'allkeys-lru'], warnings: ['evicts keys.*allkeys-lru'] },
    {
      args: ['--appendonly', 'no', '--rename-command', 'CONFIG', ''],
      warnings: ['appendonly yes'],
    },
    { args: ['--rename-command', 'INFO', ''], warnings: ['does not show its settings'] },
  ])('warns of risky settings: $args', async ({ args, warnings }, context) => {
    const backend = await openForTest(context, (await ownRedis(context, args)).choice);
    expect(await backend.warnings()).toEqual(warnings.map((text) => expect.stringMatching(text)));
  });
});

describe.concurrent('the keys in Redis', () => {
  test('are laid out as documented for format 1', async (context) => {
    const { server, choice } = await ownRedis(context);
    const redis = redisClient(context, server.url);
    const backend = await openForTest(context, choice);
    await backend.leases.acquire('web-1');
    await backend.store.commit({ ...put('run/1/x', 'k', [7]), events: [event('a/b', { n: 1 })] });
    const id = await backend.events.end();
    await backend.close();

    expect((await redis.keys('*')).toSorted()).toEqual([
      'cloudctl:events',
      'cloudctl:meta',
      'cloudctl:table:run/1/x',
    ]);
    expect(await redis.hget('cloudctl:meta', 'format')).toBe('1');
    expect(await redis.hgetBuffer('cloudctl:table:run/1/x', 'k')).toEqual(Buffer.from(encode([7])));
    expect(await redis.xrangeBuffer('cloudctl:events', '-', '+')).toEqual([
      [Buffer.from(id), ['tag', 'a/b', 'data', encode({ n: 1 })].map((part) => Buffer.from(part))],
    ]);
  });

  test('hold nothing of a holder that has long been silent', async (context) => {
    const { server, choice } = await ownRedis(context);
    const redis = redisClient(context, server.url);
    for (const [holder, silence] of Object.entries({
      dead: 2 * FORGET_HOLDER_MS,
      paused: 60_000,
    })) {
      await redis.zadd('cloudctl:holders', Date.now() - silence, holder);
      await redis.hset('cloudctl:leases', `of-${holder}`, `${holder}/0`);
    }
    const backend = await openForTest(context, choice);
    await backend.leases.acquire('ours');
    await backend.close();
    expect(await redis.zrange('cloudctl:holders', 0, -1)).toEqual(['paused']);
    expect(await redis.hkeys('cloudctl:leases')).toEqual(['of-paused']);
  });

  test('and their hints belong to one prefix and one database', async (context) => {
    const { server, choice } = await ownRedis(context);
    const { store } = await openForTest(context, choice);
    const hinted = [];
    await store.watch('t', (key) => hinted.push(key));
    for (const other of [{ prefix: 'cloudctl-emulate' }, { url: `${server.url}/1` }, {}]) {
      const writer = await openForTest(context, { ...choice, ...other });
      await writer.store.commit(put('t', Object.keys(other)[0] ?? 'ours', 1));
    }
    await eventually(() => expect(hinted).toEqual(['ours']));
    expect(await store.keys('t')).toEqual(['ours']);
  });

  test('can be deleted under a process, which is then fenced and told of a gap', async (context) => {
    const { server, choice } = await ownRedis(context);
    const { store, events, leases } = await openForTest(context, choice);
    const lease = await leases.acquire('web-1');
    await store.commit({ events: [event('read')] });
    const cursor = await events.end();
    await store.commit({ events: [event('never read')] });
    await eventually(() => expect(Date.now()).toBeGreaterThan(parseInt(cursor)));
    await redisClient(context, server.url).flushdb();

    await expect(store.commit({ guards: [lease] })).rejects.toThrow('passed to another');
    await store.commit({ events: [event('new')] });
    expect(await events.read(cursor, 9)).toMatchObject({ events: [{ tag: 'new' }], gap: true });
  });
});

test('three connections serve any number of queues, watchers and waiters', async (context) => {
  const { server, choice } = await ownRedis(context);
  const backend = await openForTest(context, choice);
  const end = await backend.events.end();
  const done = [];
  for (const run of range(30)) {
    void backend.events.waitBeyond(end, noAbort());
    await backend.store.watch(`run/${run}`, () => {});
    const queue = await backend.queue(`run-${run}`);
    await queue.consume(async () => void done.push(run));
    await queue.add([task('web-1')]);
  }
  await eventually(() => expect(done).toHaveLength(30));
  // The fourth is this test's own.
  expect(await redisClient(context, server.url).info('clients')).toMatch(/connected_clients:4\s/);
});

test('a queue removed just before a check for stalled tasks stays removed', async (context) => {
  const { server, choice } = await ownRedis(context);
  const redis = redisClient(context, server.url);
  const queue = await (await openForTest(context, choice)).queue('run-1');
  const realCheck = Reflect.get(RedisQueueBackend.prototype, 'moveStalledJobsToWait');
  const check = vi.spyOn(RedisQueueBackend.prototype, 'moveStalledJobsToWait');
  context.onTestFinished(() => check.mockRestore());
  check.mockImplementation(async function () {
    await queue.remove();
    return realCheck.call(this);
  });
  await queue.add([task('web-1')]);
  await queue.consume(never);

  await eventually(() => expect(check).toHaveResolved());
  await eventually(async () => expect(await redis.keys('cloudctl:queue:*')).toEqual([]));
});

test.concurrent.for([
  { reason: 'OOM', fault: 'config set maxmemory 1', cure: 'config set maxmemory 0' },
  { reason: 'READONLY', fault: 'replicaof 127.0.0.1 FREE_PORT', cure: 'replicaof no one' },
])('$reason fails a change whole, and leaks no lease', async ({ reason, fault, cure }, context) => {
  const { server, choice } = await ownRedis(context);
  const redis = redisClient(context, server.url);
  const backend = await openForTest(context, choice);
  const { store, events, leases } = backend;
  const queue = await backend.queue('run-1');
  const lease = await leases.acquire('web-1');
  await store.commit(put('t', 'old', 1));
  await redis.call(...fault.replace('FREE_PORT', await freePort()).split(' '));

  const change = { ...put('t', 'new', 1), drops: ['t'], events: [event('e')] };
  await expect(store.commit(change)).rejects.toMatchObject(refusal(reason));
  await expect(leases.release(lease)).rejects.toMatchObject(refusal(reason));
  await expect(queue.add([task('web-1')])).rejects.toMatchObject(refusal(reason));
  expect(await store.keys('t')).toEqual(['old']);
  expect((await events.read(undefined, 9)).events).toEqual([]);

  await redis.call(...cure.split(' '));
  await eventually(async () => expect(await redis.hkeys('cloudctl:leases')).toEqual([]));
});
