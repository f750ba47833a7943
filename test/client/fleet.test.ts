import { expect, it, vi } from 'vitest';
import { Client } from '../../src/client/index.ts';
import { openSite } from '../support/cli.ts';
import { startDaemon, startWorker } from '../support/daemon.ts';
import { withShortLeases } from '../support/short-leases.ts';

const NO_WORKER = { args: ['--no-worker'] };
const PATIENTLY = { timeout: 60_000, interval: 10 };

const namesOf = (count) => Array.from({ length: count }, (_, n) => `vm-${n + 10}`);
const mapOf = (names) => `node: [${names.join(', ')}]`;
const clientOf = ({ url, token }) => new Client({ url, token });
const restart = (site, { url }, args = []) =>
  startDaemon(site, { args: [...args, '--port', new URL(url).port] });

async function kill({ child, finished }) {
  child.kill('SIGKILL');
  await finished;
}

/** `events` fills as they come, and `done` resolves at the run's last one. */
function watch(client, run) {
  const events = [];
  const done = (async () => {
    for await (const event of client.events({ run })) {
      events.push(event);
      if (event.tag === `cloudctl/run/${run}/finished`) return;
    }
  })();
  return { events, done };
}

const createdIn = (events) =>
  events.filter(({ tag }) => tag.endsWith('/created')).map(({ data }) => data.name);

it('has two workers run a map posted to one daemon and watched on another', async () => {
  const site = withShortLeases(await openSite({ backend: 'redis' }));
  const [posted, watched] = await Promise.all([
    startDaemon(site, NO_WORKER),
    startDaemon(site, NO_WORKER),
  ]);
  const names = namesOf(30);
  const { id } = await clientOf(posted).startRun({ map: mapOf(names) });
  const watcher = watch(clientOf(watched), id);
  await vi.waitFor(() => expect(watcher.events).not.toEqual([]), PATIENTLY);
  expect(site.instances()).toEqual([]);

  await Promise.all([startWorker(site), startWorker(site)]);
  const run = await clientOf(watched).waitForRun(id);
  await watcher.done;

  expect(run).toMatchObject({ status: 'succeeded', counts: { created: 30 } });
  expect(site.instances()).toEqual(names);
  expect(createdIn(watcher.events).sort()).toEqual(names);
  expect(watcher.events).toEqual(await site.events());
});

it('finishes a run, and shows each event once, when a worker and the daemons are killed', async () => {
  const site = withShortLeases(
    await openSite({
      backend: 'redis',
      files: { cloud: 'pool_size: 8' },
      cloud: { timings: { instanceMs: 1500 } },
    }),
  );
  const [posted, watched, doomed] = await Promise.all([
    startDaemon(site, NO_WORKER),
    startDaemon(site, NO_WORKER),
    startWorker(site),
  ]);
  const names = namesOf(24);
  const { id } = await clientOf(posted).startRun({ map: mapOf(names) });
  const subscriber = clientOf(watched);
  const watcher = watch(subscriber, id);
  const finishing = subscriber.waitForRun(id);

  // The only worker so far holds every task in flight, and the cloud is at work on them.
  await vi.waitFor(() => expect(site.instances().length).toBeGreaterThan(8), PATIENTLY);
  await vi.waitFor(() => expect(createdIn(watcher.events)).not.toEqual([]), PATIENTLY);
  await Promise.all([doomed, posted, watched].map(kill));
  expect(createdIn(watcher.events).length).toBeLessThan(names.length);

  // The subscriber's daemon comes back only after events that it never saw.
  const before = site.instances().length;
  await startWorker(site);
  await vi.waitFor(() => expect(site.instances().length).toBeGreaterThan(before), PATIENTLY);
  await restart(site, watched, NO_WORKER.args);
  const [run] = await Promise.all([finishing, watcher.done]);

  expect(run).toMatchObject({ status: 'succeeded', counts: { created: 24 } });
  expect(site.instances()).toEqual(names);
  expect(createdIn(watcher.events).sort()).toEqual(names);
  expect(watcher.events).toEqual(await site.events());
});

it('gives one run for one key, cancels it, and tells what retention has dropped', async () => {
  const site = withShortLeases(
    await openSite({
      files: { cloud: 'history_events: 2' },
      cloud: { timings: { instanceMs: 1000 } },
    }),
  );
  const client = clientOf(await startDaemon(site));
  const request = { profile: 'node', names: namesOf(20), parallel: false };
  const { id } = await client.startRun(request, { idempotencyKey: 'job-7' });
  const firstEvents = client.events({ run: id });
  const { value: first } = await firstEvents.next();
  await firstEvents.return();
  expect(await client.startRun(request, { idempotencyKey: 'job-7' })).toMatchObject({ id });

  await client.cancelRun(id);
  expect(await client.waitForRun(id)).toMatchObject({ status: 'cancelled' });

  const later = clientOf(await startDaemon(site));
  await expect(later.events({ from: first.id }).next()).rejects.toMatchObject({ code: 'gap' });
  await expect(client.startRun({ map: 'nod: [a]' })).rejects.toMatchObject({
    problem: { status: 422, diagnostics: [{ summary: 'Unknown profile' }] },
  });
});
