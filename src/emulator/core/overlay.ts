/** `base`, with each of `changes` that is not undefined. */
export function overlay<T extends object>(base: T, changes: Partial<T> = {}): T {
  const given = Object.entries(changes).filter(([, value]) => value !== undefined);
  return { ...base, ...Object.fromEntries(given) };
}
