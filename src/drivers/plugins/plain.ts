const MAX_DEPTH = 64;
const PRIMITIVES = ['string', 'boolean', 'undefined'];

/**
 * Whether the store would give the value back as it is. What a driver stores for its own later use
 * is held to this, since a checkpoint that the serializer had tidied could name another request.
 */
export function isPlain(value: unknown, ancestors: object[] = []): boolean {
  if (value === null || PRIMITIVES.includes(typeof value) || Number.isFinite(value)) return true;
  if (typeof value !== 'object') return false;
  if (ancestors.includes(value) || ancestors.length >= MAX_DEPTH) return false;
  if (![Object.prototype, Array.prototype, null].includes(Object.getPrototypeOf(value))) {
    return false;
  }
  const path = [...ancestors, value];
  return Object.values(Object.getOwnPropertyDescriptors(value)).every(
    (field) => 'value' in field && isPlain(field.value, path),
  );
}
