import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { onTestFinished, vi } from 'vitest';

/** Tunnels to the emulator, whatever host is asked for. */
export async function startProxy(emulatorUrl) {
  const asked = [];
  const sockets = [];
  const proxy = createServer().on('connect', (request, client) => {
    asked.push(request.url);
    if (request.headers['proxy-authorization'] !== `Basic ${btoa('me:p@ss')}`) {
      client.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
      return;
    }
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
  for (const name of Object.keys(process.env).filter((one) => /_proxy$/i.test(one))) {
    vi.stubEnv(name, '');
  }
  for (const name of ['http_proxy', 'https_proxy']) {
    vi.stubEnv(name, `http://me:p%40ss@127.0.0.1:${proxy.address().port}`);
  }
  return asked;
}
