import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { EventSource } from 'eventsource';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Tokens } from '../../../src/server/auth/tokens.ts';
import { readInPython } from '../../events/python-msgpack.ts';
import { BACKENDS, openSite } from '../../support/cli.ts';
import { startDaemon } from '../../support/daemon.ts';
import { eventually, idsOf, openLog, subscribe, subscribeByWebSocket, tagsOf } from './support.ts';

async function start({ backend, args } = {}) {
  const site = await openSite({ backend });
  const daemon = await startDaemon(site, { args });
  return { site, daemon, log: await openLog(site) };
}

const numbered = (count) => Array.from({ length: count }, (_, index) => `n/${index}`);

describe.each(BACKENDS)('on the %s backend', (backend) => {
  test("streams carry the log's events, filtered, and resume on another daemon", async () => {
    const { site, daemon, log } = await start({ backend });
    const [all, fromStart, created, binary, silent] = await Promise.all([
      subscribe(daemon),
      subscribe(daemon, '?from=start'),
      subscribe(daemon, '?tag=salt/cloud/web?/created&tag=*/finished'),
      subscribeByWebSocket(daemon),
      subscribe(daemon, '?tag=later/*'),
    ]);
    expect(all.response.headers['content-type']).toBe('text/event-stream');
    await eventually(() => expect(silent.lastId).toBeDefined());
    const openingId = silent.lastId;

    const body = { profile: 'node', names: ['web1'], wait: true };
    const { id } = (await daemon.request('POST', '/v1/runs', { body })).body;
    await log.publish(['other'], { run: 'another' });
    const events = await log.all();
    for (const stream of [all, fromStart, binary]) {
      await eventually(() => expect(stream.events).toEqual(events));
    }
    expect(all.text).toContain(`id: ${events[0].id}\ndata: ${JSON.stringify(events[0])}\n\n`);
    expect(tagsOf(created.events)).toEqual([
      'salt/cloud/web1/created',
      `cloudctl/run/${id}/finished`,
    ]);
    expect(await readInPython(binary.frames)).toEqual([
      { notice: 'position', id: openingId },
      ...events,
    ]);

    daemon.child.kill('SIGTERM');
    expect(await silent.ended).toBe(true);
    expect(await binary.ended).toBe(1001);
    expect((await daemon.finished).code).toBe(0);
    expect(silent).toMatchObject({ events: [], lastId: events.at(-1).id });

    await log.publish(['later/1']);
    const next = await startDaemon(site);
    const resume = (query, lastId) =>
      subscribe(next, query, { headers: { 'last-event-id': lastId } });
    const [whole, rest, ofRun] = await Promise.all([
      resume('', openingId),
      resume('?from=start', silent.lastId),
      subscribeByWebSocket(next, `?run=${id}&from=${events[0].id}`),
    ]);
    await log.publish(['later/2']);
    const eventsNow = await log.all();
    await eventually(() => expect(whole.events).toEqual(eventsNow));
    await eventually(() => expect(tagsOf(rest.events)).toEqual(['later/1', 'later/2']));
    await eventually(() => expect(ofRun.events).toEqual(events.slice(1, -1)));
    expect([...whole.notices, ...rest.notices]).toEqual([]);

    await log.publish(['last']);
    const finite = await subscribe(next, '?follow=false');
    expect(await finite.ended).toBe(true);
    expect(finite).toMatchObject({ events: await log.all(), notices: [{ notice: 'end' }] });

    const newest = await subscribe(next, '?last=2');
    await log.publish(['after']);
    await eventually(() => expect(tagsOf(newest.events)).toEqual(['later/2', 'last', 'after']));
  });

  test('a cursor that retention has passed gets one notice, even on an empty log', async () => {
    const { daemon, log } = await start({ backend });
    await log.publish(numbered(5));
    const [first] = await log.all();
    await log.backend.events.trim(0);
    const stream = await subscribe(daemon, '?from=1-1');
    await log.publish(['next']);
    await eventually(() => expect(tagsOf(stream.events)).toEqual(['next']));
    expect(stream.notices).toMatchObject([{ notice: 'gap', after: '1-1' }]);

    // The daemon's own window of recent events has to pass too.
    await log.publish(numbered(2500));
    await eventually(() => expect(stream.events).toHaveLength(2501));
    await log.backend.events.trim(2);
    const late = await subscribeByWebSocket(daemon, `?from=${first.id}`);
    await eventually(() => expect(tagsOf(late.events)).toEqual(['n/2498', 'n/2499']));
    expect(late.notices.filter(({ notice }) => notice === 'gap')).toMatchObject([
      { after: first.id },
    ]);
  });
});

test('subscribers that stop reading hold nobody up, and later miss nothing', async () => {
  const { daemon, log } = await start();
  const [reading, stalled, stalledSocket] = await Promise.all([
    subscribe(daemon),
    subscribe(daemon),
    subscribeByWebSocket(daemon),
  ]);
  stalled.response.pause();
  stalledSocket.socket.pause();

  // More than the kernel's buffers and the daemon's window hold.
  await log.publish(numbered(5000), { filler: 'x'.repeat(4000) });
  const ids = idsOf(await log.all());
  await eventually(() => expect(reading.events.length).toBe(5000));
  expect(stalled.events).toEqual([]);

  stalled.response.resume();
  await eventually(() => expect(stalled.events.length).toBe(5000));
  expect(idsOf(stalled.events)).toEqual(ids);

  // Had the daemon queued the events for this subscriber, their removal would make no difference.
  await log.backend.events.trim(10);
  stalledSocket.socket.resume();
  await eventually(() => expect(stalledSocket.events.at(-1)?.id).toBe(ids.at(-1)));
  expect(stalledSocket.events.length).toBeLessThan(3000);
  expect(stalledSocket.notices.map(({ notice }) => notice)).toContain('gap');
});

