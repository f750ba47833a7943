import { join } from 'node:path';
import { medians } from './measure.js';
import { withSite } from './site.js';

const FLOOR = join(import.meta.dirname, 'floor.js');

/** Google's minute, made shorter so that the run takes under two. */
const QUOTA = { windowMs: 15_000, writes: 1500, addressesInFlight: 500 };

export function measureFloor(count, repeats) {
  return medians(repeats, () =>
    withSite({ count }, async ({ run, origin }) => {
      const floor = (action, machines) =>
        run([process.execPath, FLOOR, action, origin, String(count)], { machines });
      return { create: await floor('create', count), destroy: await floor('destroy', 0) };
    }),
  );
}

export function measureCloudctl(count, backend, repeats) {
  return medians(repeats, () =>
    withSite({ count, backend }, async ({ cloudctl }) => ({
      create: await cloudctl('-m map.yml -P -y', { machines: count }),
      rerun: await cloudctl('-m map.yml -P -y', { machines: count }),
      destroy: await cloudctl('-d -m map.yml -P -y', { machines: 0 }),
    })),
  );
}

/** Starts on a window's edge, since a run that starts just before one gets that window for free. */
export function measureUnderQuota(count) {
  const { windowMs, writes, addressesInFlight } = QUOTA;
  const cloud = {
    rateLimits: { windowMs, writes },
    operationsInFlight: { 'addresses.insert': addressesInFlight },
  };
  return withSite({ count, cloud }, async ({ cloudctl, timings }) => {
    await new Promise((resolve) => setTimeout(resolve, windowMs - (Date.now() % windowMs)));
    const usage = await cloudctl('-m map.yml -P -y', { machines: count });
    const fullWindows = Math.ceil((2 * count) / writes) - 1;
    const allowedSeconds = (fullWindows * windowMs + timings.instanceMs) / 1000;
    return { ...usage, allowedSeconds, quota: QUOTA };
  });
}

export async function measureStartUp(repeats) {
  return withSite({ count: 10_000 }, async ({ run, cloudctl }) => ({
    ...(await medians(repeats * 5, async () => ({
      node: await run([process.execPath, '-e', '0']),
      version: await cloudctl('--version'),
      help: await cloudctl('--help'),
    }))),
    ...(await medians(repeats, async () => ({ validate: await cloudctl('validate -m map.yml') }))),
  }));
}
