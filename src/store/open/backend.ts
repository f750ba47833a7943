import type { Backend } from '../backend.ts';

export type BackendChoice =
  | { kind: 'local'; directory: string }
  /** Every Redis key begins with `prefix` and a colon. */
  | { kind: 'redis'; url: string; prefix: string };

/** Rejects with BackendError. Only the chosen backend's libraries are loaded. */
export async function openBackend(choice: BackendChoice): Promise<Backend> {
  if (choice.kind === 'local') {
    const { openLocalBackend } = await import('../local/backend.ts');
    return openLocalBackend(choice.directory);
  }
  const { openRedisBackend } = await import('../redis/backend.ts');
  return openRedisBackend(choice.url, choice.prefix);
}
