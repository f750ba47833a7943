/** A worker serves its health and its metrics as a daemon does, and nothing else. */
import Fastify from 'fastify';
import type { Tls } from './app.ts';
import { tokenOf } from './auth/guard.ts';
import type { ServerContext } from './context.ts';
import { answerErrorsWithProblems } from './errors.ts';
import { HttpProblem } from './problem.ts';
import { answerReadiness } from './routes/operations.ts';

const REQUEST_TIMEOUT_MS = 10_000;

type Parts = Pick<ServerContext, 'metrics' | 'readiness' | 'reloader' | 'tokens'>;

export async function openWorkerPort(
  parts: Parts,
  { host, port, tls }: { host: string; port: number; tls?: Tls },
): Promise<{ url: string; close(): Promise<void> }> {
  const { metrics, readiness, tokens } = parts;
  const app = Fastify({
    https: tls ?? null,
    requestTimeout: REQUEST_TIMEOUT_MS,
    forceCloseConnections: true,
  });
  answerErrorsWithProblems(app, 'A worker serves /healthz, /readyz and /metrics.');

  app.get('/healthz', () => ({ status: 'ok' }));
  app.get('/readyz', () => answerReadiness(parts));
  app.get('/metrics', async (request, reply) => {
    const secret = tokenOf(request);
    if (!secret) throw new HttpProblem(401, 'Send a token: "Authorization: Bearer TOKEN".');
    const trouble = await readiness.storeTrouble();
    if (trouble) throw new HttpProblem(503, trouble);
    const caller = await tokens.authenticate(secret);
    if (!caller) throw new HttpProblem(401, 'The token is unknown, revoked or expired.');
    if (caller.scope) {
      throw new HttpProblem(403, `This needs a token with no scope, and "${caller.name}" has one.`);
    }
    return reply.type(metrics.contentType).send(await metrics.metrics());
  });

  await app.listen({ host, port });
  return { url: app.listeningOrigin, close: () => app.close() };
}
