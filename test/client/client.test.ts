import { setTimeout as delay } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import * as exported from '../../src/client/index.ts';
import { messagesIn } from '../../src/client/sse.ts';
import { freePort } from '../support/redis.ts';
import {
  answer,
  event,
  hangUp,
  json,
  problem,
  scriptedServer,
  silence,
  stream,
  streamAndEnd,
} from './scripted.ts';

const { Client, DaemonError } = exported;
const token = 'a-token';
const running = { id: 'r1', status: 'running', finished_at: null };
const failed = { id: 'r1', status: 'failed', finished_at: '2026-01-01T00:00:00.000Z' };

async function clientOf(answers, options = {}) {
  const { url, requests } = await scriptedServer(...answers);
  return { client: new Client({ url, token, ...options }), requests };
}

async function firstIds(events, count) {
  const ids = [];
  for await (const { id } of events) if (ids.push(id) === count) break;
  return ids;
}

it('exports the client and its error, and nothing else', () => {
  expect(Object.keys(exported).sort()).toEqual(['Client', 'DaemonError']);
});

it('refuses a bad URL or token without quoting it', () => {
  for (const url of ['localhost:8090', 'http://me:hunter2@127.0.0.1', undefined]) {
    expect(() => new Client({ url, token })).toThrow(/^"url" must [^2]*$/);
  }
  for (const bad of ['', 'hunter2\nhunter2', undefined]) {
    expect(() => new Client({ url: 'http://127.0.0.1', token: bad })).toThrow(/^"token" [^2]*$/);
  }
});

describe('runs', () => {
  it('repeats a start under one key, and gives the next start another', async () => {
    const { client, requests } = await clientOf([
      hangUp,
      problem(503, 'The daemon is stopping.'),
      answer(502, 'text/html', '<h1>Bad Gateway</h1>'),
      json(running),
    ]);
    expect(await client.startRun({ map_name: 'vpn' })).toEqual(running);
    await client.startRun({ map_name: 'vpn' });

    const keys = requests.map(({ headers }) => headers['idempotency-key']);
    expect(keys).toEqual([keys[0], keys[0], keys[0], keys[0], expect.any(String)]);
    expect(keys[4]).not.toBe(keys[0]);
  });

  it.each([401, 409, 422, 502])('rejects with the problem of a %i, at once', async (status) => {
    const { client, requests } = await clientOf([problem(status, 'No.')]);
    const error = await client.startRun({ map: '' }).catch((reason) => reason);
    expect(error).toBeInstanceOf(DaemonError);
    expect(error).toMatchObject({ code: 'refused', message: 'No.', problem: { status } });
    expect(requests).toHaveLength(1);
  });

  it('gives up on an outage that outlasts retryMs', async () => {
    const { client, requests } = await clientOf([problem(503, 'Redis is away.')], { retryMs: 300 });
    await expect(client.getRun('r1')).rejects.toMatchObject({ problem: { status: 503 } });
    expect(requests.length).toBeGreaterThan(1);
  });

  it('does not wait for a daemon that it has never reached', async () => {
    const url = `http://127.0.0.1:${await freePort()}`;
    await expect(new Client({ url, token, retryMs: Infinity }).getRun('r1')).rejects.toMatchObject({
      code: 'unreachable',
      message: expect.stringContaining(url),
    });
  });

  it("takes neither another program's page nor a redirect for an answer", async () => {
    const redirect = (response) => response.writeHead(307, { location: '/elsewhere' }).end();
    const { client, requests } = await clientOf([answer(200, 'text/html', 'Welcome'), redirect]);
    await expect(client.getRun('r1')).rejects.toThrow('HTTP 200 with text/html');
    await expect(client.getRun('r1')).rejects.toThrow('HTTP 307');
    expect(requests).toHaveLength(2);
  });

  it('keeps the path of its URL', async () => {
    const { url, requests } = await scriptedServer(json(running));
    await new Client({ url: `${url}/cloudctl`, token }).cancelRun('a/b');
    expect(requests).toMatchObject([{ method: 'POST', url: '/cloudctl/v1/runs/a%2Fb/cancel' }]);
  });

  it('waits through silence and lost connections, and resolves to a run that failed', async () => {
    const answers = [json(running), silence, hangUp, json(running), json(failed)];
    const { client } = await clientOf(answers, { silenceMs: 1000 });
    expect(await client.waitForRun('r1')).toEqual(failed);
  });

  it('stops waiting when its signal aborts', async () => {
    const controller = new AbortController();
    const { client } = await clientOf([json(running), () => controller.abort(new Error('Enough'))]);
    await expect(client.waitForRun('r1', { signal: controller.signal })).rejects.toThrow('Enough');
  });
});

