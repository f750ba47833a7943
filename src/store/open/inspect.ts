import { statSync } from 'node:fs';
import { storeFileIn } from '../local/files.ts';
import { parseAddress } from '../redis/address.ts';
import { redisKeys } from '../redis/keys.ts';
import { settingWarnings } from '../redis/warnings.ts';
import type { BackendChoice } from './backend.ts';

/** Looks without writing, whereas opening a backend makes its store. Rejects with BackendError. */
export async function inspectBackend(
  choice: BackendChoice,
): Promise<{ exists: boolean; warnings: string[] }> {
  if (choice.kind === 'local') {
    const file = statSync(storeFileIn(choice.directory), { throwIfNoEntry: false });
    return { exists: file !== undefined, warnings: [] };
  }
  const { RedisConnection } = await import('../redis/connection.ts');
  const address = parseAddress(choice.url);
  const { meta } = redisKeys(choice.prefix, address.database);
  const connection = await RedisConnection.open(address);
  try {
    return {
      exists: (await connection.send((redis) => redis.exists(meta))) === 1,
      warnings: await settingWarnings(connection, address),
    };
  } finally {
    connection.close();
  }
}
