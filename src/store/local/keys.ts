import { BackendError } from '../errors.ts';

/** LMDB's limit with pages of 4 kB. */
const MAX_KEY_BYTES = 1978;
const TABLE_LENGTH_BYTES = 2;

/**
 * Joins the length of the table's name, the name and the key, so that no table's keys run into
 * another's.
 */
export function recordKey(table: string, key: string): Buffer {
  const bytes = Buffer.from(`\0\0${table}${key}`);
  bytes.writeUInt16BE(Buffer.byteLength(table));
  return bytes;
}

export function splitRecordKey(bytes: Buffer): [table: string, key: string] {
  const end = TABLE_LENGTH_BYTES + bytes.readUInt16BE();
  return [bytes.toString('utf8', TABLE_LENGTH_BYTES, end), bytes.toString('utf8', end)];
}

export function tableRange(table: string): { start: Buffer; end: Buffer } {
  const start = recordKey(table, '');
  // No UTF-8 text holds the byte 0xff.
  return { start, end: Buffer.concat([start, Buffer.of(0xff)]) };
}

/** Refuses a key that would otherwise fail the whole transaction that it joins. */
export function checkKeyLength(table: string, key: string): void {
  const room = MAX_KEY_BYTES - TABLE_LENGTH_BYTES - Buffer.byteLength(table);
  if (Buffer.byteLength(key) <= room) return;
  throw new BackendError(
    `The name "${key.slice(0, 60)}..." is too long for the embedded store, ` +
      `which has room for ${room} bytes.`,
  );
}
