/** Whatever a packaged driver does, the engine sees the contract. */
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openBackend } from '../../../src/store/open/backend.ts';
import { DriverError } from '../../../src/drivers/contract/errors.ts';
import { accessOf } from '../../../src/engine/cloud/clouds.ts';
import { listAccount } from '../../../src/engine/cloud/clouds.ts';
import { Engine } from '../../../src/engine/engine.ts';
import { callFunction } from '../../../src/app/functions/functions.ts';
import { driversOf, loadWithPlugins } from '../../../src/drivers/plugins/load.ts';
import { scratchDirectory, writeFiles } from '../../support/scratch.ts';
import { installExample, installVariant, labOf } from './support.ts';

const NAME = 'untidy-driver';
const PASSWORD = 'a-password-of-the-provider';

async function openLab(changes, { emulation } = {}) {
  const lab = labOf(NAME, `password: ${PASSWORD}`);
  const directory = scratchDirectory(lab.files);
  installExample(directory);
  installVariant(directory, NAME, changes);
  const configuration = await loadWithPlugins({ directory, cwd: directory, env: {} });
  const backend = await openBackend({ kind: 'local', directory: join(directory, 'store') });
  const drivers = driversOf(configuration);
  const sealKeyFile = join(directory, 'seal.key');
  const engine = new Engine({ backend, configuration, drivers, sealKeyFile, emulation });
  onTestFinished(async () => {
    await engine.close();
    await backend.close();
  });
  const [provider] = configuration.providers;

  /** Resolves to the machines of the run. */
  async function carryOut(selection) {
    const plan = await engine.planner().create(selection);
    const request = { requestedBy: 'test', subject: 'lab', parallel: true };
    const run = await engine.runToEnd((await engine.submit(plan, request)).id);
    return run.machines;
  }

  return {
    ...lab,
    open: () => engine.openClouds().driverFor(accessOf(provider)),
    list: () => listAccount(engine.openClouds(), accessOf(provider)),
    call: (name, given = {}) => callFunction(backend, engine.openClouds(), provider, name, given),
    create: (...names) => carryOut(configuration.readProfile('lab', names)),
    readMap(machines) {
      writeFiles(directory, { 'map.yml': JSON.stringify({ lab: machines }) });
      return configuration.readMap('map.yml');
    },
    plan: (selection, options) => engine.planner().create(selection, options),
    carryOut,
  };
}

const saying = (...parts) => expect.stringMatching(new RegExp(parts.join('.*')));

it('passes a console through, if it is text', async () => {
  const lab = await openLab({ driver: 'consoleOf: async ({ name }) => name && `${name} login:`' });
  const driver = await lab.open();
  expect(await driver.consoleOf({ name: 'web1' })).toBe('web1 login:');
  await expect(driver.consoleOf({})).rejects.toThrow('consoleOf');
});

describe('a create', () => {
  it.each([
    ['a plain Error', 'throw new Error("socket hang up")'],
    ['null', 'throw null'],
    ['a lookalike of a definite failure', 'throw { kind: "no-capacity", definite: true }'],
    ['an unknown kind', 'throw new DriverError("odd", "Odd.", { definite: true })'],
    ['an ArgumentError', 'throw new ArgumentError("Bad.")'],
    ['what cannot be looked at', 'const p = Proxy.revocable({}, {}); p.revoke(); throw p.proxy'],
    ['a malformed machine', 'return { name: "web1" }'],
    ['another machine', 'return { ...machine, name: "db1" }'],
  ])('that ends in %s has an unknown outcome, which the next run settles', async (_title, end) => {
    const lab = await openLab({
      driver: `async create(request, write) {
        const machine = await base.create(request, write);
        if (machine.name !== 'web1') return machine;
        ${end};
      }`,
    });
    expect(await lab.create('web1', 'web2')).toMatchObject([
      { status: 'failed', failure: { kind: 'outcome-unknown', message: saying(NAME, 'create') } },
      { status: 'created' },
    ]);
    expect(await lab.create('web1')).toMatchObject([{ status: 'created' }]);
    expect(lab.machines()).toEqual(['web1', 'web2']);
  });

  it('that throws without having recorded has an unknown outcome too', async () => {
    const lab = await openLab({ driver: 'create() { throw new Error("Sent, perhaps") }' });
    expect(await lab.create('web1')).toMatchObject([{ failure: { kind: 'outcome-unknown' } }]);
  });

  it('sends nothing under a checkpoint that no store could give back', async () => {
    const lab = await openLab({
      driver: `async create(request, write) {
        await write.record({ since: new Date() });
        return base.create(request, write);
      }`,
    });
    const failure = { message: saying(NAME, 'checkpoint', 'plain data') };
    expect(await lab.create('web1')).toMatchObject([{ failure }]);
    expect(lab.machines()).toEqual([]);
  });

  it('is resent with its checkpoint exactly as it was recorded', async () => {
    const lab = await openLab({
      driver: `async create(request, write) {
        if (write.checkpoint?.token === 'abc') return base.create(request, write);
        await write.record({ token: 'abc' });
        throw new DriverError(write.repeated ? 'invalid' : 'transient', 'No answer.');
      }`,
    });
    expect(await lab.create('web1')).toMatchObject([{ status: 'created' }]);
  });

  it("fails as a DriverError of the package's own copy of cloudctl says", async () => {
    const lab = await openLab({
      driver: `async create(request, write) {
        await write.record();
        throw new DriverError('denied', 'Not with ${PASSWORD}.', { definite: true });
      }`,
    });
    const failure = { kind: 'denied', message: 'Not with [redacted].' };
    expect(await lab.create('web1')).toMatchObject([{ failure }]);
  });
});

