import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { BadCursorError } from '../../../src/store/errors.ts';
import { event, noAbort, range, tagsOf } from '../helpers.ts';

const append = (backend, ...tags) =>
  backend.store.commit({ events: tags.map((tag) => event(tag)) });
const stillWaits = (promise) => Promise.race([promise.then(() => false), sleep(200, true)]);

export function eventLogContract(newWorld) {
  test('is read in pages, from the start or after any event', async (context) => {
    const { store, events } = await newWorld(context)();
    expect(await events.read(undefined, 10)).toEqual({ events: [], gap: false });
    const data = { name: 'é', bytes: 2 ** 40 };
    const plainBytes = { tag: 'c', body: Uint8Array.from(event('c', data).body) };
    await store.commit({ events: [event('a', data), event('b'), plainBytes] });

    const first = await events.read(undefined, 2);
    expect(first.events[0]).toEqual({ id: expect.any(String), tag: 'a', data });
    expect(tagsOf(first)).toEqual(['a', 'b']);
    const second = await events.read(first.events[1].id, 2);
    expect(second).toEqual({ events: [{ id: await events.end(), tag: 'c', data }], gap: false });
    expect(await events.read(await events.end(), 2)).toEqual({ events: [], gap: false });
  });

  test('reads only later events from its end, even while empty', async (context) => {
    const backend = await newWorld(context)();
    for (const tag of ['first', 'second']) {
      const end = await backend.events.end();
      await append(backend, tag);
      expect(await backend.events.read(end, 10)).toMatchObject({ events: [{ tag }], gap: false });
    }
  });

  test('refuses what cannot be an id', async (context) => {
    const { events } = await newWorld(context)();
    for (const cursor of ['', 'start', '$', '12', '1-2-3', '01-1', '-1-1', `${'9'.repeat(30)}-0`]) {
      await expect(events.read(cursor, 1)).rejects.toThrow(BadCursorError);
      await expect(events.waitBeyond(cursor, noAbort())).rejects.toThrow(BadCursorError);
    }
  });

  test('reports a gap exactly when an unread event was trimmed', async (context) => {
    const backend = await newWorld(context)();
    const { events } = backend;
    const tags = range(12).map(String);
    const start = await events.end();
    await append(backend, ...tags);
    const cursors = [start, ...(await events.read(start, 20)).events.map(({ id }) => id)];

    for (const keep of [20, 12, 11, 2, 5, 0]) {
      const removed = Math.max(12 - (await events.read(undefined, 20)).events.length, 12 - keep);
      await events.trim(keep);
      expect((await events.read(undefined, 20)).gap).toBe(false);
      for (const [alreadyRead, cursor] of cursors.entries()) {
        const page = await events.read(cursor, 20);
        expect(page.gap).toBe(alreadyRead < removed);
        expect(tagsOf(page)).toEqual(tags.slice(Math.max(alreadyRead, removed)));
      }
    }
    expect(await events.end()).toBe(cursors[12]);
    await append(backend, 'next');
    expect(await events.read(cursors[12], 9)).toMatchObject({ events: [{}], gap: false });
  });

  test('gives the newest events that it has kept', async (context) => {
    const backend = await newWorld(context)();
    const { events } = backend;
    const newest = async (count) => events.read(await events.beforeNewest(count), 20);
    expect(await newest(2)).toEqual({ events: [], gap: false });
    const tags = range(6).map(String);
    await append(backend, ...tags);
    await events.trim(4);

    for (const count of [1, 3, 4, 5, 9]) {
      const page = await newest(count);
      expect(tagsOf(page)).toEqual(tags.slice(-Math.min(count, 4)));
      expect(page.gap).toBe(false);
    }
  });

  test('trims a long log to the count', async (context) => {
    const backend = await newWorld(context)();
    await append(backend, ...range(12_000).map(String));
    await backend.events.trim(2);
    expect(tagsOf(await backend.events.read(undefined, 10))).toEqual(['11998', '11999']);
  });

  test('starts a cursor beyond its end over, with a gap', async (context) => {
    const backend = await newWorld(context)();
    const [time] = (await backend.events.end()).split('-');
    const farAhead = '99999999999999-0';
    expect(await backend.events.read(farAhead, 10)).toEqual({ events: [], gap: true });
    const waiting = backend.events.waitBeyond(farAhead, noAbort());
    await append(backend, 'a');
    await waiting;

    const justAhead = (await backend.events.end()).replace(/\d+$/, '500');
    for (const cursor of [farAhead, justAhead, `${time - 1}-1`]) {
      await backend.events.waitBeyond(cursor, noAbort());
      const page = await backend.events.read(cursor, 10);
      expect(page).toMatchObject({ events: [{ tag: 'a' }], gap: true });
    }
  });

  test("wakes all its waiters for another process's event, and not before", async (context) => {
    const open = newWorld(context);
    const [writer, { events }] = [await open(), await open()];
    for (const tag of ['first', 'second']) {
      const end = await events.end();
      const waiters = range(1000).map(() => events.waitBeyond(end, noAbort()));
      expect(await stillWaits(Promise.race(waiters))).toBe(true);
      await append(writer, tag);
      await Promise.all(waiters);
      expect(tagsOf(await events.read(end, 10))).toEqual([tag]);
    }
  });

  test('loses nothing for followers that start at different times', async (context) => {
    const backend = await newWorld(context)();
    const tags = range(60).map(String);
    const start = await backend.events.end();
    async function follow() {
      const seen = [];
      while (seen.length < tags.length) {
        const cursor = seen.at(-1)?.id ?? start;
        await backend.events.waitBeyond(cursor, noAbort());
        seen.push(...(await backend.events.read(cursor, 3)).events);
      }
      return tagsOf({ events: seen });
    }

    const followers = [];
    for (const tag of tags) {
      if (tag.endsWith('0')) followers.push(follow());
      await append(backend, tag);
    }
    expect(await Promise.all(followers)).toEqual(range(6).map(() => tags));
  });

  test('ends a wait on abort and on close', async (context) => {
    const backend = await newWorld(context)();
    const end = await backend.events.end();
    const controller = new AbortController();
    const aborted = backend.events.waitBeyond(end, controller.signal);
    const other = backend.events.waitBeyond(end, noAbort());
    expect(await stillWaits(aborted)).toBe(true);

    controller.abort();
    await aborted;
    await backend.events.waitBeyond(end, controller.signal);
    expect(await stillWaits(other)).toBe(true);
    await backend.close();
    await other;
  });
}
