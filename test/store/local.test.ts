import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { open } from 'lmdb';
import { expect, test } from 'vitest';
import { checkNotCutShort } from '../../src/store/local/files.ts';
import { openBackend } from '../../src/store/open/backend.ts';
import { FORGET_HOLDER_MS } from '../../src/store/writer.ts';
import { decode } from '../../src/events/codec.ts';
import { event, localChoice, openForTest, put, range, startPeer } from './helpers.ts';

const storeFile = ({ directory }) => join(directory, 'store.mdb');
const refusal = (reason) => ({
  name: 'BackendError',
  message: expect.stringMatching(new RegExp(`${reason}.*--state-dir`)),
});

/** Looks at a store as docs/internals/stored-format.md describes it, without the backend's code. */
async function withFile(choice, use) {
  const root = open({ path: storeFile(choice), overlappingSync: false });
  const result = use({
    meta: root.openDB('meta', { encoding: 'json' }),
    records: root.openDB('records', { keyEncoding: 'binary', encoding: 'binary' }),
    leases: root.openDB('leases', { keyEncoding: 'binary', encoding: 'string' }),
    holders: root.openDB('holders', { encoding: 'json' }),
    events: root.openDB('events', { encoding: 'binary' }),
  });
  await root.close();
  return result;
}

async function seeded(context, change = put('t', 'k', 1)) {
  const choice = localChoice(context);
  const backend = await openBackend(choice);
  await backend.store.commit(change);
  await backend.close();
  return choice;
}

test('only the owner can read the directory and its files', async (context) => {
  const { directory } = await seeded(context);
  const modeOf = (name) => statSync(join(directory, name)).mode & 0o777;
  expect(modeOf('.')).toBe(0o700);
  expect(readdirSync(directory).map(modeOf)).toEqual([0o600, 0o600]);
});

test('format 1 is laid out as documented', async (context) => {
  const choice = await seeded(context, {
    ...put('runs', 'k', 7),
    events: [event('tag', { a: 1 })],
  });
  await withFile(choice, ({ meta, records, events }) => {
    expect([...meta.getRange()]).toEqual([
      { key: 'created', value: expect.any(Number) },
      { key: 'format', value: 1 },
      { key: 'last-event', value: 1 },
    ]);
    expect(decode(records.get(Buffer.from('\x00\x04runsk')))).toBe(7);
    const [tag, body] = decode(events.get(1));
    expect([tag, decode(body)]).toEqual(['tag', { a: 1 }]);
  });
});

test('a store of a newer format is refused', async (context) => {
  const choice = await seeded(context);
  await withFile(choice, ({ meta }) => meta.putSync('format', 2));
  await expect(openBackend(choice)).rejects.toMatchObject(refusal('format 2.*upgrade cloudctl'));
});

test('a cursor of a deleted store gives a gap, though the new log is longer', async (context) => {
  const choice = await seeded(context, { events: [event('old')] });
  const old = await openBackend(choice);
  const cursor = await old.events.end();
  await old.close();
  rmSync(choice.directory, { recursive: true });

  const { store, events } = await openForTest(context, choice);
  await store.commit({ events: [event('a'), event('b')] });
  expect(await events.read(cursor, 9)).toMatchObject({ events: [{}, {}], gap: true });
});

test('closed and long silent holders leave no records', async (context) => {
  const choice = await seeded(context);
  await withFile(choice, ({ holders, leases }) => {
    for (const [holder, silence] of Object.entries({
      dead: FORGET_HOLDER_MS + 1,
      paused: 60_000,
    })) {
      holders.putSync(holder, Date.now() - silence);
      leases.putSync(Buffer.from(`of-${holder}`), `${holder}/0`);
    }
  });
  const backend = await openBackend(choice);
  await backend.leases.acquire('ours');
  await backend.close();

  await withFile(choice, ({ holders, leases }) => {
    expect([...holders.getKeys()]).toEqual(['paused']);
    expect(Array.from(leases.getKeys(), String)).toEqual(['of-paused']);
  });
});

