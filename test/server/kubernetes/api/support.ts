import { once } from 'node:events';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { expect } from 'vitest';
import { ApiClient } from '../../../../src/server/kubernetes/api/client.ts';
import { kubeconfigReader } from '../../../../src/server/kubernetes/api/kubeconfig.ts';
import { WATCH_TIMING } from '../../../../src/server/kubernetes/api/watch.ts';
import { newTlsIdentity } from '../../../emulator/proxmox/support.ts';
import { onTestFinished } from '../../../support/concurrent.ts';
import { scratchDirectory } from '../../../support/scratch.ts';

export const KIND = {
  apiVersion: 'cloudctl.internal/v1alpha1',
  kind: 'MachineMap',
  plural: 'machinemaps',
};

export const eventually = (read) => expect.poll(read, { timeout: 30_000, interval: 10 });

export const resource = (name, resourceVersion, uid = name) => ({
  apiVersion: KIND.apiVersion,
  kind: KIND.kind,
  metadata: { name, namespace: 'shop', uid, resourceVersion, generation: 1, creationTimestamp: '' },
});

export const status = (code, message, details) => ({ kind: 'Status', code, message, details });

/** Gives a handler that answers with this body. */
export const json =
  (body, code = 200) =>
  (response) =>
    response.writeHead(code).end(typeof body === 'string' ? body : JSON.stringify(body));

export const kubeconfigOf = (cluster, user) =>
  JSON.stringify({
    'current-context': 'test',
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user }],
  });

let identity;
/** One self-signed certificate for 127.0.0.1, whose common name is "pve", serves every test. */
export const sharedIdentity = () => (identity ??= newTlsIdentity());

/** Answers each request with the next handler of `script`, and is silent once none is left. */
export async function startServer(script = []) {
  const requests = [];
  const options = { ...sharedIdentity(), requestCert: true, rejectUnauthorized: false };
  const server = createServer(options, (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'https://127.0.0.1');
    void text(request).then((body) => {
      requests.push({
        path: pathname,
        query: Object.fromEntries(searchParams),
        token: request.headers.authorization?.replace('Bearer ', ''),
        certificate: request.socket.getPeerX509Certificate()?.toString(),
        body: body && JSON.parse(body),
      });
      script.shift()?.(response);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { url: `https://127.0.0.1:${port}`, port, requests, script };
}

export function openClient(readSettings, timing) {
  const lines = [];
  const log = pino({}, { write: (line) => lines.push(JSON.parse(line)) });
  const metrics = new Registry();
  const quick = { ...WATCH_TIMING, firstPauseMs: 2, longestPauseMs: 20, steadyMs: 50, ...timing };
  const client = new ApiClient(readSettings, { log, metrics, timing: quick });
  onTestFinished(() => client.close());
  return { client, lines, metrics };
}

export function connectTo(server, { cluster, user, files, timing } = {}) {
  const ours = { server: server.url, 'certificate-authority': 'ca.crt', ...cluster };
  const config = kubeconfigOf(ours, user ?? { token: 'first-token' });
  const directory = scratchDirectory({ config, 'ca.crt': sharedIdentity().cert, ...files });
  return { directory, ...openClient(kubeconfigReader(join(directory, 'config'), {}), timing) };
}

/** `heard` has a line for each call of the listener. */
export function watchWith(client, namespace = 'shop') {
  const heard = [];
  const watch = client.watch(KIND, namespace, {
    onChange: ({ metadata }) => heard.push(`changed ${metadata.name}`),
    onDelete: ({ metadata }) => heard.push(`deleted ${metadata.name}`),
    onListed: () => heard.push('listed'),
  });
  return { watch, heard };
}
