import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';
import { gce } from '../../../src/drivers/gce/definition.ts';
import { startEmulator } from '../../../src/emulator/server.ts';
import { specOf } from './read-keys.ts';

export const ZONE = 'europe-west4-a';
export const REGION = 'europe-west4';

/** A host that neither paces nor retries, so that a test sees every failure of the driver. */
export function plainHost(overrides = {}) {
  const lookups = new Map();
  return {
    read: (_call, send) => send(),
    write: async (_call, send, follow) => follow(await send()),
    once(key, load) {
      if (!lookups.has(key)) lookups.set(key, load());
      return lookups.get(key);
    },
    requestTimeoutMs: 30_000,
    operationTimeoutMs: 60_000,
    ...overrides,
  };
}

export const providerWith = (connection) => ({
  alias: 'gce',
  connection: { project: 'demo', ...connection },
});

export function newWrite(overrides = {}) {
  const warnings = [];
  return {
    id: randomUUID(),
    repeated: false,
    record: async () => {},
    warn: (message) => warnings.push(message),
    warnings,
    ...overrides,
  };
}

export const resendOf = ({ id }) => newWrite({ id, repeated: true });

export const failureOf = (promise) =>
  promise.then(
    () => Promise.reject(new Error('The call succeeded.')),
    (error) => error,
  );

export const names = (count, stem = 'web') => Array.from({ length: count }, (_, n) => stem + n);

export const driverAt = (endpoint, host = {}) =>
  gce.open(providerWith({ endpoint }), plainHost({ rehearsal: endpoint, ...host }));

export async function emulate(options) {
  const emulator = await startEmulator({ options: { gce: options } });
  onTestFinished(() => emulator.close());
  return { ...emulator, cloud: emulator.models.gce, cluster: emulator.models.proxmox };
}

/** For replies that the emulator would never give. Resolves to the server's origin. */
export async function serve(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** The real driver and SDK, over HTTP, on a fresh emulator. */
export async function openAccount(options = {}, host = {}) {
  const { cloud, url } = await emulate(options);
  const driver = await driverAt(url, host);

  return {
    cloud,
    url,
    driver,
    count: (method) => cloud.calls().byMethod[method] ?? 0,
    create: (spec, write = newWrite()) =>
      driver.create({ spec, location: ZONE, addresses: [] }, write),

    /** Reserves the addresses that these profile keys name, then creates the machine. */
    provision: async (keys, name = 'web1') => {
      const spec = specOf(keys, name);
      const write = newWrite();
      const addresses = await Promise.all(
        spec.addresses.map((need) => driver.resources.reserve(need, spec, newWrite())),
      );
      const machine = await driver.create({ spec, location: ZONE, addresses }, write);
      const instance = cloud.snapshot().instances.find((one) => one.name === name);
      return { spec, write, addresses, machine, instance };
    },
  };
}
