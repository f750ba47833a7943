import { isMapping } from '../../../base/collections.ts';
import { switchOf } from '../../../config/yaml/scalars.ts';
import type { KeyReader } from './reader.ts';

/** What may stand inside a key's value. A list holds the shape of its items. */
export type ValueShape =
  | 'string'
  | 'boolean'
  | 'count'
  | 'strings by name'
  | readonly [ValueShape]
  | Fields;
export interface Fields {
  readonly [field: string]: ValueShape;
}

type Scalars = {
  string: string;
  boolean: boolean;
  count: number;
  'strings by name': Record<string, string>;
};

/** The value that a shape describes. Every field is optional. */
export type Shaped<Of> = Of extends keyof Scalars
  ? Scalars[Of]
  : Of extends readonly [infer Item]
    ? Shaped<Item>[]
    : { -readonly [Field in keyof Of]?: Shaped<Of[Field]> };

const EXPECTED: Record<keyof Scalars, string> = {
  string: 'a string',
  boolean: 'true or false',
  count: 'a whole number',
  'strings by name': 'a mapping of strings',
};

interface Reading {
  keys: KeyReader;
  key: string;
  unknownField: 'error' | 'warning';
  sound: boolean;
}

/**
 * Returns a copy of a key's nested value, checked against `shape`, or undefined after reporting its
 * errors. Null fields are dropped, and quoted numbers and booleans are converted.
 */
export function readShaped<Of extends ValueShape>(
  keys: KeyReader,
  source: { key: string; value: unknown; unknownField: Reading['unknownField'] },
  shape: Of,
): Shaped<Of> | undefined {
  const { key, value, unknownField } = source;
  if (value === undefined) return undefined;
  const reading: Reading = { keys, key, unknownField, sound: true };
  const result = conform(reading, key, value, shape);
  return reading.sound ? (result as Shaped<Of>) : undefined;
}

function conform(reading: Reading, path: string, value: unknown, shape: ValueShape): unknown {
  if (typeof shape === 'string') {
    return scalarOf(value, shape) ?? refuse(reading, path, EXPECTED[shape]);
  }
  if (isListShape(shape)) {
    if (!Array.isArray(value)) return refuse(reading, path, 'a list');
    return value.map((item, index) => conform(reading, `${path}[${index}]`, item, shape[0]));
  }
  if (!isMapping(value)) return refuse(reading, path, 'a mapping');

  const result: Record<string, unknown> = {};
  for (const [field, fieldValue] of Object.entries(value)) {
    const fieldShape = Object.hasOwn(shape, field) ? shape[field] : undefined;
    if (!fieldShape) reportUnknownField(reading, path, field, Object.keys(shape));
    else if (fieldValue !== null)
      result[field] = conform(reading, `${path}.${field}`, fieldValue, fieldShape);
  }
  return result;
}

function scalarOf(value: unknown, shape: keyof Scalars): unknown {
  const text = textOf(value);
  switch (shape) {
    case 'string':
      return typeof value === 'string' ? value : undefined;
    case 'boolean':
      return switchOf(value);
    case 'count':
      return text && /^\d{1,15}$/.test(text) ? Number(text) : undefined;
    case 'strings by name': {
      if (!isMapping(value)) return undefined;
      const entries = Object.entries(value).map(([name, item]) => [name, textOf(item)]);
      return entries.every(([, item]) => item !== undefined)
        ? Object.fromEntries(entries)
        : undefined;
    }
  }
}

function reportUnknownField(reading: Reading, path: string, field: string, known: string[]): void {
  const { keys, key } = reading;
  const advice = keys.source.suggest(field, known) || ` Its fields are ${known.join(', ')}.`;
  const detail = `${path} has no field "${field}".${advice}`;
  if (reading.unknownField === 'error') keys.error(key, 'Unknown field', detail);
  else keys.source.warn(key, 'Unknown field', detail);
}

function refuse(reading: Reading, path: string, expected: string): undefined {
  reading.sound = false;
  reading.keys.invalid(reading.key, `${path} must be ${expected}.`);
  return undefined;
}

function textOf(value: unknown): string | undefined {
  const isScalar =
    typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean';
  return isScalar ? String(value) : undefined;
}

function isListShape(shape: ValueShape): shape is readonly [ValueShape] {
  return Array.isArray(shape);
}
