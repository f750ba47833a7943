import { join } from 'node:path';
import { expect } from 'vitest';
import { switchPower } from '../../../src/app/machines/power.ts';
import { listOrphans } from '../../../src/app/machines/orphans.ts';
import { Reconciler } from '../../../src/app/reconcile/reconciler.ts';
import { loadConfiguration } from '../../../src/config/load.ts';
import { DriverError } from '../../../src/drivers/contract/errors.ts';
import { withMarkChanges } from '../../../src/drivers/kit/marks.ts';
import { Engine } from '../../../src/engine/engine.ts';
import { inVirtualTime, sleep } from '../../simulation/clock.ts';
// It loads what the engine would load on first need, while the virtual clock races on.
import '../../simulation/process.ts';
import { createRandom } from '../../simulation/random.ts';
import { createMemoryWorld } from '../../support/memory-backend.ts';
import { scratchDirectory, writeFiles } from '../../support/scratch.ts';

export const LAG_MS = 60_000;
const ACCESS = { provider: 'slow', driver: 'slow', account: 'slow:account' };

const dialect = {
  driver: 'slow',
  providerKeys: [],
  machineKeys: ['size', 'image', 'labels', 'address', 'address_id', 'delete_address'],
  readProvider: () => ({ account: ACCESS.account, connection: {} }),
  readDestroyOptions: (reader) => ({ releaseAddresses: reader.boolean('delete_address') }),
  readMachine(reader) {
    const [name, id] = [reader.string('address'), reader.string('address_id')];
    const need = { role: 'external', region: 'here', ...(id ? { id } : { name }) };
    const [size = 'small', image = 'old'] = [reader.string('size'), reader.string('image')];
    return {
      locations: ['here'],
      addresses: name || id ? [need] : [],
      onDestroy: dialect.readDestroyOptions(reader),
      settings: { size, image, labels: reader.stringMapping('labels') },
    };
  },
};

/** Names can repeat on this cloud, and each read shows it as it was `ageOf()` ago. */
function createCloud(ageOf) {
  const now = { machines: [], addresses: [], requests: [] };
  const history = [{ at: -Infinity, state: structuredClone(now) }];
  let count = 0;
  return {
    now,
    nextId: (prefix) => `${prefix}-${++count}`,
    change(apply) {
      const result = apply(now);
      history.push({ at: Date.now(), state: structuredClone(now) });
      return structuredClone(result);
    },
    async read() {
      await sleep(20);
      const age = ageOf();
      return structuredClone(history.findLast(({ at }) => at <= Date.now() - age).state);
    },
  };
}

const isLive = ({ isEnded }) => !isEnded;

function only(found) {
  if (found.length > 1) throw new DriverError('conflict', 'The name exists more than once.');
  return found[0];
}

export function terminate(cloud, id) {
  cloud.change(({ machines, addresses }) => {
    const machine = machines.find((one) => one.id === id);
    machine.isEnded = true;
    for (const one of addresses) if (machine.publicIps.includes(one.ip)) one.users = [];
  });
}

