import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { on, once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { vi } from 'vitest';
import { openBackend } from '../../src/store/open/backend.ts';
import { encode } from '../../src/events/codec.ts';
import { startRedis } from '../support/redis.ts';
import { HASTE } from '../support/short-leases.ts';

// Helpers take the test's context, which concurrent tests cannot leave implicit.

export const event = (tag, data = {}) => ({ tag, body: encode(data) });
export const put = (table, key, value) => ({ writes: [{ table, key, value }] });
export const task = (machine, step = 'instance') => ({ machine, step });
export const range = (length) => Array.from({ length }, (_, index) => index);
export const tagsOf = (page) => page.events.map(({ tag }) => tag);
export const never = () => new Promise(() => {});
export const noAbort = () => new AbortController().signal;

/** The limit only ends a failing test. It is far short of BullMQ's default minute of recovery. */
export const eventually = (check) => vi.waitFor(check, { timeout: 25_000, interval: 25 });

/** A promise that the test resolves. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { opened, open };
}

export function localChoice({ onTestFinished }) {
  const parent = mkdtempSync(join(tmpdir(), 'cloudctl-test-'));
  onTestFinished(() => rmSync(parent, { recursive: true, force: true }));
  return { kind: 'local', directory: join(parent, 'state') };
}

export const redisChoice = (url) => ({ kind: 'redis', url, prefix: `test-${randomUUID()}` });

export async function openForTest({ onTestFinished }, choice) {
  const backend = await openBackend(choice);
  onTestFinished(() => backend.close());
  return backend;
}

export function redisClient({ onTestFinished }, url) {
  const client = new Redis(url).on('error', () => {});
  onTestFinished(() => client.disconnect());
  return client;
}

/** A server for one test that changes or breaks it. */
export async function ownRedis(context, args = []) {
  const server = await startRedis({ args });
  context.onTestFinished(() => server.stop());
  return { server, choice: { kind: 'redis', url: server.url, prefix: 'cloudctl' } };
}

const PEER = join(import.meta.dirname, 'peer.js');

/** Another process with the backend open. `ask` calls one of the functions in peer.js. */
export function startPeer({ onTestFinished }, choice, options = {}) {
  const execArgv = globalThis.cloudctlStoreHaste ? ['--require', HASTE] : [];
  const child = fork(PEER, [JSON.stringify(choice)], { execArgv, silent: true, ...options });
  onTestFinished(() => void child.kill('SIGKILL'));
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));
  child.stderr.on('data', (chunk) => (output += chunk));
  const replies = on(child, 'message', { close: ['exit'] });
  const ended = once(child, 'close');
  return {
    async ask(name, ...args) {
      child.send({ name, args });
      const { value, done } = await replies.next();
      if (done) throw new Error(`The peer ended (${child.signalCode}): ${output}`);
      const [{ result, error }] = value;
      if (error) throw Object.assign(new Error(error.message), error);
      return result;
    },
    signal: (name) => child.kill(name),
    async kill() {
      child.kill('SIGKILL');
      await ended;
    },
    /** Closes the backend, and waits for the process to end by itself. */
    async finish() {
      child.send({ name: 'finish', args: [] });
      const [status] = await ended;
      return { status, output };
    },
  };
}
