import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openBackend } from '../../src/store/open/backend.ts';
import { ExpiringTable } from '../../src/store/records/expiring.ts';
import { inVirtualTime, sleep } from '../simulation/clock.ts';
import { createRandom } from '../simulation/random.ts';
import { createMemoryWorld } from '../support/memory-backend.ts';
import { scratchDirectory } from '../support/scratch.ts';

test('an expired record counts as absent, and a sweep removes only such records', async () => {
  const backend = await openBackend({
    kind: 'local',
    directory: join(scratchDirectory(), 'store'),
  });
  onTestFinished(() => backend.close());
  const { store } = backend;
  const table = new ExpiringTable('keys', 60_000);
  const expired = new ExpiringTable('keys', -1).put('old', 'one');
  await store.commit({ writes: [expired, table.put('new', 'two')] });

  expect([await table.get(store, 'old'), await table.get(store, 'new')]).toEqual([
    undefined,
    'two',
  ]);
  await table.sweep(backend);
  expect(await store.keys('keys')).toEqual(['new']);
});

test('an update that stalls for longer than its lease is made again, on top of what came between', () =>
  inVirtualTime(createRandom(1), async () => {
    const world = createMemoryWorld();
    const table = new ExpiringTable('lists', 600_000);
    const add = (backend, item) => table.update(backend, 'key', (list = []) => [...list, item]);
    let thaw;
    const stalling = world.open({
      beforeCall: (name) => (name === 'store.commit' ? (thaw ??= sleep(60_000)) : thaw),
    });
    const other = world.open();

    await Promise.all([add(stalling, 'late'), sleep(1000).then(() => add(other, 'early'))]);
    expect(await table.get(other.store, 'key')).toEqual(['early', 'late']);
  }));
