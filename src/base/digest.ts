import { createHash } from 'node:crypto';

/** The start of the SHA-256 of the value's JSON. Stored records hold these, so it cannot change. */
export function hexDigestOf(value: unknown, length: number): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, length);
}
