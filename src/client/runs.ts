import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import type { DaemonConnection } from './connection.ts';
import type { CallOptions, StartOptions } from './options.ts';
import type { Run, RunRequest } from './types.ts';

/** Keeps a wait that ends at once, as on a daemon that is stopping, from becoming a busy loop. */
const PAUSE_MS = 200;

export const runPath = (id: string): string => `v1/runs/${encodeURIComponent(id)}`;

export function startRun(
  connection: DaemonConnection,
  request: RunRequest,
  { idempotencyKey = randomUUID(), signal }: StartOptions = {},
): Promise<Run> {
  return connection.json({
    path: 'v1/runs',
    body: request,
    headers: { 'idempotency-key': idempotencyKey },
    // Planning takes as long as the cloud does.
    silenceMs: Infinity,
    signal,
  });
}

export function getRun(connection: DaemonConnection, id: string, { signal }: CallOptions = {}) {
  return connection.json<Run>({ path: runPath(id), signal });
}

export function cancelRun(connection: DaemonConnection, id: string, { signal }: CallOptions = {}) {
  return connection.json<Run>({ path: `${runPath(id)}/cancel`, body: {}, signal });
}

export async function waitForRun(
  connection: DaemonConnection,
  id: string,
  { signal }: CallOptions = {},
) {
  const wait = { path: `${runPath(id)}?wait=true`, retryMs: 0, signal };
  for (;;) {
    const run = await getRun(connection, id, { signal });
    if (run.finished_at !== null) return run;
    // A wait is silent by nature, so whether the daemon is still there is for `getRun` to judge.
    const waited = await connection.json<Run>(wait).catch(() => undefined);
    if (waited?.finished_at) return waited;
    signal?.throwIfAborted();
    await delay(PAUSE_MS);
  }
}
