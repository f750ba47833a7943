/**
 * Makes `instanceof` hold between copies of a class. A driver plugin may bring its own cloudctl,
 * and the command is a bundle, so one process can have several of each error class.
 */
export function recogniseCopies(original: { prototype: object }, name: string): void {
  const brand = Symbol.for(`cloudctl.${name}`);
  Object.defineProperty(original.prototype, brand, { value: true });
  Object.defineProperty(original, Symbol.hasInstance, {
    value(this: unknown, value: unknown): boolean {
      // A subclass inherits this method, and must not claim its siblings.
      if (this !== original) return Function.prototype[Symbol.hasInstance].call(this, value);
      return typeof value === 'object' && value !== null && brand in value;
    },
  });
}
