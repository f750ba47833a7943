import { expect } from 'vitest';
import { openStage } from './play.ts';
import { createRandom } from './random.ts';

/** The suite takes this many kills of a story, evenly spread. `npm run simulate` takes them all. */
const SAMPLE_SIZE = 8;

function sampleOf(kills) {
  if (process.env.KILLS === 'all') return kills;
  const stride = Math.ceil(kills.length / SAMPLE_SIZE);
  return kills.filter((_, index) => index % stride === stride >> 1);
}

/**
 * Plays the commands `before`, then `killed` with a kill at each of its moments in turn, then the
 * final command. Every promise must hold each time, and `check` is given each outcome.
 */
export async function killAtEveryMoment(
  platform,
  setting,
  { before, killed, finalCommand },
  check,
) {
  const play = openStage(platform);
  function playWith(fate) {
    const commands = [...before, { ...killed, fate }];
    const acts = commands.map((command) => ({ commands: [command], workers: [], thenWaitMs: 0 }));
    return play({ ...setting, lateRequests: { rate: 0 }, acts, finalCommand }, createRandom(1));
  }
  const moments = (await playWith(undefined)).moments[before.length];
  expect(moments.length).toBeGreaterThan(30);

  // A kill just after one call and a kill just before the next are often the same kill.
  const kills = moments.flatMap((left, index) => (left === moments[index - 1] ? [] : [index + 1]));

  const broken = [];
  for (const atMoment of sampleOf(kills)) {
    const outcome = await playWith({ atMoment, frozenForMs: Infinity });
    broken.push(...platform.brokenPromises(outcome).map((text) => `moment ${atMoment}: ${text}`));
    check(outcome);
  }
  expect(broken).toEqual([]);
}
