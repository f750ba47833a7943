import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

/** Returns a function like `Math.random`, for which the same seed gives the same numbers. */
function seededRandom(seed: number): () => number {
  const generator = xoroshiro128plus(seed);
  // The first outputs of this generator follow its seed closely, and a jump leaves them behind.
  generator.jump();
  return () => uniformFloat64(generator);
}

/** Chooses which calls go wrong, by script or by chance. The same seed and calls give the same. */
export class FaultSource<Scripted extends { times?: number }> {
  protected random = seededRandom(0);
  private script: { fault: Scripted; left: number }[] = [];

  reseed(seed: number): void {
    this.random = seededRandom(seed);
  }

  setScript(faults: Scripted[]): void {
    this.script = faults.map((fault) => ({ fault, left: fault.times ?? 1 }));
  }

  /** Uses up one time of the first scripted fault that concerns the call. */
  protected takeScripted(concerns: (fault: Scripted) => boolean): Scripted | undefined {
    const entry = this.script.find(({ fault, left }) => left > 0 && concerns(fault));
    if (entry) entry.left -= 1;
    return entry?.fault;
  }

  /** Draws one number for a call. Ask the result about each rate in turn, until one hits. */
  protected draw(): (rate: number) => boolean {
    let left = this.random();
    return (rate) => (left -= rate) < 0;
  }
}
