import { join } from 'node:path';
import { openBackend } from '../../src/store/open/backend.ts';
import { Tokens } from '../../src/server/auth/tokens.ts';
import { parseLines } from './cli.ts';

const TOKEN = 'the-admin-token-of-the-tests';

/**
 * Runs the built `cloudctl serve` on a free port of a site (see `openSite`), until the test ends.
 * `token` is an admin's. With `env: {CLOUDCTL_TOKEN: ''}` it is the first token, if one was shown.
 */
export async function startDaemon(site, { args = [], env = {}, fresh = false } = {}) {
  const environment = { CLOUDCTL_TOKEN: TOKEN, ...env };
  const spawned = site.spawn(['serve', '--port', '0', ...args], { env: environment, fresh });
  const { 1: url, input: stdout } = await spawned.waitFor('stdout', /listening on (\S+)\n/);
  const ownToken = environment.CLOUDCTL_TOKEN || /cloudctl_\w+/.exec(stdout)?.[0];

  /**
   * Resolves to `{status, headers, body, text}`, where `body` is the parsed JSON. `token: null`
   * sends none. A `body` that is a string is sent as it is.
   */
  async function request(method, path, { body, token = ownToken, headers, signal } = {}) {
    const response = await fetch(url + path, {
      method,
      signal,
      body: typeof body === 'object' ? JSON.stringify(body) : body,
      headers: {
        ...(token && { authorization: `Bearer ${token}` }),
        ...(body !== undefined && { 'content-type': 'application/json' }),
        ...headers,
      },
    });
    const text = await response.text();
    const isJson = text !== '' && /json/.test(response.headers.get('content-type'));
    const parsed = isJson ? JSON.parse(text) : undefined;
    return { status: response.status, headers: response.headers, body: parsed, text };
  }

  /** The whole lines of the log so far, parsed. */
  function log() {
    const stderr = spawned.printed('stderr');
    return parseLines(stderr.slice(0, stderr.lastIndexOf('\n') + 1));
  }

  return { ...spawned, url, token: ownToken, request, log };
}

/** Runs the built `cloudctl worker` on a site with Redis, until the test ends. */
export async function startWorker(site, { args = [], env, fresh = false } = {}) {
  const worker = site.spawn(['worker', ...args], { env, fresh });
  await worker.waitFor('stderr', /The worker is ready/);
  return worker;
}

/** Resolves to the secret of a new token in the site's store. */
export async function makeToken(site, name, role, limits) {
  const backend = await openBackend(
    site.redis
      ? { kind: 'redis', url: site.redis.url, prefix: 'cloudctl' }
      : { kind: 'local', directory: join(site.stateDir, 'store') },
  );
  try {
    return await new Tokens(backend).create(name, role, limits);
  } finally {
    await backend.close();
  }
}
