import '../support/haste.cjs';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { LEASE_TTL_MS } from '../../src/store/backend.ts';
import {
  event,
  eventually,
  noAbort,
  openForTest,
  ownRedis,
  put,
  range,
  redisClient,
  startPeer,
  tagsOf,
  task,
} from './helpers.ts';

// These tests mostly wait for Redis.
vi.setConfig({ maxConcurrency: 20 });

/** Stands before Redis. It can cut the line in place of a reply, or turn everyone away. */
async function startProxy(context, server) {
  const proxy = { loseReplyTo: undefined, lostReplies: 0, refusing: false };
  const listener = createServer((client) => {
    const upstream = connect(server.port, '127.0.0.1');
    const cut = () => [client, upstream].forEach((socket) => socket.destroy());
    for (const socket of [client, upstream]) socket.on('error', cut).on('close', cut);
    if (proxy.refusing) cut();
    let doomed = false;
    client.pipe(upstream);
    client.on('data', (chunk) => {
      if (proxy.loseReplyTo === undefined || !chunk.includes(proxy.loseReplyTo)) return;
      proxy.loseReplyTo = undefined;
      doomed = true;
    });
    upstream.on('data', (chunk) => {
      if (doomed) {
        proxy.lostReplies++;
        cut();
      } else {
        client.write(chunk);
      }
    });
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  context.onTestFinished(() => void listener.close());
  return Object.assign(proxy, { url: `redis://127.0.0.1:${listener.address().port}` });
}

describe.concurrent('when Redis is away', () => {
  test('a write whose reply was lost is applied once, with the same answer', async (context) => {
    const { server, choice } = await ownRedis(context);
    const proxy = await startProxy(context, server);
    const { store, leases, events } = await openForTest(context, { ...choice, url: proxy.url });
    await store.commit({ events: [event('before')] });

    proxy.loseReplyTo = 'web-1';
    const [lease, refused] = await Promise.all([leases.acquire('web-1'), leases.acquire('web-1')]);
    expect([lease?.key, refused]).toEqual(['web-1', undefined]);
    proxy.loseReplyTo = 'created';
    await store.commit({ guards: [lease], events: [event('created')], releases: [lease] });

    expect(proxy.lostReplies).toBe(2);
    expect(tagsOf(await events.read(undefined, 9))).toEqual(['before', 'created']);
  });

  test('a restart amid commits loses, repeats and reorders nothing', async (context) => {
    const { server, choice } = await ownRedis(context);
    const { store, leases, events } = await openForTest(context, choice);
    const guards = [await leases.acquire('web-1')];
    const tags = range(300).map(String);
    const commits = [];
    let restarted;
    for (const tag of tags) {
      commits.push(store.commit({ guards, events: [event(tag)] }));
      if (tag === '100') restarted = server.restart();
      await sleep(1);
    }
    await Promise.all([...commits, restarted]);
    expect(tagsOf(await events.read(undefined, 999))).toEqual(tags);
  });

  test('watchers, waiters and consumers carry on after a slow start', async (context) => {
    const { server, choice } = await ownRedis(context);
    const backend = await openForTest(context, choice);
    const writes = range(300).map((index) => ({ table: 'bulk', key: `${index}`, value: index }));
    await backend.store.commit({ writes });
    const [hinted, handled] = [vi.fn(), vi.fn()];
    await backend.store.watch('t', hinted);
    const queue = await backend.queue('run-1');
    await queue.consume(handled);
    const waiting = backend.events.waitBeyond(await backend.events.end(), noAbort());
    const redis = redisClient(context, server.url);
    for (const index of range(2000)) void redis.set(`filler-${index}`, 'x');
    await redis.ping();

    await server.kill();
    const calls = Promise.all([
      backend.store.keys('bulk'),
      backend.store.commit({ events: [event('e')] }),
      queue.add([task('web-1')]),
      waiting,
    ]);
    await server.start(['--key-load-delay', '1000']);

    expect((await calls)[0]).toHaveLength(300);
    expect(await redis.info('errorstats')).toContain('LOADING');
    await eventually(() => expect(handled).toHaveBeenCalledWith(task('web-1')));
    await eventually(async () => {
      await backend.store.commit(put('t', 'k', 1));
      expect(hinted).toHaveBeenCalledWith('k', 1);
    });
  });

  test('a lease outlasts an outage that silenced everyone', async (context) => {
    const { server, choice } = await ownRedis(context);
    const proxy = await startProxy(context, server);
    const holder = await openForTest(context, { ...choice, url: proxy.url });
    const rival = await openForTest(context, choice);
    const lease = await holder.leases.acquire('web-1');

    await server.kill();
    proxy.refusing = true;
    const theft = sleep(100).then(() => rival.leases.acquire('web-1'));
    await sleep(LEASE_TTL_MS + 500);
    await server.start();
    expect(await theft).toBeUndefined();
    proxy.refusing = false;
    await expect(holder.store.commit({ guards: [lease] })).resolves.toBeUndefined();
  });

  test.for([
    { how: 'dead', fault: 'kill', cure: 'start' },
    { how: 'silent', fault: 'freeze', cure: 'thaw' },
  ])('calls give up on a $how server, and work once it is back', async (outage, context) => {
    const { server, choice } = await ownRedis(context);
    const backend = await openForTest(context, choice);
    const queue = await backend.queue('run-1');
    const end = await backend.events.end();
    await backend.store.commit(put('t', 'before', 1));
    await server[outage.fault]();

    const outcomes = await Promise.allSettled([
      backend.leases.acquire('web-1'),
      sleep(100).then(() => backend.store.commit(put('t', 'given up', 1))),
      backend.store.get('t', 'k'),
      backend.store.watch('t', () => {}),
      backend.events.waitBeyond(end, noAbort()),
      backend.warnings(),
      queue.add([task('web-1')]),
      queue.consume(async () => {}),
      queue.remove(),
    ]);
    for (const { reason } of outcomes) {
      expect(reason).toMatchObject({ name: 'BackendError' });
      expect(reason.message).toMatch(/has been away for \d+ s.*--redis/);
    }

    await server[outage.cure]();
    // The silent server applies the first acquire only now, and its lease must not stay ours.
    await eventually(async () => expect(await backend.leases.acquire('web-1')).toBeDefined());
    expect(await backend.store.keys('t')).toEqual(['before']);
  });

  test.for(['kill', 'freeze'])('a process ends cleanly after a %s', async (fault, context) => {
    const { server, choice } = await ownRedis(context);
    const peer = startPeer(context, choice);
    await peer.ask('acquire', 'web-1');
    await peer.ask('follow');
    await peer.ask('hoard', 'run-1');
    await (await (await openForTest(context, choice)).queue('run-1')).add([task('web-1')]);
    await eventually(async () => expect(await peer.ask('taken')).toHaveLength(1));

    await server[fault]();
    await sleep(2500);
    expect(await peer.finish()).toEqual({ status: 0, output: '' });
  });
});
