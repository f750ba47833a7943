import dns from 'node:dns';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { createServer as createTcpServer } from 'node:net';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { send as sendWebhook } from '../../src/app/forwarding/webhook-request.ts';
import { HttpClient, Unsent } from '../../src/base/http.ts';
import { downloadChecked } from '../../src/ssh/download.ts';
import { driverAt as gceAt } from '../drivers/gce/account.ts';
import { driverAt as proxmoxAt } from '../drivers/proxmox/cluster.ts';
import { newTlsIdentity } from '../emulator/proxmox/support.ts';
import { startProxy } from '../support/proxy.ts';

const SHA256_OF_NOTHING = 'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855';

async function listening(server, scheme = 'http') {
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `${scheme}://127.0.0.1:${server.address().port}`;
}

/** Answers just enough for each caller to succeed, and has a name that is not that of loopback. */
async function startNamedServer() {
  const server = createServer(({ url }, response) => {
    if (url.endsWith('.sha256')) return response.end(SHA256_OF_NOTHING);
    response.end(url.endsWith('.sh') ? '' : '{"kind": "list", "data": []}');
  });
  const loopback = await listening(server);
  const lookup = vi.spyOn(dns, 'lookup').mockImplementation((_name, ...rest) => {
    const found = rest[0].all ? [[{ address: '127.0.0.1', family: 4 }]] : ['127.0.0.1', 4];
    process.nextTick(rest.at(-1), null, ...found);
  });
  onTestFinished(() => lookup.mockRestore());
  return { loopback, named: loopback.replace('127.0.0.1', 'service.localhost') };
}

const CALLERS = {
  GCE: async (origin) => (await gceAt(origin)).list(),
  Proxmox: async (origin) => (await proxmoxAt([origin])).api.list('/nodes'),
  'a download': (origin) => downloadChecked(`${origin}/bootstrap.sh`),
  async 'a webhook'(url) {
    expect(await sendWebhook({ url, key: 'a2V5', timeout: 10 }, { id: '1' })).toBeUndefined();
  },
};

describe.each(Object.entries(CALLERS))('%s', (_name, call) => {
  test('goes through the proxy, except to loopback', async () => {
    const { loopback, named } = await startNamedServer();
    const asked = await startProxy(loopback);
    await call(loopback);
    expect(asked).toEqual([]);
    await call(named);
    expect(new Set(asked)).toEqual(new Set([new URL(named).host]));
  });

  test('goes straight to a host that NO_PROXY names', async () => {
    const { loopback, named } = await startNamedServer();
    const asked = await startProxy(loopback);
    vi.stubEnv('NO_PROXY', 'other.localhost,service.localhost');
    await call(named);
    expect(asked).toEqual([]);
  });
});

describe('a request', () => {
  const get = (url, { signal = AbortSignal.timeout(10_000), ...options } = {}) =>
    new HttpClient({ idleMs: 1000, ...options }).send({ method: 'GET', url, headers: {}, signal });
  const failureOf = (sending) => sending.then(expect.unreachable, (error) => error);

  test('is not sent to a server whose certificate nobody vouches for', async () => {
    const serve = vi.fn();
    const url = await listening(createTlsServer(newTlsIdentity(), serve), 'https');
    const failure = await failureOf(get(url));
    expect(failure).toBeInstanceOf(Unsent);
    expect(failure.message).toContain('self-signed');
    expect(serve).not.toHaveBeenCalled();
  });

  test('takes HTTPS_PROXY for https, and checks the certificate inside the tunnel', async () => {
    const server = createTlsServer(newTlsIdentity(), (_request, response) => response.end('hello'));
    const asked = await startProxy(await listening(server, 'https'));
    vi.stubEnv('HTTPS_PROXY', process.env.https_proxy);
    for (const name of ['http_proxy', 'https_proxy']) vi.stubEnv(name, '');
    const url = 'https://service.localhost';

    expect(await failureOf(get(url))).toBeInstanceOf(Unsent);
    expect(String((await get(url, { trust: { verify: false } })).body)).toBe('hello');
    expect(asked).toEqual(['service.localhost:443', 'service.localhost:443']);
  });

  test.each([
    ['the connection timed out', () => ({ connectMs: 50 })],
    ['aborted due to timeout', () => ({ signal: AbortSignal.timeout(50) })],
  ])('that cannot connect is unsent, and leaves no socket open: %s', async (message, limit) => {
    const server = createTcpServer();
    const closed = once(server, 'connection').then(([socket]) => once(socket.resume(), 'close'));
    const failure = await failureOf(get(await listening(server, 'https'), limit()));
    expect(failure).toBeInstanceOf(Unsent);
    expect(failure.message).toContain(message);
    await closed;
  });

  test.each([
    ['no reply', ''],
    ['half a reply', 'HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf'],
  ])('that got %s fails, and may have been carried out', async (_what, reply) => {
    const server = createTcpServer((socket) => socket.once('data', () => socket.end(reply)));
    const failure = await failureOf(get(await listening(server)));
    expect(failure.code).toBe('ECONNRESET');
    expect(failure).not.toBeInstanceOf(Unsent);
  });
});

test('a download gives up on redirects that never end', async () => {
  const server = createServer((_request, reply) => reply.writeHead(302, { location: '/a' }).end());
  await expect(downloadChecked(await listening(server))).rejects.toThrow('redirects too often');
});
