import { createHmac } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';

export const readSealKey = (file: string): Buffer =>
  Buffer.from(readFileSync(file, 'utf8').trim(), 'hex');

/** Tells seal keys apart, and gives nothing of them away. Returns undefined if there is no key. */
export function sealKeyFingerprint(file: string): string | undefined {
  if (!existsSync(file)) return undefined;
  return createHmac('sha256', readSealKey(file)).update('cloudctl backup').digest('hex');
}
