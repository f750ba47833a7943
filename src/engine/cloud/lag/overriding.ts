/**
 * Gives a view of the object with some members replaced. Its own methods go on calling each other, so
 * a driver that waits for a change sees the cloud, and not the engine's records.
 */
export function overriding<Plain extends object>(plain: Plain, overrides: Partial<Plain>): Plain {
  return new Proxy(overrides, {
    get(_overrides, key) {
      if (Object.hasOwn(overrides, key)) return Reflect.get(overrides, key);
      const member: unknown = Reflect.get(plain, key);
      return typeof member === 'function' ? (member.bind(plain) as unknown) : member;
    },
  }) as Plain;
}
