import { mkdirSync } from 'node:fs';
import { join } from 'node:path';

const DIRECTORY_MODE = 0o700;
export const FILE_MODE = 0o600;

/** Makes the state directory, and returns the path of the store in it. */
export function prepareStoreFile(directory: string): string {
  mkdirSync(directory, { recursive: true, mode: DIRECTORY_MODE });
  return join(directory, 'store.mdb');
}
