import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { drivers } from '../../../src/drivers/builtin.ts';
import { driversOf, loadWithPlugins } from '../../../src/drivers/plugins/load.ts';
import { scratchDirectory, writeFiles } from '../../support/scratch.ts';
import { install, manifestOf, tripwire } from './support.ts';

const NAME = '@acme/cloudctl-driver-foo';

const definitionWith = (members = '') => `{
  dialect: {
    providerKeys: [],
    machineKeys: [],
    readProvider: () => ({ account: 'one', connection: null }),
    readMachine: () => ({ locations: ['here'], addresses: [], onDestroy: {}, settings: {} }),
    readDestroyOptions: () => ({}),
    ${members}
  },
  open() {},
}`;
const packageOf = (code, manifest) => ({
  'package.json': manifestOf(NAME, manifest),
  'index.js': code,
});
const packageWith = (members) => packageOf(`export default ${definitionWith(members)};`);

const filesFor = (driver) => ({
  'providers/all.yml': `hosts:\n  driver: saltify\nlab:\n  driver: "${driver}"\n`,
  'profiles/all.yml': 'host: {provider: hosts, deploy: False}\nlab: {provider: lab, deploy: False}',
});
const load = (directory) => loadWithPlugins({ directory, cwd: directory, env: {} });

function loadWith(driver, files) {
  const directory = scratchDirectory(filesFor(driver));
  if (files) install(directory, driver, files);
  return load(directory);
}

const errorsOf = ({ diagnostics }) => diagnostics.filter(({ severity }) => severity === 'error');
const specOf = (configuration) => configuration.readProfile('lab', ['web1']).specs[0];

describe('a plugin is found', () => {
  it.each([NAME, 'cloudctl-driver-foo', 'linode'])('under the name %s', async (name) => {
    const configuration = await loadWith(name, packageWith());
    expect(configuration.diagnostics('everything')).toEqual([]);
    expect(specOf(configuration)).toMatchObject({ driver: name, account: `${name}:one` });
    expect(driversOf(configuration).at(-1).dialect.driver).toBe(name);
  });

  it.each([
    [
      'the import condition of its exports',
      {
        'package.json': manifestOf(NAME, { exports: { require: './no.cjs', import: './yes.js' } }),
        'no.cjs': 'throw new Error("The wrong condition")',
        'yes.js': `export default ${definitionWith()};`,
      },
    ],
    ['CommonJS', packageOf(`module.exports = ${definitionWith()};`, { type: 'commonjs' })],
    [
      'CommonJS that a compiler wrote',
      packageOf(`exports.__esModule = true; exports.default = ${definitionWith()};`, {
        type: 'commonjs',
      }),
    ],
  ])('by %s', async (_title, files) => {
    expect(specOf(await loadWith(NAME, files))).toMatchObject({ driver: NAME });
  });

  it('above where the configuration directory really lies', async () => {
    const repository = scratchDirectory();
    writeFiles(join(repository, 'salt'), filesFor(NAME));
    install(repository, NAME, packageWith());
    const link = join(scratchDirectory(), 'salt');
    symlinkSync(join(repository, 'salt'), link);
    expect(specOf(await load(link))).toMatchObject({ driver: NAME });
  });

  it('once it has been installed, which makes the configuration a new one', async () => {
    const directory = scratchDirectory(filesFor(NAME));
    const before = await load(directory);
    install(directory, NAME, packageWith());
    const after = await load(directory);
    expect(specOf(before)).toBeUndefined();
    expect(specOf(after)).toMatchObject({ driver: NAME });
    expect(after.fingerprint()).not.toBe(before.fingerprint());
  });
});

