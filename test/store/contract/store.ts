import { expect, test } from 'vitest';
import { BackendError } from '../../../src/store/errors.ts';
import { event, eventually, put, range, tagsOf } from '../helpers.ts';

export function storeContract(newWorld) {
  test('gives back what was written, in any process', async (context) => {
    const open = newWorld(context);
    const [writer, reader] = [await open(), await open()];
    const values = [{ at: 1_800_000_000_000, list: [1.5, 'é', null] }, null, '', 0, false];
    const keys = range(values.length).map(String);
    expect(await reader.store.get('machines', '0')).toBeUndefined();

    const writes = values.map((value, index) => ({ table: 'machines', key: keys[index], value }));
    await writer.store.commit({ writes });

    expect(await reader.store.get('machines', '0')).toEqual(values[0]);
    expect(await reader.store.getMany('machines', [...keys, 'x'])).toEqual([...values, undefined]);
    expect(await reader.store.getMany('machines', [])).toEqual([]);
    expect((await reader.store.keys('machines')).toSorted()).toEqual(keys);
    expect(new Map(await reader.store.entries('machines'))).toEqual(
      new Map(values.map((value, index) => [keys[index], value])),
    );
  });

  test('keeps tables and keys apart, however alike or odd', async (context) => {
    const { store } = await newWorld(context)();
    const tables = ['run', 'run/1', 'run/1/progress', 'run:1', 'ru', 'événements'];
    const keys = ['', '/1', 'n', ':1', '__proto__', 'a\0b', '日本🙂', 'k'.repeat(900)];
    await store.commit({
      writes: tables.flatMap((table) => keys.map((key) => ({ table, key, value: [table, key] }))),
    });
    await store.commit({ drops: ['run'] });

    expect(await store.entries('run')).toEqual([]);
    for (const table of tables.slice(1)) {
      const expected = new Map(keys.map((key) => [key, [table, key]]));
      expect(new Map(await store.entries(table))).toEqual(expected);
      expect(new Set(await store.keys(table))).toEqual(new Set(keys));
    }
  });

  test('deletes a record written as undefined, and drops before it writes', async (context) => {
    const { store } = await newWorld(context)();
    await Promise.all(['a', 'b'].map((key) => store.commit(put('t', key, 1))));
    await store.commit(put('t', 'a', undefined));
    expect(await store.keys('t')).toEqual(['b']);
    await store.commit({ ...put('t', 'c', 2), drops: ['t', 'absent'] });
    expect(await store.entries('t')).toEqual([['c', 2]]);
  });

  test('shares no object with its callers', async (context) => {
    const { store } = await newWorld(context)();
    const value = { status: 'working' };
    const committed = store.commit(put('t', 'k', value));
    value.status = 'changed after the call';
    await committed;
    (await store.get('t', 'k')).status = 'changed after a read';
    expect(await store.get('t', 'k')).toEqual({ status: 'working' });
  });

  test('applies commits in the order of the calls', async (context) => {
    const { store, events } = await newWorld(context)();
    const tags = range(5000).map(String);
    await Promise.all(
      tags.map((tag) => store.commit({ ...put('t', 'k', tag), events: [event(tag)] })),
    );
    expect(await store.get('t', 'k')).toBe('4999');
    expect(tagsOf(await events.read(undefined, 10_000))).toEqual(tags);
  });

  test('lets each of the commits of one turn fail alone, and whole', async (context) => {
    const { store, events, leases } = await newWorld(context)();
    const [kept, lost] = [await leases.acquire('kept'), await leases.acquire('lost')];
    await leases.release(lost);
    const cycle = {};
    cycle.self = cycle;

    const outcomes = await Promise.allSettled([
      store.commit({ ...put('t', 'first', 1), events: [event('first')] }),
      store.commit({
        ...put('t', 'fenced', 1),
        guards: [kept, lost],
        drops: ['t'],
        events: [event('fenced')],
        releases: [kept],
      }),
      store.commit({ ...put('t', 'cyclic', cycle), events: [event('cyclic')] }),
      store.commit({ ...put('t', 'last', 1), guards: [kept], events: [event('last')] }),
    ]);

    expect(outcomes.map(({ reason }) => reason?.name)).toEqual([
      undefined,
      'LeaseLostError',
      'RangeError',
      undefined,
    ]);
    expect(outcomes[1].reason.message).toContain('on lost ');
    expect((await store.keys('t')).toSorted()).toEqual(['first', 'last']);
    expect(tagsOf(await events.read(undefined, 10))).toEqual(['first', 'last']);
  });

  test('takes 50,000 writes in one change', async (context) => {
    const { store } = await newWorld(context)();
    const keys = range(50_000).map((index) => `machine-${index}`);
    await store.commit({ writes: keys.map((key) => ({ table: 'specs', key, value: key })) });
    expect((await store.getMany('specs', keys)).join()).toBe(keys.join());
    expect(await store.entries('specs')).toHaveLength(50_000);
    await store.commit({ drops: ['specs'] });
    expect(await store.keys('specs')).toEqual([]);
  });

  test('hints at the writes and deletions of a watched table', async (context) => {
    const { store } = await newWorld(context)();
    const [first, second] = [[], []];
    await store.watch('t', () => {
      throw new Error('a broken listener');
    });
    const stopFirst = await store.watch('t', (...hint) => first.push(hint));
    await store.watch('t', (...hint) => second.push(hint));

    await store.commit(put('other', 'k', 0));
    const guards = [{ key: 'never', token: 'held/0' }];
    await expect(store.commit({ ...put('t', 'fenced', 0), guards })).rejects.toThrow();
    await store.commit(put('t', 'k', { n: 1 }));
    await eventually(() => expect(first).toHaveLength(1));
    stopFirst();
    await store.commit(put('t', 'k', undefined));

    await eventually(() => expect(second).toHaveLength(2));
    expect(first).toEqual([['k', { n: 1 }]]);
    expect(second).toEqual([...first, ['k', undefined]]);
  });

  test('finishes the commits in hand when closed, and refuses later calls', async (context) => {
    const open = newWorld(context);
    const backend = await open();
    await Promise.all([backend.store.commit(put('t', 'k', 1)), backend.close(), backend.close()]);

    await expect(backend.store.commit(put('t', 'k', 2))).rejects.toThrow(BackendError);
    await expect(backend.store.get('t', 'k')).rejects.toThrow(BackendError);
    await expect(backend.leases.acquire('k')).rejects.toThrow(BackendError);
    expect(await (await open()).store.get('t', 'k')).toBe(1);
  });
}
