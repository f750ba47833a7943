import { spawnSync } from 'node:child_process';
import { appendFileSync, statfsSync, statSync, truncateSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { RootDatabase } from 'lmdb';
import { ensureFile, ensureFolder } from '../../base/ownership.ts';

const DIRECTORY_MODE = 0o700;
export const FILE_MODE = 0o600;

/** Each open backend takes one reader's slot in the lock file. */
export const MAX_READERS = 1024;
const LOCK_FILE_BYTES = 4096 + 64 * MAX_READERS;

export const storeFileIn = (directory: string): string => join(directory, 'store.mdb');

/** Makes the store's folder and files, and returns its path. LMDB takes an empty file for a new store. */
export function prepareStoreFile(directory: string): string {
  ensureFolder(directory, DIRECTORY_MODE);
  const path = storeFileIn(directory);
  ensureFile(path, FILE_MODE);
  allocateLockFile(`${path}-lock`);
  return path;
}

/**
 * LMDB would map a sparse file, and touching that on a full disk kills the process with SIGBUS.
 * Appending cannot disturb another process that already uses the file.
 */
function allocateLockFile(path: string): void {
  ensureFile(path, FILE_MODE);
  const missing = LOCK_FILE_BYTES - statSync(path).size;
  if (missing > 0) appendFileSync(path, Buffer.alloc(missing));
}

/** A commit rewrites the pages that lead to its records, and this is ample room for those. */
const SPARE_BYTES = 512 * 1024;

/**
 * LMDB prints its own text on standard error when a disk refuses a page, which would break a
 * daemon's log. So a commit that might not fit is never begun.
 */
export function checkRoom(directory: string, bytes: number): void {
  const { blocks, bfree, bavail, bsize } = statfsSync(directory);
  const free = (process.geteuid?.() === 0 ? bfree : bavail) * bsize;
  // Some file systems give no figures.
  if (blocks > 0 && free < SPARE_BYTES + bytes) throw new Error('No space left on device');
}

/** The file has at least this much beyond its last page, and grows by at least as much. */
const RESERVE_BYTES = 128 * 1024;

/**
 * A quota shows in no figures, so the file is grown ahead of LMDB, and the refusal comes to us. That
 * also fails a small commit, such as the one behind `/readyz`, once a larger one would not fit. Call it
 * inside a write transaction, which keeps other processes from growing the file meanwhile.
 */
export function reserveRoom(root: RootDatabase, path: string, bytes: number): void {
  const { size } = statSync(path);
  const missing = usedBytesOf(root) + RESERVE_BYTES + bytes - size;
  if (missing <= 0) return;
  try {
    const zeros = Buffer.alloc(RESERVE_BYTES);
    for (let added = 0; added < missing; added += zeros.length) appendFileSync(path, zeros);
  } catch (error) {
    truncateSync(path, size);
    throw error;
  }
}

function usedBytesOf(root: RootDatabase): number {
  const stats = root.getStats() as { lastPageNumber: number; pageSize: number };
  return (stats.lastPageNumber + 1) * stats.pageSize;
}

/** Reads every record, and begins a write, which reads the list of free pages. */
const TOUCH_EVERY_PAGE = `
  const [, lmdb, path] = process.argv;
  const { open, ABORT } = require(lmdb);
  const root = open({ path, overlappingSync: false });
  for (const name of [...root.getKeys()]) {
    root.openDB(name, { keyEncoding: 'binary', encoding: 'binary' }).getRange().forEach(() => {});
  }
  root.transactionSync(() => {
    root.putSync('probe', 0);
    return ABORT;
  });
`;

/**
 * Reading a page beyond the end of the file is a SIGBUS too. A sound store may also end early, if
 * its last pages are free, so a child process takes the risk of finding out.
 */
export function checkNotCutShort(root: RootDatabase, path: string): void {
  if (statSync(path).size >= usedBytesOf(root)) return;
  const lmdb = createRequire(import.meta.url).resolve('lmdb');
  const trial = spawnSync(process.execPath, ['-e', TOUCH_EVERY_PAGE, lmdb, path]);
  if (trial.status !== 0) throw new Error(`${path} is damaged: its end is missing`);
}
