import assert from 'node:assert/strict';
import { DriverError } from '../contract/errors.ts';
import type { DriverHost, Records } from '../contract/host.ts';
import { Pacer } from '../kit/pacing/pacer.ts';
import { timeoutsOf } from '../kit/timeouts.ts';
import { isPlain } from '../plugins/plain.ts';

/** The engine's own pacing and retries, over a store in memory. */
export function hostInMemory(account: string): DriverHost {
  const { requestMs, retryMs, operationMs } = timeoutsOf({});
  const pacer = new Pacer(() => retryMs);
  const lookups = new Map<string, unknown>();
  return {
    read: (call, send) => pacer.read(account, call, send),
    write: (call, send, follow) => pacer.write(account, call, send, follow),
    async once<T>(key: string, load: () => Promise<T>) {
      if (!lookups.has(key)) lookups.set(key, stored(`The value of "${key}"`, await load()));
      return lookups.get(key) as T;
    },
    limit: (_key, _size, work) => work(),
    records: recordsInMemory(),
    requestTimeoutMs: requestMs,
    operationTimeoutMs: operationMs,
  };
}

const noAnswer = () => Promise.reject(new DriverError('transient', 'The cloud did not answer.'));

/** Returns the host with every read failing, and with nothing remembered from earlier reads. */
export function withoutReads(host: DriverHost): DriverHost {
  const records = { all: noAnswer, get: noAnswer, put: noAnswer };
  return { ...host, read: noAnswer, once: (_key, load) => load(), records };
}

/** Makes one attempt at a write, on a host that loses the reply to whatever the cloud accepts. */
export async function losingReplies(
  method: string,
  { host, hasCloud }: { host: DriverHost; hasCloud: boolean },
  attempt: (host: DriverHost) => Promise<unknown>,
): Promise<void> {
  let wasAccepted = false;
  const loseReply = () => {
    wasAccepted = true;
    return noAnswer();
  };
  const write: DriverHost['write'] = (call, send) => host.write(call, send, loseReply);
  await attempt({ ...host, write }).catch((error: unknown) => {
    if (!(error instanceof DriverError) || !wasAccepted) throw error;
    assert.ok(!error.definite, `${method} called a failure definite although it had been sent.`);
  });
  assert.ok(wasAccepted || !hasCloud, `${method} sent nothing through host.write.`);
}

/** The value as a store would give it back. */
export function stored<T>(what: string, value: T): T {
  assert.ok(isPlain(value), `${what} is not plain data.`);
  return structuredClone(value);
}

function recordsInMemory(): Records {
  const records = new Map<string, unknown>();
  return {
    all: async () => structuredClone([...records.values()]),
    get: async (name) => structuredClone(records.get(name)),
    async put(name, value) {
      if (value === undefined) records.delete(name);
      else records.set(name, stored(`The record "${name}"`, value));
    },
  };
}