test('a subscriber that does not read cannot hold up a drain', async () => {
  const { daemon, log } = await start();
  const streams = [await subscribe(daemon), await subscribe(daemon)];
  streams[0].response.pause();
  (await subscribeByWebSocket(daemon)).socket.pause();
  await log.publish(numbered(1000), { filler: 'x'.repeat(10_000) });
  await eventually(() => expect(streams[1].events.length).toBe(1000));
  daemon.child.kill('SIGTERM');
  expect((await daemon.finished).code).toBe(0);
});

test('a heartbeat tells a quiet subscriber how far the log has come', async () => {
  const { daemon, log } = await start();
  const text = await subscribe(daemon, '?tag=rare');
  const binary = await subscribeByWebSocket(daemon, '?tag=rare');
  const pinged = once(binary.socket, 'ping');
  await log.publish(numbered(3));
  const { id } = (await log.all()).at(-1);

  await pinged;
  await eventually(() => expect(text.text).toContain(`id: ${id}\n\n: heartbeat\n\n`));
  await eventually(() => expect(binary.notices.at(-1)).toEqual({ notice: 'position', id }));
});

test('an EventSource gets events as messages, and a gap under its own name', async () => {
  const { daemon, log } = await start();
  await log.publish(['a', 'b'], { text: 'two\nlines, ü' });
  const source = new EventSource(`${daemon.url}/v1/events?from=1-1`, {
    fetch: (url, init) =>
      fetch(url, {
        ...init,
        headers: { ...init.headers, authorization: `Bearer ${daemon.token}` },
      }),
  });
  onTestFinished(() => source.close());
  const seen = [];
  source.addEventListener('gap', () => seen.push('gap'));
  source.addEventListener('message', ({ lastEventId, data }) => {
    seen.push([lastEventId, JSON.parse(data)]);
  });
  const events = await log.all();
  await eventually(() => expect(seen).toEqual(['gap', ...events.map((one) => [one.id, one])]));
});

test("one token's readers leave streams for the others", async () => {
  const { daemon, log } = await start({ args: ['--max-subscribers', '8'] });
  const token = await new Tokens(log.backend).create('stuck', 'read');
  const first = await subscribe(daemon, '', { token });
  await subscribeByWebSocket(daemon, '', { token });

  expect((await daemon.request('GET', '/v1/events', { token })).body).toMatchObject({
    status: 429,
    detail: expect.stringContaining('"stuck" has 2 event streams open'),
  });
  await expect(subscribeByWebSocket(daemon, '', { token })).rejects.toThrow('429');
  await subscribeByWebSocket(daemon);

  first.response.destroy();
  await eventually(() => subscribeByWebSocket(daemon, '', { token }));
});

test('a stream is refused before it starts, and ends when its token is revoked', async () => {
  const { daemon, log } = await start({
    args: ['--max-subscribers', '2', '--max-subscribers-per-token', '2'],
  });
  const statusOf = async (path, options) => (await daemon.request('GET', path, options)).status;
  const gauge = async () =>
    /^cloudctl_subscribers (\d+)/m.exec((await daemon.request('GET', '/metrics')).text)[1];

  expect(await statusOf('/v1/events?from=yesterday')).toBe(400);
  expect(await statusOf('/v1/events', { headers: { 'last-event-id': 'x' } })).toBe(400);
  expect(await statusOf('/v1/events?tags=a')).toBe(400);
  expect(await statusOf(`/v1/events?token=${daemon.token}`, { token: null })).toBe(401);
  expect(await statusOf('/v1/events/ws')).toBe(426);
  await expect(subscribeByWebSocket(daemon, '?from=yesterday')).rejects.toThrow('400');
  await expect(subscribeByWebSocket(daemon, '', { token: null })).rejects.toThrow('401');

  const tokens = new Tokens(log.backend);
  const token = await tokens.create('watcher', 'read');
  const text = await subscribe(daemon, '', { token });
  const binary = await subscribeByWebSocket(daemon, '', { token });
  expect(await gauge()).toBe('2');
  expect((await daemon.request('GET', '/v1/events')).body).toMatchObject({
    status: 503,
    detail: 'This daemon serves at most 2 event streams.',
  });
  await expect(subscribeByWebSocket(daemon)).rejects.toThrow('503');

  await tokens.revoke('watcher');
  expect(await text.ended).toBe(true);
  expect(await binary.ended).toBe(1008);
  await eventually(async () => expect(await gauge()).toBe('0'));

  const leaving = await subscribe(daemon);
  expect(await gauge()).toBe('1');
  leaving.response.destroy();
  await eventually(async () => expect(await gauge()).toBe('0'));
});

test('a refused WebSocket is hung up on, and an offer of h2c changes nothing', async () => {
  const { daemon } = await start();
  const socket = connect(new URL(daemon.url).port, '127.0.0.1').resume();
  socket.write(
    'GET /v1/events/ws HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n',
  );
  await once(socket, 'close');

  const post = request(`${daemon.url}/v1/runs`, {
    method: 'POST',
    agent: false,
    headers: {
      authorization: `Bearer ${daemon.token}`,
      'content-type': 'application/json',
      connection: 'Upgrade, HTTP2-Settings',
      upgrade: 'h2c',
    },
  }).end(JSON.stringify({ profile: 'node', names: ['web1'], dry_run: true }));
  const [response] = await once(post, 'response');
  expect(response.resume().statusCode).toBe(200);
});
