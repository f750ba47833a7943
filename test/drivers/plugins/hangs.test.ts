/** A call of a driver package that hangs ends in a failure, and one that merely waits does not. */
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { sleep } from '../../../src/base/time.ts';
import { hostInMemory } from '../../../src/drivers/conformance/host.ts';
import { RepeatableWrite } from '../../../src/drivers/conformance/request.ts';
import { guardDefinition } from '../../../src/drivers/plugins/driver.ts';
import { Guard } from '../../../src/drivers/plugins/guard.ts';
import { createLaggingCloud, offering, openDriver } from '../conformance/lagging-cloud.ts';

const CALL = { method: 'servers.get', bucket: 'all' };
const REF = { name: 'web1', location: 'here' };
const HOUR_MS = 3_600_000;
const never = () => new Promise(() => {});

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

async function guarded(changesTo, hostChanges = {}) {
  const plugin = {
    open: async (_provider, host) => ({
      ...openDriver(createLaggingCloud(), host),
      ...changesTo(host),
    }),
    offering: async () => ({ ...offering, functions: { hang: { parameters: {}, run: never } } }),
  };
  const definition = guardDefinition(new Guard('slow', []), plugin, {});
  const driver = await definition.open({}, { ...hostInMemory('one'), ...hostChanges });
  return { driver, offers: await definition.offering() };
}

/** Resolves to the call's result or its failure, once no timer is left. */
async function endOf(call) {
  const ending = call.catch((error) => error);
  await vi.runAllTimersAsync();
  return ending;
}

const HANG = {
  kind: 'transient',
  definite: false,
  message: expect.stringMatching(/"slow" gave no answer/),
};

it.each([
  ['by itself', () => never],
  ['in host.read', (host) => () => host.read(CALL, never)],
  ['in host.once', (host) => () => host.once('key', never)],
  ['in host.limit', (host) => () => host.limit('key', 1, never)],
])('ends a read that hangs %s', async (_title, findWith) => {
  const { driver } = await guarded((host) => ({ find: findWith(host) }));
  expect(await endOf(driver.find(REF))).toMatchObject(HANG);
});

it('ends a function that hangs', async () => {
  const { driver, offers } = await guarded(() => ({}));
  expect(await endOf(offers.functions.hang.run({}, { driver }))).toMatchObject(HANG);
});

it('leaves alone a read that waits long for its turn in the host', async () => {
  const read = (_call, send) => sleep(HOUR_MS).then(send);
  const { driver } = await guarded(() => ({}), { read });
  expect(await endOf(driver.list())).toEqual({ machines: [], unreachable: [] });
});

describe('a write', () => {
  it.each([
    ['before it records', () => never],
    [
      'as it is sent',
      (host) => (_ref, write) => host.write(CALL, () => write.record().then(never)),
    ],
    ['as it is followed', (host) => (_ref, write) => host.write(CALL, write.record, never)],
  ])('that hangs %s has an unknown outcome', async (_title, destroyWith) => {
    const { driver } = await guarded((host) => ({ destroy: destroyWith(host) }));
    const request = new RepeatableWrite();
    expect(await endOf(driver.destroy(REF, request.nextWrite()))).toMatchObject(HANG);
    expect(request.isRecorded).toBe(true);
  });

  it('that wakes after its time sends nothing', async () => {
    const send = vi.fn();
    const destroy = (_ref, write) =>
      sleep(HOUR_MS)
        .then(() => write.record())
        .then(send);
    const { driver } = await guarded(() => ({ destroy }));
    expect(await endOf(driver.destroy(REF, new RepeatableWrite().nextWrite()))).toMatchObject(HANG);
    expect(send).not.toHaveBeenCalled();
  });
});
