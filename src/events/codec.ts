import { Packr, type Options } from 'msgpackr';

// msgpackr's defaults use extensions (records, undefined) that other languages cannot read.
const OPTIONS: Options & { skipValues: unknown[] } = {
  useRecords: false,
  variableMapSize: true,
  encodeUndefinedAsNil: true,
  skipValues: [undefined],
  useToJSON: false,
  int64AsType: 'number',
  // Decoded bytes must outlive the source, which a store may reuse for its next read.
  copyBuffers: true,
};
const packr = new Packr(OPTIONS);

/**
 * Encodes plain data as standard msgpack. Undefined fields are left out. A value that is not known
 * to be plain and free of cycles must pass the serializer first.
 */
export function encode(value: unknown): Uint8Array {
  return packr.pack(widenIntegers(value));
}

/** Throws unless `bytes` is exactly one msgpack value. A key `__proto__` arrives as `__proto_`. */
export function decode(bytes: Uint8Array): unknown {
  return packr.unpack(bytes);
}

/**
 * msgpackr writes a number beyond 32 bits as a float, and a BigInt as an integer. Only the
 * containers that lead to such a number are copied.
 */
function widenIntegers(value: unknown): unknown {
  if (typeof value === 'number') {
    const isWide = value > 0xffff_ffff || value < -0x8000_0000;
    return isWide && Number.isSafeInteger(value) ? BigInt(value) : value;
  }
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return value;
  return Array.isArray(value) ? widenItems(value) : widenFields(value as Record<string, unknown>);
}

function widenItems(items: unknown[]): unknown[] {
  let result = items;
  for (let index = 0; index < items.length; index++) {
    const widened = widenIntegers(items[index]);
    if (Object.is(widened, items[index])) continue;
    if (result === items) result = [...items];
    result[index] = widened;
  }
  return result;
}

function widenFields(fields: Record<string, unknown>): Record<string, unknown> {
  let result = fields;
  for (const key of Object.keys(fields)) {
    const value = fields[key];
    const widened = widenIntegers(value);
    if (Object.is(widened, value)) continue;
    if (result === fields) result = { ...fields };
    result[key] = widened;
  }
  return result;
}
