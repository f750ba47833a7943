import { generateKeyPairSync } from 'node:crypto';
import { onTestFinished, vi } from 'vitest';
import { createComputeCloud } from '../../../src/emulator/gce/cloud.ts';
import { startEmulator } from '../../../src/emulator/server.ts';

export const ZONE = 'zones/europe-west4-a';
export const REGION = 'regions/europe-west4';
const DEBIAN = 'projects/debian-cloud/global/images/family/debian-12';
export const AUTHORIZED = { authorization: 'Bearer emulator' };

export const uuid = (serial) => `00000000-0000-4000-8000-${String(serial).padStart(12, '0')}`;
export const names = (items = []) => items.map((item) => item.name);
export const reasonOf = ({ status, body }) => `${status} ${body.error?.errors[0].reason}`;
export const bootDisk = (params = {}) => ({
  boot: true,
  autoDelete: true,
  initializeParams: { sourceImage: DEBIAN, ...params },
});
export const withNatIp = (natIP, more = {}) => ({
  networkInterfaces: [{ accessConfigs: [{ natIP, ...more }] }],
});

export function instanceBody(name, changes = {}, zone = ZONE) {
  return {
    name,
    machineType: `${zone}/machineTypes/e2-micro`,
    disks: [bootDisk()],
    networkInterfaces: [
      { network: 'global/networks/default', accessConfigs: [{ type: 'ONE_TO_ONE_NAT' }] },
    ],
    ...changes,
  };
}

export function newPrivateKey() {
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  return privateKey.export({ type: 'pkcs8', format: 'pem' });
}

/** Paths are below the project `demo`, unless they start with `projects/`. */
function clientOn(send) {
  const call = async (method, path, body) => {
    const url = `/compute/v1/${path.startsWith('projects/') ? '' : 'projects/demo/'}${path}`;
    const reply = await send({ method, url, headers: AUTHORIZED, body: JSON.stringify(body) });
    if (reply === 'reset') return { status: reply };
    return { ...reply, body: reply.body.startsWith('<') ? reply.body : JSON.parse(reply.body) };
  };
  const get = async (path, query) =>
    (await call('GET', query ? `${path}?${new URLSearchParams(query).toString()}` : path)).body;
  const insert = (name, changes, zone = ZONE) =>
    call('POST', `${zone}/instances`, instanceBody(name, changes, zone));
  return { call, get, insert };
}

export const linkPath = (link) => link.slice(link.indexOf('projects/'));

/** A cloud with no sockets, on a clock that moves only when told to. */
export function fakeClockCloud(options = {}) {
  vi.useFakeTimers({ now: Date.UTC(2026, 0, 1) });
  onTestFinished(() => vi.useRealTimers());
  const timings = { addressMs: 1000, instanceMs: 4000, deleteMs: 2000, ...options.timings };
  const cloud = createComputeCloud({ ...options, timings });
  const client = clientOn((request) => cloud.handle(request));
  const pass = (ms) => vi.advanceTimersByTimeAsync(ms);

  /** Lets a write finish, and returns its operation. */
  const done = async (pending) => {
    const { status, body } = await pending;
    if (status !== 200) throw new Error(`Refused: ${JSON.stringify(body)}`);
    await pass(5000);
    return client.get(linkPath(body.selfLink));
  };
  const reserve = async (name, more = {}) => {
    await done(client.call('POST', `${REGION}/addresses`, { name, ...more }));
    return client.get(`${REGION}/addresses/${name}`);
  };
  return { cloud, ...client, pass, done, reserve };
}

export function httpClient(origin) {
  const client = clientOn(async ({ url, ...request }) => {
    const response = await fetch(origin + url, request);
    return { status: response.status, body: await response.text() };
  });
  const wait = async (operation) =>
    (await client.call('POST', `${linkPath(operation.selfLink)}/wait`)).body;
  return { ...client, wait };
}

export async function servedCloud({ port, ...options } = {}) {
  const emulator = await startEmulator({ port, options: { gce: options } });
  onTestFinished(() => emulator.close());
  return { ...emulator, cloud: emulator.models.gce, ...httpClient(emulator.url) };
}