describe('events', () => {
  it('resumes from the last whole event, or the last position', async () => {
    const { client, requests } = await clientOf([
      streamAndEnd('retry: 1000\n\nid: 0\n\n'),
      streamAndEnd(event('1') + event('2').slice(0, -1)),
      streamAndEnd(`${event('2')}: heartbeat\n\nid: 7\n\n`),
      stream(event('8')),
    ]);
    expect(await firstIds(client.events({ tag: ['a/*', 'b'] }), 3)).toEqual(['1', '2', '8']);

    const queries = requests.map(({ url }) => new URLSearchParams(url.split('?')[1]));
    expect(queries.map((query) => query.get('from'))).toEqual([null, '0', '1', '7']);
    expect(queries[3].getAll('tag')).toEqual(['a/*', 'b']);
    await requests[3].closed;
  });

  it('replaces a connection that has gone silent', async () => {
    const answers = [stream(event('1')), silence, stream(event('2'))];
    const { client } = await clientOf(answers, { silenceMs: 1000 });
    expect(await firstIds(client.events(), 2)).toEqual(['1', '2']);
  });

  it('does not take a slow consumer for a silent connection', async () => {
    let open;
    const keepOpen = (response) => stream(event('1'))((open = response));
    const { client, requests } = await clientOf([keepOpen], { silenceMs: 1000 });
    const events = client.events();
    await events.next();
    await delay(1200);
    open.write(event('2'));
    expect(await firstIds(events, 1)).toEqual(['2']);
    expect(requests).toHaveLength(1);
  });

  it('never passes over a gap in silence', async () => {
    const gap = 'event: gap\ndata: {"notice":"gap","after":"1"}\n\n';
    const { client } = await clientOf([stream(event('1') + gap + event('9'))]);
    await expect(firstIds(client.events(), 2)).rejects.toMatchObject({ code: 'gap' });

    const gaps = [];
    const events = client.events({ onGap: (notice) => gaps.push(notice) });
    expect(await firstIds(events, 2)).toEqual(['1', '9']);
    expect(gaps).toEqual([{ after: '1' }]);
  });

  it('ends with the problem when its token is refused on resuming', async () => {
    const { client } = await clientOf([streamAndEnd(event('1')), problem(401, 'Revoked.')]);
    await expect(firstIds(client.events(), 2)).rejects.toMatchObject({ problem: { status: 401 } });
  });

  it('yields nothing more, and hangs up, once its signal aborts', async () => {
    const { client, requests } = await clientOf([stream(event('1') + event('2'))]);
    const controller = new AbortController();
    const events = client.events({ signal: controller.signal });
    await events.next();
    controller.abort(new Error('Enough'));
    await expect(events.next()).rejects.toThrow('Enough');
    await requests[0].closed;
  });

  it('reads the same messages wherever the stream is cut', async () => {
    const data = { note: 'data: é\u2028\n\nid: 5' };
    const text = `id: 0\n\n${event('1', data)}`;
    const property = fc.asyncProperty(fc.array(fc.nat(text.length)), async (cuts) => {
      const edges = [0, ...cuts.toSorted((a, b) => a - b)];
      const parts = edges.map((edge, index) => text.slice(edge, edges[index + 1]));
      const messages = [];
      for await (const message of messagesIn(parts)) messages.push(message);
      expect(messages).toEqual([
        { id: '0' },
        { id: '1', data: JSON.stringify({ id: '1', tag: 'a/b', data }) },
      ]);
    });
    await fc.assert(property, { seed: 1 });
  });
});
