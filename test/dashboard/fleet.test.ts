import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Fleet } from '../../src/dashboard/fleet/fleet.ts';

const machine = (name, location = 'a') => ({ name, location, state: 'running', unknown: {} });
const event = (name, step, data = {}) => ({
  tag: `salt/cloud/${name}/${step}`,
  data: { name, provider: 'gce:gce', driver: 'gce', location: 'a', ...data },
});

beforeEach(() => {
  vi.useFakeTimers();
  vi.stubGlobal('document', { hidden: false });
});
afterEach(() => vi.useRealTimers());

/** Its listing takes a second. */
function watchFleet(machines) {
  let tell;
  const get = vi.fn(async () => {
    await new Promise((resolve) => setTimeout(resolve, 1000));
    return { machines, problems: [] };
  });
  const fleet = new Fleet({ get, feed: { listen: (listener) => (tell = listener) } });
  fleet.watch();
  const states = () => fleet.machines.map(({ name, state }) => `${name} ${state}`);
  return { get, tell, states };
}

test('a thousand events change the table at once, and cost one listing', async () => {
  const { get, tell, states } = watchFleet([machine('old')]);
  await vi.advanceTimersByTimeAsync(1000);
  for (let index = 0; index < 1000; index++) tell(event(`web${index}`, 'created'));
  tell(event('old', 'stopped'));
  tell({ tag: 'cloudctl/run/1/finished', data: {} });

  expect(states()).toHaveLength(1001);
  expect(states()[0]).toBe('old stopped');
  await vi.advanceTimersByTimeAsync(10_000);
  expect(get).toHaveBeenCalledTimes(1);
  await vi.advanceTimersByTimeAsync(120_000);
  expect(get).toHaveBeenCalledTimes(2);
});

test('a slow listing does not undo what happened meanwhile', async () => {
  const { tell, states } = watchFleet([machine('gone'), machine('seen'), machine('torn')]);
  tell(event('gone', 'deleted'));
  tell(event('torn', 'destroyed'));
  tell(event('seen', 'created'));
  tell(event('unseen', 'created'));
  await vi.advanceTimersByTimeAsync(1000);
  expect(states()).toEqual(['seen running', 'unseen running']);
});

test('an event about an address, or about one of two namesakes, is not guessed at', async () => {
  const { get, tell, states } = watchFleet([machine('twin', 'a'), machine('twin', 'b')]);
  await vi.advanceTimersByTimeAsync(1000);
  tell(event('address', 'created', { name: 'front' }));
  tell(event('twin', 'destroyed'));
  expect(states()).toEqual(['twin running', 'twin running']);
  await vi.advanceTimersByTimeAsync(20_000);
  expect(get).toHaveBeenCalledTimes(2);
});

test('a hidden tab lists nothing', async () => {
  const { get, tell } = watchFleet([]);
  document.hidden = true;
  tell('gap');
  await vi.advanceTimersByTimeAsync(600_000);
  expect(get).toHaveBeenCalledTimes(1);
});
