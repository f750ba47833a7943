import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

/** Like `Math.random`, but the same seed gives the same numbers. */
export function seededRandom(seed: number): () => number {
  const generator = xoroshiro128plus(seed);
  // The first outputs of this generator follow its seed closely, and a jump leaves them behind.
  generator.jump();
  return () => uniformFloat64(generator);
}
