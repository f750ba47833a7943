/** A destroy whose terminal closes, or whose command is killed. */
import { expect, it } from 'vitest';
import { BACKENDS } from '../support/cli.ts';
import {
  callsOf,
  CREATE,
  describeConcurrently,
  exits,
  kill,
  openFleet,
  readJson,
  startWorker,
  until,
} from './fleet.ts';

const TOKEN = 'a-token-for-this-test-0123456789';

async function startDaemon(site) {
  const daemon = site.spawn('serve --port 0', { env: { CLOUDCTL_TOKEN: TOKEN } });
  const [, url] = await daemon.waitFor('stdout', /listening on (\S+)/);
  return { CLOUDCTL_SERVER: url, CLOUDCTL_TOKEN: TOKEN };
}

/** Resolves once the first of three machines is being deleted. */
async function beginDestroy(site, env) {
  await exits(0, site.run(CREATE));
  site.cloud.configure({ timings: { deleteMs: 10_000 } });
  const command = site.spawn('-d -m map.yml -y', { env });
  await until(() => expect(callsOf(site, 'instances.delete')).toHaveLength(1));
  return command;
}

async function expectTwoSpared(site) {
  const [run] = await readJson(site, 'runs');
  expect(run).toMatchObject({ status: 'cancelled', counts: { destroyed: 1, cancelled: 2 } });
  expect(site.cloud.snapshot().instances).toHaveLength(2);
}

describeConcurrently('a destroy', () => {
  it.each(['here', 'on a daemon'])('that runs %s is cancelled by a hang-up', async (where) => {
    const site = await openFleet(3);
    const env = where === 'here' ? {} : await startDaemon(site);
    const { child, finished, waitFor } = await beginDestroy(site, env);

    child.stdout.destroy();
    child.kill('SIGHUP');
    await waitFor('stderr', /Interrupted/);
    child.stderr.destroy();
    child.kill('SIGHUP');
    await exits(130, finished);
    await expectTwoSpared(site);
  });

  it.each(BACKENDS)('whose command is killed goes no further on %s', async (backend) => {
    const site = await openFleet(3, { backend });
    if (site.redis) await startWorker(site);
    await kill(await beginDestroy(site));
    if (!site.redis) await startDaemon(site);

    await until(() => expect(site.instances()).toHaveLength(2));
    await until(() => expectTwoSpared(site), 2000);
  });
});
