import { operationError } from '../core/errors.ts';
import { asCount, asNumber, asString, table, taking } from '../python/arguments.ts';
import { parseFloatText, parseInteger, round, truncate } from '../python/numbers.ts';
import { calculate } from '../python/operators.ts';
import { isNumeric, isTruthy, Undefined, type Value } from '../python/values.ts';

function toFloat(value: Value): number | undefined {
  if (value instanceof Undefined) throw value.error();
  if (typeof value === 'string') return parseFloatText(value);
  return isNumeric(value) ? Number(value) : undefined;
}

function toInteger(value: Value, fallback: Value = 0n, base: Value = 10n): Value {
  const exact = typeof value === 'string' ? parseInteger(value, asCount(base)) : value;
  if (typeof exact === 'bigint') return exact;
  const float = toFloat(value);
  return float === undefined || Number.isNaN(float) ? fallback : truncate(float);
}

function roundBy(value: Value, precision: Value = 0n, method: Value = 'common'): Value {
  if (method === 'common') return round(asNumber(value), asCount(precision));
  if (method !== 'ceil' && method !== 'floor') {
    throw operationError('The method must be "common", "ceil" or "floor".');
  }
  const factor = calculate('**', 10n, precision);
  const scaled = Number(asNumber(calculate('*', asNumber(value), factor)));
  return calculate('/', truncate(Math[method](scaled)), factor);
}

function toBoolean(value: Value): boolean {
  if (typeof value === 'string') return /^(yes|true|1)$/i.test(asString(value));
  return typeof value === 'bigint' ? value > 0n : typeof value !== 'number' && isTruthy(value);
}

const orDefault = taking('default_value? boolean?', (value, fallback = '', orFalse = false) =>
  value instanceof Undefined || (isTruthy(orFalse) && !isTruthy(value)) ? fallback : value,
);

export const SCALAR_FILTERS = table({
  default: orDefault,
  d: orDefault,
  int: taking('default? base?', toInteger),
  float: taking('default?', (value, fallback = 0) => toFloat(value) ?? fallback),
  round: taking('precision? method?', roundBy),
  abs: taking('', (value) => {
    const number = asNumber(value);
    if (typeof number === 'number') return Math.abs(number);
    return number < 0n ? -number : number;
  }),
  to_bool: taking('', toBoolean),
});
