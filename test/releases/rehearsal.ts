/** A rehearsal whose store and clouds can be saved as text, and brought back on either backend. */
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { open } from 'lmdb';
import { expect } from 'vitest';
import { openBackend } from '../../src/store/open/backend.ts';
import { decode, encode } from '../../src/events/codec.ts';
import { spawnCli } from '../support/cli.ts';
import { onTestFinished } from '../support/concurrent.ts';
import { startRedis } from '../support/redis.ts';
import { scratchDirectory, writeFiles } from '../support/scratch.ts';

const SEAL_KEY = '0'.repeat(64);

export async function openRehearsal(files, backend = 'local') {
  const directory = scratchDirectory(files);
  const stateDir = scratchDirectory();
  const records = join(stateDir, 'emulate');
  writeFiles(records, { 'seal.key': SEAL_KEY });
  const redis = backend === 'redis' ? await startRedis() : undefined;
  if (redis) onTestFinished(() => redis.stop());

  const env = { CLOUDCTL_STATE_DIR: stateDir, CLOUDCTL_REDIS_URL: redis?.url };
  const spawn = (args, options = {}) =>
    spawnCli([...(Array.isArray(args) ? args : args.split(' ')), '--emulate'], {
      cwd: directory,
      env: { ...env, ...options.env },
    });

  async function succeed(args) {
    const result = await spawn(args).finished;
    expect(result.code, `${args}\n${result.stderr}`).toBe(0);
    return result;
  }

  function openCloud() {
    mkdirSync(join(records, 'cloud'), { recursive: true });
    return open({
      path: join(records, 'cloud/cloud.mdb'),
      encoding: 'json',
      overlappingSync: false,
    });
  }

  /** Leaves out the leases, which die with their holders. */
  async function save() {
    const store = open({ path: join(records, 'store/store.mdb'), overlappingSync: false });
    const entriesOf = (name, options) => [
      ...store.openDB(name, { encoding: 'binary', ...options }).getRange(),
    ];
    const cloud = openCloud();
    const saved = {
      records: entriesOf('records', { keyEncoding: 'binary' }).map(({ key, value }) => {
        const tableEnd = 2 + key.readUInt16BE();
        return {
          table: key.toString('utf8', 2, tableEnd),
          key: key.toString('utf8', tableEnd),
          value: decode(value),
        };
      }),
      events: entriesOf('events').map(({ value }) => {
        const [tag, body] = decode(value);
        return { tag, data: decode(body) };
      }),
      cloud: [...cloud.getRange()],
    };
    await Promise.all([store.close(), cloud.close()]);
    return saved;
  }

  async function restore(saved) {
    const opened = await openBackend(
      redis
        ? { kind: 'redis', url: redis.url, prefix: 'cloudctl-emulate' }
        : { kind: 'local', directory: join(records, 'store') },
    );
    const events = saved.events.map(({ tag, data }) => ({ tag, body: encode(data) }));
    await opened.store.commit({ writes: saved.records, events });
    await opened.close();

    const cloud = openCloud();
    for (const { key, value } of saved.cloud) cloud.putSync(key, value);
    await cloud.close();
  }

  /** Fills a new Redis from a backup of the store, and uses that from now on. The clouds and the seal key stay. */
  async function moveToRedis() {
    const file = join(stateDir, 'backup');
    await succeed(['backup', file]);
    const server = await startRedis();
    onTestFinished(() => server.stop());
    env.CLOUDCTL_REDIS_URL = server.url;
    await succeed(['restore', file]);
  }

  return { spawn, succeed, save, restore, moveToRedis };
}
