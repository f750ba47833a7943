import '../support/haste.cjs';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { LEASE_TTL_MS } from '../../src/store/backend.ts';
import { startRedis } from '../support/redis.ts';
import {
  eventually,
  localChoice,
  never,
  noAbort,
  openForTest,
  put,
  range,
  redisChoice,
  redisClient,
  startPeer,
  task,
} from './helpers.ts';

// These tests mostly wait for heartbeats to lapse.
vi.setConfig({ maxConcurrency: 20 });

let server;
beforeAll(async () => void (server = await startRedis()));
afterAll(() => server.stop());

const acquireEventually = (backend, key) =>
  eventually(async () => expect(await backend.leases.acquire(key)).toBeDefined());

describe.for([
  { name: 'the embedded backend', choose: localChoice },
  { name: 'the Redis backend', choose: () => redisChoice(server.url) },
])('processes that share $name', { concurrent: true }, ({ choose }) => {
  test('keep a lease while they live, and lose it when killed', async (context) => {
    const choice = choose(context);
    const backend = await openForTest(context, choice);
    const peer = startPeer(context, choice);
    await peer.ask('acquire', 'web-1');
    await sleep(LEASE_TTL_MS + 1000);
    expect(await backend.leases.acquire('web-1')).toBeUndefined();

    await peer.ask('commit', put('machines', 'web-1', 'intent'));
    await peer.kill();
    expect(await backend.leases.held(['web-1'])).toEqual([true]);
    await acquireEventually(backend, 'web-1');
    expect(await backend.store.get('machines', 'web-1')).toBe('intent');
  });

  test('wake from a pause with what nobody took, and fenced from the rest', async (context) => {
    const choice = choose(context);
    const backend = await openForTest(context, choice);
    const peer = startPeer(context, choice);
    const [taken, spared] = [
      await peer.ask('acquire', 'taken'),
      await peer.ask('acquire', 'spared'),
    ];
    peer.signal('SIGSTOP');
    await eventually(async () => expect(await backend.leases.held(['spared'])).toEqual([false]));
    expect(await backend.leases.acquire('taken')).toBeDefined();
    peer.signal('SIGCONT');

    const late = peer.ask('commit', { ...put('t', 'taken', 1), guards: [taken] });
    await expect(late).rejects.toMatchObject({ name: 'LeaseLostError' });
    await peer.ask('commit', { ...put('t', 'spared', 1), guards: [spared], releases: [taken] });
    expect(await backend.store.keys('t')).toEqual(['spared']);
    expect(await backend.leases.held(['taken', 'spared'])).toEqual([true, true]);
  });

  test('open a new store at once, and win each contested lease once', async (context) => {
    const choice = choose(context);
    const keys = range(300).map((index) => `web-${index}`);
    const won = await Promise.all(
      range(3).map(() => startPeer(context, choice).ask('acquireAll', keys)),
    );
    expect(won.flat()).toHaveLength(keys.length);
    expect(new Set(won.flat())).toEqual(new Set(keys));
  });

  test("follow one another's events, each once and in order", async (context) => {
    const choice = choose(context);
    const { events } = await openForTest(context, choice);
    const start = await events.end();
    const writing = ['a', 'b'].map((tag) => startPeer(context, choice).ask('append', tag, 50));

    const seen = [];
    while (seen.length < 100) {
      const cursor = seen.at(-1)?.id ?? start;
      await events.waitBeyond(cursor, noAbort());
      seen.push(...(await events.read(cursor, 100)).events);
    }
    await Promise.all(writing);
    for (const tag of ['a', 'b']) {
      expect(seen.filter((one) => one.tag === tag).map(({ data }) => data.index)).toEqual(
        range(50),
      );
    }
  });

  test('end by themselves and in silence once they close the backend', async (context) => {
    const peer = startPeer(context, choose(context));
    await peer.ask('acquire', 'web-1');
    await peer.ask('follow');
    for (const run of range(12)) await peer.ask('hoard', `run-${run}`);
    expect(await peer.finish()).toEqual({ status: 0, output: '' });
  });
});

describe.concurrent('consumers on Redis', () => {
  test('pass their tasks on however often they are killed', async (context) => {
    const choice = redisChoice(server.url);
    const queue = await (await openForTest(context, choice)).queue('run-1');
    await queue.add(range(50).map((index) => task(`web-${index}`)));

    // BullMQ's default gives a job up when it stalls a second time.
    for (const _ of range(2)) {
      const peer = startPeer(context, choice);
      await peer.ask('hoard', 'run-1');
      await eventually(async () => expect(await peer.ask('taken')).toHaveLength(50));
      await peer.kill();
    }
    const done = new Set();
    await queue.consume(async ({ machine }) => void done.add(machine));
    await eventually(() => expect(done.size).toBe(50));
  });

  test('keep a task for as long as it takes', async (context) => {
    const choice = redisChoice(server.url);
    const handler = vi.fn(never);
    for (const _ of range(2)) {
      const queue = await (await openForTest(context, choice)).queue('run-1');
      await queue.consume(handler);
      await queue.add([task('slow')]);
    }
    await sleep(2 * LEASE_TTL_MS);
    expect(handler).toHaveBeenCalledOnce();
  });

  test('bring no key of a removed queue back', async (context) => {
    const choice = redisChoice(server.url);
    const queueKeys = () => redis.keys(`${choice.prefix}:queue:*`);
    const redis = redisClient(context, server.url);
    const backend = await openForTest(context, choice);
    const queue = await backend.queue('run-1');
    const peer = startPeer(context, choice);
    await peer.ask('hoard', 'run-1');
    await queue.add([task('held')]);
    await eventually(async () => expect(await peer.ask('taken')).toHaveLength(1));
    await queue.consume(() => sleep(500).then(() => Promise.reject(new Error('failed'))));
    await queue.add(range(1500).map((index) => task(`web-${index}`)));
    expect(await queueKeys()).not.toEqual([]);

    const sameQueue = await backend.queue('run-1');
    await Promise.all([queue.remove(), sameQueue.remove()]);

    await eventually(async () => expect(await queueKeys()).toEqual([]));
    for (const _ of range(10)) {
      await sleep(300);
      expect(await queueKeys()).toEqual([]);
    }
  });
});
