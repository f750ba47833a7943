import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:https';
import { pipeline } from 'node:stream';
import { onTestFinished } from '../../../support/concurrent.ts';

/** Stands between one daemon and the API server until the test ends, to make trouble for its watches. */
export async function startGate({ url, caFile }) {
  const cert = readFileSync(caFile);
  const key = readFileSync(caFile.replace(/crt$/, 'key'));
  const watches = new Map();
  let opened = Promise.resolve();
  let open;
  let watched = '';

  async function forward(asked, reply) {
    await opened;
    const { method, headers } = asked;
    const sent = request(url + asked.url, { method, headers, ca: cert, agent: false });
    sent.on('error', () => reply.destroy());
    reply.on('close', () => sent.destroy());
    sent.on('response', (answer) => {
      reply.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.on('error', () => reply.destroy()).pipe(reply);
      if (!asked.url.includes('watch=')) return;
      watches.set(reply, answer);
      answer.on('data', (chunk) => (watched += chunk));
      reply.on('close', () => watches.delete(reply));
    });
    pipeline(asked, sent, () => {});
  }

  const server = createServer({ cert, key }, (asked, reply) => void forward(asked, reply));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());

  return {
    port: server.address().port,
    /** Gives everything that the API server has sent on watches. */
    watched: () => watched,
    /** Requests wait from now until `open`, and no watch hears anything more. */
    close() {
      opened = new Promise((resolve) => (open = resolve));
      for (const [reply, answer] of watches) answer.unpipe(reply);
    },
    open: () => open(),
    /** Ends each watch in good order, as the API server does when its time is up. */
    endWatches() {
      for (const reply of watches.keys()) reply.end();
    },
    /** Cuts each watch off in the middle of an event. */
    breakWatches() {
      for (const reply of watches.keys()) {
        reply.write('{"type":"DELETED","object":{', () => reply.destroy());
      }
    },
  };
}
