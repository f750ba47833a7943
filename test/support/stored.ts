import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';

/** Every file of the state directory, and Redis's log of every write. */
export async function storedBytes({ stateDir, redis }) {
  const directories = [stateDir];
  if (redis) {
    const client = new Redis(redis.url);
    directories.push((await client.config('GET', 'dir'))[1]);
    client.disconnect();
  }
  return directories
    .flatMap((directory) => readdirSync(directory, { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1'))
    .join('');
}
