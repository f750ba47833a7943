import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { expect, onTestFinished, test } from 'vitest';
import { loadConfiguration } from '../../../src/config/load.ts';
import { openSite } from '../../support/cli.ts';
import { startDaemon } from '../../support/daemon.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { eventually, openLog, tagsOf } from '../../server/streams/support.ts';
import { withShortLeases } from '../../support/short-leases.ts';

const SECRET = `whsec_${Buffer.alloc(32, 'k').toString('base64')}`;
const env = { HOOK_SECRET: SECRET };

/** Answers with the next of `answers`, and then with `status`. A bad signature fails the test. */
async function startReceiver(answers = []) {
  const receiver = { status: 204, attempts: [], taken: [], url: '' };
  async function receive(request, response) {
    const event = new Webhook(SECRET).verify(await text(request), request.headers);
    const answer = answers.shift() ?? receiver.status;
    receiver.attempts.push({ ...event, path: request.url, key: request.headers['webhook-id'] });
    if (answer === 'silence') return;
    if (answer < 300) receiver.taken.push(event);
    response.writeHead(answer, { location: '/elsewhere' }).end();
  }
  const server = createServer((request, response) => void receive(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  receiver.url = `http://127.0.0.1:${server.address().port}/hook`;
  return receiver;
}

function mainFile(hooks) {
  const entries = Object.entries(hooks).map(([name, keys]) => [
    name,
    { secret: 'sdb://env/HOOK_SECRET', ...keys },
  ]);
  return {
    cloud: JSON.stringify({ env: { driver: 'env' }, webhooks: Object.fromEntries(entries) }),
  };
}

const hasCursor = (log, name) =>
  eventually(async () => expect(await log.backend.store.get('webhooks', name)).toBeDefined());

test('events arrive signed and in order, through redirects, timeouts and a reload', async () => {
  const [first, second] = [await startReceiver([307, 'silence']), await startReceiver()];
  const cmdb = { url: first.url, tags: ['a/*', 'b'], timeout: 1 };
  const site = await openSite({ files: mainFile({ cmdb }) });
  const log = await openLog(site);
  await log.publish(['a/earlier']);
  const daemon = await startDaemon(site, { env });

  await log.publish(['a/1', 'other', 'b', 'a/2'], { text: 'ü' });
  const wanted = (await log.all()).slice(1).filter(({ tag }) => tag !== 'other');
  await eventually(() => expect(first.taken).toEqual(wanted));
  expect(first.attempts.map(({ key }) => key)).toEqual([0, 0, 0, 1, 2].map((n) => wanted[n].id));
  expect(first.attempts.every(({ path }) => path === '/hook')).toBe(true);
  expect(daemon.log().filter(({ webhook }) => webhook === 'cmdb')).toMatchObject([
    { msg: expect.stringContaining('answered 307') },
    { msg: expect.stringContaining('no answer came in 1 s') },
  ]);

  first.status = 500;
  await log.publish(['a/3']);
  await eventually(() => expect(first.attempts.at(-1).tag).toBe('a/3'));
  site.write(mainFile({ cmdb: { ...cmdb, url: second.url } }));
  await eventually(() => expect(tagsOf(second.taken)).toEqual(['a/3']));
});

test('one of two daemons delivers, and the other goes on where a killed one stopped', async () => {
  const receiver = await startReceiver();
  const site = withShortLeases(
    await openSite({
      backend: 'redis',
      files: mainFile({ all: { url: receiver.url } }),
    }),
  );
  const log = await openLog(site);
  const holder = await startDaemon(site, { env });
  await hasCursor(log, 'all');
  await startDaemon(site, { env });

  await log.publish(['1', '2']);
  await eventually(() => expect(tagsOf(receiver.taken)).toEqual(['1', '2']));
  receiver.status = 503;
  await log.publish(['3', '4']);
  await eventually(() => expect(receiver.attempts.at(-1).tag).toBe('3'));
  holder.child.kill('SIGKILL');
  await holder.finished;
  receiver.status = 204;
  await eventually(() => expect(tagsOf(receiver.taken)).toEqual(['1', '2', '3', '4']));
});

test('events wait for a daemon that has the secret', async () => {
  const receiver = await startReceiver();
  const site = await openSite({ files: mainFile({ all: { url: receiver.url } }) });
  const log = await openLog(site);
  const lacking = await startDaemon(site);
  await hasCursor(log, 'all');
  expect(lacking.log()).toContainEqual(
    expect.objectContaining({ level: 'error', msg: expect.stringContaining('HOOK_SECRET') }),
  );
  await log.publish(['1']);
  await startDaemon(site, { env });
  await eventually(() => expect(tagsOf(receiver.taken)).toEqual(['1']));
});

test('a bad webhook is an error that shows neither its URL nor its secret', () => {
  const directory = scratchDirectory(
    mainFile({
      a: { url: 'ftp://127.0.0.1/hidden', secret: 'whsec_hidden' },
      b: { url: 'http://user:hidden@127.0.0.1/', tag: 'x', timeout: 0 },
      'c d': { url: 'http://127.0.0.1/' },
    }),
  );
  const diagnostics = loadConfiguration({ directory, cwd: directory, env, dialects: [] })
    .diagnostics('main')
    .map(({ severity, detail }) => `${severity}: ${detail}`);
  expect(diagnostics).toEqual(
    ['"secret"', '"url"', '"url"', 'Did you mean "tags"', '"timeout"', '"c d"'].map((words) =>
      expect.stringMatching(`^error: .*${words}`),
    ),
  );
  expect(diagnostics.join()).not.toContain('hidden');
});
