import { openStage } from './play.ts';
import { createRandom } from './random.ts';

/** Plays the seeds in turn, and yields each broken promise with its seed. */
async function* playSeeds(platform, seeds, sabotage) {
  const { drawScenario, brokenPromises } = platform;
  const play = (platform.openStage ?? openStage)(platform, sabotage);
  for (const seed of seeds) {
    const random = createRandom(seed);
    const broken = await play(drawScenario(random, seed), random).then(brokenPromises, (error) => [
      error.stack,
    ]);
    yield* broken.map((text) => `seed ${seed}: ${text}`);
  }
}

export async function brokenBy(platform, seeds) {
  const broken = [];
  for await (const text of playSeeds(platform, seeds)) broken.push(text);
  return broken;
}

/**
 * The first report that matches, among the schedules that pass with every safeguard in place. The
 * search begins at the seed that last gave one, and goes on if a change has given it another story.
 */
export async function firstBroken(platform, pattern, sabotage, likelySeed) {
  for await (const text of playSeeds(platform, [likelySeed, ...range(1, 1000)], sabotage)) {
    if (pattern.test(text)) return text;
  }
  return undefined;
}

export const range = (first, last) =>
  Array.from({ length: last - first + 1 }, (_, index) => first + index);

/** The platform with a driver that destroys a machine in order to replace it. */
export function withoutWayBack(platform) {
  function driverOver(carry, cloud) {
    const definition = platform.driverOver(carry, cloud);
    const open = async (provider, host) =>
      Object.assign(await definition.open(provider, host), { wayBack: undefined });
    return { ...definition, open };
  }
  return { ...platform, driverOver };
}
