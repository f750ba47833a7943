import { closeSync, openSync, readdirSync, readSync, statSync, type Stats } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import untildify from 'untildify';
import { isGlob } from '../../base/glob.ts';
import { LIMITS } from '../model/limits.ts';

export interface Unreadable {
  /** A phrase such as "permission denied". */
  problem: string;
  isMissing: boolean;
}

const CHUNK_BYTES = 64 * 1024;

export function resolvePath(base: string, path: string): string {
  return resolve(base, untildify(path));
}

export function isInside(directory: string, path: string): boolean {
  const way = relative(directory, path);
  return way !== '' && way.split(sep)[0] !== '..' && !isAbsolute(way);
}

/** Returns the name by which diagnostics refer to a file. */
export function displayPath(cwd: string, path: string): string {
  return isInside(cwd, path) ? relative(cwd, path) : path;
}

export const isFile = (path: string): boolean => stat(path)?.isFile() ?? false;
export const isDirectory = (path: string): boolean => stat(path)?.isDirectory() ?? false;
function stat(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

/** Reads UTF-8, or UTF-16 by its byte-order mark. Lines of the result end in `\n`. */
export function readText(path: string): string | Unreadable {
  try {
    return legacyHookDecode(readBounded(path)).replace(/\r\n?/g, '\n');
  } catch (error) {
    return unreadable(error);
  }
}

export function readBytes(path: string): Buffer | Unreadable {
  try {
    return readBounded(path);
  } catch (error) {
    return unreadable(error);
  }
}

/** Counts while it reads, because a pipe has no size to ask for. */
function readBounded(path: string): Buffer {
  const descriptor = openSync(path, 'r');
  try {
    const chunks: Buffer[] = [];
    for (let total = 0; total <= LIMITS.fileBytes;) {
      const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
      const size = readSync(descriptor, chunk);
      if (size === 0) return Buffer.concat(chunks);
      chunks.push(chunk.subarray(0, size));
      total += size;
    }
    throw new RangeError(`it is larger than the limit of ${LIMITS.fileBytes / 2 ** 20} MiB`);
  } finally {
    closeSync(descriptor);
  }
}

/** Returns sorted paths, without hidden files and folders. A missing directory is empty. */
export function listFiles(directory: string): string[] | Unreadable {
  try {
    const names = readdirSync(directory).filter((name) => !name.startsWith('.'));
    const paths = names.sort().map((name) => join(directory, name));
    return paths.filter((path) => !isDirectory(path));
  } catch (error) {
    const failure = unreadable(error);
    return failure.isMissing ? [] : failure;
  }
}

/** The sorted matches of a glob, or the path itself, present or not, when it is no glob. */
export function expandPattern(
  base: string,
  pattern: string,
  { onlyDirectories = false } = {},
): string[] | Unreadable {
  const path = resolvePath(base, pattern);
  if (!isGlob(pattern)) return [path];
  // The library takes a directory that it may not read for an empty one.
  const listing = listFiles(dirname(path));
  if (!Array.isArray(listing)) return listing;
  const { globSync } = createRequire(import.meta.url)('tinyglobby') as typeof import('tinyglobby');
  return globSync(untildify(pattern), {
    cwd: base,
    absolute: true,
    expandDirectories: false,
    onlyDirectories,
  }).sort();
}

function unreadable(error: unknown): Unreadable {
  const { code, errno = 0, message } = error as NodeJS.ErrnoException;
  const problem = getSystemErrorMap().get(errno)?.[1] ?? message;
  return { problem, isMissing: code === 'ENOENT' || code === 'ENOTDIR' };
}
