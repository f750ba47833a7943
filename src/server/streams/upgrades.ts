import { createServer, type IncomingMessage, type Server } from 'node:http';
import { TLSSocket } from 'node:tls';

/**
 * Once a server listens for upgrades, Node hands it every request that has an Upgrade header, with
 * the body unread. Java's HTTP client and `curl --http2` offer h2c on ordinary calls, so all but a
 * WebSocket at `path` are given back to the server without that header.
 *
 * Returns a server that never listens, and emits the upgrades that remain.
 */
export function upgradesAt(server: Server, path: string): Server {
  const upgrades = createServer();
  server.on('upgrade', (request, socket, rest) => {
    const isWebSocket = request.headers.upgrade?.toLowerCase() === 'websocket';
    const isOurs = isWebSocket && request.method === 'GET' && request.url?.split('?')[0] === path;
    if (isOurs && upgrades.emit('upgrade', request, socket, rest)) return;
    socket.unshift(Buffer.concat([headWithoutUpgrade(request), rest]));
    server.emit(socket instanceof TLSSocket ? 'secureConnection' : 'connection', socket);
  });
  return upgrades;
}

function headWithoutUpgrade({ method, url, httpVersion, headersDistinct }: IncomingMessage) {
  const headers = Object.entries(headersDistinct)
    .filter(([name]) => name !== 'upgrade')
    .flatMap(([name, values = []]) => values.map((value) => `${name}: ${value}`));
  const lines = [`${method} ${url} HTTP/${httpVersion}`, ...headers, '', ''];
  return Buffer.from(lines.join('\r\n'), 'latin1');
}
