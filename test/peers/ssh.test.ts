import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { BACKENDS, openSite } from '../support/cli.ts';
import { onTestFinished } from '../support/concurrent.ts';
import { freePort } from '../support/redis.ts';
import { hasAccounts, hasTerminals, PASSWORD, startSshd } from '../support/sshd.ts';
import { storedBytes } from '../support/stored.ts';

async function sshd(options) {
  const server = await startSshd(options);
  onTestFinished(() => server.stop());
  return server;
}

/** The machines of the profile `box` are all this server. */
function siteFor({ host, port, username, keyFile }, { keys, files, backend } = {}) {
  const login = { ssh_host: host, ssh_port: port, ssh_username: username, ssh_keyfile: keyFile };
  const box = { extends: 'node', ...login, sudo: false, tty: false, ...keys };
  return openSite({
    backend,
    files: { 'cloud.profiles.d/box.conf': JSON.stringify({ box }), ...files },
  });
}

test('passes bytes and the status through, and refuses a host key that has changed', async () => {
  const server = await sshd();
  const site = await siteFor(server);
  expect(await site.run('-p box web')).toMatchObject({ code: 0 });

  const input = randomBytes(3_000_000);
  const echoed = await site.spawn(['ssh', 'web', '--', 'cat; echo -m >&2;', 'exit 7'], { input })
    .finished;
  expect(echoed).toMatchObject({ code: 7, stderr: '-m\n' });
  expect(echoed.bytes.equals(input)).toBe(true);
  expect(await site.run(['ssh', 'web', '--', 'kill -TERM $$'])).toMatchObject({ code: 143 });

  expect(await site.run('ssh web sh -c true')).toMatchObject({ code: 2 });
  const mistyped = await site.run('ssh wep -- true');
  expect(mistyped).toMatchObject({ code: 255, stderr: expect.stringContaining('mean "web"') });

  // The impostor would accept the login.
  await server.silence();
  const config = { AuthorizedKeysFile: `${server.keyFile}.pub` };
  const impostor = await sshd({ port: server.port, config });
  const refused = await site.run('ssh web -- true');
  expect(refused).toMatchObject({ code: 255, stderr: expect.stringContaining('has changed') });
  expect(impostor.logins() + impostor.refusals()).toBe(0);
});

test.skipIf(!hasAccounts).each(BACKENDS)(
  'remembers the login of a lost map on %s',
  async (backend) => {
    const [server, jump] = await Promise.all([sshd(), sshd()]);
    const gateway = { ssh_gateway: `${jump.host}:${jump.port}`, ssh_gateway_key: jump.keyFile };
    const own = { ssh_username: 'plain', password: PASSWORD, gateway, inline_script: 'true' };
    const site = await siteFor(server, {
      backend,
      keys: { ssh_keyfile: undefined },
      files: { 'gone.yml': JSON.stringify({ box: [{ web: own }] }) },
    });
    expect(await site.run('-m gone.yml -y')).toMatchObject({ code: 0 });
    site.write({ 'gone.yml': '' });

    expect(await site.run('ssh web -- id -un')).toMatchObject({ code: 0, stdout: 'plain\n' });
    expect(jump.logins()).toBe(2);
    expect(await storedBytes(site)).not.toContain(PASSWORD);

    // The files have the last word where they know the machine.
    site.write({
      'maps/a.yml': JSON.stringify({ box: [{ web: { ...own, ssh_username: 'careful' } }] }),
    });
    expect(await site.run('ssh web -- id -un')).toMatchObject({ code: 0, stdout: 'careful\n' });
  },
);

test.skipIf(!hasTerminals)('gives a terminal that keeps the size, and gets Ctrl-C', async () => {
  const site = await siteFor(await sshd());
  await site.run('-p box web');
  const terminal = { columns: 91, rows: 33 };
  const session = site.spawn('ssh web', { terminal, input: null, shell: 'tty; exec "$@"' });
  await session.waitFor('stdout', /[#$] $/);
  session.child.stdin.write(`sh -c 'while stty size; do sleep 0.1; done'\r`);
  await session.waitFor('stdout', /33 91/);
  const [device] = await session.waitFor('stdout', /\/dev\/pts\/\d+/);
  execFileSync('stty', ['-F', device, 'columns', '120', 'rows', '40']);
  await session.waitFor('stdout', /40 120/);
  session.child.stdin.write('\x03');
  await session.waitFor('stdout', /\^C[^]*[#$] $/);
  session.child.stdin.write('exit 5\r');
  expect(await session.finished).toMatchObject({ code: 5 });
});

test('reaches a host of saltify, which has no console', async () => {
  const server = await sshd();
  const { host, port, username, keyFile } = server;
  const login = { ssh_host: host, ssh_port: port, ssh_username: username, ssh_keyfile: keyFile };
  const metal = { provider: 'metal', ...login, deploy: false, sudo: false, tty: false };
  const site = await openSite({
    files: {
      'cloud.providers.d/metal.conf': 'metal: {driver: saltify}',
      'cloud.profiles.d/metal.conf': JSON.stringify({ metal }),
    },
  });
  await site.run('-p metal rack');
  expect(await site.run('ssh rack -- exit 3')).toMatchObject({ code: 3 });
  const { code, stderr } = await site.run('console rack');
  expect([code, stderr]).toEqual([2, expect.stringContaining('the driver saltify offers none')]);
});

test('connects to nothing in an emulation', async () => {
  const server = await sshd();
  const site = await siteFor(server);
  expect(await site.run('-p box web --emulate')).toMatchObject({ code: 0 });
  const { code, stderr } = await site.run('ssh web --emulate -- true');
  expect([code, server.logins()]).toEqual([255, 0]);
  expect(stderr).toContain('Nothing was connected to.');
});

test('a deploy that never reaches SSH points to the console', async () => {
  const server = await sshd();
  const keys = { ssh_connect_timeout: 1, inline_script: 'false' };
  const unreachable = { ssh_port: await freePort() };
  const map = JSON.stringify({ box: [{ mute: unreachable }, 'failing'] });
  const site = await siteFor(server, { keys, files: { 'map.yml': map } });
  const { mute, failing } = (await site.run('-m map.yml -P -y --out json')).json();
  expect(mute.Error).toMatch(/No SSH connection.* "cloudctl console mute" shows how it booted\.$/);
  expect(failing.Error).toMatch(/exited with status 1\.$/);
});
