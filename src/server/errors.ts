import type { Socket } from 'node:net';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { HttpProblem, PROBLEM_TYPE, problemOf } from './problem.ts';

const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE'] as const;

/** A query string may hold a token, so it is never logged or echoed. */
export const pathOf = ({ url }: FastifyRequest): string => url.replace(/\?.*/s, '');

export function answerErrorsWithProblems(
  app: FastifyInstance,
  routesHint = '/openapi.json lists the routes.',
): void {
  app.setErrorHandler(sendProblem);
  // Before the body is parsed, so that a wrong path is not blamed on its body.
  app.addHook('onRequest', async (request, reply) => {
    if (!request.is404) return;
    const url = pathOf(request);
    const allowed = METHODS.filter((method) => app.findRoute({ method, url })).join(', ');
    if (!allowed) throw new HttpProblem(404, `Nothing is at ${url}. ${routesHint}`);
    reply.header('allow', allowed);
    throw new HttpProblem(405, `${url} takes ${allowed}.`);
  });
}

export function sendProblem(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
  let problem = bodyProblemOf(error, request) ?? problemOf(error);
  if (!problem) {
    request.log.error({ err: error }, 'A request failed.');
    problem = new HttpProblem(500, `The daemon failed. Its log tells more, under ${request.id}.`);
  }
  if (problem.status === 401) reply.header('www-authenticate', 'Bearer realm="cloudctl"');
  // Fastify would close the connection, and a caller that is still sending would then see a broken
  // pipe in place of the answer. Node drops the rest of the body, within the request's timeout.
  if (problem.status === 413) reply.removeHeader('connection');
  if (problem.status === 503 && !reply.hasHeader('retry-after')) reply.header('retry-after', 1);
  reply.code(problem.status).type(PROBLEM_TYPE).send(JSON.stringify(problem));
}

function bodyProblemOf(error: unknown, request: FastifyRequest): HttpProblem | undefined {
  const code = error instanceof Error && 'code' in error ? error.code : undefined;
  if (code === 'FST_ERR_CTP_BODY_TOO_LARGE') {
    return new HttpProblem(413, `A body may have ${request.routeOptions.bodyLimit} bytes.`);
  }
  if (code === 'FST_ERR_CTP_INVALID_MEDIA_TYPE') {
    return new HttpProblem(415, 'Send the body as JSON, with "Content-Type: application/json".');
  }
  return undefined;
}

/** Answers bytes that never became a request. */
export function refuseConnection({ code }: { code?: string }, socket: Socket): void {
  let problem = new HttpProblem(400, 'The request is not valid HTTP.');
  if (code === 'HPE_HEADER_OVERFLOW') problem = new HttpProblem(431, 'The headers are too long.');
  if (code === 'ERR_HTTP_REQUEST_TIMEOUT')
    problem = new HttpProblem(408, 'The request came too slowly.');

  const body = JSON.stringify(problem);
  const head = [
    `HTTP/1.1 ${problem.status} ${problem.toJSON().title}`,
    `Content-Type: ${PROBLEM_TYPE}`,
    `Content-Length: ${Buffer.byteLength(body)}`,
    'Connection: close',
  ];
  if (socket.writable) socket.write(`${head.join('\r\n')}\r\n\r\n${body}`);
  socket.destroy();
}
