import { rmSync } from 'node:fs';
import { expect, it } from 'vitest';
import { BACKENDS } from '../support/cli.ts';
import { onTestFinished } from '../support/concurrent.ts';
import {
  callsOf,
  CREATE,
  CREATE_SERIALLY,
  describeConcurrently,
  exits,
  expectAnnouncedOnce,
  expectExactly,
  kill,
  mapOf,
  openFleet,
  readJson,
  startWorker,
  untilRequested,
} from './fleet.ts';

const slow = (instanceMs) => ({ timings: { instanceMs } });
const HOUR_MS = 3_600_000;

describeConcurrently('commands that die or meet', () => {
  it.each(BACKENDS)(
    'converge from the cloud alone once the store is lost on %s',
    async (backend) => {
      const site = await openFleet(6, {
        backend,
        cloud: slow(6000),
        files: { cloud: 'pool_size: 3' },
      });
      const first = site.spawn(CREATE);
      await untilRequested(site, 3);
      await kill(first);
      if (site.redis) await site.redis.restart(['--appendonly', 'no']);
      else rmSync(site.stateDir, { recursive: true });
      site.cloud.configure(slow(50));

      await exits(0, site.run(CREATE));
      expectExactly(site, site.names);
      expect(await readJson(site, 'runs')).toHaveLength(1);
    },
  );

  it.each(BACKENDS)('leave nothing when a killed create is destroyed on %s', async (backend) => {
    const site = await openFleet(4, { backend, cloud: slow(2000) });
    site.cloud.configure({
      faults: [{ method: 'instances.insert', hang: true, takesEffect: true }],
    });
    const create = site.spawn(CREATE_SERIALLY);
    await untilRequested(site, 1);
    await kill(create);
    await exits(0, site.run('-d -m map.yml -P -y --release-addresses'));

    if (site.redis) {
      const worker = await startWorker(site);
      const [, outcome] = await worker.waitFor('stderr', /ended as ([^"]*)"/);
      expect(outcome).toBe('cancelled: 4 cancelled.');
    }
    expect(site.cloud.snapshot()).toMatchObject({ instances: [], addresses: [], disks: [] });
    expect(site.cloud.history().instances).toHaveLength(1);
  });

  it.each(BACKENDS)('make each machine once when one map runs twice on %s', async (backend) => {
    const site = await openFleet(20, { backend, cloud: slow(1000) });
    // Both have planned all twenty before either starts.
    const commands = [1, 2].map(() => site.spawn('-m map.yml -P', { input: null }));
    await Promise.all(commands.map(({ waitFor }) => waitFor('stdout', /Proceed\?/)));
    for (const { child } of commands) child.stdin.end('y\n');

    await Promise.all(commands.map(({ finished }) => exits(0, finished)));
    expectExactly(site, site.names);
    expect(callsOf(site, 'instances.insert')).toHaveLength(20);
    await expectAnnouncedOnce(site, site.names);
  });

  it.each(BACKENDS)('do not wait for an unrelated map on %s', async (backend) => {
    const files = { 'other.yml': mapOf(['other']) };
    const site = await openFleet(2, { backend, files, cloud: slow(HOUR_MS) });
    site.spawn(CREATE);
    await untilRequested(site, 2);
    site.cloud.configure(slow(50));

    await exits(0, site.run('-m other.yml -P -y'));
    expect(await readJson(site, 'runs')).toMatchObject([
      { subject: 'map other.yml', status: 'succeeded' },
      { subject: 'map map.yml', status: 'running' },
    ]);
  });

  it('pass their machines on while stopped by Ctrl-Z, and go on afterwards', async () => {
    const site = await openFleet(20, { cloud: slow(1500), files: { cloud: 'pool_size: 10' } });
    // The kernel ignores Ctrl-Z for a process that is no job of a shell.
    const shell =
      'set -m; "$@" & echo "pid $!" >&2; wait $!; echo "status $?" >&2; read -r; wait -f $!';
    const stopped = site.spawn(CREATE, { shell, input: null });
    const pid = Number((await stopped.waitFor('stderr', /pid (\d+)/))[1]);
    onTestFinished(() => {
      if (stopped.child.exitCode === null) process.kill(pid, 'SIGKILL');
    });
    await untilRequested(site, 1);
    process.kill(pid, 'SIGTSTP');
    await stopped.waitFor('stderr', /status 148/);

    await exits(0, site.run(CREATE));
    process.kill(pid, 'SIGCONT');
    stopped.child.stdin.end('\n');
    await exits(0, stopped.finished);
    expectExactly(site, site.names);
  });
});
