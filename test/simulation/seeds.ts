import { openStage } from './play.ts';
import { createRandom } from './random.ts';

/** Plays the seeds in turn, and yields each broken promise with its seed. */
export async function* playSeeds(platform, seeds, sabotage) {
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

export const range = (first, last) =>
  Array.from({ length: last - first + 1 }, (_, index) => first + index);
