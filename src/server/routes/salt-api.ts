import { z } from 'zod';
import type { App, ServerContext } from '../context.ts';
import { callsIn, Lowstate, parseForm, tokenIn } from '../salt-api/calls.ts';
import { runCalls } from '../salt-api/runner.ts';
import { EVENT_STREAM_TYPE, openEventStream, type TextFormat } from '../streams/sse.ts';

/** Its readers count lines, so it has no ids, notices or heartbeats. */
const SALT_FORMAT: TextFormat = {
  opening: 'retry: 400\n',
  event: ({ tag, data }) => Buffer.from(`tag: ${tag}\ndata: ${JSON.stringify({ tag, data })}\n\n`),
  notice: () => undefined,
};

/** Serves the part of salt-api's rest_cherrypy that salt-cloud's users call. */
export async function saltApiRoutes(app: App, context: ServerContext): Promise<void> {
  app.get(
    '/events',
    {
      config: { role: 'read', scoped: 'confined', saltToken: 'header' },
      exposeHeadRoute: false,
      schema: {
        operationId: 'followSaltEvents',
        summary: "Follow new events, in salt-api's shape",
        response: {
          200: {
            description: 'Each "data" is {tag, data}, as JSON',
            content: { [EVENT_STREAM_TYPE]: { schema: z.string() } },
          },
        },
      },
    },
    async (request, reply) => {
      // With no heartbeats, nothing else would notice a subscriber that has vanished.
      request.raw.socket.setKeepAlive(true, 60_000);
      const start = await context.streams.admit(request, { follow: true, wants: () => true });
      start(openEventStream(reply, SALT_FORMAT));
    },
  );
  // These have a scope of their own, so that no other route takes forms.
  await app.register(async (scope: App) => runRoute(scope, context));
}

function runRoute(app: App, context: ServerContext): void {
  app.addContentTypeParser<string>(
    'application/x-www-form-urlencoded',
    { parseAs: 'string' },
    (_request, text, done) => done(null, parseForm(text)),
  );
  app.post(
    '/run',
    {
      config: { role: 'read', scoped: 'confined', saltToken: 'body' },
      schema: {
        operationId: 'runSaltFunctions',
        summary: "Call salt-api's cloud runner. A function that changes something needs provision",
        body: Lowstate,
        response: { 200: z.object({ return: z.array(z.unknown()) }) },
      },
      async preValidation(request, reply) {
        if (!request.caller) await app.authorize(request, reply, tokenIn(request.body));
      },
    },
    async ({ body, caller, runtime }) => ({
      return: await runCalls({ context: { ...context, runtime }, caller }, callsIn(body)),
    }),
  );
}
