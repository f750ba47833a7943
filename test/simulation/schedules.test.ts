import { describe, expect, test } from 'vitest';
import { lightenSdk } from './ec2/light-sdk.ts';
import { ec2 } from './ec2/platform.ts';
import { gce } from './gce.ts';
import { lossesOnEc2 } from './losses/ec2.ts';
import { lossesOnGce } from './losses/gce.ts';
import { lossesOnProxmox } from './losses/proxmox.ts';
import { mendingOnEc2 } from './mending/ec2.ts';
import { mendingOnGce } from './mending/gce.ts';
import { mendingOnProxmox } from './mending/proxmox.ts';
import { proxmox } from './proxmox/platform.ts';
import { rollsOnEc2, rollsOnGce, rollsOnProxmox } from './rolls/platforms.ts';
import { brokenBy, range } from './seeds.ts';

const BATCH = 50;

if (process.env.SEEDS) lightenSdk();

function batchesOf(seeds) {
  const [first, last = first] = seeds.split('-').map(Number);
  return range(first, last)
    .filter((seed) => (seed - first) % BATCH === 0)
    .map((seed) => [seed, Math.min(last, seed + BATCH - 1)]);
}

describe.each([
  ['gce', gce, '1-20'],
  ['proxmox', proxmox, '1-10'],
  ['ec2', ec2, '1-6'],
  ['gce, mending', mendingOnGce, '1-3'],
  ['proxmox, mending', mendingOnProxmox, '1-2'],
  ['ec2, mending', mendingOnEc2, '1'],
  ['gce, rolls', rollsOnGce, '1-2'],
  ['proxmox, rolls', rollsOnProxmox, '1'],
  ['ec2, rolls', rollsOnEc2, '1'],
  ['gce, losses', lossesOnGce, '1-15'],
  ['proxmox, losses', lossesOnProxmox, '1-10'],
  ['ec2, losses', lossesOnEc2, '1-5'],
])('on %s', (_, platform, quickSeeds) => {
  const batches = batchesOf(process.env.SEEDS ?? quickSeeds);
  test.each(batches)('schedules %i to %i keep every promise', async (from, to) => {
    expect(await brokenBy(platform, range(from, to))).toEqual([]);
  });
});
