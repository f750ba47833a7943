import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { RETRY_DELAY_MS } from '../../../src/store/tasks.ts';
import { eventually, gate, never, range, task } from '../helpers.ts';

/** Consumes a queue, and notes every delivery before `work` handles it. */
async function record(queue, work = async () => {}) {
  const seen = [];
  const consumer = await queue.consume((delivered) => {
    seen.push(delivered);
    return work(delivered);
  });
  const hasSeen = (...tasks) => eventually(() => expect(seen).toEqual(tasks));
  return { seen, consumer, hasSeen };
}

export function queueContract(newWorld, { sharesTasks }) {
  test('runs every waiting task at once', async (context) => {
    const backend = await newWorld(context)();
    const queue = await backend.queue('run-1');
    await queue.add(range(1200).map((index) => task(`web-${index}`)));
    await queue.add([]);
    const { seen } = await record(queue, never);
    await eventually(() => expect(seen).toHaveLength(1200));
    expect(new Set(seen.map(({ machine }) => machine)).size).toBe(1200);
    expect(backend.sharesTasks).toBe(sharesTasks);
  });

  test('tells tasks apart whatever their names hold', async (context) => {
    const queue = await (await newWorld(context)()).queue('run:1/é');
    const tasks = [task('a/b', 'c'), task('b', 'c/a'), task('0:x:y', '0'), task('lock', '日本')];
    const { hasSeen } = await record(queue, never);
    await queue.add(tasks);
    await hasSeen(...tasks);
  });

  test('ignores a task that is waiting or active, and runs an ended one again', async (context) => {
    const queue = await (await newWorld(context)()).queue('run-1');
    const work = gate();
    await queue.add([task('a'), task('a')]);
    await queue.add([task('a')]);
    const first = await record(queue, () => work.opened);
    await first.hasSeen(task('a'));
    await queue.add([task('a'), task('b')]);
    await first.hasSeen(task('a'), task('b'));
    work.open();
    await first.consumer.close();

    const second = await record(queue);
    await queue.add([task('a')]);
    await second.hasSeen(task('a'));
  });

  test('delivers a task again until its handler succeeds', async (context) => {
    const queue = await (await newWorld(context)()).queue('run-1');
    let attempts = 0;
    const { hasSeen } = await record(queue, () => {
      attempts++;
      if (attempts === 1) throw new Error('thrown');
      return attempts === 2 ? Promise.reject(new Error('rejected')) : Promise.resolve();
    });
    await queue.add([task('a')]);
    await hasSeen(task('a'), task('a'), task('a'));
    await sleep(1.5 * RETRY_DELAY_MS);
    expect(attempts).toBe(3);
  });

  test("never gives one run another's tasks", async (context) => {
    const backend = await newWorld(context)();
    const { hasSeen } = await record(await backend.queue('run-1'));
    await (await backend.queue('run-10')).add([task('theirs')]);
    await (await backend.queue('run-1')).add([task('ours')]);
    await hasSeen(task('ours'));
  });

  test('lets a closing consumer end its tasks, and leaves new ones to others', async (context) => {
    const queue = await (await newWorld(context)()).queue('run-1');
    const work = gate();
    const leaving = await record(queue, () => work.opened);
    await queue.add([task('a')]);
    await leaving.hasSeen(task('a'));

    const closing = leaving.consumer.close();
    await sleep(100);
    await queue.add([task('b')]);
    expect(await Promise.race([closing, sleep(200, 'waiting')])).toBe('waiting');
    work.open();
    await closing;

    await (await record(queue)).hasSeen(task('b'));
    expect(leaving.seen).toEqual([task('a')]);
  });

  test('forgets waiting, active and failed tasks when removed', async (context) => {
    const queue = await (await newWorld(context)()).queue('run-1');
    const work = gate();
    const before = await record(queue, async ({ machine }) => {
      if (machine === 'active') await work.opened;
      throw new Error('failed');
    });
    await queue.add([task('active'), task('failed')]);
    await eventually(() => expect(before.seen.length).toBeGreaterThanOrEqual(2));
    const closing = before.consumer.close();
    await queue.add([task('waiting')]);

    await queue.remove();
    work.open();
    await closing;
    const after = await record(queue);
    await sleep(1.5 * RETRY_DELAY_MS);
    await queue.add([task('new')]);
    await after.hasSeen(task('new'));
  });

  test('closes without waiting for a task that never ends', async (context) => {
    const backend = await newWorld(context)();
    const queue = await backend.queue('run-1');
    const { hasSeen } = await record(queue, never);
    await queue.add([task('a')]);
    await hasSeen(task('a'));
    await expect(queue.close()).resolves.toBeUndefined();
    await expect(backend.close()).resolves.toBeUndefined();
  });

  test.runIf(sharesTasks)('gives each task to one of several processes', async (context) => {
    const open = newWorld(context);
    const openQueue = async () => (await open()).queue('run-1');
    const workers = [await record(await openQueue()), await record(await openQueue())];
    await (await openQueue()).add(range(600).map((index) => task(`web-${index}`)));

    const machines = () => workers.flatMap(({ seen }) => seen.map(({ machine }) => machine));
    await eventually(() => expect(new Set(machines()).size).toBe(600));
    await Promise.all(workers.map(({ consumer }) => consumer.close()));
    expect(machines()).toHaveLength(600);
  });
}
