import { operationError, quote } from '../core/errors.ts';
import { reserveText, spend } from '../core/limits.ts';
import { fixedNotation, isNegative, printFloat, scientificNotation } from './numbers.ts';
import { indexable } from './values.ts';

/** How to lay out one value: what `%08.3f` and `{:08.3f}` have in common. */
export interface FormatSpec {
  fill: string;
  /** `<`, `>`, `^`, or `=` for padding between the sign and the digits. */
  align: string;
  /** What a number that is not negative starts with. */
  sign: string;
  alternate: boolean;
  width: number;
  grouping: string;
  precision: number | undefined;
  type: string;
}

const RADIXES: Record<string, number> = { '': 10, d: 10, n: 10, b: 2, o: 8, x: 16, X: 16 };

export function layOutText(text: string, spec: FormatSpec): string {
  const { precision } = spec;
  if (precision === undefined) return pad('', text, spec);
  const kept = indexable(text).slice(0, precision);
  return pad('', typeof kept === 'string' ? kept : kept.join(''), spec);
}

export function layOutCharacter(code: bigint, spec: FormatSpec): string {
  if (code < 0n || code > 0x10ffffn) throw operationError(`${code} is not a character code.`);
  return pad('', String.fromCodePoint(Number(code)), spec);
}

/** The precision is the least number of digits. */
export function layOutInteger(value: bigint, spec: FormatSpec): string {
  const radix = RADIXES[spec.type];
  if (!radix) throw unsuitableType(spec, 'an integer');
  reserveText(spec.precision ?? 0);
  const digits = (value < 0n ? -value : value).toString(radix).padStart(spec.precision ?? 0, '0');
  const prefix = spec.alternate && radix !== 10 ? `0${spec.type}` : '';
  const cased = spec.type === 'X' ? digits.toUpperCase() : digits;
  return layOutDigits((value < 0n ? '-' : spec.sign) + prefix, cased, '', spec);
}

export function layOutFloat(value: number, spec: FormatSpec): string {
  if (!'eEfFgGn%'.includes(spec.type)) throw unsuitableType(spec, 'a float');
  const magnitude = Math.abs(spec.type === '%' ? value * 100 : value);
  let text = Number.isFinite(magnitude) ? notate(magnitude, spec) : printFloat(magnitude);
  if (!spec.alternate) text = text.replace(/\.(?!\d)/, '');
  if (/[EFG]/.test(spec.type)) text = text.toUpperCase();
  if (spec.type === '%') text += '%';
  const whole = /^\d*/.exec(text)?.[0] ?? '';
  return layOutDigits(isNegative(value) ? '-' : spec.sign, whole, text.slice(whole.length), spec);
}

export function unsuitableType({ type }: FormatSpec, subject: string): Error {
  const advice = 'Convert the value first, with |int, |float or |string.';
  return operationError(`The format ${quote(type)} does not apply to ${subject}. ${advice}`);
}

function notate(magnitude: number, { type, precision, alternate }: FormatSpec): string {
  if (type === '' && precision === undefined) return printFloat(magnitude);
  const places = precision ?? 6;
  if (/[fF%]/.test(type)) return fixedNotation(magnitude, places);
  if (/[eE]/.test(type)) {
    const { mantissa, exponent } = scientificNotation(magnitude, places);
    return mantissa + exponentSuffix(exponent);
  }

  const significant = Math.max(places, 1);
  const { mantissa, exponent } = scientificNotation(magnitude, significant - 1);
  const trim = (digits: string) => (alternate ? digits : digits.replace(/(?<!0)0+$/, ''));
  // With no type, fixed notation always shows a digit after the point, and needs room for it.
  const room = type === '' ? significant - 1 : significant;
  if (exponent < -4 || exponent >= room) return trim(mantissa) + exponentSuffix(exponent);
  const fixed = trim(fixedNotation(magnitude, significant - 1 - exponent));
  return type === '' && fixed.endsWith('.') ? `${fixed}0` : fixed;
}

function exponentSuffix(exponent: number): string {
  return `e${exponent < 0 ? '-' : '+'}${`${Math.abs(exponent)}`.padStart(2, '0')}`;
}

function layOutDigits(prefix: string, whole: string, rest: string, spec: FormatSpec): string {
  spend((whole.length + rest.length) >> 2);
  if (!spec.grouping || !whole) return pad(prefix, whole + rest, spec);
  const size = /[boxX]/.test(spec.type) ? 4 : 3;
  const zeroFilled = spec.fill === '0' && spec.align === '=';
  const room = zeroFilled ? Math.max(spec.width - prefix.length - rest.length, 1) : 1;
  reserveText(room);
  spend(room + whole.length);
  // Zeros that fill the width are grouped too, and the separators take their share of it.
  const digits = whole.padStart(room - Math.floor((room - 1) / (size + 1)), '0');
  const groups: string[] = [];
  for (let end = digits.length; end > 0; end -= size) {
    groups.push(digits.slice(Math.max(end - size, 0), end));
  }
  return pad(prefix, groups.reverse().join(spec.grouping) + rest, spec);
}

export function pad(
  prefix: string,
  body: string,
  { fill, align, width }: Pick<FormatSpec, 'fill' | 'align' | 'width'>,
): string {
  const missing = width > 0 ? width - prefix.length - indexable(body).length : 0;
  if (missing <= 0) return prefix + body;
  reserveText(width * fill.length);
  if (align === '<') return prefix + body + fill.repeat(missing);
  if (align === '=') return prefix + fill.repeat(missing) + body;
  const before = align === '^' ? Math.floor(missing / 2) : missing;
  return fill.repeat(before) + prefix + body + fill.repeat(missing - before);
}
