import websocket from '@fastify/websocket';
import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { tagMatcher } from '../../base/glob.ts';
import type { App, ServerContext } from '../context.ts';
import { HttpProblem } from '../problem.ts';
import { Name, Switch } from '../../app/api/schemas/common.ts';
import { EVENT_STREAM_TYPE, openEventStream, SSE_FORMAT } from '../streams/sse.ts';
import type { StreamRequest } from '../streams/streams.ts';
import type { Outlet } from '../streams/subscriber.ts';
import { upgradesAt } from '../streams/upgrades.ts';
import { SERVER_OPTIONS, webSocketOutlet } from '../streams/websocket.ts';

const WEBSOCKET_PATH = '/v1/events/ws';
/** Redis walks back over them in one script, which holds up its other clients. */
const MOST_LAST = 10_000;

const EventQuery = z.strictObject({
  tag: z
    .union([Name, z.array(Name).max(16)])
    .optional()
    .describe('A glob that the tag must match. Given several times, any of them'),
  run: Name.optional().describe("Only this run's events"),
  from: Name.optional().describe('"start", or the id to resume after. Last-Event-ID beats it'),
  last: z.coerce
    .number()
    .int()
    .min(1)
    .max(MOST_LAST)
    .optional()
    .describe(
      'Start this many events before the end of the log, before any filter. "from" beats it',
    ),
  follow: Switch.optional().describe('False gives the log as it is, by default from its start'),
});
type EventQuery = z.output<typeof EventQuery>;

export async function eventRoutes(app: App, context: ServerContext): Promise<void> {
  app.get(
    '/v1/events',
    {
      config: { role: 'read', scoped: 'confined' },
      exposeHeadRoute: false,
      schema: {
        operationId: 'followEvents',
        summary: 'Follow the events, as server-sent events',
        querystring: EventQuery,
        response: {
          200: {
            description: 'Each "data" is an event, {id, tag, data}, as JSON',
            content: { [EVENT_STREAM_TYPE]: { schema: z.string() } },
          },
        },
      },
    },
    async (request, reply) => {
      const start = await context.streams.admit(request, streamRequestOf(request, request.query));
      start(openEventStream(reply, SSE_FORMAT));
    },
  );
  // It has a scope of its own, since the plugin wraps every route that it sees.
  await app.register((scope: App) => webSocketRoute(scope, context));
}

async function webSocketRoute(app: App, { streams }: ServerContext): Promise<void> {
  await app.register(websocket, {
    options: { ...SERVER_OPTIONS, server: upgradesAt(app.server, WEBSOCKET_PATH) },
    errorHandler: (_error, webSocket) => webSocket.terminate(),
  });
  const starts = new WeakMap<object, (outlet: Outlet) => void>();

  app.route({
    method: 'GET',
    url: WEBSOCKET_PATH,
    config: { role: 'read', scoped: 'confined' },
    exposeHeadRoute: false,
    schema: {
      operationId: 'followEventsOverWebSocket',
      summary: 'Follow the events over a WebSocket',
      querystring: EventQuery,
      response: { 101: z.null().describe('Each binary frame is one msgpack map') },
    },
    async preHandler(request) {
      if (!request.ws) return;
      starts.set(request, await streams.admit(request, streamRequestOf(request, request.query)));
    },
    wsHandler: (webSocket, request) =>
      starts.get(request)?.(webSocketOutlet(webSocket, request.raw.socket)),
    handler(_request, reply) {
      reply.header('upgrade', 'websocket');
      throw new HttpProblem(426, 'This is a WebSocket. /v1/events has the same events over HTTP.');
    },
    // Node has let go of an upgraded connection, so nothing else would close one that is refused.
    async onSend(_request, reply) {
      reply.header('connection', 'close');
    },
    async onResponse(request) {
      request.raw.socket.destroySoon();
    },
  });
}

function streamRequestOf(
  { headers }: Pick<FastifyRequest, 'headers'>,
  { tag, run, last, follow = true, from = follow || last ? undefined : 'start' }: EventQuery,
): StreamRequest {
  const matchers = tag === undefined ? undefined : [tag].flat().map(tagMatcher);
  return {
    from: headers['last-event-id']?.toString() || from,
    last,
    follow,
    wants: (event) =>
      (run === undefined || event.data.run === run) &&
      (matchers?.some((matches) => matches(event.tag)) ?? true),
  };
}
