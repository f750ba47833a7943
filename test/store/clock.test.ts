import { expect, test, vi } from 'vitest';
import { localChoice, openForTest, ownRedis, redisClient } from './helpers.ts';

const HOUR = 3_600_000;

function shift(context, clock, ms) {
  const real = clock.now.bind(clock);
  const spy = vi.spyOn(clock, 'now').mockImplementation(() => real() + ms);
  context.onTestFinished(() => spy.mockRestore());
}

async function expectLeaseToOutlast(context, choice, setClock) {
  const [holder, rival] = [await openForTest(context, choice), await openForTest(context, choice)];
  await holder.leases.acquire('run');
  await rival.leases.held(['run']);
  await setClock();
  expect(await rival.leases.acquire('run')).toBeUndefined();
  expect(await rival.leases.held(['run'])).toEqual([true]);
}

test.for([-HOUR, HOUR])("a lease outlasts a step of %i ms in the host's clock", (ms, context) =>
  expectLeaseToOutlast(context, localChoice(context), () => shift(context, Date, ms)),
);

test('a lease outlasts a step in the clock of Redis', async (context) => {
  const { choice } = await ownRedis(context);
  const redis = redisClient(context, choice.url);
  // Its clock cannot be set, so everything that is compared with that clock moves the other way.
  await expectLeaseToOutlast(context, choice, async () => {
    const [holder] = await redis.zrange('cloudctl:holders', 0, 0);
    await redis.zincrby('cloudctl:holders', HOUR, holder);
    shift(context, performance, HOUR);
  });
});
