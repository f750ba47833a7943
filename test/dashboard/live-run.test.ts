import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { LiveRun } from '../../src/dashboard/runs/live-run.ts';

const machine = (status, more) => ({ status, action: 'create', log: [], ...more });
const event = (name, step, data = {}) => ({
  tag: `salt/cloud/${name}/${step}`,
  data: { name, run: 'this', _stamp: '2026-01-01T00:00:05.000000', ...data },
});

beforeEach(() => {
  vi.useFakeTimers();
  vi.stubGlobal('document', { hidden: false });
});
afterEach(() => vi.useRealTimers());

/** A reading takes a second, and shows `stored` as it was at the start. */
function watchRun(machines) {
  let tell;
  const stored = { finished_at: null, machines };
  const get = vi.fn(async () => {
    const run = { ...stored };
    await new Promise((resolve) => setTimeout(resolve, 1000));
    return run;
  });
  const live = new LiveRun({ get, feed: { listen: (listener) => (tell = listener) } }, 'this');
  live.watch();
  const statuses = () => live.machines.map(({ status }) => status);
  return { live, stored, get, tell, statuses };
}

test('a run of 5,000 follows its events at once, and is read again only at its end', async () => {
  const names = Array.from({ length: 5000 }, (_, index) => `node${index}`);
  const machines = Object.fromEntries(names.map((name) => [name, machine('waiting')]));
  const { stored, get, tell, statuses } = watchRun(machines);
  await vi.advanceTimersByTimeAsync(1000);

  for (const name of names) tell(event(name, 'requesting'));
  expect(new Set(statuses())).toEqual(new Set(['working']));
  for (const name of names) tell(event(name, 'created'));
  expect(new Set(statuses())).toEqual(new Set(['created']));
  await vi.advanceTimersByTimeAsync(30_000);
  expect(get).toHaveBeenCalledTimes(1);

  stored.finished_at = '2026-01-01T00:00:30.000Z';
  tell({ tag: 'cloudctl/run/this/finished', data: { run: 'this' } });
  await vi.advanceTimersByTimeAsync(500);
  expect(get).toHaveBeenCalledTimes(2);
  await vi.advanceTimersByTimeAsync(600_000);
  expect(get).toHaveBeenCalledTimes(2);
});

test('a slow reading and a late event undo nothing of each other', async () => {
  const log = [{ time: '2026-01-01T00:00:05.001Z', message: 'Requested (attempt 1).' }];
  const { live, tell, statuses } = watchRun({
    ahead: machine('failed'),
    behind: machine('waiting'),
    level: machine('working', { log }),
  });
  tell(event('behind', 'failed', { kind: 'dependency' }));
  await vi.advanceTimersByTimeAsync(1000);
  tell(event('ahead', 'requesting'));
  tell(event('level', 'requesting'));
  expect(statuses()).toEqual(['failed', 'skipped', 'working']);
  expect(live.machines[2].log).toEqual(log);
});

test('no event ends a machine unless it is certain to mean that', async () => {
  const { tell, statuses } = watchRun({
    address: machine('working'),
    elsewhere: machine('working'),
    rebuilt: machine('working'),
    twin: machine('working'),
    'twin#2': machine('working'),
    pruned: machine('working', { action: 'destroy' }),
  });
  await vi.advanceTimersByTimeAsync(1000);
  tell(event('address', 'created', { name: 'front' }));
  tell(event('elsewhere', 'created', { run: 'another' }));
  tell(event('rebuilt', 'deleted'));
  tell(event('twin', 'created'));
  tell(event('pruned', 'deleted'));
  expect(statuses()).toEqual([...Array(5).fill('working'), 'destroyed']);
});
