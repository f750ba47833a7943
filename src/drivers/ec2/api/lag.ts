/**
 * Begins a wait of one reading after another. The result tells whether the reading in hand was asked for
 * after the lag had passed. One that only arrived after that may still be stale, so it goes by the call before.
 */
export function watchLag(lagMs: number): () => boolean {
  const lagEndsAt = performance.now() + lagMs;
  let hadPassed = false;
  return () => {
    const isFresh = hadPassed;
    hadPassed = performance.now() >= lagEndsAt;
    return isFresh;
  };
}