function openDriver(cloud, host, { lifeline, statement }) {
  async function send(method, write, apply) {
    await write.record();
    await sleep(100);
    const result = cloud.change((state) => {
      state.requests.push(write.id);
      return apply(state);
    });
    await lifeline(method);
    return result;
  }
  const edit = (method, { incarnation }, write, change) =>
    send(method, write, ({ machines }) => {
      const index = machines.findIndex(({ id }) => id === incarnation);
      return (machines[index] = change(machines[index]));
    });
  const machines = async () => (await cloud.read()).machines.filter(isLive);
  const addresses = async () => (await cloud.read()).addresses;

  return {
    ...statement,
    replayWindowMs: Infinity,
    list: async () => ({ machines: await machines(), unreachable: [] }),
    find: async ({ name, incarnation }) =>
      only(
        (await machines()).filter(
          (one) => (incarnation ?? name) === (incarnation ? one.id : one.name),
        ),
      ),
    namesakesOf: async ({ id, name }) =>
      (await machines()).filter((one) => one.name === name && one.id !== id),
    isGone: async ({ incarnation }) =>
      (await cloud.read()).machines.some(({ id, isEnded }) => isEnded && id === incarnation),
    outcomeOf: async (_, { id }) =>
      (await cloud.read()).requests.includes(id) ? 'applied' : 'unseen',
    check: async () => [],
    create: ({ spec, location, addresses: given }, write) =>
      send('create', write, (state) => {
        const earlier = state.machines.find(({ extra }) => extra.request === write.id);
        if (earlier) return earlier;
        const { name, profile, mapId, onDestroy, settings, marks } = spec;
        const id = cloud.nextId('m');
        for (const one of given) state.addresses.find((own) => own.id === one.id).users = [name];
        const identity = { id, incarnation: id, name, location, profile, mapId, managed: true };
        const ips = { publicIps: given.map(({ ip }) => ip), privateIps: [] };
        const rest = { state: 'running', changing: false, onDestroy, extra: { request: write.id } };
        state.machines.push({ ...identity, ...ips, ...rest, ...settings, ...marks });
        return state.machines.at(-1);
      }),
    destroy: ({ incarnation }, write) =>
      send('destroy', write, () => terminate(cloud, incarnation)),
    power: (ref, action, write) =>
      edit(action, ref, write, (one) => ({
        ...one,
        state: action === 'stop' ? 'stopped' : 'running',
      })),
    setMarks: (ref, changes, write) =>
      edit('mark', ref, write, (one) => withMarkChanges(one, changes)),
    deploys: {},
    drift: {
      compare: async ({ spec: { settings }, machine }) =>
        Object.entries({ labels: 'in-place', size: 'restart', image: 'replace' })
          .map(([field, remedy]) => ({
            field,
            remedy,
            wanted: settings[field],
            found: machine[field],
          }))
          .filter(
            ({ wanted, found }) => wanted && JSON.stringify(wanted) !== JSON.stringify(found),
          ),
      update: async ({ spec, machine }, write) =>
        host.saw(await edit('update', machine, write, (one) => ({ ...one, ...spec.settings }))),
      adopt: ({ spec: { mapId }, machine }, write) =>
        edit('adopt', machine, write, (one) => ({ ...one, managed: true, mapId })),
      replacementOf: async () => ({ losses: [] }),
    },
    resources: {
      find: async ({ name, id }) =>
        only((await addresses()).filter((one) => (id ? one.id === id : one.name === name))),
      heldBy: async ({ name }, kinds) =>
        (await addresses()).filter(
          ({ kind, users }) => kinds.includes(kind) && users.includes(name),
        ),
      list: async () => ({ resources: await addresses(), unreachable: [] }),
      disksOf: () => [],
      volumesOf: () => [],
      reserve: ({ name }, spec, write) =>
        send('reserve', write, (state) => {
          const earlier = state.addresses.find(({ mark }) => mark?.write === write.id);
          return (
            earlier ?? addAddress(cloud, { name, mark: { machine: spec.name, write: write.id } })
          );
        }),
      release: ({ id }, write) =>
        send('release', write, (state) => {
          state.addresses = state.addresses.filter((one) => one.id !== id);
        }),
    },
  };
}

export function addAddress(cloud, fields) {
  const id = cloud.nextId('a');
  const plain = { kind: 'address', scope: 'here', role: 'external', ready: true, users: [] };
  const address = { ...plain, id, name: id, ip: `203.0.113.${id.slice(2)}`, ...fields };
  return cloud.change(({ addresses }) => addresses[addresses.push(address) - 1]);
}

