import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { LeaseLostError } from '../../src/store/errors.ts';
import { createMemoryWorld } from '../support/memory-backend.ts';
import { gate, never, put, task } from './helpers.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test('a frozen process loses its leases and tasks, and wakes fenced', async () => {
  const world = createMemoryWorld();
  const thaw = gate();
  let frozen = false;
  const sleeper = world.open({ beforeCall: () => frozen && thaw.opened });
  const other = world.open();
  const lease = await sleeper.leases.acquire('web-1');
  const queue = await sleeper.queue('run-1');
  await queue.add([task('web-1')]);
  await queue.consume(never);
  await vi.advanceTimersByTimeAsync(1);
  const handler = vi.fn();
  await (await other.queue('run-1')).consume(handler);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(await other.leases.held(['web-1'])).toEqual([true]);
  expect(handler).not.toHaveBeenCalled();

  frozen = true;
  const late = sleeper.store.commit({ guards: [lease] });
  await vi.advanceTimersByTimeAsync(10_000);
  expect(await other.leases.acquire('web-1')).toBeDefined();
  expect(handler.mock.calls).toEqual([[task('web-1')]]);
  thaw.open();
  await expect(late).rejects.toThrow(LeaseLostError);
});

test.for([
  { hook: 'beforeCall', stored: undefined },
  { hook: 'afterCall', stored: 1 },
])('a process that dies in $hook of a commit leaves $stored', async ({ hook, stored }) => {
  const world = createMemoryWorld();
  const dying = world.open({ [hook]: (name) => name === 'store.commit' && never() });
  const resolved = vi.fn();
  void dying.store.commit(put('t', 'k', 1)).then(resolved);
  await vi.advanceTimersByTimeAsync(10_000);

  expect(await world.open().store.get('t', 'k')).toBe(stored);
  expect(resolved).not.toHaveBeenCalled();
  world.dispose();
  expect(vi.getTimerCount()).toBe(0);
});
