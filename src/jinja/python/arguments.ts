import { operationError, quote, suggest } from '../core/errors.ts';
import { spendOnScan } from '../core/limits.ts';
import { type PythonArguments, Dict, isNumeric, type Value, wrongType } from './values.ts';

/** A filter, a test or a method. */
export type Builtin<Subject = Value> = (subject: Subject, args: PythonArguments) => Value;

export const NO_KEYWORDS: PythonArguments['keywords'] = new Map();

/**
 * Gives `run` its arguments in the order of `signature`, such as "old new count?", however they were
 * passed. One marked "?" may be left out, so `run` needs a default for it.
 */
export function taking<Subject = Value>(
  signature: string,
  run: (subject: Subject, ...args: Value[]) => Value,
): Builtin<Subject> {
  const parameters = signature.split(' ').filter(Boolean);
  const names = parameters.map((parameter) => parameter.replace('?', ''));
  const required = parameters.filter((parameter) => !parameter.endsWith('?'));
  return (subject, { positional, keywords }) => {
    if (positional.length > names.length) throw tooManyArguments(names.length, positional.length);
    const values = [...positional];
    for (const [name, value] of keywords) {
      const index = names.indexOf(name);
      if (index < positional.length) throw unexpectedKeyword(name, names);
      values[index] = value;
    }
    const missing = required.find((_name, index) => values[index] === undefined);
    if (missing) throw operationError(`The argument "${missing}" is missing.`);
    return run(subject, ...values);
  };
}

export function tooManyArguments(most: number, given: number): Error {
  return operationError(`Too many arguments: at most ${most} expected, ${given} given.`);
}

export function unexpectedKeyword(name: string, names: string[]): Error {
  if (names.includes(name)) return operationError(`The argument "${name}" is given twice.`);
  return operationError(`There is no argument ${quote(name)}.${suggest(name, names)}`);
}

/** A Map has no inherited keys, so a name such as "constructor" finds nothing. */
export function table<Subject = Value>(
  builtins: Record<string, Builtin<Subject>>,
): ReadonlyMap<string, Builtin<Subject>> {
  return new Map(Object.entries(builtins));
}

export function asString(value: Value): string {
  if (typeof value !== 'string') throw wrongType(value, 'a string');
  spendOnScan(value.length);
  return value;
}

export function asInteger(value: Value): bigint {
  if (typeof value === 'bigint' || typeof value === 'boolean') return BigInt(value);
  throw wrongType(value, 'an integer');
}

/** An integer used as a count or a position, where precision beyond 2^53 cannot matter. */
export function asCount(value: Value): number {
  return Number(asInteger(value));
}

export function asNumber(value: Value): bigint | number {
  if (!isNumeric(value)) throw wrongType(value, 'a number');
  return typeof value === 'boolean' ? BigInt(value) : value;
}

export function asDict(value: Value): Dict {
  if (value instanceof Dict) return value;
  throw wrongType(value, 'a dict');
}
