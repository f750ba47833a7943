import {
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { restoreBackup } from '../../src/app/backup/restore.ts';
import { takeBackup } from '../../src/app/backup/take.ts';
import { withTransfer } from '../../src/store/open/transfer.ts';
import { decodeRecord } from '../../src/store/format.ts';
import { unfinishedWork } from '../../src/engine/observe/retry.ts';
import { loadRun } from '../../src/store/records/runs.ts';
import {
  event,
  localChoice,
  openForTest,
  ownRedis,
  put,
  range,
  redisChoice,
  redisClient,
  tagsOf,
} from '../store/helpers.ts';
import { startRedis } from '../support/redis.ts';

let redis;
beforeAll(async () => void (redis = await startRedis()));
afterAll(() => redis.stop());

const choiceOf = (kind, context) =>
  kind === 'redis' ? redisChoice(redis.url) : localChoice(context);
const isEmpty = (choice) => withTransfer(choice, (transfer) => transfer.isEmpty());

const orderFor = (id, index = 0) => ({ id, index, target: { account: 'a', name: id } });

/** Gives a store with one record, and the calls that back it up to `file` and restore from there. */
async function withStore(context, kind = 'local') {
  const folder = mkdtempSync(join(tmpdir(), 'cloudctl-test-'));
  context.onTestFinished(() => rmSync(folder, { recursive: true }));
  const [file, sealKeyFile] = [join(folder, 'backup'), join(folder, 'seal.key')];
  const source = choiceOf(kind, context);
  const backend = await openForTest(context, source);
  await backend.store.commit(put('tokens', 'abc', { name: 'ci' }));
  const request = { file, sealKeyFile, isEmulated: false, caller: 'ann', reconciledMaps: [] };
  return {
    ...backend,
    ...request,
    folder,
    source,
    backUp: (more = {}) => takeBackup({ ...request, store: source, ...more }),
    restore: (store, more = {}) => restoreBackup({ ...request, store, ...more }),
  };
}

test.for([
  ['local', 'redis'],
  ['redis', 'local'],
])('a %s store goes to %s with all but its running work', async ([from, to], context) => {
  const { store, events, backUp, restore, file } = await withStore(context, from);
  const odd = { at: 2 ** 45, bytes: Buffer.of(0, 255), text: 'ü' };
  const order = (id, index) => put('run/r1/orders', id, orderFor(id, index)).writes[0];
  await store.commit({ events: range(1500).map((index) => event(`e${index}`)) });
  await store.commit({
    writes: [
      { table: 'never/heard *of', key: 'ü/1', value: odd },
      { table: 'identity', key: 'store', value: 'old' },
      { table: 'workers', key: 'w', value: true },
      { table: 'forwarding', key: 'salt', value: await events.end() },
      { table: 'webhooks', key: 'behind', value: await events.beforeNewest(2) },
      { table: 'webhooks', key: 'level', value: await events.end() },
      { table: 'runs', key: 'r1', value: { id: 'r1', createdAt: 1, hasPlaybooks: true } },
      { table: 'active', key: 'r1', value: true },
      ...['done', 'working', 'untouched'].map(order),
      { table: 'run/r1/progress', key: 'done', value: { status: 'created' } },
      { table: 'run/r1/progress', key: 'working', value: { status: 'working', revision: 1 } },
      { table: 'run/r1/playbook-progress', key: '0', value: { status: 'waiting' } },
    ],
  });
  await backUp();
  expect(statSync(file).mode & 0o777).toBe(0o600);

  const target = choiceOf(to, context);
  // Commands that only look have made this store, and have it open.
  await openForTest(context, target);
  expect((await restore(target)).cancelledRuns).toEqual(['r1']);

  const copy = await openForTest(context, target);
  expect(await copy.store.entries('never/heard *of')).toEqual([['ü/1', odd]]);
  expect(await copy.store.get('tokens', 'abc')).toEqual({ name: 'ci' });
  expect(await copy.store.get('identity', 'store')).toMatch(/^[\da-f-]{36}$/);
  for (const table of ['active', 'workers', 'forwarding']) {
    expect(await copy.store.keys(table)).toEqual([]);
  }
  expect(await loadRun(copy.store, 'r1')).toMatchObject({
    status: 'cancelled',
    counts: { created: 1, cancelled: 2 },
    machines: [
      { status: 'created' },
      { reason: expect.stringContaining('restored') },
      { status: 'cancelled' },
    ],
    playbooks: [{ status: 'cancelled' }],
  });
  const [day] = await copy.store.keys('audit');
  expect(await copy.store.entries(`audit/${day}`)).toMatchObject([
    [expect.any(String), { operation: 'restore', caller: 'ann' }],
  ]);

  const finished = expect.stringContaining('finished');
  const after = async (hook) => copy.events.read(await copy.store.get('webhooks', hook), 9);
  expect((await copy.events.read(undefined, 9999)).events).toHaveLength(1501);
  expect(tagsOf(await after('behind'))).toEqual(['e1498', 'e1499', finished]);
  expect(await after('level')).toMatchObject({ gap: false, events: [{ tag: finished }] });
});

test('a restore leaves nothing that would undo what happened after the backup', async (context) => {
  const { store, backUp, restore } = await withStore(context);
  const unused = { kind: 'address', name: 'ip', madeBy: 'write' };
  const record = {
    intent: { id: 'open' },
    restart: { machine: 'z/1' },
    leftovers: [unused, { kind: 'disk', name: 'data', id: '7' }],
  };
  await store.commit({
    writes: [
      { table: 'runs', key: 'r1', value: { id: 'r1', createdAt: 1 } },
      { table: 'active', key: 'r1', value: true },
      { table: 'run/r1/orders', key: 'db', value: orderFor('db') },
      { table: 'machines', key: 'a/db', value: record },
      { table: 'machines', key: 'a/other', value: record },
      { table: 'reconciled', key: 'old', value: { repairs: {} } },
      { table: 'declared', key: 'shop/web', value: { mapId: 'shop_web', isTornDown: true } },
      { table: 'reconcile-switches', key: 'idle', value: { isPaused: true } },
    ],
  });
  await backUp();
  const target = localChoice(context);
  const { pausedMaps } = await restore(target, { reconciledMaps: ['new', 'idle'] });
  const copy = (await openForTest(context, target)).store;

  expect(pausedMaps).toEqual(['new', 'old', 'shop/web']);
  expect(await copy.getMany('reconcile-switches', [...pausedMaps, 'idle'])).toMatchObject(
    range(4).map(() => ({ isPaused: true })),
  );
  expect(await copy.getMany('machines', ['a/db', 'a/other'])).toEqual([
    { intent: record.intent, leftovers: [unused] },
    record,
  ]);

  const run = await loadRun(copy, 'r1');
  await expect(unfinishedWork(copy, run)).rejects.toThrow('restored from a backup');
  await copy.commit(put('run/r2/orders', 'db', orderFor('db')));
  await expect(unfinishedWork(copy, { ...run, id: 'r2' })).resolves.toBeDefined();
});

describe.for(['local', 'redis'])('on a %s store', (kind) => {
  test('a snapshot shows one moment, though others commit between its pages', async (context) => {
    const { store, source } = await withStore(context, kind);
    const accounts = range(2500).map((key) => ({ table: `t${key % 2}`, key: `${key}`, value: 0 }));
    const commit = (round) =>
      store.commit({
        drops: [`round/${round - 1}`],
        writes: [
          ...accounts.map((write) => ({ ...write, value: round })),
          { table: `round/${round}`, key: 'new', value: round },
          { table: 'queue', key: `${round - 1}`, value: undefined },
          { table: 'queue', key: `${round}`, value: round },
        ],
        events: [event(`${round}`)],
      });
    await commit(0);

    const tables = new Map();
    let lastTag;
    await withTransfer(source, async (transfer) => {
      let round = 0;
      for await (const { records = [], drop, events } of transfer.snapshot()) {
        tables.delete(drop);
        for (const [table, key, bytes] of records) {
          if (!tables.has(table)) tables.set(table, new Map());
          if (bytes) tables.get(table).set(key, decodeRecord(bytes));
          else tables.get(table).delete(key);
        }
        lastTag = events?.at(-1)[1] ?? lastTag;
        if (round < 10) await commit(++round);
      }
    });

    tables.delete('tokens');
    const values = [...tables.values()].flatMap((table) => [...table.values()]);
    expect(values).toHaveLength(accounts.length + 2);
    expect(new Set(values)).toEqual(new Set([Number(lastTag)]));
  });

  test('a restore overwrites nothing, even what is written while it works', async (context) => {
    const { backUp, restore, source, store } = await withStore(context, kind);
    await backUp();
    await expect(restore(source)).rejects.toThrow('not empty');

    const target = choiceOf(kind, context);
    await withTransfer(target, async (transfer) => {
      const staging = await transfer.stage();
      await staging.backend.store.commit(put('t', 'k', 'staged'));
      const rival = await openForTest(context, target);
      await rival.store.commit(put('other', 'k', 'theirs'));
      await expect(staging.publish()).rejects.toThrow('not empty');
      await staging.close();
      expect(await rival.store.keys('t')).toEqual([]);
    });
    expect(await store.keys('audit')).toEqual([]);
  });

  test('a restore that never ends shows nothing, and the next clears it away', async (context) => {
    const { backUp, restore } = await withStore(context);
    await backUp();
    const target = choiceOf(kind, context);
    await withTransfer(target, async (transfer) => {
      const stalled = await transfer.stage();
      await stalled.backend.store.commit(put('half', 'k', 1));
      expect(await isEmpty(target)).toBe(true);

      await restore(target);
      const names = await (target.directory
        ? readdirSync(target.directory)
        : redisClient(context, redis.url).keys(`${target.prefix}:*`));
      expect(names.filter((name) => name.includes('restoring'))).toEqual([]);
      await expect(stalled.publish()).rejects.toThrow(/Another restore|not empty/);
      await stalled.close();
    });
    const { store } = await openForTest(context, target);
    expect([await store.keys('half'), await store.keys('tokens')]).toEqual([[], ['abc']]);
  });
});

test('a Redis that restarts under a snapshot fails it', async (context) => {
  const { server, choice } = await ownRedis(context, ['--appendfsync', 'always']);
  await (await openForTest(context, choice)).store.commit(put('t', 'k', 1));
  await withTransfer(choice, async (transfer) => {
    const pages = transfer.snapshot();
    await pages.next();
    await server.restart();
    await expect(pages.next()).rejects.toThrow('may not be whole');
  });
});

test('a file that is cut or altered anywhere is refused, and no store is made', async (context) => {
  const { backUp, restore, file, store } = await withStore(context);
  await store.commit({ events: [event('e')] });
  await backUp();
  const whole = readFileSync(file);
  const flipped = (at) => whole.map((byte, index) => (index === at ? byte ^ 0x40 : byte));
  const target = localChoice(context);

  const variants = range(whole.length).flatMap((at) => [whole.subarray(0, at), flipped(at)]);
  for (const bytes of [...variants, Buffer.concat([whole, whole])]) {
    writeFileSync(file, bytes);
    await expect(restore(target)).rejects.toThrow(/is cut off|is not a backup/);
  }
  writeFileSync(file, 'cloudctl-backup 2\n');
  await expect(restore(target)).rejects.toThrow('upgrade cloudctl');
  expect(existsSync(target.directory)).toBe(false);
});

test('a backup is replaced only by a whole one of its store, or of a restored copy', async (context) => {
  const { backUp, restore, file, folder } = await withStore(context);
  await backUp();
  const good = readFileSync(file);

  await expect(backUp({ signal: AbortSignal.abort() })).rejects.toThrow('aborted');
  await expect(backUp({ store: localChoice(context) })).rejects.toThrow('is empty');
  const stranger = await withStore(context);
  await expect(stranger.backUp({ file })).rejects.toThrow('of another store');
  expect(readFileSync(file)).toEqual(good);
  expect(readdirSync(folder)).toEqual(['backup']);

  const copy = localChoice(context);
  await restore(copy);
  await backUp({ store: copy });
  expect(readFileSync(file)).not.toEqual(good);

  writeFileSync(file, 'web: [web1]');
  await expect(backUp()).rejects.toThrow('is not a backup');
});

test('the seal key stays out of the file, and a restore asks for it', async (context) => {
  const { backUp, restore, file, sealKeyFile } = await withStore(context);
  const key = 'ab'.repeat(32);
  writeFileSync(sealKeyFile, `${key}\n`);
  await backUp();
  for (const form of ['utf8', 'hex']) {
    expect(readFileSync(file).includes(Buffer.from(key, form))).toBe(false);
  }
  await restore(localChoice(context));

  const target = localChoice(context);
  await expect(restore(target, { isEmulated: true })).rejects.toThrow('Remove --emulate');
  writeFileSync(sealKeyFile, 'cd'.repeat(32));
  await expect(restore(target)).rejects.toThrow('is another key');
  rmSync(sealKeyFile);
  await expect(restore(target)).rejects.toThrow('is missing');
  await restore(target, { withoutSealKey: true });
  expect(await isEmpty(target)).toBe(false);
});
