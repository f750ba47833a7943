import { chmodSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { newTlsIdentity } from '../../../emulator/proxmox/support.ts';
import { startProxy } from '../../../support/proxy.ts';
import { scratchDirectory } from '../../../support/scratch.ts';
import { connectTo, json, KIND, resource, startServer, status } from './support.ts';

const web = resource('web', '7');
const found = json(web);
const getWeb = (client) => client.get(KIND, 'shop', 'web');

test('takes a resource for gone only when the API server names it', async () => {
  const gone = json(status(404, 'not found', { name: 'web' }), 404);
  const server = await startServer([gone, json('404 page not found', 404), json('{}')]);
  const { client } = connectTo(server);
  expect(await getWeb(client)).toBeUndefined();
  await expect(getWeb(client)).rejects.toMatchObject({ status: 404 });
  await expect(getWeb(client)).rejects.toThrow('not one that an API server gives');
});

test('waits as long as a busy server asks, and tries three times', async () => {
  const order = [];
  const busy = (seconds) => (response) => {
    setTimeout(() => order.push('waited'), seconds * 900);
    response.writeHead(429, { 'retry-after': seconds }).end('Too many requests');
  };
  const later = (response) => order.push('asked') && found(response);
  const server = await startServer([busy(1), later, busy(0.01), busy(0.01), busy(0.01), found]);
  const { client } = connectTo(server);
  expect(await getWeb(client)).toEqual(web);
  expect(order).toEqual(['waited', 'asked']);
  await expect(getWeb(client)).rejects.toMatchObject({ status: 429 });
  expect(server.requests).toHaveLength(5);
});

test('says once that events are lost', async () => {
  const forbidden = json(status(403, 'events is forbidden'), 403);
  const { client, lines } = connectTo(await startServer([forbidden, forbidden]));
  const event = { type: 'Warning', reason: 'Failed', message: 'No.' };
  await client.recordEvent(web, event);
  await client.recordEvent(web, event);
  expect(lines.filter(({ error }) => error?.includes('events is forbidden'))).toHaveLength(1);
});

test('blames no right for an event that a deleted namespace refuses', async () => {
  const closing = status(403, 'terminated', { causes: [{ reason: 'NamespaceTerminating' }] });
  const { client, lines } = connectTo(await startServer([json(closing, 403)]));
  await client.recordEvent(web, { type: 'Normal', reason: 'Destroying', message: 'Now.' });
  expect(lines.at(-1).error).toBe('The API server answered 403: terminated.');
});

test('rereads a token, and keeps the last one while its file is away', async () => {
  const server = await startServer([found, found, found]);
  const files = { token: 'one\n' };
  const { client, directory } = connectTo(server, { user: { tokenFile: 'token' }, files });
  await getWeb(client);
  writeFileSync(join(directory, 'token'), 'two');
  await getWeb(client);
  rmSync(join(directory, 'token'));
  await getWeb(client);
  expect(server.requests.map(({ token }) => token)).toEqual(['one', 'two', 'two']);
});

test("follows a kubeconfig's own token, but to no other context or address", async () => {
  const server = await startServer([found, found]);
  const { client, directory } = connectTo(server);
  const file = join(directory, 'config');
  const edit = (from, to) => writeFileSync(file, readFileSync(file, 'utf8').replace(from, to));
  edit('first-token', 'second-token');
  edit('"current-context":"test"', '"current-context":"other"');
  await getWeb(client);
  edit(server.url, `${server.url}/other`);
  edit('second-token', 'token-of-the-other');
  await getWeb(client);
  expect(server.requests.map(({ token }) => token)).toEqual(['second-token', 'second-token']);
});

test('shows a client certificate, and then its successor', async () => {
  const server = await startServer([found, found]);
  const [first, second] = [newTlsIdentity(), newTlsIdentity()];
  const user = { 'client-certificate': 'cert', 'client-key': 'key' };
  const { client, directory } = connectTo(server, { user, files: first });
  await getWeb(client);
  for (const name of ['cert', 'key']) writeFileSync(join(directory, name), second[name]);
  await getWeb(client);
  expect(server.requests.map(({ certificate }) => certificate)).toEqual(
    [first, second].map(({ cert }) => String(cert)),
  );
});

test('sends nothing to a server of another authority or name', async () => {
  const server = await startServer([found]);
  const files = { 'ca.crt': newTlsIdentity().cert };
  const named = (name) => connectTo(server, { cluster: { 'tls-server-name': name } }).client;
  await expect(getWeb(connectTo(server, { files }).client)).rejects.toThrow('not trusted');
  await expect(getWeb(named('other'))).rejects.toThrow('not trusted');
  await expect(getWeb(named('127.0.0.2'))).rejects.toThrow('not trusted');
  expect(server.requests).toEqual([]);
  expect(await getWeb(named('pve'))).toEqual(web);
});

test('goes through proxy-url to a server that has a path, and logs no password', async () => {
  const server = await startServer([found]);
  const asked = await startProxy(server.url);
  const cluster = { server: `${server.url}/k8s/c-1/`, 'proxy-url': process.env.https_proxy };
  const { client, lines } = connectTo(server, { cluster });
  await getWeb(client);
  expect(asked).toEqual([`127.0.0.1:${server.port}`]);
  expect(server.requests[0].path).toMatch(/^\/k8s\/c-1\/apis\//);
  expect(lines[0].url).toBe(`${server.url}/k8s/c-1`);
  expect(JSON.stringify(lines)).not.toMatch(/p%40ss|first-token/);
});

describe('an exec plugin', () => {
  const apiVersion = 'client.authentication.k8s.io/v1beta1';
  const printing = (fields) => `echo "$KUBERNETES_EXEC_INFO" >> "$(dirname "$0")/runs"
    echo '{"apiVersion": "${apiVersion}", "status": {${fields} "token": "'$1-$(wc -l < "$(dirname "$0")/runs")'"}}'`;

  function withPlugin(server, script) {
    const exec = {
      apiVersion,
      args: ['argument'],
      env: [{ name: 'API_KEY', value: 'very-secret' }],
      provideClusterInfo: true,
    };
    const command = join(scratchDirectory({ plugin: `#!/bin/sh\n${script}` }), 'plugin');
    chmodSync(command, 0o755);
    const { client } = connectTo(server, { user: { exec: { ...exec, command } } });
    return { client, directory: dirname(command) };
  }

  test('runs once for many requests, and again after a 401', async () => {
    const server = await startServer([found, found, json(status(401), 401), found]);
    const { client, directory } = withPlugin(server, printing(''));
    await Promise.all([getWeb(client), getWeb(client)]);
    expect(await getWeb(client)).toEqual(web);
    expect(server.requests.map(({ token }) => token.at(-1)).join('')).toBe('1112');
    const [told] = readFileSync(join(directory, 'runs'), 'utf8').split('\n');
    expect(JSON.parse(told).spec).toMatchObject({
      interactive: false,
      cluster: { server: server.url },
    });
  });

  test('runs again once its credential has expired', async () => {
    const server = await startServer([found, found]);
    const { client } = withPlugin(
      server,
      printing('"expirationTimestamp": "2020-01-01T00:00:00Z",'),
    );
    await getWeb(client);
    await getWeb(client);
    expect(server.requests.map(({ token }) => token)).toEqual(['argument-1', 'argument-2']);
  });

  test('may give a client certificate, and its successor after a 401', async () => {
    const server = await startServer([json(status(401), 401), found]);
    const identities = [newTlsIdentity(), newTlsIdentity()];
    const lines = identities.map(({ cert, key }) => {
      const issued = { clientCertificateData: String(cert), clientKeyData: String(key) };
      return JSON.stringify({ apiVersion, status: issued });
    });
    const file = join(scratchDirectory({ issued: lines.join('\n') }), 'issued');
    await getWeb(withPlugin(server, `head -n 1 ${file}; sed -i 1d ${file}`).client);
    expect(server.requests).toMatchObject(
      identities.map(({ cert }) => ({ certificate: String(cert), token: undefined })),
    );
  });

  test.for([
    [
      'cat; echo "Bad token" >&2; exit 3',
      /with 3\. To see why, run kubectl with this kubeconfig\.$/,
    ],
    ['echo "$API_KEY"', /It printed no ExecCredential of \S+, which the kubeconfig asks for\.$/],
  ])('that runs "%s" is reported without its output', async ([script, message]) => {
    const server = await startServer();
    await expect(getWeb(withPlugin(server, script).client)).rejects.toThrow(message);
    expect(server.requests).toEqual([]);
  });
});
