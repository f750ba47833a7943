import { once } from 'node:events';
import { get } from 'node:http';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { WebSocket } from 'ws';
import { openBackend } from '../../../src/store/open/backend.ts';
import { decode, encode } from '../../../src/events/codec.ts';

export const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 20 });

export const tagsOf = (events) => events.map(({ tag }) => tag);
export const idsOf = (events) => events.map(({ id }) => id);

/** The site's own store, opened as one more process would, to publish events at will. */
export async function openLog({ redis, stateDir }) {
  const backend = await openBackend(
    redis
      ? { kind: 'redis', url: redis.url, prefix: 'cloudctl' }
      : { kind: 'local', directory: join(stateDir, 'store') },
  );
  onTestFinished(() => backend.close());
  return {
    backend,
    publish(tags, fields = {}) {
      const body = encode({ _stamp: new Date().toISOString().replace('Z', '000'), ...fields });
      return backend.store.commit({ events: tags.map((tag) => ({ tag, body })) });
    },
    all: async () => (await backend.events.read(undefined, 100_000)).events,
  };
}

/** An SSE stream as text, and as the `events` and `notices` in it. */
export async function subscribe(daemon, query = '', options = {}) {
  const { path = '/v1/events', token = daemon.token, headers } = options;
  const request = get(daemon.url + path + query, {
    agent: false,
    headers: { accept: '*/*', ...(token && { authorization: `Bearer ${token}` }), ...headers },
  });
  onTestFinished(() => request.destroy());
  const [response] = await once(request, 'response');
  const ended = new Promise((resolve) => response.on('close', () => resolve(response.complete)));
  const stream = { response, ended, text: '', events: [], notices: [], lastId: undefined };

  let pending = '';
  response.on('error', () => {});
  response.setEncoding('utf8').on('data', (chunk) => {
    stream.text += chunk;
    const blocks = (pending + chunk).split('\n\n');
    pending = blocks.pop();
    for (const block of blocks) {
      const fields = Object.fromEntries(block.split('\n').map((line) => line.split(/: (.*)/s)));
      stream.lastId = fields.id ?? stream.lastId;
      if (fields.data) stream[fields.event ? 'notices' : 'events'].push(JSON.parse(fields.data));
    }
  });
  return stream;
}

/** Rejects with the status of a refused handshake. */
export async function subscribeByWebSocket(daemon, query = '', { token = daemon.token } = {}) {
  const socket = new WebSocket(`${daemon.url.replace('http', 'ws')}/v1/events/ws${query}`, {
    headers: token ? { authorization: `Bearer ${token}` } : {},
  });
  onTestFinished(() => socket.terminate());
  const ended = new Promise((resolve) => socket.on('close', resolve));
  const stream = { socket, ended, frames: [], events: [], notices: [] };
  socket.on('message', (frame) => {
    const message = decode(frame);
    stream.frames.push(frame);
    stream[message.notice ? 'notices' : 'events'].push(message);
  });
  await once(socket, 'open');
  return stream;
}
