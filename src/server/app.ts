import { randomUUID } from 'node:crypto';
import Fastify, { LogController, type FastifyBaseLogger } from 'fastify';
import { serializerCompiler, validatorCompiler } from 'fastify-type-provider-zod';
import type { App, ServerContext } from './context.ts';
import { answerErrorsWithProblems, pathOf, refuseConnection, sendProblem } from './errors.ts';
import { guardRoutes } from './auth/guard.ts';
import { recordRefusals } from './auth/refusals.ts';
import { describeRoutes } from './openapi.ts';
import { auditRoutes } from './routes/audit.ts';
import { eventRoutes } from './routes/events.ts';
import { callRoutes } from './routes/calls.ts';
import { configurationRoutes } from './routes/configuration.ts';
import { daemonRoutes } from './routes/daemon.ts';
import { dashboardRoutes } from './routes/dashboard.ts';
import { fleetRoutes } from './routes/fleet.ts';
import { inventoryRoutes } from './routes/inventory.ts';
import { logRoutes } from './routes/logs.ts';
import { machineRoutes } from './routes/machines.ts';
import { operationRoutes } from './routes/operations.ts';
import { reconcileRoutes } from './routes/reconcile.ts';
import { runRoutes } from './routes/runs.ts';
import { saltApiRoutes } from './routes/salt-api.ts';

type Routes = (app: App, context: ServerContext) => void | Promise<void>;

const ROUTES: Routes[] = [
  operationRoutes,
  daemonRoutes,
  runRoutes,
  machineRoutes,
  callRoutes,
  fleetRoutes,
  inventoryRoutes,
  logRoutes,
  auditRoutes,
  configurationRoutes,
  reconcileRoutes,
  eventRoutes,
  saltApiRoutes,
  dashboardRoutes,
];

/** A whole request must arrive within this time. It does not bound the response. */
const REQUEST_TIMEOUT_MS = 60_000;

export interface Tls {
  cert: Buffer;
  key: Buffer;
}

export async function buildApp(context: ServerContext, tls?: Tls): Promise<App> {
  const app: App = Fastify({
    https: tls ?? null,
    loggerInstance: context.log as FastifyBaseLogger,
    logController: new LogController({ disableRequestLogging: true, requestIdLogLabel: 'request' }),
    genReqId: () => randomUUID(),
    bodyLimit: context.limits.bodyBytes,
    requestTimeout: REQUEST_TIMEOUT_MS,
    return503OnClosing: false,
    routerOptions: { maxParamLength: 1024 },
    frameworkErrors: sendProblem,
    clientErrorHandler: refuseConnection,
  }).withTypeProvider();
  app.setValidatorCompiler(validatorCompiler);
  app.setSerializerCompiler(serializerCompiler);
  acceptJsonOnly(app);

  await describeRoutes(app);
  await guardRoutes(app, context);
  answerErrorsWithProblems(app);
  recordRefusals(app, context);
  logRequests(app);
  for (const addRoutes of ROUTES) await addRoutes(app, context);
  return app;
}

/** Many clients name the JSON type on every call, even one that has no body. */
function acceptJsonOnly(app: App): void {
  const parseJson = app.getDefaultJsonParser('error', 'error');
  app.removeAllContentTypeParsers();
  app.addContentTypeParser<string>(
    'application/json',
    { parseAs: 'string' },
    (request, text, done) => {
      if (text === '') done(null, undefined);
      else void parseJson(request, text, done);
    },
  );
}

function logRequests(app: App): void {
  app.addHook('onResponse', async (request, { statusCode, elapsedTime }) => {
    const isRoutine = request.routeOptions.config.role === 'public' && statusCode < 400;
    const fields = {
      method: request.method,
      path: pathOf(request),
      status: statusCode,
      caller: request.caller?.name,
      ms: Math.round(elapsedTime),
    };
    request.log[isRoutine ? 'debug' : 'info'](fields, 'Answered a request.');
  });
}
