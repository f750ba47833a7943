import { z } from 'zod';
import type { App, ServerContext } from '../context.ts';
import { metricsFor } from '../scoped-metrics.ts';
import { HttpProblem } from '../problem.ts';

const PROBE = { role: 'public', rateLimit: false } as const;

const Ready = z.object({
  status: z.literal('ready'),
  configuration: z
    .enum(['current', 'stale'])
    .describe('Stale: an edit has errors, which the log gives, and the last good files are in use'),
  kubernetes: z
    .enum(['current', 'stale'])
    .optional()
    .describe(
      'Stale: a namespace cannot be watched, and the log says why. Only an operator has it',
    ),
});

const freshnessOf = ({ isStale }: { isStale: boolean }) => (isStale ? 'stale' : 'current');

/**
 * An API server that is away leaves the daemon ready. Its REST API still works, and taking it out of
 * its Service would mend nothing.
 */
export async function answerReadiness({
  readiness,
  reloader,
  kubernetes,
}: Pick<ServerContext, 'readiness' | 'reloader' | 'kubernetes'>) {
  const trouble = (await readiness.trouble()) ?? (await readiness.writeTrouble());
  const inputs = {
    configuration: freshnessOf(reloader),
    kubernetes: kubernetes && freshnessOf(kubernetes),
  } as const;
  if (trouble) throw new HttpProblem(503, trouble, inputs);
  return { status: 'ready', ...inputs } as const;
}

export function operationRoutes(app: App, context: ServerContext): void {
  const { metrics } = context;
  app.get(
    '/healthz',
    {
      config: PROBE,
      schema: {
        operationId: 'checkHealth',
        summary: 'Whether the process lives',
        response: { 200: z.object({ status: z.literal('ok') }) },
      },
    },
    () => ({ status: 'ok' }) as const,
  );

  app.get(
    '/readyz',
    {
      config: PROBE,
      schema: {
        operationId: 'checkReadiness',
        summary: 'Whether requests can be served, and the store can be written',
        response: { 200: Ready },
      },
    },
    () => answerReadiness(context),
  );

  app.get(
    '/metrics',
    {
      config: { role: 'read', scoped: 'confined' },
      schema: {
        operationId: 'getMetrics',
        summary: "Metrics in Prometheus's text format",
        response: { 200: { content: { 'text/plain': { schema: z.string() } } } },
      },
    },
    async ({ runtime }, reply) =>
      reply.type(metrics.contentType).send(await metricsFor(runtime, metrics)),
  );

  app.get(
    '/openapi.json',
    {
      config: { role: 'public' },
      schema: { operationId: 'getOpenApi', summary: 'This document' },
    },
    () => app.swagger(),
  );
}
