import { limitError, operationError } from '../core/errors.ts';
import { reserve, spend, spendOnScan } from '../core/limits.ts';

export const INTEGER_BITS = 1024;
const LARGEST = 2n ** BigInt(INTEGER_BITS);
const LARGEST_WORD = 2n ** 64n;
const PREFIXES: Record<string, number> = { '0b': 2, '0o': 8, '0x': 16 };

export function integerTooLarge(): Error {
  return limitError(`An integer needs more than ${INTEGER_BITS} bits. Check the arithmetic.`);
}

export function checkedInteger(value: bigint): bigint {
  if (value < LARGEST_WORD && value > -LARGEST_WORD) return value;
  if (value >= LARGEST || value <= -LARGEST) throw integerTooLarge();
  reserve(INTEGER_BITS / 4);
  return value;
}

export function truncate(value: bigint | number): bigint {
  if (typeof value === 'bigint') return value;
  if (!Number.isFinite(value)) throw operationError(`${printFloat(value)} has no integer value.`);
  return checkedInteger(BigInt(Math.trunc(value)));
}

/**
 * Python's `int(text, base)`, where base 0 goes by the prefix. Returns undefined for anything else.
 */
export function parseInteger(text: string, base: number): bigint | undefined {
  spend(text.length);
  const signed = text.trim().toLowerCase();
  let digits = signed.replace(/^[-+]/, '');
  const prefixed = PREFIXES[digits.slice(0, 2)];
  const radix = base || prefixed || 10;
  if (prefixed === radix) digits = digits.slice(2).replace(/^_/, '');
  if (!digits || /^_|__|_$/.test(digits)) return undefined;
  let value = 0n;
  for (const character of digits.replaceAll('_', '')) {
    const digit = parseInt(character, radix);
    if (Number.isNaN(digit)) return undefined;
    value = checkedInteger(value * BigInt(radix) + BigInt(digit));
  }
  return signed.startsWith('-') ? -value : value;
}

/** Python's `float(text)`. Returns undefined for anything else. */
export function parseFloatText(text: string): number | undefined {
  spend(text.length);
  const plain = text
    .trim()
    .toLowerCase()
    .replace(/(?<=\d)_(?=\d)/g, '');
  if (/^[-+]?inf(inity)?$/.test(plain)) return plain.startsWith('-') ? -Infinity : Infinity;
  if (/^[-+]?nan$/.test(plain)) return NaN;
  return /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/.test(plain) ? Number(plain) : undefined;
}

export function isNegative(value: bigint | number): boolean {
  return value < 0 || Object.is(value, -0);
}

/** Python's `repr` of a float. */
export function printFloat(value: number): string {
  spend(4);
  if (Number.isNaN(value)) return 'nan';
  if (isNegative(value)) return `-${printFloat(-value)}`;
  if (value === Infinity) return 'inf';
  if (value >= 1e16 || (value < 1e-4 && value > 0)) {
    return value.toExponential().replace(/(?<=e[-+])\d$/, '0$&');
  }
  return Number.isInteger(value) ? `${value}.0` : `${value}`;
}

const MOST_PLACES = 1100;

/** `magnitude * 10^places`, rounded exactly and half to even, which `toFixed` does not do. */
function scale(magnitude: bigint | number, places: number): bigint {
  if (Math.abs(places) > MOST_PLACES) {
    throw limitError(`A number is rounded to more than ${MOST_PLACES} places.`);
  }
  let whole = magnitude;
  let doublings = 0;
  for (; typeof whole === 'number' && !Number.isInteger(whole); doublings += 1) whole *= 2;
  spend(10);
  spendOnScan(4 * (doublings + Math.abs(places)));
  const numerator = BigInt(whole) * 10n ** BigInt(Math.max(places, 0));
  const denominator = (10n ** BigInt(Math.max(-places, 0))) << BigInt(doublings);
  const quotient = numerator / denominator;
  const excess = 2n * (numerator % denominator) - denominator;
  return excess > 0n || (excess === 0n && quotient % 2n === 1n) ? quotient + 1n : quotient;
}

/** Python's `round(value, places)`. */
export function round(value: bigint | number, places: number): bigint | number {
  if (isNegative(value)) return -round(-value, places);
  if (typeof value === 'number') {
    return Number.isFinite(value) ? Number(`${scale(value, places)}e${-places}`) : value;
  }
  return places >= 0 ? value : checkedInteger(scale(value, places) * 10n ** BigInt(-places));
}

/** A finite magnitude with `places` digits after the point, which is always there. */
export function fixedNotation(magnitude: number, places: number): string {
  const digits = `${scale(magnitude, places)}`.padStart(places + 1, '0');
  const point = digits.length - places;
  return `${digits.slice(0, point)}.${digits.slice(point)}`;
}

/** A finite magnitude as one digit, a point and `places` more, times a power of ten. */
export function scientificNotation(magnitude: number, places: number) {
  let exponent = Number(magnitude.toExponential(20).split('e')[1]);
  const digits = `${scale(magnitude, places - exponent)}`.padEnd(places + 1, '0');
  if (digits.length > places + 1) exponent += 1;
  return { mantissa: `${digits[0]}.${digits.slice(1, places + 1)}`, exponent };
}
