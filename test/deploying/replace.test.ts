import { expect, it } from 'vitest';
import { writeFiles } from '../support/scratch.ts';
import { carryOut, openDeploySite } from './support.ts';

const NAMES = ['a', 'b', 'c'];

it('deploys each new machine under new keys before the next, and stops at a failed deploy', async () => {
  const site = await openDeploySite({ main: { replace_batch: 1 } });
  const engine = await site.openEngine();
  async function apply(settings) {
    const node = Object.fromEntries(NAMES.map((name) => [name, settings]));
    const plan = engine.planCreate(site.select(engine, { node }), { replace: true });
    return Object.values(await carryOut(engine, plan));
  }
  const statusesOf = (machines) => machines.map(({ status }) => status);
  await apply({});
  const [oldA, , oldC] = NAMES.map((name) => site.acceptedKey(name));
  await site.renewHostKeys();

  writeFiles(site.machines, { 'fail-b': '' });
  const first = await apply({ ip_forwarding: true });
  expect(statusesOf(first)).toEqual(['created', 'failed', 'skipped']);
  expect(first[1].startedAt).toBeGreaterThanOrEqual(first[0].endedAt);
  expect(site.acceptedIds()).toEqual(['a', 'c']);
  expect(site.acceptedKey('a')).not.toBe(oldA);
  expect(site.acceptedKey('c')).toBe(oldC);

  const second = await apply({ ip_forwarding: true });
  expect(statusesOf(second)).toEqual(['existing', 'created', 'created']);
  expect(second[2].startedAt).toBeGreaterThanOrEqual(second[1].endedAt);
  expect(site.cloud.history().instances).toHaveLength(6);
  for (const name of NAMES)
    expect(site.acceptedKey(name)).toBe(site.uploaded(`${name}/minion.pub`));
});
