import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseLines } from '../../support/cli.ts';
import { freePort } from '../../support/redis.ts';

const PREFIX = process.env.CLOUDCTL_TEST_VAULT;
const ROOT_TOKEN = 'the-root-token';

export const hasVault = Boolean(PREFIX);

/** A real Vault in its development mode, on loopback. The caller must `stop()` it. */
export async function startVault({ tls = false } = {}) {
  const directory = mkdtempSync(join(tmpdir(), 'cloudctl-vault-'));
  const address = `127.0.0.1:${await freePort()}`;
  const url = `${tls ? 'https' : 'http'}://${address}`;
  const args = [
    ...(tls ? ['-dev-tls', `-dev-tls-cert-dir=${directory}`] : ['-dev']),
    '-dev-no-store-token',
    `-dev-root-token-id=${ROOT_TOKEN}`,
    `-dev-listen-address=${address}`,
  ];
  const server = spawn(join(PREFIX, 'bin/vault'), ['server', ...args], {
    env: { HOME: directory },
  });
  const unsealKey = await new Promise((resolve, reject) => {
    let log = '';
    const collect = (chunk) => {
      log += chunk;
      const [, key] = /Unseal Key: (\S+)\s+Root Token/.exec(log) ?? [];
      if (key) resolve(key);
    };
    server.stdout.on('data', collect);
    server.stderr.on('data', collect);
    server.on('error', reject).on('exit', () => reject(new Error(`Vault did not start:\n${log}`)));
  });

  /** Calls the API as root. A call with a body is a POST. */
  async function call(path, body, method = body ? 'POST' : 'GET') {
    const headers = { 'x-vault-token': ROOT_TOKEN };
    const reply = await fetch(`${url}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await reply.text();
    if (!reply.ok) throw new Error(`${path}: ${reply.status} ${text}`);
    return text && JSON.parse(text);
  }

  const auditFile = join(directory, 'audit.log');
  let seen = 0;
  if (!tls) await call('sys/audit/file', { type: 'file', options: { file_path: auditFile } });

  return {
    url,
    call,
    rootToken: ROOT_TOKEN,
    caFile: join(directory, 'vault-ca.pem'),
    /** The paths that anybody but root has asked for since the last call of this, by Vault's own log. */
    takeRequests() {
      const entries = parseLines(readFileSync(auditFile, 'utf8'));
      const fresh = entries.slice(seen);
      seen = entries.length;
      return fresh
        .filter(({ type, auth }) => type === 'request' && !auth?.policies?.includes('root'))
        .map(({ request }) => request.path);
    },
    seal: () => call('sys/seal', {}),
    unseal: () => call('sys/unseal', { key: unsealKey }),
    async stop() {
      server.kill('SIGKILL');
      await once(server, 'exit');
      rmSync(directory, { recursive: true });
    },
  };
}