describe('a listing', () => {
  it.each([
    ['null', 'async () => null'],
    ['a bare list', 'async () => []'],
    ['silent on what did not answer', 'async () => ({ machines: [] })'],
    ['of a malformed machine', 'async () => ({ machines: [{ name: "a" }], unreachable: [] })'],
    ['behind a getter that throws', 'async () => ({ get machines() { throw new Error("No") } })'],
    ['thrown away', '() => { throw "down" }'],
  ])('that is %s is unknown, and nothing is created on it', async (_title, list) => {
    const lab = await openLab({ driver: `list: ${list}` });
    expect(await lab.list()).toEqual({ machines: [], problem: saying(NAME, 'list') });
    expect(await lab.create('web1')).toMatchObject([{ status: 'failed' }]);
    expect(lab.machines()).toEqual([]);
  });

  it('fails by name when the driver lacks a method', async () => {
    const lab = await openLab({ driver: 'outcomeOf: undefined' });
    expect((await lab.list()).problem).toEqual(saying(NAME, 'outcomeOf: expected a function'));
  });

  it("is asked for again after a passing failure of the package's own class", async () => {
    const lab = await openLab({
      driver: `tries: 0, list() {
        return host.read({ method: 'list', bucket: 'all' }, async () => {
          if (this.tries++ === 0) throw new DriverError('transient', 'Busy.');
          return { machines: [], unreachable: [] };
        });
      }`,
    });
    expect(await lab.list()).toEqual({ machines: [] });
  });
});

const MESS = `(() => {
  const mess = {
    big: 2n ** 64n,
    sdk: new (class Client { region = 'north'; apiKey = 'a-key'; call() {} })(),
    note: 'login ${PASSWORD}',
    get lazy() { throw new Error('Not loaded'); },
  };
  return Object.assign(mess, { self: mess });
})()`;
const TIDIED = {
  big: '18446744073709551616',
  sdk: { region: 'north', apiKey: '[redacted]' },
  note: 'login [redacted]',
  lazy: '[unreadable]',
  self: '[circular]',
};

it('passes a machine through the serializer, in a run and in a listing', async () => {
  const messy = `(machine) => ({ ...machine, client: host, extra: ${MESS} })`;
  const lab = await openLab({
    driver: `
      create: (request, write) => base.create(request, write).then(${messy}),
      list: async () => ({ machines: (await base.list()).machines.map(${messy}), unreachable: [] })`,
  });
  const [created] = await lab.create('web1');
  for (const machine of [created.machine, (await lab.list()).machines[0]]) {
    expect(machine.extra).toEqual(TIDIED);
    expect(machine).not.toHaveProperty('client');
  }
});

describe('a function', () => {
  const offering = (run) => ({
    driver: 'own: "its own member"',
    definition: `offering: async () => ({
      functions: { go: { parameters: {}, run: ${run} } },
      actions: {},
      omitted: {},
      catalogue: async () => ${MESS},
    })`,
  });

  it('gets the driver that its package made, and gives plain data', async () => {
    const lab = await openLab(offering(`async (_, { driver }) => [driver.own, ${MESS}]`));
    expect((await lab.call('go')).result).toEqual(['its own member', TIDIED]);
    expect((await lab.call('avail_sizes')).result).toEqual(TIDIED);
  });

  it("blames the caller with the package's own ArgumentError", async () => {
    const lab = await openLab(offering('() => { throw new ArgumentError("Too big.") }'));
    await expect(lab.call('go')).rejects.toMatchObject({
      name: 'RefusedError',
      message: 'go: Too big.',
    });
  });

  it('has an unknown outcome when its write throws a plain Error', async () => {
    const lab = await openLab(offering('(_, { write }) => write(() => { throw new Error("x") })'));
    expect((await lab.call('go')).failure).toMatchObject({ kind: 'outcome-unknown' });
  });
});

