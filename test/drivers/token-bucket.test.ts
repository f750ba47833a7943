import { expect, test } from 'vitest';
import { DriverError } from '../../src/drivers/contract/errors.ts';
import { Pacer } from '../../src/drivers/kit/pacing/pacer.ts';
import { inVirtualTime, sleep } from '../simulation/clock.ts';
import { createRandom } from '../simulation/random.ts';
import { createMemoryWorld } from '../support/memory-backend.ts';

const PUBLISHED = { size: 5, perSecond: 2 };
const CALL = { method: 'launch', bucket: 'launch', tokens: PUBLISHED };

/** Sends each process's calls all at once to a cloud with that bucket. */
async function send(shares, { size, perSecond }, latencyMs = 100) {
  const world = createMemoryWorld();
  const startedAt = Date.now();
  let [tokens, filledAt, refused] = [size, startedAt, 0];
  const call = async () => {
    await sleep(latencyMs * Math.random());
    tokens = Math.min(size, tokens + ((Date.now() - filledAt) / 1000) * perSecond);
    filledAt = Date.now();
    const isRefused = tokens < 1;
    if (isRefused) refused++;
    else tokens--;
    await sleep(latencyMs / 2);
    if (isRefused) throw new DriverError('throttled', 'Request limit exceeded.');
  };
  const processes = shares.map(async (count) => {
    const pacer = new Pacer(() => 10_000);
    await pacer.shareThrough(world.open().store);
    return Promise.allSettled(Array.from({ length: count }, () => pacer.read('a', CALL, call)));
  });
  const outcomes = (await Promise.all(processes)).flat();
  const failed = outcomes.filter(({ status }) => status === 'rejected').length;
  return { seconds: (Date.now() - startedAt) / 1000, refused, failed };
}

test.for([
  ['one process', [200], 0.05],
  ['two processes with unequal shares', [170, 30], 0.05],
  ['four processes', [50, 50, 50, 50], 0.1],
])('the published pace is kept by %s, and few launches are refused', ([, shares, share]) =>
  inVirtualTime(createRandom(1), async () => {
    const { seconds, refused, failed } = await send(shares, PUBLISHED);
    expect(failed).toBe(0);
    expect(seconds).toBeLessThan(1.05 * (195 / 2));
    expect(refused).toBeLessThan(share * 200);
  }),
);

test.for([
  ['whose bucket holds every call', { size: 1000, perSecond: 2 }, 4],
  ['whose bucket refills ten times as fast', { size: 50, perSecond: 20 }, 1.2 * (950 / 20)],
  ['that another client draws on too', { size: 5, perSecond: 1 }, 1.1 * 995],
])('the pace follows an account %s', ([, bucket, atMost]) =>
  inVirtualTime(createRandom(1), async () => {
    const { seconds, failed } = await send([1000], bucket);
    expect(failed).toBe(0);
    expect(seconds).toBeLessThan(atMost);
  }),
);

test('a bucket that never refills fails every waiting call, after few probes', () =>
  inVirtualTime(createRandom(1), async () => {
    const { refused, failed } = await send([200], { size: 0, perSecond: 0 });
    expect(failed).toBe(200);
    expect(refused).toBeLessThan(70);
  }));
