import { existsSync } from 'node:fs';
import { join } from 'node:path';

const SHARED = join(import.meta.dirname, '../../../shared');

/** Outside data that lies beside the checkout. Tests that read it are skipped where it is absent. */
export const hasSharedData = existsSync(SHARED);
export const sharedPath = (...parts) => join(SHARED, ...parts);
