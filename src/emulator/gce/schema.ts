import { ComputeError, invalid } from './errors.ts';
import derived from './schema.json' with { type: 'json' };

/**
 * The part of the SDK's protos.json that the emulator needs; a test keeps the two equal. A field is
 * a scalar type, a message's name or `A|B` for an enum, followed by `[]` for a list or `{}` for a map.
 */
const MESSAGES: Record<string, Record<string, string>> = {
  ...derived,
  // The SDK leaves this older resource out.
  HttpHealthCheck: {
    name: 'string',
    description: 'string',
    host: 'string',
    requestPath: 'string',
    port: 'int32',
    checkIntervalSec: 'int32',
    timeoutSec: 'int32',
    unhealthyThreshold: 'int32',
    healthyThreshold: 'int32',
  },
};

export function fieldType(message: string, field: string): string | undefined {
  const fields = MESSAGES[message] ?? {};
  return Object.hasOwn(fields, field) ? fields[field] : undefined;
}

/**
 * Checks a request body and returns it without its nulls, which mean "not set". Google ignores an
 * unknown field; the emulator refuses it, so that a misspelt one is found here.
 */
export function readBody<T>(message: string, body: unknown): T {
  return read(message, body ?? {}, 'resource') as T;
}

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function read(type: string, value: unknown, field: string): unknown {
  if (type.endsWith('[]')) {
    if (!Array.isArray(value)) throw invalid(field, value, 'Must be a list.');
    return value.map((item, index) => read(type.slice(0, -2), item, `${field}[${index}]`));
  }
  if (type.endsWith('{}')) return readEntries(value, field, () => type.slice(0, -2));
  if (type in MESSAGES) return readEntries(value, field, (key) => fieldType(type, key));
  return readScalar(type, value, field);
}

function readEntries(value: unknown, field: string, typeOf: (key: string) => string | undefined) {
  if (!isRecord(value)) throw invalid(field, value, 'Must be an object.');
  const entries: [string, unknown][] = [];
  for (const [key, item] of Object.entries(value)) {
    const type = typeOf(key);
    if (type === undefined) {
      const message = `Invalid JSON payload received. Unknown name "${key}" at '${field}': Cannot find field.`;
      throw new ComputeError(400, message);
    }
    if (item !== null) entries.push([key, read(type, item, `${field}.${key}`)]);
  }
  return Object.fromEntries(entries);
}

function readScalar(type: string, value: unknown, field: string): unknown {
  const isNumeral = typeof value === 'number' || typeof value === 'string';
  if (type.includes('int')) {
    if (!isNumeral || !/^-?\d+$/.test(String(value)))
      throw invalid(field, value, 'Must be an integer.');
    return type.endsWith('64') ? String(value) : Number(value);
  }
  if (type === 'float' || type === 'double') {
    if (!isNumeral || Number.isNaN(Number(value))) throw invalid(field, value, 'Must be a number.');
    return Number(value);
  }
  if (type === 'bool') {
    if (typeof value !== 'boolean') throw invalid(field, value, 'Must be true or false.');
    return value;
  }
  if (typeof value !== 'string') throw invalid(field, value, 'Must be a string.');
  if (type !== 'string' && !type.split('|').includes(value)) {
    throw invalid(field, value, `Must be one of ${type.replaceAll('|', ', ')}.`);
  }
  return value;
}
