/**
 * Returns the names of everything in Redis. They are a stored format: see
 * docs/internals/stored-format.md.
 */
export function redisKeys(prefix: string, database: number) {
  // Channels, unlike keys, are shared by all the databases of a server.
  const channels = `${prefix}:db${database}`;
  return {
    meta: `${prefix}:meta`,
    events: `${prefix}:events`,
    leases: `${prefix}:leases`,
    holders: `${prefix}:holders`,
    journal: `${prefix}:journal`,
    restoring: `${prefix}:restoring`,
    queues: `${prefix}:queue`,
    table: (name: string) => `${prefix}:table:${name}`,
    receipt: (holder: string) => `${prefix}:receipt:${holder}`,
    writtenChannel: (table: string) => `${channels}:written:${table}`,
    tasksChannel: (runId: string) => `${channels}:tasks:${runId}`,
  };
}

export type RedisKeys = ReturnType<typeof redisKeys>;