describe('an emulation', () => {
  const emulation = 'http://127.0.0.1:9';

  it('never opens a package', async () => {
    const lab = await openLab({}, { emulation });
    const failure = { message: saying(NAME, 'has no emulator') };
    expect(await lab.create('web1')).toMatchObject([{ failure }]);
    expect(await lab.list()).toMatchObject({ problem: failure.message });
    expect(lab.machines()).toEqual([]);
  });

  it('opens one that says that it handles that', async () => {
    const driver = 'list: async () => ({ machines: [], unreachable: [host.rehearsal] })';
    const lab = await openLab({ driver, definition: 'handlesRehearsal: true' }, { emulation });
    expect((await lab.list()).problem).toContain(emulation);
  });
});

it('keeps subclasses of DriverError apart', () => {
  class Busy extends DriverError {}
  expect(new Busy('transient', '')).toBeInstanceOf(DriverError);
  expect(new Busy('transient', '')).toBeInstanceOf(Busy);
  expect(new DriverError('transient', '')).not.toBeInstanceOf(Busy);
});

describe('a machine that is found', () => {
  const findingWith = (fields) => ({
    driver: `find: async (ref) => {
      const machine = await base.find(ref);
      return machine && { ...machine, ${fields} };
    }`,
  });
  const web1 = { name: 'web1', location: 'here' };

  it('shows no secret in its size or its image', async () => {
    const lab = await openLab(
      findingWith(`size: "for ${PASSWORD}", image: "https://images/a?key=${PASSWORD}"`),
    );
    await lab.create('web1');
    expect(await (await lab.open()).find(web1)).toMatchObject({
      size: 'for [redacted]',
      image: 'https://images/a?key=[redacted]',
    });
  });

  it('is not taken for an earlier one of its name', async () => {
    const lab = await openLab(findingWith('incarnation: "second"'));
    await lab.create('web1');
    const driver = await lab.open();
    expect(await driver.find({ ...web1, incarnation: 'second' })).toMatchObject(web1);
    await expect(driver.find({ ...web1, incarnation: 'first' })).rejects.toThrow(
      'expected the incarnation "first"',
    );
  });
});

it('takes references in the keys that the package names, if they are its own', async () => {
  const definition = `dialect: { ...example.dialect, referenceKeys: ['size', 'ssh_host'] }`;
  const lab = await openLab({ definition });
  const [copy, original] = await lab.carryOut(
    lab.readMap({ copy: { size: 'like-${cloudctl:original.id}' }, original: {} }),
  );
  expect(copy.machine.size).toBe(`like-${original.machine.id}`);

  const { diagnostics } = lab.readMap({ web: { ssh_host: '${cloudctl:db.name}' }, db: {} });
  expect(diagnostics).toMatchObject([{ summary: 'Reference not allowed here' }]);
});

describe('drift', () => {
  async function driftWith(members) {
    const lab = await openLab({
      driver: `drift: { compare() {}, update() {}, adopt() {}, replacementOf() {}, ${members} }`,
    });
    return (await lab.open()).drift;
  }

  it('is plain data with no secret, whatever its values were', async () => {
    const drift = await driftWith(`
      compare: () => [
        { field: 'url', wanted: { at: new Date(0), key: "${PASSWORD}" }, remedy: 'restart', x: 1 },
      ],
      replacementOf: () => ({ losses: ["The disk of ${PASSWORD}."] })`);
    const wanted = { at: '1970-01-01T00:00:00.000Z', key: '[redacted]' };
    expect(await drift.compare({})).toEqual([
      { field: 'url', wanted, found: null, remedy: 'restart' },
    ]);
    expect(await drift.replacementOf({})).toEqual({ losses: ['The disk of [redacted].'] });
    expect(drift).toMatchObject({ shutDown: undefined, wasPreempted: undefined });
  });

  it('of the wrong shape is a failure, and never the lack of drift', async () => {
    const drift = await driftWith(`
      replacementOf: () => ({ obstacle: true, losses: [] }),
      wasPreempted: () => 'yes',
      update() { throw null; }`);
    await expect(drift.compare({})).rejects.toThrow('malformed value for compare');
    await expect(drift.replacementOf({})).rejects.toThrow('obstacle');
    await expect(drift.wasPreempted({})).rejects.toThrow('malformed value for wasPreempted');
    const write = { record: async () => {} };
    await expect(drift.update({}, write)).rejects.toMatchObject({ definite: false });
    await expect(driftWith('adopt: undefined')).rejects.toThrow('drift.adopt');
  });
});

it('warns, once for each machine, of what else an update would do', async () => {
  const lab = await openLab({
    driver: `drift: {
      update() {}, adopt() {}, replacementOf() {},
      compare: () => ['a', 'b'].map((field) => ({ field, remedy: 'in-place', warning: 'It hums.' })),
    }`,
  });
  await lab.create('web1');
  const warningsOf = async (options) => (await lab.plan(lab.readMap(['web1']), options)).warnings;
  expect(await warningsOf({ inspect: true })).toEqual([]);
  expect(await warningsOf({ update: true })).toEqual(['web1: It hums.']);
});
