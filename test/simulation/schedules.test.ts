import { expect, test } from 'vitest';
import { brokenBy, range } from './seeds.ts';

const BATCH = 50;
const [first, last = first] = (process.env.SEEDS ?? '1-50').split('-').map(Number);

const batches = range(first, last)
  .filter((seed) => (seed - first) % BATCH === 0)
  .map((seed) => [seed, Math.min(last, seed + BATCH - 1)]);

test.each(batches)('schedules %i to %i keep every promise', async (from, to) => {
  expect(await brokenBy(range(from, to))).toEqual([]);
});
