import { z } from 'zod';
import { describeHistory, describeRuns } from '../../app/runs/history.ts';
import { cancelRun } from '../../app/runs/lifecycle.ts';
import type { App, ServerContext } from '../context.ts';
import { answerStarted, KeyHeader, runFor, STARTED, WaitQuery, planFor } from '../runs/answers.ts';
import { ByName } from '../../app/api/schemas/common.ts';
import { PlanBody, MapPlanBody } from '../../app/api/schemas/plan.ts';
import { RunRequestBody } from '../../app/runs/request-schema.ts';
import { HistoryBody, RunBody, RunPageBody, StartedRunBody } from '../../app/api/schemas/run.ts';

const ById = z.object({ id: z.string().max(64) });

const PageQuery = z.strictObject({
  limit: z.coerce.number().int().min(1).max(1000).default(50),
  after: z.string().min(1).optional().describe('The "next" of the page before'),
});

export function runRoutes(app: App, context: ServerContext): void {
  const { runs, log } = context;

  app.post(
    '/v1/runs',
    {
      config: { role: 'provision', scoped: 'confined' },
      schema: {
        operationId: 'startRun',
        summary: 'Create or destroy machines, or plan to',
        headers: KeyHeader,
        querystring: WaitQuery,
        body: RunRequestBody,
        response: { ...STARTED, 200: z.union([StartedRunBody, PlanBody]) },
      },
    },
    async ({ body, query, headers, caller }, reply) => {
      if (body.dry_run) {
        const { planned, review, digest } = await runs.dryRun(body, caller);
        return { ...planFor(context, caller, planned), digest, ...(body.review && { review }) };
      }
      const started = await runs.start(body, caller, headers['idempotency-key']);
      return answerStarted(context, reply, started, body.wait ?? query.wait);
    },
  );

  app.get(
    '/v1/runs',
    {
      config: { role: 'read', scoped: 'confined' },
      schema: {
        operationId: 'listRuns',
        summary: 'List runs, newest first',
        querystring: PageQuery,
        response: { 200: RunPageBody },
      },
    },
    async ({ query: { limit, after }, runtime }) => {
      const all = await describeRuns(runtime);
      const rest = after === undefined ? all : all.filter(({ id }) => id < after);
      const page = rest.slice(0, limit);
      const next = rest.length > limit ? page.at(-1)?.id : undefined;
      return { runs: page, next: next ?? null };
    },
  );

  app.get(
    '/v1/runs/:id',
    {
      config: { role: 'read', scoped: 'confined' },
      schema: {
        operationId: 'getRun',
        summary: 'Show a run and its machines',
        params: ById,
        querystring: WaitQuery,
        response: { 200: RunBody },
      },
    },
    ({ params, query }, reply) => runFor(context, reply, params.id, query.wait),
  );

  app.get(
    '/v1/machines/:name/history',
    {
      config: { role: 'read', scoped: 'confined' },
      schema: {
        operationId: 'getMachineHistory',
        summary: 'What each kept run did about a machine, oldest first',
        params: ByName,
        response: { 200: HistoryBody },
      },
    },
    async ({ params, runtime }) => ({ history: await describeHistory(runtime, params.name) }),
  );

  app.post(
    '/v1/runs/:id/cancel',
    {
      config: { role: 'provision', scoped: 'confined' },
      schema: {
        operationId: 'cancelRun',
        summary: 'Start nothing more of a run. What has been sent is seen to its end',
        params: ById,
        querystring: WaitQuery,
        response: { 200: RunBody, 202: RunBody },
      },
    },
    async ({ params: { id }, query, caller, runtime }, reply) => {
      await cancelRun(runtime, id, caller.name);
      log.info({ run: id, caller: caller.name }, 'Was asked to cancel a run.');
      const run = await runFor(context, reply, id, query.wait);
      return reply.code(run.finished_at === null ? 202 : 200).send(run);
    },
  );

  app.post(
    '/v1/runs/:id/retry',
    {
      config: { role: 'provision', scoped: 'confined' },
      schema: {
        operationId: 'retryRun',
        summary: 'Start a new run for the machines that did not succeed',
        headers: KeyHeader,
        params: ById,
        querystring: WaitQuery,
        response: STARTED,
      },
    },
    async ({ params, query, headers, caller }, reply) => {
      const started = await runs.retry(params.id, caller, headers['idempotency-key']);
      return answerStarted(context, reply, started, query.wait);
    },
  );

  app.get(
    '/v1/maps/:name/plan',
    {
      config: { role: 'read', scoped: 'confined' },
      schema: {
        operationId: 'getMapPlan',
        summary: 'Show what a run of a map would do, and how its machines have drifted',
        params: ByName,
        response: { 200: MapPlanBody },
      },
    },
    async ({ params: { name: map_name }, caller }) => {
      const request = { action: 'create', map_name, dry_run: true, parallel: true } as const;
      return planFor(context, caller, await runs.plan(request, caller));
    },
  );
}
