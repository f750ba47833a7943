/** A driver that has addresses, quotas and functions, over a cloud in memory whose reads lag. */
import { DriverError } from '../../../src/drivers/contract/errors.ts';

const LAG_MS = 60_000;
const CALL = { method: 'call', bucket: 'all' };

/** Every other read is as old as the lag allows. A write finds the truth, and is keyed by its id. */
export function createLaggingCloud() {
  const versions = [{ at: -Infinity, things: new Map() }];
  let reads = 0;
  return {
    truth: () => [...versions.at(-1).things.values()],
    read() {
      const at = Date.now() - (reads++ % 2) * LAG_MS;
      return structuredClone([...versions.findLast((one) => one.at <= at).things.values()]);
    },
    change(edit) {
      const things = structuredClone(versions.at(-1).things);
      const result = edit(things);
      versions.push({ at: Date.now(), things });
      return structuredClone(result);
    },
  };
}

export const dialect = {
  providerKeys: [],
  machineKeys: ['address'],
  readProvider: () => ({ account: 'one' }),
  readMachine(reader) {
    const name = reader.string('address');
    const addresses = name ? [{ role: 'external', region: 'here', name }] : [];
    return { locations: ['here'], addresses, onDestroy: {}, settings: {} };
  },
  readDestroyOptions: () => ({}),
};

export function openDriver(cloud, host) {
  const read = () => host.read(CALL, async () => cloud.read());
  const change = (write, edit) =>
    host.write(
      CALL,
      () => write.record().then(() => cloud.change(edit)),
      async (result) => result,
    );
  const add = (write, thing) =>
    change(write, (all) => all.get(write.id) ?? all.set(write.id, thing).get(write.id));
  const machines = async () => (await read()).filter(({ kind }) => !kind);
  const find = async ({ name, incarnation }) =>
    (await machines()).find((one) => one.name === name && (incarnation ?? one.id) === one.id);

  async function amend({ incarnation }, changes, write) {
    const machine = await change(write, (all) =>
      Object.assign(all.get(incarnation) ?? {}, changes),
    );
    if (machine.id) await host.saw?.(machine);
  }

  async function addresses() {
    const all = await read();
    const usersOf = ({ ip }) => all.filter((one) => one.publicIps?.includes(ip));
    return all
      .filter(({ kind }) => kind === 'address')
      .map((address) => ({ ...address, users: usersOf(address).map(({ name }) => name) }));
  }
  const findAddress = async ({ name, id }) =>
    (await addresses()).find((one) => (id ? one.id === id : one.name === name));

  return {
    replayWindowMs: 0,
    readLagMs: LAG_MS,
    list: async () => ({ machines: await machines(), unreachable: [] }),
    find,
    isGone: async () => false,
    check: async () => [],
    outcomeOf: async () => 'unseen',
    create: ({ spec, location, addresses: given }, write) =>
      add(write, {
        id: write.id,
        incarnation: write.id,
        name: spec.name,
        location,
        state: 'running',
        changing: false,
        size: 'small',
        image: null,
        publicIps: given.map(({ ip }) => ip),
        privateIps: [],
        managed: true,
        mapId: spec.mapId,
        profile: spec.profile,
        pendingDeploy: spec.deployment && 'install',
        onDestroy: {},
        extra: {},
      }),
    async destroy(ref, write) {
      const id = ref.incarnation ?? (await find(ref))?.id;
      await change(write, (all) => all.delete(id));
    },
    power: (ref, action, write) =>
      amend(ref, { state: action === 'stop' ? 'stopped' : 'running' }, write),
    deploys: {
      hostKeysOf: async () => undefined,
      markDeployed: (machine, _deployment, write) =>
        amend(machine, { pendingDeploy: undefined }, write),
    },
    resources: {
      find: findAddress,
      findAddressByIp: async (_region, ip) => (await addresses()).find((one) => one.ip === ip),
      heldBy: async ({ name }) => (await addresses()).filter(({ users }) => users.includes(name)),
      list: async () => ({ resources: await addresses(), unreachable: [] }),
      disksOf: () => [],
      volumesOf: () => [],
      reserve: ({ name, region }, spec, write) =>
        add(write, {
          kind: 'address',
          id: write.id,
          scope: region,
          name,
          ready: true,
          ip: `203.0.113.${cloud.truth().length}`,
          users: [],
          mark: { machine: spec.name, write: write.id },
        }),
      async release(ref, write) {
        const id = ref.id ?? (await findAddress(ref))?.id;
        await change(write, (all) => all.delete(id));
      },
    },
    quotas: {
      demandOf: async () => [{ metric: 'machines', scope: 'here', amount: 1 }],
      demandOfAddress: () => ({ metric: 'addresses', scope: 'here', amount: 1 }),
      scopesOf: () => ['here'],
      read: async (scope) => [
        { metric: 'machines', scope, limit: 9, usage: (await machines()).length },
      ],
    },
    touch: (write) => change(write, () => undefined),
    sizes: () => read().then(() => ['small', 'large']),
  };
}

export const count = {
  expected: 'a number',
  required: false,
  default: '1',
  read: (text) => (/^\d+$/.test(text) ? Number(text) : undefined),
};

export const offering = {
  functions: {
    touch: { parameters: { count }, run: (_args, { driver, write }) => write(driver.touch) },
  },
  actions: {
    show: { parameters: {}, readsOnly: true, run: async (_args, { machine }) => machine },
  },
  omitted: {},
  async catalogue(kind, driver) {
    if (kind !== 'sizes') throw new DriverError('invalid', `It has no ${kind}.`);
    return driver.sizes();
  },
};
