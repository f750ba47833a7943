import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openBackend } from '../../src/store/open/backend.ts';
import { ExpiringTable } from '../../src/store/records/expiring.ts';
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