test('a key beyond the limit fails alone', async (context) => {
  const { store, leases } = await openForTest(context, localChoice(context));
  const outcomes = await Promise.allSettled([
    store.commit(put('t', 'k'.repeat(1975), 1)),
    store.commit(put('t', 'k'.repeat(1976), 1)),
    leases.acquire('k'.repeat(3000)),
  ]);
  const tooLong = expect.stringContaining('too long');
  expect(outcomes.map(({ reason }) => reason?.message)).toEqual([undefined, tooLong, tooLong]);
});

// The rest run in a peer, where a crash or an endless loop would fail one test and not the suite.

const opening = (context, choice) => startPeer(context, choice).ask('keys', 't');

test('a directory that cannot be made is refused', async (context) => {
  const choice = localChoice(context);
  writeFileSync(choice.directory, 'a file');
  await expect(opening(context, choice)).rejects.toMatchObject(refusal('ENOTDIR'));
  const inProc = { kind: 'local', directory: '/proc/cloudctl/state' };
  await expect(opening(context, inProc)).rejects.toMatchObject(refusal('/proc/cloudctl'));
});

test('a file that is no store is refused', async (context) => {
  const choice = localChoice(context);
  mkdirSync(choice.directory);
  writeFileSync(storeFile(choice), 'some notes\n'.repeat(5000));
  await expect(opening(context, choice)).rejects.toMatchObject(refusal('not an LMDB file'));
});

test('a store that was cut short is refused', async (context) => {
  const choice = await seeded(context, put('t', 'k', 'x'.repeat(500_000)));
  truncateSync(storeFile(choice), 250_000);
  await expect(opening(context, choice)).rejects.toMatchObject(refusal('damaged'));
});

test('a sound store that ends before its last page is accepted', async (context) => {
  const path = storeFile(await seeded(context));
  const claimsMorePages = { getStats: () => ({ lastPageNumber: 1000, pageSize: 4096 }) };
  expect(() => checkNotCutShort(claimsMorePages, path)).not.toThrow();
});

const canMount =
  spawnSync('unshare', ['-Urm', 'mount', '-t', 'tmpfs', 'none', '/tmp']).status === 0;

/** A peer that alone sees a 1 MB disk under its state directory, after `prepare` ran there. */
function peerOnSmallDisk(context, prepare) {
  const choice = localChoice(context);
  const script = `mount -t tmpfs -o size=1m none "$0" && cd "$0" && { ${prepare}; exec "$@"; }`;
  return startPeer(context, choice, {
    execPath: 'unshare',
    execArgv: ['-Urm', 'sh', '-c', script, dirname(choice.directory), process.execPath],
  });
}

test.runIf(canMount).for([
  { disk: 'full', prepare: 'cat /dev/zero > filler', reason: 'no space left' },
  { disk: 'read-only', prepare: 'mount -o remount,bind,ro "$0"', reason: 'read-only' },
])('a $disk disk is refused', async ({ prepare, reason }, context) => {
  const peer = peerOnSmallDisk(context, prepare);
  await expect(peer.ask('keys', 't')).rejects.toMatchObject(refusal(reason));
});

test.runIf(canMount)('a disk that fills up fails a commit whole', async (context) => {
  const peer = peerOnSmallDisk(context, 'true');
  await peer.ask('commit', put('t', 'before', 1));
  const writes = range(100).map((index) => ({
    table: 't',
    key: `${index}`,
    value: 'x'.repeat(2e4),
  }));

  await expect(peer.ask('commit', { writes })).rejects.toMatchObject(refusal('No space left'));
  await peer.ask('commit', put('t', 'after', 1));
  expect(await peer.ask('keys', 't')).toEqual(['after', 'before']);
  // LMDB's own complaint would break a daemon's log.
  expect(await peer.finish()).toEqual({ status: 0, output: '' });
});

test('a limit that the free space does not show fails a commit as quietly', async (context) => {
  const peer = startPeer(context, localChoice(context), {
    execPath: 'bash',
    execArgv: ['-c', 'ulimit -f 1024 && exec "$0" "$@"', process.execPath],
  });
  const commit = (key, bytes) => peer.ask('commit', put('t', key, 'x'.repeat(bytes)));
  await expect(commit('large', 2e6)).rejects.toMatchObject(refusal('too large'));
  await commit('small', 1);
  expect(await peer.ask('keys', 't')).toEqual(['small']);
  expect(await peer.finish()).toEqual({ status: 0, output: '' });
});
