import { expect, test } from 'vitest';
import { gce } from './gce.ts';
import { mendingOnGce } from './mending/gce.ts';
import { brokenBy } from './seeds.ts';

// Each seed once broke a promise. A change to scenario.ts gives it another story, so a fault that
// is found here also gets a direct test where one can be written.
test.each([
  [278, 'a repeated destroy step announces an absent machine once'],
  [457, 'a destroy that has announced its machine gone is not then cancelled'],
  [2451, 'a wait that hangs does not use up the time for retries'],
])('seed %i: %s', async (seed) => {
  expect(await brokenBy(gce, [seed])).toEqual([]);
});

test('mending seed 1379: an update takes back a delete_address that the map has dropped', async () => {
  expect(await brokenBy(mendingOnGce, [1379])).toEqual([]);
});
