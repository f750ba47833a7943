import { expect, test } from 'vitest';
import { DriverError } from '../../src/drivers/contract/errors.ts';
import { Pacer } from '../../src/drivers/kit/pacing/pacer.ts';
import { inVirtualTime, sleep } from '../simulation/clock.ts';
import { createRandom } from '../simulation/random.ts';
import { createMemoryWorld } from '../support/memory-backend.ts';
import { inStory } from './support.ts';

const CALL = { method: 'instances.get', bucket: 'europe-west4/read' };
const limited = () =>
  new DriverError('throttled', 'Rate Limit Exceeded', { limit: { on: 'rate' } });
const fleetOf = (count) =>
  Object.fromEntries(
    Array.from({ length: count }, (_, index) => [`m${index}`, { external_ip: `m${index}` }]),
  );

test('a limit that one process meets holds back the same calls of another, and no others', () =>
  inVirtualTime(createRandom(1), async () => {
    const world = createMemoryWorld();
    const [first, second] = [new Pacer(() => 120_000), new Pacer(() => 120_000)];
    await Promise.all([first, second].map((pacer) => pacer.shareThrough(world.open().store)));

    const answers = [() => Promise.reject(limited()), async () => 'at last'];
    const refusedOnce = first.read('account', CALL, () => answers.shift()());
    await sleep(1);
    const sent = [];
    void second.read('account', CALL, async () => sent.push('same'));
    void second.read('other account', CALL, async () => sent.push('other'));
    await sleep(1);
    expect(sent).toEqual(['other']);

    expect(await refusedOnce).toBe('at last');
    await sleep(1000);
    expect(sent).toEqual(['other', 'same']);
  }));

test('a limit that never lifts fails every waiting call, after few probes', () =>
  inVirtualTime(createRandom(1), async () => {
    const pacer = new Pacer(() => 10_000);
    let sends = 0;
    const refuse = async () => {
      sends++;
      throw limited();
    };
    const calls = Array.from({ length: 1000 }, () => pacer.read('account', CALL, refuse));

    const outcomes = await Promise.allSettled(calls);
    expect(outcomes.filter(({ reason }) => reason?.kind === 'throttled')).toHaveLength(1000);
    expect(sends).toBeLessThan(200);
  }));

test('many machines share their reads and waits', () =>
  inStory(async (site) => {
    expect((await site.create(fleetOf(200))).counts).toEqual({ created: 200 });
    expect(site.cloud.calls().total).toBeLessThanOrEqual(3 * 200);

    site.cloud.clearCalls();
    expect((await site.create(fleetOf(200))).counts).toEqual({ existing: 200 });
    expect(site.cloud.calls().total).toBeLessThanOrEqual(10);
  }));

test('once a limit is known, each later window is met with a few single calls', () =>
  inStory(async (site) => {
    site.cloud.configure({ rateLimits: { windowMs: 10_000, writes: 100 } });
    expect((await site.create(fleetOf(250))).counts).toEqual({ created: 250 });

    const refused = site.cloud.calls().calls.filter(({ status }) => status === 403);
    const later = refused.filter(({ at }) => at > refused[0].at + 1000);
    expect(later.length).toBeGreaterThan(0);
    expect(later.length).toBeLessThan(40);
  }));
