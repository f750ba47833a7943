import { expect, test } from 'vitest';
import { createRandom } from '../random.ts';
import { firstBroken, range, withoutWayBack } from '../seeds.ts';
import { lossesOnGce } from './gce.ts';
import { lossesOnProxmox } from './proxmox.ts';

const asking = (changes) => ({ command: (command) => ({ ...command, ...changes }) });

function surveyingNoMaps(real) {
  return { ...real, surveyMaps: () => [], forRun: () => surveyingNoMaps(real.forRun()) };
}

function listingNoDisks(request) {
  return {
    ...request,
    url: request.url.replace('/demo/aggregated/disks', '/empty/aggregated/disks'),
  };
}

function withoutForeignLabels(request) {
  if (!/instances\/\w+\/setLabels/.test(request.url)) return request;
  const { labels, ...rest } = JSON.parse(request.body);
  const own = Object.entries(labels).filter(([, value]) => !/^the(m|irs)$/.test(String(value)));
  return { ...request, body: JSON.stringify({ ...rest, labels: Object.fromEntries(own) }) };
}

test.each([
  [
    'every prune counts as reviewed',
    lossesOnGce,
    asking({ isReviewed: true }),
    /took too many/,
    109,
  ],
  [
    'a prune reads no other map',
    lossesOnProxmox,
    { configuration: surveyingNoMaps },
    /destroyed though/,
    2,
  ],
  [
    "every abandoned run counts as a daemon's",
    lossesOnProxmox,
    asking({ isDetached: true }),
    /destroyed by a takeover/,
    56,
  ],
  ['a create sees no disks', lossesOnGce, { request: listingNoDisks }, /disk was taken over/, 1],
  [
    "an update leaves out strangers' labels",
    lossesOnGce,
    { request: withoutForeignLabels },
    /stranger's label/,
    1,
  ],
  [
    'a replacement keeps no way back',
    withoutWayBack(lossesOnGce),
    {},
    /before its successor ran/,
    53,
  ],
])('the checker finds a loss when %s', async (_, platform, sabotage, pattern, likelySeed) => {
  expect(await firstBroken(platform, pattern, sabotage, likelySeed)).toBeDefined();
});

// A product that refused everything would lose nothing either.
test.each([
  ['gce', lossesOnGce],
  ['proxmox', lossesOnProxmox],
])('stories on %s get as far as pruning, replacing and destroying', async (_, platform) => {
  const play = platform.openStage(platform);
  const unseen = new Set(['prune', 'replace', 'destroy']);
  for (const seed of range(1, 50)) {
    const random = createRandom(seed);
    const { records } = await play(platform.drawScenario(random, seed), random);
    for (const { step, before, after } of records.filter(({ ending }) => ending === 'succeeded')) {
      for (const { id, name } of before.machines) {
        const now = after.machines.find((machine) => machine.name === name);
        if (!now) unseen.delete(step.command.action === 'destroy' ? 'destroy' : 'prune');
        else if (now.id !== id) unseen.delete('replace');
      }
    }
    if (unseen.size === 0) break;
  }
  expect([...unseen]).toEqual([]);
});
