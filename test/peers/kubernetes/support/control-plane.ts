import { spawn } from 'node:child_process';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { request } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../../../support/redis.ts';
import { writeFiles } from '../../../support/scratch.ts';

const PREFIX = process.env.CLOUDCTL_TEST_KUBERNETES;

export const hasKubernetes = Boolean(PREFIX);
export const programPath = (name) => join(PREFIX, 'bin', name);

const hasEnded = (child) => child.exitCode !== null || child.signalCode !== null;

/** The API server logs what service accounts ask of it, and nothing else. */
const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'Metadata', userGroups: ['system:serviceaccounts'] }],
};

/** A real etcd and kube-apiserver on loopback, with `flags` for the latter. The caller must `stop()` them. */
export async function startControlPlane(flags = {}) {
  const directory = mkdtempSync(join(tmpdir(), 'cloudctl-kubernetes-'));
  const port = await freePort();
  const url = `https://127.0.0.1:${port}`;
  const etcdUrl = `http://127.0.0.1:${await freePort()}`;
  const caFile = join(directory, 'certs/apiserver.crt');
  const adminToken = randomUUID();
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  writeFiles(directory, {
    'sa.key': privateKey.export({ type: 'sec1', format: 'pem' }),
    'tokens.csv': `${adminToken},admin,1,system:masters\n`,
    'audit.json': JSON.stringify(AUDIT_POLICY),
  });
  const running = new Map();

  function launch(name, settings) {
    const log = openSync(join(directory, `${name}.log`), 'w');
    const args = Object.entries(settings).map(([flag, value]) => `--${flag}=${String(value)}`);
    const options = { cwd: directory, env: {}, stdio: ['ignore', log, log] };
    running.set(name, spawn(programPath(name), args, options));
    closeSync(log);
  }

  async function kill(name) {
    const child = running.get(name);
    if (hasEnded(child)) return;
    child.kill('SIGKILL');
    await once(child, 'exit');
  }

  /** Resolves to `{status, body}`. The caller is an admin, unless `token` says otherwise. */
  async function call(method, path, { body, token = adminToken } = {}) {
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const headers = { authorization: `Bearer ${token}`, 'content-type': type };
    const sent = request(url + path, { method, headers, ca: readFileSync(caFile), agent: false });
    const [reply] = await once(sent.end(JSON.stringify(body)), 'response');
    const answer = await text(reply);
    const isJson = /json/.test(reply.headers['content-type']);
    return { status: reply.statusCode, body: isJson ? JSON.parse(answer) : answer };
  }

  async function startApiServer() {
    launch('kube-apiserver', {
      'etcd-servers': etcdUrl,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'secure-port': port,
      'endpoint-reconciler-type': 'none',
      'cert-dir': 'certs',
      'token-auth-file': 'tokens.csv',
      'authorization-mode': 'RBAC',
      'service-cluster-ip-range': '127.96.0.0/24',
      'service-account-issuer': 'https://test.invalid',
      'service-account-key-file': 'sa.key',
      'service-account-signing-key-file': 'sa.key',
      'audit-policy-file': 'audit.json',
      'audit-log-path': 'audit.log',
      // This etcd is too old for a watch that starts with a list.
      'feature-gates': 'WatchList=false',
      ...flags,
    });
    while ((await call('GET', '/readyz').catch(() => undefined))?.status !== 200) {
      for (const name of ['etcd', 'kube-apiserver'].filter((one) => hasEnded(running.get(one)))) {
        const log = readFileSync(join(directory, `${name}.log`), 'utf8');
        await stop();
        throw new Error(`${name} did not start:\n${log.slice(-2000)}`);
      }
      await sleep(100);
    }
  }

  async function stop() {
    await Promise.all([...running.keys()].map(kill));
    rmSync(directory, { recursive: true, force: true });
  }

  launch('etcd', {
    'data-dir': 'etcd',
    'listen-client-urls': etcdUrl,
    'advertise-client-urls': etcdUrl,
    'listen-peer-urls': `http://127.0.0.1:${await freePort()}`,
  });
  await startApiServer();

  return {
    directory,
    url,
    port,
    caFile,
    adminToken,
    call,
    launch,
    startApiServer,
    /** Ends it as a crash would. Etcd keeps everything for `startApiServer`. */
    killApiServer: () => kill('kube-apiserver'),
    stop,
  };
}
