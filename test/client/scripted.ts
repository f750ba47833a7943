import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** A server that gives each request the next of the answers. `requests` holds what it was sent. */
export async function scriptedServer(...answers) {
  const requests = [];
  async function serve(request, response) {
    const { method, url, headers } = request;
    const closed = once(response, 'close');
    const index = requests.push({ method, url, headers, closed, body: await text(request) }) - 1;
    (answers[index] ?? answers.at(-1))(response);
  }
  const server = createServer((request, response) => void serve(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

export const answer = (status, type, body) => (response) =>
  response.writeHead(status, { 'content-type': type }).end(body);

export const json = (body) => answer(200, 'application/json', JSON.stringify(body));

export const problem = (status, detail) =>
  answer(status, 'application/problem+json', JSON.stringify({ status, detail }));

export const hangUp = (response) => response.destroy();

export const silence = () => {};

/** Writes the text as an event stream, and leaves it open. */
export const stream = (body) => (response) =>
  response.writeHead(200, { 'content-type': 'text/event-stream' }).write(body);

export const streamAndEnd = (body) => answer(200, 'text/event-stream', body);

export const event = (id, data = {}) =>
  `id: ${id}\ndata: ${JSON.stringify({ id, tag: 'a/b', data })}\n\n`;
