import { operationError, quote } from '../core/errors.ts';
import { asCount, asDict, asInteger, asNumber } from './arguments.ts';
import {
  type FormatSpec,
  layOutCharacter,
  layOutFloat,
  layOutInteger,
  layOutText,
} from './format-spec.ts';
import { truncate } from './numbers.ts';
import { replaceEach, repr, str } from './print.ts';
import { Dict, Tuple, Undefined, type Value } from './values.ts';

const CONVERSION = /%(?:\(([^)]*)\))?([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?[hlL]?(.?)/gs;

/** Python's `template % operand`. */
export function formatPercent(template: string, operand: Value): string {
  if (operand instanceof Undefined && !operand.lenient) throw operand.error();
  const values = operand instanceof Tuple ? operand.items : [operand];
  let taken = 0;
  const take = (): Value => {
    const value = values[taken];
    taken += 1;
    if (value !== undefined) return value;
    throw operationError(`${quote(template)} needs more values. Pass several as (a, b).`);
  };

  const text = replaceEach(template, CONVERSION, (found, groups) => {
    if (found === '%%') return '%';
    const [key, flags = '', width = '', precision, type = ''] = groups;
    const amount = (digits: string) => (digits === '*' ? asCount(take()) : Number(digits));
    const spec = specOf(flags, amount(width), type);
    if (precision !== undefined) spec.precision = Math.max(amount(precision), 0);
    const value = key === undefined ? take() : asDict(operand).get(key);
    if (value === undefined) throw operationError(`No value is given for ${quote(found)}.`);
    return convert(value, spec);
  });

  if (taken < values.length && !(operand instanceof Dict) && !Array.isArray(operand)) {
    throw operationError(`${quote(template)} has fewer % fields than it is given values.`);
  }
  return text;
}

function specOf(flags: string, width: number, type: string): FormatSpec {
  const left = flags.includes('-') || width < 0;
  const zeroFilled = flags.includes('0') && !left && !'src'.includes(type);
  const padding = zeroFilled ? { fill: '0', align: '=' } : { fill: ' ', align: left ? '<' : '>' };
  return {
    fill: padding.fill,
    align: padding.align,
    sign: ['+', ' '].find((sign) => flags.includes(sign)) ?? '',
    alternate: flags.includes('#'),
    width: Math.abs(width),
    grouping: '',
    precision: undefined,
    type: type === 'i' || type === 'u' ? 'd' : type,
  };
}

function convert(value: Value, spec: FormatSpec): string {
  const { type } = spec;
  if (type === 's') return layOutText(str(value), spec);
  if (type === 'r') return layOutText(repr(value), spec);
  if (type === 'd') return layOutInteger(truncate(asNumber(value)), spec);
  if (/[oxX]/.test(type)) return layOutInteger(asInteger(value), spec);
  if (/[eEfFgG]/.test(type)) return layOutFloat(Number(asNumber(value)), spec);
  if (type !== 'c') throw operationError(`"%${type}" is not a format. Write a percent sign as %%.`);
  if (typeof value === 'string' && value.length === 1) return layOutText(value, spec);
  return layOutCharacter(asInteger(value), spec);
}
