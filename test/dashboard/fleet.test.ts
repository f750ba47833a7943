import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Fleet } from '../../src/dashboard/fleet/fleet.ts';
import { stateOf } from '../../src/dashboard/fleet/words.ts';

const WEB = { name: 'web', id: '1', provider: 'gce', state: 'running', work: null, failure: null };

beforeEach(() => {
  vi.useFakeTimers();
  vi.stubGlobal('document', { hidden: false });
});
afterEach(() => vi.useRealTimers());

/** Each answer takes a tenth of a second. */
function watchFleet(post, machinesNow = () => [WEB]) {
  let tell;
  const get = vi.fn(async () => {
    await new Promise((resolve) => setTimeout(resolve, 100));
    return { machines: machinesNow(), problems: [], is_listing: false };
  });
  const fleet = new Fleet({ get, post, feed: { listen: (listener) => (tell = listener) } });
  fleet.watch();
  const listings = () => get.mock.calls.filter(([path]) => path.includes('refresh')).length;
  return { fleet, get, tell, listings };
}

test('a thousand events cost one reading at once, and one listing later', async () => {
  const { get, tell, listings } = watchFleet();
  await vi.advanceTimersByTimeAsync(1000);
  for (let index = 0; index < 1000; index++) {
    tell({ tag: `salt/cloud/web${index}/created`, data: { name: `web${index}` } });
  }
  tell({ tag: 'cloudctl/run/1/finished', data: {} });

  await vi.advanceTimersByTimeAsync(1000);
  expect([get.mock.calls.length, listings()]).toEqual([2, 1]);
  await vi.advanceTimersByTimeAsync(120_000);
  expect(listings()).toBe(2);
});

test('a stop shows at once, and its failure stays even if the daemon never took it up', async () => {
  const { fleet } = watchFleet(() => Promise.reject(new Error('No route.')));
  await vi.advanceTimersByTimeAsync(1000);
  void fleet.switchPower(WEB, 'stop');
  expect(fleet.machines).toMatchObject([{ work: { action: 'stop' } }]);
  await vi.advanceTimersByTimeAsync(20_000);
  expect(fleet.machines).toMatchObject([{ work: null, failure: { message: 'No route.' } }]);
});

test('a machine whose repair has begun at once is missing before it is being made', async () => {
  let machine = WEB;
  const { fleet } = watchFleet(undefined, () => [machine]);
  await vi.advanceTimersByTimeAsync(1000);
  const work = { action: 'create', has_begun: true };
  machine = { ...WEB, id: '', state: 'missing', found_missing_at: '2026-01-01T00:00:00Z', work };
  const states = new Set();
  fleet.observe(() => states.add(stateOf(fleet.machines[0])));
  await vi.advanceTimersByTimeAsync(10_000);
  expect([...states]).toEqual(['missing', 'being made']);
});

test('a hidden tab asks for nothing', async () => {
  const { get, tell } = watchFleet();
  document.hidden = true;
  tell('gap');
  await vi.advanceTimersByTimeAsync(600_000);
  expect(get).toHaveBeenCalledTimes(1);
});
