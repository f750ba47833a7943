import { mkdirSync } from 'node:fs';
import { expect, it } from 'vitest';
import { BACKENDS, openSite } from '../support/cli.ts';
import { storedBytes } from '../support/stored.ts';
import {
  CREATE,
  describeConcurrently,
  exits,
  expectAnnouncedOnce,
  expectExactly,
  openFleet,
  startWorker,
  untilRequested,
} from './fleet.ts';

async function restartRedisMidRun(hasWorker, args) {
  const site = await openFleet(12, {
    backend: 'redis',
    cloud: { timings: { instanceMs: 1500 } },
    files: { cloud: 'pool_size: 6' },
  });
  if (hasWorker) await startWorker(site);
  const { finished } = site.spawn(CREATE, { fresh: false });
  await untilRequested(site, 3);
  await site.redis.restart(args);
  return { site, finished };
}

describeConcurrently('the store', () => {
  const crews = [
    ['alone', false],
    ['with a worker', true],
  ];

  it.each(crews)('carries a run %s through a crash of Redis', async (_title, hasWorker) => {
    const { site, finished } = await restartRedisMidRun(hasWorker, []);
    await exits(0, finished);
    expectExactly(site, site.names);
    await expectAnnouncedOnce(site, site.names);
  });

  it.each(crews)('ends a run %s clearly when Redis comes back empty', async (_title, hasWorker) => {
    const { site, finished } = await restartRedisMidRun(hasWorker, ['--appendonly', 'no']);
    expect((await exits(1, finished)).stderr).toContain('Redis restarted without persistence');
    await exits(0, site.run(CREATE));
    expectExactly(site, site.names);
  });

  it('warns of a Redis that evicts keys or keeps nothing on disk', async () => {
    const site = await openFleet(1, { backend: 'redis' });
    expect((await exits(0, site.run(CREATE))).stderr).not.toContain('warning');
    await site.redis.restart(['--appendonly', 'no', '--maxmemory-policy', 'allkeys-lru']);
    const { stderr } = await exits(0, site.run(CREATE));
    expect(stderr).toMatch(/^warning: .*evicts keys.*allkeys-lru/m);
    expect(stderr).toMatch(/^warning: .*appendonly yes/m);
  });

  it('changes nothing when its directory cannot be written', async () => {
    const site = await openFleet(1);
    mkdirSync(site.stateDir, { mode: 0o500 });
    // Root would write there all the same.
    const shell =
      process.getuid() === 0 ? 'exec setpriv --bounding-set -dac_override "$@"' : undefined;
    const { stderr } = await exits(1, site.run(CREATE, { shell }));
    expect(stderr).toMatch(/^error: Cannot open the store .*permission denied.*--state-dir.*\n$/);
    expect(site.cloud.calls().total).toBe(0);
  });

  it('ends a run clearly when the disk fills, and the same command finishes it', async () => {
    const site = await openFleet(50, { files: { cloud: 'pool_size: 5' } });
    const { stderr } = await exits(1, site.run(CREATE, { shell: 'ulimit -f 600; exec "$@"' }));
    expect(stderr).toMatch(/error: Cannot write to the store .*free space/);
    expect(stderr).toContain('run the same command again');
    expect(site.instances()).not.toEqual([]);

    await exits(0, site.run(CREATE));
    expectExactly(site, site.names);
  });

  it.each(BACKENDS)('holds no secret on %s, and no command shows one', async (backend) => {
    const secrets = ['from-sdb-horse', 'from-profile-battery', 'from-map-staple'];
    const [fromSdb, fromProfile, fromMap] = secrets;
    const files = {
      cloud: 'env: {driver: env}',
      'cloud.profiles.d/vault.conf': `
vault:
  extends: node
  metadata: {motto: "sdb://env/MOTTO", db-password: ${fromProfile}}
`,
      'map.yml': `vault:\n  - good: &own {metadata: {api-token: ${fromMap}}}\n  - bad: *own`,
    };
    const message = `No: ${secrets.join(' ')}`;
    const faults = [{ method: 'instances.insert', name: 'bad', status: 400, message }];
    const site = await openSite({ backend, files, cloud: { faults } });
    const env = { MOTTO: fromSdb };
    if (site.redis) await startWorker(site, { env });

    const results = [await exits(1, site.run(CREATE, { env }))];
    for (const args of ['events', 'why bad', 'why good --out json']) {
      results.push(await exits(0, site.run(args)));
    }
    const shown = results.map(({ stdout, stderr }) => stdout + stderr).join('');
    const stored = await storedBytes(site);

    expect(stored).toContain('No: [redacted]');
    for (const secret of secrets) {
      expect(JSON.stringify(site.cloud.snapshot().instances)).toContain(secret);
      expect(shown).not.toContain(secret);
      expect(stored).not.toContain(secret);
    }
    const keyOrToken = /PRIVATE KEY|emulator\.\d+/;
    expect(keyOrToken.exec(shown + stored)?.[0]).toBeUndefined();
  });
});
