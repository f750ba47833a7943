import { expect, test } from 'vitest';
import { LeaseLostError } from '../../../src/store/errors.ts';
import { put, range } from '../helpers.ts';

export function leasesContract(newWorld) {
  test('gives a key to one taker at a time, even within a process', async (context) => {
    const open = newWorld(context);
    const takers = [await open(), await open()];
    const leases = await Promise.all(
      range(20).map((index) => takers[index % 2].leases.acquire('web-1')),
    );
    expect(leases.filter(Boolean)).toEqual([{ key: 'web-1', token: expect.any(String) }]);
    expect(await takers[1].leases.held(['web-2', 'web-1'])).toEqual([false, true]);
    expect(await takers[1].leases.held([])).toEqual([]);
    expect(await takers[1].leases.acquire('web-2')).toBeDefined();
  });

  test('makes an earlier lease on a key worthless, even to the same process', async (context) => {
    const { leases, store } = await newWorld(context)();
    const earlier = await leases.acquire('web-1');
    await leases.release(earlier);
    const later = await leases.acquire('web-1');

    await leases.release(earlier);
    await store.commit({ releases: [earlier] });
    await expect(store.commit({ guards: [earlier] })).rejects.toThrow(LeaseLostError);
    await expect(store.commit({ guards: [later] })).resolves.toBeUndefined();
  });

  test('releases with the commit that a lease guards', async (context) => {
    const open = newWorld(context);
    const [first, second] = [await open(), await open()];
    const lease = await first.leases.acquire('web-1');
    await first.store.commit({ ...put('t', 'k', 'done'), guards: [lease], releases: [lease] });
    expect(await second.leases.acquire('web-1')).toBeDefined();
    expect(await second.store.get('t', 'k')).toBe('done');
  });

  test('frees the leases of a closed backend at once, and no others', async (context) => {
    const open = newWorld(context);
    const [leaving, staying] = [await open(), await open()];
    await Promise.all([leaving.leases.acquire('theirs'), staying.leases.acquire('ours')]);
    await leaving.close();
    expect(await staying.leases.held(['theirs', 'ours'])).toEqual([false, true]);
    expect(await staying.leases.acquire('theirs')).toBeDefined();
  });
}
