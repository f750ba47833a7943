import { operationError, quote } from '../core/errors.ts';
import { spend } from '../core/limits.ts';
import {
  type FormatSpec,
  layOutCharacter,
  layOutFloat,
  layOutInteger,
  layOutText,
  unsuitableType,
} from './format-spec.ts';
import { replaceEach, repr, str } from './print.ts';
import {
  type PythonArguments,
  Dict,
  PythonObject,
  isNumeric,
  sequenceOf,
  typeName,
  type Value,
} from './values.ts';

const FIELD = /\{\{|\}\}|\{([^{}!:]*)(?:!([rs]))?(?::((?:[^{}]|\{[^{}]*\})*))?\}|[{}]/g;
const PATH_STEP = /\.([^.[]+)|\[([^\]]+)\]|./gs;
const SPEC = /^(?:(.)?([<>=^]))?([-+ ])?(#)?(0)?(\d*)([,_])?(?:\.(\d+))?([a-zA-Z%])?$/su;

/** Python's `template.format(...)`. */
export function formatBraces(template: string, { positional, keywords }: PythonArguments): string {
  let automatic = 0;
  let numbered = false;

  function argument(name: string): Value | undefined {
    if (!/^\d*$/.test(name)) return keywords.get(name);
    if (name === '') automatic += 1;
    else numbered = true;
    if (numbered && automatic > 0) throw operationError('Use either {} or {0} in one format.');
    return positional[name === '' ? automatic - 1 : Number(name)];
  }

  function expand(text: string): string {
    return replaceEach(text, FIELD, (found, [field, conversion, spec = '']) => {
      if (found === '{{' || found === '}}') return found.charAt(0);
      if (field === undefined) {
        throw operationError(`${quote(template)} has a stray "${found}". Double it to print it.`);
      }
      const [name = ''] = field.split(/[.[]/, 1);
      let value = follow(argument(name), field.slice(name.length));
      if (value === undefined) throw operationError(`No value is given for ${quote(found)}.`);
      if (conversion) value = conversion === 'r' ? repr(value) : str(value);
      return formatValue(value, spec.includes('{') ? expand(spec) : spec);
    });
  }

  return expand(template);
}

/** Follows a path such as `.name` or `[0]`. */
function follow(start: Value | undefined, path: string): Value | undefined {
  if (!path) return start;
  spend(path.length);
  let value = start;
  for (const [, attribute, index] of path.matchAll(PATH_STEP)) {
    const step = attribute ?? index;
    if (value === undefined || step === undefined) return undefined;
    const isNumber = /^\d{1,15}$/.test(step);
    if (value instanceof PythonObject) value = value.attribute(step);
    else if (value instanceof Dict) value = value.get(isNumber ? BigInt(step) : step);
    else value = isNumber ? sequenceOf(value)?.[Number(step)] : undefined;
  }
  return value;
}

function formatValue(value: Value, text: string): string {
  if (text === '') return str(value);
  const spec = parseSpec(text, isNumeric(value));
  if (typeof value === 'string') {
    if (spec.type !== '' && spec.type !== 's') throw unsuitableType(spec, 'a string');
    if (spec.sign || spec.grouping || spec.alternate || spec.align === '=') throw invalid(text);
    return layOutText(value, spec);
  }
  if (!isNumeric(value)) throw unsuitableType({ ...spec, type: text }, typeName(value));
  if (typeof value === 'number' || /[eEfFgG%]/.test(spec.type)) {
    return layOutFloat(Number(value), spec);
  }
  if (spec.precision !== undefined || (spec.grouping === ',' && /[boxX]/.test(spec.type))) {
    throw invalid(text);
  }
  return spec.type === 'c'
    ? layOutCharacter(BigInt(value), spec)
    : layOutInteger(BigInt(value), spec);
}

function parseSpec(text: string, forNumber: boolean): FormatSpec {
  const match = SPEC.exec(text);
  if (!match) throw invalid(text);
  const [, fill, align, sign = '', alternate, zero, width, grouping = '', precision, type = ''] =
    match;
  const numberAlign = zero ? '=' : '>';
  return {
    fill: fill ?? zero ?? ' ',
    align: align ?? (forNumber ? numberAlign : '<'),
    sign: sign === '-' ? '' : sign,
    alternate: alternate !== undefined,
    width: Number(width),
    grouping,
    precision: precision === undefined ? undefined : Number(precision),
    type,
  };
}

function invalid(spec: string): Error {
  return operationError(`${quote(spec)} is not a valid format for this value.`);
}
