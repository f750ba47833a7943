import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { gce } from './gce.ts';
import { mendingOnGce } from './mending/gce.ts';
import { proxmox } from './proxmox/platform.ts';
import { firstBroken, withoutWayBack } from './seeds.ts';

test('the simulation finds a twin or an orphan when a resend takes a new requestId', async () => {
  const request = ({ url, ...rest }) => ({
    ...rest,
    url: url.replace(/requestId=[\w-]+/, `requestId=${randomUUID()}`),
  });
  const found = await firstBroken(gce, /twin|orphan/, { request }, 19);
  expect(found).toBeDefined();
});

function withoutLeases(real) {
  const acquire = (key) =>
    real.leases.acquire(/^(machine|resource)\//.test(key) ? `${key}/${randomUUID()}` : key);
  return { ...real, leases: { ...real.leases, acquire } };
}

test('the simulation finds a twin or an orphan when leases exclude nobody', async () => {
  const found = await firstBroken(gce, /twin|orphan/, { backend: withoutLeases }, 63);
  expect(found).toBeDefined();
});

test('the simulation finds a twin on Proxmox when leases exclude nobody', async () => {
  const found = await firstBroken(proxmox, /has a twin/, { backend: withoutLeases }, 1);
  expect(found).toBeDefined();
});

/** Changes each record of that table on its way to the store. */
function rewriting(table, changes) {
  const rewrite = (write) =>
    write.table === table && write.value
      ? { ...write, value: { ...write.value, ...changes } }
      : write;
  return function backend(real) {
    const commit = (change) =>
      real.store.commit({ ...change, writes: change.writes?.map(rewrite) });
    return { ...real, store: { ...real.store, commit } };
  };
}

test.each([
  ['a run ignores its batch', rewriting('runs', { replaceBatch: 99 }), /in a batch of/, 7],
  ['a stop is not recorded', rewriting('machines', { restart: undefined }), /left stopped/, 11],
])('the simulation finds an outage when %s', async (_, backend, pattern, likelySeed) => {
  expect(await firstBroken(mendingOnGce, pattern, { backend }, likelySeed)).toBeDefined();
});

// With a way back, the batch is kept even without that record.
test('the simulation finds an outage when a replacement is not recorded', async () => {
  const backend = rewriting('machines', { replacing: undefined });
  const found = await firstBroken(withoutWayBack(mendingOnGce), /in a batch of/, { backend }, 76);
  expect(found).toBeDefined();
});
