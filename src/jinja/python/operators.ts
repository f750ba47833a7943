import { operationError } from '../core/errors.ts';
import { reserveList, reserveText, spend, spendOnScan } from '../core/limits.ts';
import { asNumber } from './arguments.ts';
import { likeSequences } from './compare.ts';
import { formatPercent } from './format-percent.ts';
import { checkedInteger, INTEGER_BITS, integerTooLarge, isNegative } from './numbers.ts';
import { isNumeric, sequenceOf, Tuple, typeName, type Value } from './values.ts';

export type ArithmeticOperator = '+' | '-' | '*' | '/' | '//' | '%' | '**';

export function calculate(operator: ArithmeticOperator, left: Value, right: Value): Value {
  if (isNumeric(left) && isNumeric(right)) {
    return calculateNumbers(operator, asNumber(left), asNumber(right));
  }
  if (operator === '%' && typeof left === 'string') return formatPercent(left, right);
  let result: Value | undefined;
  if (operator === '+') result = concatenate(left, right);
  if (operator === '*') result = repeat(left, right) ?? repeat(right, left);
  if (result !== undefined) return result;

  const problem = `Cannot apply ${operator} to ${typeName(left)} and ${typeName(right)}.`;
  const hasText = typeof left === 'string' || typeof right === 'string';
  const advice = hasText ? ' Join text with ~, or make a number of it with |int.' : '';
  throw operationError(problem + advice);
}

function calculateNumbers(
  operator: ArithmeticOperator,
  left: bigint | number,
  right: bigint | number,
) {
  const divides = operator === '/' || operator === '//' || operator === '%';
  const inverts = operator === '**' && right < 0;
  if ((divides && Number(right) === 0) || (inverts && Number(left) === 0)) {
    throw operationError('Division by zero.');
  }
  if (typeof left === 'bigint' && typeof right === 'bigint' && operator !== '/' && !inverts) {
    return checkedInteger(INTEGER_OPERATIONS[operator](left, right));
  }
  return FLOAT_OPERATIONS[operator](Number(left), Number(right));
}

type Operation<Operand> = (left: Operand, right: Operand) => Operand;

const INTEGER_OPERATIONS: Record<Exclude<ArithmeticOperator, '/'>, Operation<bigint>> = {
  '+': (left, right) => left + right,
  '-': (left, right) => left - right,
  '*': (left, right) => left * right,
  '//': (left, right) => (left - integerModulo(left, right)) / right,
  '%': integerModulo,
  '**': integerPower,
};

const FLOAT_OPERATIONS: Record<ArithmeticOperator, Operation<number>> = {
  '+': (left, right) => left + right,
  '-': (left, right) => left - right,
  '*': (left, right) => left * right,
  '/': (left, right) => left / right,
  '//': floatFloorDivide,
  '%': floatModulo,
  '**': floatPower,
};

/** A remainder takes the sign of the divisor in Python, and of the dividend in JavaScript. */
function integerModulo(left: bigint, right: bigint): bigint {
  return ((left % right) + right) % right;
}

function floatModulo(left: number, right: number): number {
  const remainder = left % right;
  if (remainder === 0) return right < 0 ? -0 : 0;
  return remainder < 0 === right < 0 ? remainder : remainder + right;
}

function floatFloorDivide(left: number, right: number): number {
  const remainder = left % right;
  const overshoots = remainder !== 0 && remainder < 0 !== right < 0;
  const quotient = (left - remainder) / right - Number(overshoots);
  if (quotient === 0) return isNegative(left / right) ? -0 : 0;
  const floor = Math.floor(quotient);
  return quotient - floor > 0.5 ? floor + 1 : floor;
}

function integerPower(base: bigint, exponent: bigint): bigint {
  if (exponent === 0n) return 1n;
  if (base >= -1n && base <= 1n) return exponent % 2n === 0n ? base * base : base;
  if (Math.log2(Math.abs(Number(base))) * Number(exponent) > INTEGER_BITS) throw integerTooLarge();
  return base ** exponent;
}

function floatPower(base: number, exponent: number): number {
  const power = base ** exponent;
  if (Number.isFinite(power)) return power;
  throw operationError('This power is too large, or not a real number.');
}

export function concatenateText(left: string, right: string): string {
  reserveText(left.length + right.length);
  return left + right;
}

function concatenate(left: Value, right: Value): Value | undefined {
  if (typeof left === 'string' && typeof right === 'string') return concatenateText(left, right);
  const pair = likeSequences(left, right);
  if (!pair) return undefined;
  const length = pair[0].length + pair[1].length;
  reserveList(length);
  spendOnScan(length);
  const items = pair[0].concat(pair[1]);
  return left instanceof Tuple ? new Tuple(items) : items;
}

export function repeatText(text: string, count: number): string {
  if (text === '' || count <= 0) return '';
  reserveText(text.length * count);
  return text.repeat(count);
}

function repeat(subject: Value, times: Value): Value | undefined {
  if (typeof times !== 'bigint' && typeof times !== 'boolean') return undefined;
  if (typeof subject === 'string') return repeatText(subject, Number(times));
  const items = sequenceOf(subject);
  if (!items) return undefined;
  const length = items.length > 0 ? items.length * Math.max(Number(times), 0) : 0;
  reserveList(length);
  spend(length);
  const repeated = Array.from({ length }, (_, index) => items[index % items.length] ?? null);
  return subject instanceof Tuple ? new Tuple(repeated) : repeated;
}
