import { z } from 'zod';
import { storeIdOf } from '../../store/records/identity.ts';
import type { App, ServerContext } from '../context.ts';
import { ROLES } from '../../app/scope/caller.ts';

const DaemonBody = z.object({
  token: z.object({
    name: z.string(),
    role: z.enum(ROLES),
    maps: z.array(z.string()).optional().describe('Its scope covers only these map ids'),
    profiles: z.array(z.string()).optional().describe('It creates only from these profiles'),
    expires_at: z.string().optional(),
  }),
  store: z.object({
    id: z.string().nullable().describe('The same for all daemons of one store'),
    kind: z.enum(['embedded', 'redis']),
    location: z.string().describe('The state directory, or the Redis URL without its password'),
  }),
  configuration: z.enum(['current', 'stale']),
  emulated: z.boolean().describe('It runs on the emulator, and touches no real machine'),
});

export type DaemonBody = z.infer<typeof DaemonBody>;

export function daemonRoutes(app: App, context: ServerContext): void {
  const { runtime, reloader, storeLocation, emulation } = context;
  app.get(
    '/v1/daemon',
    {
      config: { role: 'read', scoped: 'same' },
      schema: {
        operationId: 'describeDaemon',
        summary: "The caller's token, and the store that the daemon uses",
        response: { 200: DaemonBody },
      },
    },
    async ({ caller: { name, role, scope, expiresAt } }): Promise<DaemonBody> => ({
      token: { name, role, ...scope, expires_at: expiresAt },
      store: {
        id: (await storeIdOf(runtime.backend.store)) ?? null,
        kind: runtime.backend.sharesTasks ? 'redis' : 'embedded',
        location: storeLocation,
      },
      configuration: reloader.isStale ? 'stale' : 'current',
      emulated: emulation !== undefined,
    }),
  );
}