/** Plays a story on that cloud. `age` gives each read's age from a random number. */
export function onSlowCloud(
  story,
  { age = () => LAG_MS, seed = 1, statement = { readLagMs: LAG_MS } } = {},
) {
  const directory = scratchDirectory({
    cloud: 'reconcile: {fleet: {interval: 10}}',
    'providers/slow.yml': 'slow: {driver: slow}',
    'profiles/node.yml': 'node: {provider: slow, deploy: False}',
  });
  const random = createRandom(seed);
  const cloud = createCloud(() => age(random.next()));
  const configuration = loadConfiguration({
    directory,
    env: {},
    cwd: directory,
    dialects: [dialect],
  });

  function select(machines) {
    writeFiles(directory, {
      'maps/fleet.yml': `# cloudctl-map: fleet\n${JSON.stringify({ node: machines })}`,
    });
    return configuration.readMap('maps/fleet.yml');
  }

  /** Each command of an operator is a process of its own. With `killAt`, it dies in that write. */
  function operatorOn(tables = new Map(), keyFile = 'seal.key') {
    const store = createMemoryWorld(tables);
    async function inProcess(work, killAt) {
      const never = new Promise(() => {});
      let isDead = false;
      let die;
      const died = new Promise((resolve) => (die = resolve));
      const lifeline = (method) => {
        if (method !== killAt) return undefined;
        isDead = true;
        die();
        return never;
      };
      const backend = store.open({ beforeCall: () => (isDead ? never : undefined) });
      const open = async (_, host) => openDriver(cloud, host, { lifeline, statement });
      const sealKeyFile = join(directory, keyFile);
      const engine = new Engine({
        backend,
        configuration,
        drivers: [{ dialect, open }],
        sealKeyFile,
      });
      const result = await Promise.race([work(engine), died]);
      if (!isDead) await engine.close().then(() => backend.close());
      return result;
    }
    const run = (plan, killAt) =>
      inProcess(async (engine) => {
        const request = { requestedBy: 'test', subject: 'map', parallel: true };
        const { id } = await engine.submit(await plan(engine.planner()), request);
        const { machines } = await engine.runToEnd(id);
        return Object.fromEntries(
          machines.map((one) => [one.target.name, one.failure?.message ?? one.status]),
        );
      }, killAt);
    const list = () =>
      inProcess(
        async (engine) => (await (await engine.openClouds().driverFor(ACCESS)).list()).machines,
      );

    return {
      tables,
      list,
      run,
      plan: (machines) =>
        inProcess(async (engine) => {
          const { actions } = await engine.planner().create(select(machines), { inspect: true });
          return actions.map(({ kind, drift }) => (drift?.length ? 'drift' : kind));
        }),
      apply: (machines, { killAt, ...options } = {}) =>
        run((planner) => planner.create(select(machines), options), killAt),
      destroy: (names, { killAt, ...flags } = {}) =>
        run((planner) => planner.destroy({ names }, flags), killAt),
      orphans: () =>
        inProcess(async (engine) => {
          const { orphans } = await listOrphans(engine.backend, engine.openClouds());
          return orphans.map(({ resource }) => resource.name);
        }),
      /** Has a daemon reconcile the map for as long as `meanwhile` takes. */
      reconcile: (machines, meanwhile) =>
        inProcess(async (engine) => {
          select(machines);
          const stopping = new AbortController();
          const keeping = new Reconciler({
            engine,
            name: 'fleet',
            stopping: stopping.signal,
            runToEnd: (id) => engine.runToEnd(id),
            onPass: () => {},
            onError: () => {},
            onFault: (fault) => expect.unreachable(fault),
          }).keep();
          await meanwhile().finally(() => stopping.abort());
          await keeping;
        }),
      async power(name, action) {
        const machine = (await list()).find((one) => one.name === name);
        const request = { action, machine, target: { ...ACCESS, name } };
        const outcome = await inProcess((engine) =>
          switchPower(engine.backend, engine.openClouds(), request),
        );
        return outcome.machine?.state ?? outcome.failure.message;
      },
    };
  }

  const live = () => cloud.now.machines.filter(isLive);
  return inVirtualTime(random, () => story({ ...operatorOn(), operatorOn, cloud, live, select }));
}
