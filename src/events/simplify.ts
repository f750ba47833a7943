import { Buffer, isUtf8 } from 'node:buffer';
import { types } from 'node:util';

const MAX_TEXT_BYTES = 64 * 1024;
/** Printing a BigInt takes more than linear time. */
const MAX_PRINTED_INTEGER = 2n ** 1024n;

interface Long {
  low: number;
  high: number;
  unsigned: boolean;
}

/** Returns a number while that is exact, and decimal text beyond, as protobuf's JSON does. */
export function simplifyInteger(value: bigint): number | string {
  if (value > MAX_PRINTED_INTEGER || value < -MAX_PRINTED_INTEGER) return '[huge integer]';
  const number = Number(value);
  return Number.isSafeInteger(number) ? number : value.toString();
}

/**
 * What an object stands for, if not for its own fields: a Date for its text, a Long for an integer.
 * Any other object is returned as it is. This runs the object's code, so it may throw.
 */
export function simplifyObject(value: object): unknown {
  if (Object.getPrototypeOf(value) === Object.prototype || Array.isArray(value)) return value;
  if (types.isNativeError(value) || value instanceof Error) return fieldsOfError(value);
  if (types.isUint8Array(value)) return textOfBytes(value);
  if (types.isAnyArrayBuffer(value)) return textOfBytes(new Uint8Array(value));
  if (types.isRegExp(value)) return String(value);
  if (types.isBoxedPrimitive(value)) return value.valueOf();
  if (isLong(value)) return integerOfLong(value);
  if ('toJSON' in value && typeof value.toJSON === 'function') return value.toJSON();
  return value;
}

/**
 * Keeps only chosen fields, because an HTTP client's error holds the whole request, credentials
 * included.
 */
function fieldsOfError(error: Error): object {
  const fields = {};
  for (const key of ['name', 'message', 'code', 'kind', 'status', 'errors', 'cause']) {
    Object.defineProperty(fields, key, { enumerable: true, get: () => Reflect.get(error, key) });
  }
  return fields;
}

/** Other bytes are not encoded, because no secret could be recognised in the result. */
function textOfBytes(bytes: Uint8Array): string {
  const isText = bytes.length <= MAX_TEXT_BYTES && isUtf8(bytes);
  return isText ? Buffer.from(bytes).toString() : `[${bytes.length} bytes]`;
}

/** A Long is recognised by its shape, since several copies of the `long` package may be loaded. */
function isLong(value: object): value is Long {
  const { low, high, unsigned } = value as Partial<Long>;
  return Number.isInteger(low) && Number.isInteger(high) && typeof unsigned === 'boolean';
}

function integerOfLong({ low, high, unsigned }: Long): bigint {
  const bits = (BigInt(high) << 32n) | BigInt(low >>> 0);
  return unsigned ? BigInt.asUintN(64, bits) : BigInt.asIntN(64, bits);
}
