import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { expect, it, onTestFinished, vi } from 'vitest';
import { driverAt, emulate } from './account.ts';

/** Tunnels to the emulator, whatever host is asked for. */
async function startProxy(emulatorUrl) {
  const asked = [];
  const sockets = [];
  const proxy = createServer().on('connect', (request, client) => {
    asked.push(request.url);
    const cloud = connect(Number(new URL(emulatorUrl).port), '127.0.0.1');
    sockets.push(client, cloud);
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    client.pipe(cloud).pipe(client);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    proxy.close();
    vi.unstubAllEnvs();
  });
  for (const name of ['no_proxy', 'NO_PROXY', 'npm_config_no_proxy', 'npm_config_http_proxy']) {
    vi.stubEnv(name, '');
  }
  vi.stubEnv('http_proxy', `http://127.0.0.1:${proxy.address().port}`);
  return asked;
}

it("goes through the environment's proxy, except to loopback", async () => {
  const emulator = await emulate();
  const asked = await startProxy(emulator.url);
  const empty = { machines: [], unreachable: [] };

  expect(await (await driverAt(emulator.url)).list()).toEqual(empty);
  expect(asked).toEqual([]);
  expect(await (await driverAt('http://compute.localhost:8089')).list()).toEqual(empty);
  expect(asked).toEqual(['compute.localhost:8089']);
});
