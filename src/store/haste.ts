declare global {
  /** Only tests set it, before this module loads and in every process that shares a store. */
  var cloudctlStoreHaste: number | undefined;
}

/**
 * Marks a time for which the store waits on a silent process. A test that would sleep
 * through such times shortens them all by one factor, so that they keep their proportions.
 */
export function hastened(milliseconds: number): number {
  return Math.round(milliseconds / (globalThis.cloudctlStoreHaste ?? 1));
}
