/** Each check of lag, addresses, quotas and functions fails for a driver that breaks its rule. */
import { randomUUID } from 'node:crypto';
import { afterEach, expect, it, vi } from 'vitest';
import { conformanceChecks } from '../../../src/drivers/conformance/index.ts';
import { count, createLaggingCloud, dialect, offering, openDriver } from './lagging-cloud.ts';

afterEach(() => void vi.useRealTimers());

/** Runs the checks whose names have that text, on the driver with those changes. */
async function tryDriver({ driver = () => ({}), offers = {} }, nameHas = '') {
  vi.useFakeTimers();
  const cloud = createLaggingCloud();
  async function open(_provider, host) {
    const base = openDriver(cloud, host);
    return { ...base, ...driver(base, (changes) => openDriver(cloud, { ...host, ...changes })) };
  }
  const checks = conformanceChecks({
    driver: { dialect, open, offering: async () => ({ ...offering, ...offers }) },
    provider: {},
    profile: {},
    addressKeys: (address) => ({ address }),
    calls: [{ function: 'touch', args: { count: '2' } }, { action: 'show' }],
  });
  const failures = [];
  for (const { run } of checks.filter(({ name }) => name.includes(nameHas))) {
    const running = run().catch((error) => failures.push(error.message));
    await vi.runAllTimersAsync();
    await running;
  }
  return { failures, left: cloud.truth() };
}

const changing = (part, changesTo) => ({
  driver: (base) => ({ [part]: { ...base[part], ...changesTo(base[part]) } }),
});
const touching = (changes) => ({
  offers: { functions: { touch: { ...offering.functions.touch, ...changes } } },
});
const unrecorded = (write) => ({ ...write, record: async () => {} });
const twice = async (read) => (await read()) && read();

it('passes a sound driver whose reads lag', async () => {
  expect(await tryDriver({})).toEqual({ failures: [], left: [] });
});

it('catches a driver that states too short a lag', async () => {
  const { failures } = await tryDriver({ driver: () => ({ readLagMs: 1000 }) }, 'alike in create');
  expect(failures).toEqual([expect.stringMatching(/find lacks the machine|list gives 0/)]);
});

it.each([
  [
    'takes a machine that a read lacks for destroyed',
    {
      driver: (base) => ({
        async destroy(ref, write) {
          if (await twice(() => base.find(ref))) await base.destroy(ref, write);
        },
      }),
    },
    'may not show yet',
    /the new machine is still there/,
  ],
  [
    'takes a machine that a read lacks for gone',
    { driver: (base) => ({ isGone: async (ref) => !(await twice(() => base.find(ref))) }) },
    'has isGone',
    /isGone is true/,
  ],
  [
    'keeps a change from the host',
    { driver: (_base, openWith) => ({ power: openWith({ saw: undefined }).power }) },
    'tells the host',
    /host.saw was given no stopped machine/,
  ],
  [
    'marks an address with another write',
    changing('resources', (base) => ({
      reserve: (need, spec, write) => base.reserve(need, spec, { ...write, id: 'other' }),
    })),
    'one address alike',
    /The mark does not name/,
  ],
  [
    'cannot find an address by its IP',
    changing('resources', () => ({ findAddressByIp: async () => undefined })),
    'one address alike',
    /not found by its IP/,
  ],
  [
    'releases without recording',
    changing('resources', (base) => ({
      release: (ref, write) => base.release(ref, unrecorded(write)),
    })),
    'releases nothing before',
    /release resolved although/,
  ],
  [
    'reserves again after a lost reply',
    changing('resources', (base) => ({
      reserve: (need, spec, write) => base.reserve(need, spec, { ...write, id: randomUUID() }),
    })),
    'reply to a reserve',
    /list gives 2 addresses/,
  ],
  [
    'leaves the address off the machine',
    {
      driver: (base) => ({
        create: (request, write) => base.create({ ...request, addresses: [] }, write),
      }),
    },
    'gives an address',
    /lacks the IP/,
  ],
  [
    'takes an address that a read lacks for released',
    changing('resources', (base) => ({
      async release(ref, write) {
        if (await twice(() => base.find(ref))) await base.release(ref, write);
      },
    })),
    'releases an address',
    /list gives the address after release/,
  ],
  [
    'finds no address when the cloud is down',
    changing('resources', (base) => ({ find: (ref) => base.find(ref).catch(() => undefined) })),
    'absent address',
    /find resolved/,
  ],
  [
    'draws on a quota outside its scopes',
    changing('quotas', () => ({ scopesOf: () => [] })),
    'quotas',
    /scopesOf lacks here/,
  ],
  [
    'reports no usage',
    changing('quotas', () => ({
      read: async (scope) => [{ metric: 'machines', scope, limit: 9, usage: 0 }],
    })),
    'quotas',
    /usage of machines is 0/,
  ],
  [
    'has a default that it refuses',
    touching({ parameters: { count: { ...count, default: 'one' } } }),
    'defaults',
    /refuses its own default/,
  ],
  [
    'gives part of a catalogue',
    { offers: { catalogue: (_kind, driver) => driver.sizes().catch(() => ['small']) } },
    'catalogue',
    /given in part/,
  ],
  [
    'writes in a function without recording',
    touching({ run: (_args, { driver, write }) => write((one) => driver.touch(unrecorded(one))) }),
    'runs its functions',
    /touch sent a write that was not recorded/,
  ],
  [
    'writes in a function that reads only',
    touching({ readsOnly: true }),
    'runs its functions',
    /although it has readsOnly/,
  ],
])('catches a driver that %s, and cleans up after it', async (_title, changes, check, expected) => {
  expect(await tryDriver(changes, check)).toEqual({
    failures: [expect.stringMatching(expected)],
    left: [],
  });
});
