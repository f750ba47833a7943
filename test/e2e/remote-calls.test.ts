import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Client } from '../../src/client/index.ts';
import { startEmulator } from '../../src/emulator/server.ts';
import { openSite, runCli } from '../support/cli.ts';
import { onTestFinished } from '../support/concurrent.ts';
import { makeToken, startDaemon } from '../support/daemon.ts';
import { scratchDirectory } from '../support/scratch.ts';

const PUBLIC_KEY = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 ops\n';
/** It sets the title and the clipboard, clears the screen in two ways, and writes over its own line. */
const HOSTILE =
  'a\x1b]0;title\x07\x1b]52;c;aGk=\x07\x1b[2J\x9b2J\x1bc\b\u202e\rsaid hunter2-hunter2 hunter2-of-a-map\r\n';

/** A daemon with the machines `g` on GCE and `e` on EC2, and a user who has none of its files. */
async function openRemote() {
  const emulator = await startEmulator({ options: { ec2: { consoleText: HOSTILE } } });
  onTestFinished(() => emulator.close());
  const aws = { driver: 'ec2', id: 'AKIAEMULATOR', key: 'emulator-secret-key' };
  const box = { provider: 'aws', image: 'debian-12-amd64-*', size: 't3.micro', deploy: false };
  const site = await openSite({
    cloud: { consoleText: HOSTILE },
    given: { instances: [{ name: 'g', zone: 'europe-west4-a', metadata: { motd: 'private' } }] },
    files: {
      'cloud.providers.d/aws.conf': JSON.stringify({
        aws: { ...aws, location: 'eu-west-1', api_endpoint: emulator.url },
      }),
      'cloud.profiles.d/box.conf': JSON.stringify({ box: { ...box, password: 'hunter2-hunter2' } }),
      'maps/held.yml': 'box: [e: {deploy: true, script_env: {DB_PASSWORD: hunter2-of-a-map}}]',
      'daemon.pub': PUBLIC_KEY,
    },
  });
  const daemon = await startDaemon(site);
  await daemon.request('POST', '/v1/runs?wait', { body: { profile: 'box', names: ['e'] } });
  const cwd = scratchDirectory({ 'mine.pub': PUBLIC_KEY });
  const run = (args, token = daemon.token) =>
    runCli(args, { cwd, env: { CLOUDCTL_SERVER: daemon.url, CLOUDCTL_TOKEN: token } });
  return { site, daemon, run };
}

test('functions, actions, catalogues and consoles are the same through a daemon, for the right roles', async () => {
  const { site, daemon, run } = await openRemote();
  const results = new Map();
  for (const [args, code] of [
    ['--list-locations all', 0],
    ['-f list_nodes_full gce', 0],
    ['-f list_availability_zones aws -L us-east-1', 0],
    ['-f show_network gce name=absent', 1],
    ['-f show_network gce nmae=default', 2],
    ['-a get_console_output e g -y', 1],
    ['console g', 0],
    ['console e', 0],
  ]) {
    // One after the other, they share a warm process and the SDKs that it has loaded.
    const [here, there] = [await site.run(args), await run(args)];
    const timeless = ({ stdout }) => stdout.replace(/\d{4}-.*Z/, '');
    expect([here.code, there.code, there.stderr], args).toEqual([code, code, here.stderr]);
    expect(timeless(there), args).toBe(timeless(here));
    expect(there.stdout, args).not.toMatch(/[^\P{Cc}\n]|\u202e|hunter2/u);
    results.set(args, there.stdout);
  }
  expect(results.get('-f list_availability_zones aws -L us-east-1')).toContain('us-east-1a');
  expect(results.get('console g')).toBe(
    '[    0.000000] Linux version 6.1.0\na\nsaid [redacted] [redacted]\n',
  );
  expect(results.get('console e')).toMatch(/^\[ +0\.0+\] Linux[^]*\nsaid( \[redacted\]){2}\n$/);

  // The file is the caller's own, and no request makes the daemon open one.
  expect(await run('-f import_keypair aws keyname=ops file=mine.pub')).toMatchObject({ code: 0 });
  const args = { keyname: 'theirs', file: join(site.directory, 'daemon.pub') };
  const post = (path, token, body) => daemon.request('POST', path, { token, body });
  const importing = '/v1/providers/aws/functions/import_keypair';
  expect((await post(importing, daemon.token, { args })).status).toBe(422);
  const kwarg = { func: 'import_keypair', provider: 'aws', ...args };
  const salted = await post('/run', daemon.token, { client: 'runner', fun: 'cloud.action', kwarg });
  expect(salted.body.detail).toContain('"file" must be the text of');

  const reader = await makeToken(site, 'reader', 'read');
  const provisioner = await makeToken(site, 'ci', 'provision');
  expect(results.get('-f list_nodes_full gce')).toContain('private');
  for (const [method, path, statuses] of [
    ['GET', '/v1/providers/gce/catalogues/locations', [200, 200]],
    ['POST', '/v1/providers/gce/functions/list_nodes_full', [403, 403]],
    ['POST', '/v1/providers/aws/functions/describe_volumes', [403, 403]],
    ['POST', '/v1/providers/aws/functions/delete_keypair', [403, 403]],
    ['GET', '/v1/machines/g/console', [403, 200]],
    ['POST', '/v1/machines/e/actions/get_console_output', [403, 403]],
    ['POST', '/v1/machines/e/actions/enable_term_protect', [403, 403]],
  ]) {
    const ask = async (token) => (await daemon.request(method, path, { token })).status;
    expect([await ask(reader), await ask(provisioner)], path).toEqual(statuses);
  }

  expect((await post('/v1/providers/aws/functions/constructor')).status).toBe(422);
  expect((await post('/v1/machines/e/actions/stop')).status).toBe(400);

  for (const call of [
    { func: 'describe_volumes', provider: 'aws' },
    { func: 'delete_keypair', provider: 'aws' },
    { func: 'get_console_output', instance: 'e' },
    { func: 'enable_term_protect', instance: 'e' },
  ]) {
    const body = { client: 'runner', fun: 'cloud.action', ...call };
    const ask = async (token) => (await post('/run', token, body)).status;
    expect([await ask(reader), await ask(provisioner)], call.func).toEqual([403, 403]);
  }

  // The machine is in another region, which the daemon would not look at.
  for (const line of ['-a stop e -y', '-d e -y', '-Q']) {
    const refused = { code: 2, stderr: expect.stringMatching(/-L .*us-east-1/) };
    expect(await run(`${line} -L us-east-1`), line).toMatchObject(refused);
  }

  expect(await run('-a set_tags e tier=web -y')).toMatchObject({ code: 0 });
  expect((await run('-a get_tags e -y')).stdout).toContain('tier');

  const client = new Client({ url: daemon.url, token: daemon.token });
  expect(await client.getConsole('g', { provider: 'gce' })).toBe(results.get('console g'));
  expect((await client.callAction('e', 'get_tags')).result).toContainEqual(
    expect.objectContaining({ key: 'tier' }),
  );
  const shown = await client.callFunction('aws', 'show_keypair', { args: { keyname: 'ops' } });
  expect(JSON.stringify(shown.result)).toContain('"ops"');
  const zones = await client.getCatalogue('gce', 'locations');
  expect(JSON.stringify(zones.result)).toContain('europe-west4-a');

  await post('/v1/machines/g/stop');
  const stopped = await run('console g');
  expect(stopped).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('this one is stopped'),
  });
});