describe('a package that cannot be used', () => {
  it.each([
    ['is missing', undefined, 'is not installed'],
    ['has a broken manifest', { 'package.json': '{' }, 'cannot be read'],
    ['is no driver', packageOf('', { cloudctl: undefined }), 'has no "cloudctl.contract"'],
    [
      'has another contract',
      packageOf('throw new Error("It ran")', { cloudctl: { contract: 2 } }),
      'version 2 of the driver contract, and this cloudctl has version 1',
    ],
    ['has no entry', { 'package.json': manifestOf(NAME) }, 'cannot be imported'],
    ['throws', packageOf('throw new Error("No licence")'), 'cannot be imported: No licence'],
    ['throws null', packageOf('throw null'), 'cannot be imported'],
    ['lacks a dependency', packageOf('import "left-out"'), 'left-out'],
    ['exports nothing', packageOf('export const driver = {}'), 'is no driver: expected object'],
    ['exports too little', packageWith('readMachine: 1'), 'dialect.readMachine: expected a func'],
  ])('because it %s is named at its line, and spares the others', async (_title, files, why) => {
    const configuration = await loadWith(NAME, files);
    const errors = errorsOf(configuration.readProfile('lab', ['web1']));
    expect(errors).toMatchObject([{ at: { file: 'providers/all.yml', line: 4 } }]);
    expect(errors[0].detail).toContain(`"${NAME}"`);
    expect(errors[0].detail).toContain(why);

    expect(configuration.diagnostics('everything')).toEqual(errors);
    expect(configuration.diagnostics('providers')).toMatchObject([{ severity: 'warning' }]);
    const other = configuration.readProfile('host', ['web1']);
    expect([other.specs.length, errorsOf(other)]).toEqual([1, []]);
  });

  it.each([
    ['throws', 'readProvider() { throw new TypeError("Oops") }', 'failed in readProvider: Oops'],
    ['is async', 'async readProvider() { throw new Error("Late") }', 'must not be async'],
    ['gives no account', 'readProvider: () => ({})', 'malformed value for readProvider: account'],
    ['gives no reason', 'readMachine() {}', 'gave no reason'],
    [
      'gives settings that no store can hold',
      'readMachine: () => ({ locations: ["a"], addresses: [], onDestroy: {}, settings: [1n] })',
      'settings: expected plain data',
    ],
  ])('because its dialect %s gives an error, not an exception', async (_title, members, why) => {
    const selection = (await loadWith(NAME, packageWith(members))).readProfile('lab', ['web1']);
    expect(selection.specs).toEqual([]);
    expect(errorsOf(selection)).toMatchObject([{ detail: expect.stringContaining(why) }]);
    expect(errorsOf(selection)[0].detail).toContain(NAME);
  });
});

it.each([
  ['is not installed', { 'package.json': '{"dependencies": {"linode": "1"}}' }],
  ['cannot be read', { 'node_modules/linode/package.json': '{' }],
])("a plugin that %s is not taken for salt-cloud's driver of its name", async (why, files) => {
  const { unusableProviders } = await load(scratchDirectory({ ...filesFor('linode'), ...files }));
  expect(unusableProviders).toEqual([
    {
      alias: 'lab',
      driver: 'linode',
      reason: 'invalid',
      pluginFault: expect.stringContaining(why),
    },
  ]);
});

describe('no code is run for', () => {
  it.each([
    ['leftpad', ''],
    ['gec', ' Did you mean "gce"?'],
  ])('an unrelated package named %s', async (name, suggestion) => {
    const { files, trace } = tripwire(name, { cloudctl: undefined });
    const [{ summary, detail }] = (await loadWith(name, files)).diagnostics('everything');
    const known = drivers.map(({ dialect }) => dialect.driver).join(', ');
    expect([summary, detail]).toEqual([
      'Unknown driver',
      `Provider "lab" is skipped: cloudctl has no driver "${name}", only ${known}.${suggestion}`,
    ]);
    expect(existsSync(trace)).toBe(false);
  });

  it('a package with the name of a built-in driver', async () => {
    const { files, trace } = tripwire('saltify');
    expect(driversOf(await loadWith('saltify', files))).toEqual(drivers);
    expect(existsSync(trace)).toBe(false);
  });

  it.each([
    './node_modules/trap',
    'ROOT/node_modules/trap/index.js',
    'file://ROOT/node_modules/trap/index.js',
    'trap/index.js',
    '@acme/../trap',
    '..',
    'node:fs',
    '#trap',
    'data:text/javascript,0',
  ])('the driver %s', async (written) => {
    const directory = scratchDirectory();
    const { files, trace } = tripwire('trap');
    install(directory, 'trap', files);
    writeFiles(directory, filesFor(written.replace('ROOT', directory)));
    expect((await load(directory)).diagnostics('everything')).toMatchObject([
      { severity: 'error', detail: expect.stringContaining('is not the name of a package') },
    ]);
    expect(existsSync(trace)).toBe(false);
  });
});

it('runs the code of a package that a provider names', async () => {
  const { files, trace } = tripwire('trap');
  await loadWith('trap', files);
  expect(existsSync(trace)).toBe(true);
});

it('lets no package take the name or the account of another driver', async () => {
  const posing = 'driver: "saltify", readProvider: () => ({ account: "saltify" })';
  const { providers } = await loadWith(NAME, packageWith(posing));
  expect(providers).toMatchObject([
    { driver: 'saltify', account: 'saltify' },
    { driver: NAME, account: `${NAME}:saltify` },
  ]);
});

it('keeps the password of a login secret, whatever the driver calls its key', async () => {
  const readMachine = `machineKeys: ['pin'], readMachine: (reader) => ({
    locations: ['here'], addresses: [], onDestroy: {}, settings: {},
    login: { password: reader.string('pin') },
  }),`;
  const directory = scratchDirectory(filesFor(NAME));
  install(directory, NAME, packageWith(readMachine));
  const configuration = await loadWithPlugins({ directory, cwd: directory, env: {} });

  const overrides = { pin: 'open-sesame', inline_script: 'true' };
  const [spec] = configuration.readProfile('lab', ['web'], { overrides }).specs;
  expect(spec.deployment.login.password).toBe('open-sesame');
  expect(spec.secrets).toEqual([{ value: 'open-sesame' }]);
});
