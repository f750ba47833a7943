import { symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { scratchDirectory } from '../support/scratch.ts';
import {
  BASE_FILES,
  headlines,
  load,
  loadDirectory,
  problemsOf,
  readMap,
  specsOf,
} from './support.ts';

const provider = (alias) => `${alias}: {driver: toy, project: ${alias}}\n`;
const aliases = (configuration) => configuration.providers.map(({ alias }) => alias);

describe('the configuration directory', () => {
  test('is -c, else the variables in order, else the current one', () => {
    const cwd = scratchDirectory({
      'cloud.providers': provider('here'),
      'a/x': '',
      'b/x': '',
      'c/x': '',
    });
    const found = (directory, env) => loadDirectory(cwd, { directory, env }).directory;
    const env = { CLOUDCTL_CONFIG_DIR: 'b', SALT_CONFIG_DIR: 'c' };
    expect(found('a', env)).toBe(join(cwd, 'a'));
    expect(found(undefined, env)).toBe(join(cwd, 'b'));
    expect(found(undefined, { SALT_CONFIG_DIR: 'c' })).toBe(join(cwd, 'c'));
    expect(found(undefined, {})).toBe(cwd);
  });

  test.each([
    [{ 'profiles/a.yml': 'a: {}', 'providers/aws.tf': 'x', 'cloud/x': '' }, false],
    [{ 'providers/a.yml': 'a: [' }, true],
    [{ cloud: `providers:\n  ${provider('a')}` }, true],
    [{ cloud: 'providers:\n  a: [' }, true],
  ])('is /etc/salt unless the current one configures a provider: %j', (files, isCurrent) => {
    const cwd = scratchDirectory(files);
    expect(loadDirectory(cwd, { directory: undefined }).directory).toBe(
      isCurrent ? cwd : '/etc/salt',
    );
  });

  test('must exist when it is named', () => {
    const diagnostics = load({}, { directory: 'nowhere' }).diagnostics('main');
    expect(headlines(diagnostics)).toEqual(['error Configuration directory not found']);
  });

  test('needs a provider only for commands that use one', () => {
    const configuration = loadDirectory(scratchDirectory());
    expect(configuration.diagnostics('main')).toEqual([]);
    expect(headlines(configuration.diagnostics('providers'))).toEqual(['error No providers']);
  });

  test('lets main keys and variables move base files', () => {
    const cwd = scratchDirectory({
      cloud: 'providers_config: sub/mine',
      other: 'pool_size: 3',
      extra: provider('extra'),
      'sub/mine': provider('base'),
      'sub/cloud.providers.d/a.conf': provider('dropped'),
    });
    const env = { SALT_CLOUD_PROVIDERS_CONFIG: 'extra' };
    expect(aliases(loadDirectory(cwd, { env }))).toEqual(['base', 'dropped']);
    expect(aliases(loadDirectory(cwd, { env, directory: undefined }))).toEqual([
      'extra',
      'dropped',
    ]);
    expect(loadDirectory(cwd, { env: { SALT_CLOUD_CONFIG: 'other' } }).main.poolSize).toBe(3);
  });
});

describe('a layer', () => {
  const db = (rest) => `db: {provider: lab, location: north, ${rest}}\n`;

  test('merges drop-ins with each other, and lets them replace entries of the base file', () => {
    const [{ settings }] = specsOf('db: [a]', {
      'cloud.profiles': db('size: base, cores: 9'),
      'cloud.profiles.d/2.conf': 'db: {size: two, tags: [b, c]}',
      'cloud.profiles.d/1.conf': db('size: one, tags: [a, b]'),
      'cloud.profiles.d/.#1.conf': '[',
    });
    expect(settings).toEqual({ size: 'two', tags: ['a', 'b', 'c'] });
  });

  test('puts includes on top: nested, globbed, in the order written, and without looping', () => {
    const [{ settings }] = specsOf('db: [a]', {
      'cloud.profiles': `include: [z.yml, 'more/*.yml']`,
      'cloud.profiles.d/1.conf': db('size: dropped, cores: 9'),
      'z.yml': db('size: first'),
      'more/a.yml': 'include: [../deep/b.yml, a.yml]',
      'deep/b.yml': 'db: {size: nested}',
    });
    expect(settings).toEqual({ size: 'nested' });
  });

  test('follows default_include', () => {
    const files = {
      cloud: 'default_include: x/*.yml',
      'x/a.yml': 'pool_size: 2',
      'cloud.conf.d/a.conf': 'parallel: true',
    };
    expect(load(files).main).toMatchObject({ poolSize: 2, parallel: false });
  });

  test('warns of a missing include, and of a drop-in with the wrong ending', () => {
    expect(
      problemsOf('web: [a]', { cloud: 'include: gone', 'cloud.profiles.d/a.yml': '' }),
    ).toEqual([
      'cloud:1 warning Included file not found',
      'cloud.profiles.d/a.yml:1 warning File ignored',
    ]);
  });
});

describe('a broken file', () => {
  const broken = { 'profiles/db.yml': 'db:\n  extends: web\n\tsize: x\n' };

  test('is a warning for a command that it cannot affect', () => {
    expect(problemsOf('web: [a]', broken)).toEqual(['profiles/db.yml:3 warning Invalid YAML']);
  });

  test('is an error when a profile is missed', () => {
    expect(problemsOf('other: [a]', broken)).toEqual([
      'map.yml:1 error Unknown profile',
      'profiles/db.yml:3 error Invalid YAML',
    ]);
  });

  test.each(['web:\n  size: [', 'include: x\ny: [', '{"web": {'])(
    'is an error when it may change an ancestor in use: %j',
    (text) => {
      const files = { 'profiles/x.yml': text, 'profiles/child.yml': 'child: {extends: web}' };
      expect(readMap('child: [a]', files).diagnostics).toMatchObject([{ severity: 'error' }]);
    },
  );

  test('is an error when it cannot be read at all', () => {
    const cwd = scratchDirectory(BASE_FILES);
    symlinkSync('gone', join(cwd, 'profiles/link.yml'));
    const { diagnostics } = loadDirectory(cwd).readProfile('web', ['a']);
    expect(headlines(diagnostics)).toEqual(['profiles/link.yml:1 error Unreadable file']);
  });

  test('is always an error in the main layer, and never in the master layer', () => {
    const diagnostics = load({ 'cloud.conf.d/a.conf': 'a: b: c', master: 'a: b: c' }).diagnostics(
      'main',
    );
    expect(headlines(diagnostics)).toEqual([
      'cloud.conf.d/a.conf:1 error Invalid YAML',
      'master:1 warning Invalid YAML',
    ]);
  });

  test('of providers counts as an unusable provider', () => {
    const configuration = load({ 'providers/x.yml': 'a: b: c' });
    expect(configuration.unusableProviders).toEqual([
      { alias: 'providers/x.yml', reason: 'invalid' },
    ]);
    expect(headlines(configuration.diagnostics('providers'))).toEqual([
      'providers/x.yml:1 error Invalid YAML',
    ]);
  });
});

describe('files as people save them', () => {
  const map =
    '---\n# Карта 地図\n# cloudctl-map: prod\nweb:\n  - a:\n      metadata:\n        note: |\n          é\n          b\n';
  const utf16 = Buffer.from(`\uFEFF${map}`, 'utf16le');

  test.each([
    ['CRLF', map.replaceAll('\n', '\r\n')],
    ['CR', map.replaceAll('\n', '\r')],
    ['a byte-order mark', `\uFEFF${map}`],
    ['UTF-16LE', utf16],
    ['UTF-16BE', Buffer.from(utf16).swap16()],
  ])('%s changes nothing', (_, content) => {
    expect(specsOf(content)).toMatchObject([
      { name: 'a', mapId: 'prod', at: { line: 5 }, settings: { metadata: { note: 'é\nb\n' } } },
    ]);
  });

  test('Latin-1 is harmless in a comment, and refused in a value', () => {
    expect(problemsOf(Buffer.from('# é\nweb: [a]', 'latin1'))).toEqual([]);
    expect(problemsOf(Buffer.from('web: {a: {size: é}}', 'latin1'))).toEqual([
      'map.yml:1 error Unreadable text',
    ]);
  });

  test('a file over the size limit is refused', () => {
    const cwd = scratchDirectory({ ...BASE_FILES, 'map.yml': '' });
    truncateSync(join(cwd, 'map.yml'), 65 * 2 ** 20);
    expect(loadDirectory(cwd).readMap('map.yml').diagnostics).toMatchObject([
      { detail: expect.stringContaining('64 MiB') },
    ]);
  });
});

describe('the main file', () => {
  test('steers commands', () => {
    const cloud =
      'parallel: yes\npool_size: 8\nenable_hard_maps: True\nstate_dir: state\nrequest_timeout: 0.5\nhistory_runs: 5\npki_dir: /x\nminion: {master: m}';
    const configuration = load({ cloud });
    expect(configuration.diagnostics('everything')).toEqual([]);
    expect(configuration.main).toEqual({
      parallel: true,
      assumeYes: false,
      poolSize: 8,
      enableHardMaps: true,
      stateDir: join(configuration.directory, 'state'),
      requestTimeout: 0.5,
      historyRuns: 5,
      reconcile: [],
      kubernetes: { namespaces: new Map() },
      webhooks: [],
      inventory: { compose: [], groups: [], keyedGroups: [], isStrict: false },
      reporting: expect.objectContaining({ showDeployArgs: false }),
      deploy: expect.objectContaining({ hashType: 'sha256' }),
    });
  });

  test('has its faults reported to every command', () => {
    const diagnostics = load({
      cloud: 'pool_size: 0\nassume_yes: never\nenable_hard_map: true',
    }).diagnostics('main');
    expect(headlines(diagnostics)).toEqual([
      'cloud:1 error Value out of range',
      'cloud:2 error Wrong type',
      'cloud:3 warning Unknown key',
    ]);
    expect(diagnostics[2].detail).toContain('Did you mean "enable_hard_maps"?');
  });
});
