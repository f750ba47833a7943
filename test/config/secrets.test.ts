import { describe, expect, test } from 'vitest';
import { isSecretName } from '../../src/base/secrets.ts';
import { toPlain } from '../../src/events/serializer.ts';
import { headlines, load, loadDirectory, problemsOf, readMap, specsOf } from './support.ts';

const STORES =
  'env: {driver: env}\nfile: {driver: yaml, files: [a.yml, b.yml]}\nring: {driver: keyring}\n';
const withStores = (settings) => ({
  cloud: STORES,
  'a.yml': 'db: {size: old, meta: {dsn: from-file}, none: }',
  'b.yml': 'db: {size: new}',
  'profiles/db.yml': `db:\n  extends: web\n  ${settings}`,
});

describe('sdb://', () => {
  test('reads the environment and merged YAML files', () => {
    const files = withStores(
      'size: sdb://file/db:size\n  spot: sdb://env/SPOT\n  cores: sdb://env/CORES',
    );
    const [spec] = specsOf('db: [a]', files, { env: { SPOT: 'true', CORES: '4' } });
    expect(spec).toMatchObject({ settings: { size: 'new', spot: true, cores: 4 }, secrets: [] });
  });

  test.each([
    ['size: sdb://env/UNSET', 'UNSET is unset'],
    ['size: sdb://env/constructor', 'is unset'],
    ['spot: sdb://env/EMPTY', 'unset or empty'],
    ['provider: sdb://env/UNSET', 'UNSET is unset'],
    ['metadata: {a: "sdb://ring/x"}', '"keyring" is not supported'],
    ['tags: ["sdb://other/x"]', 'no store is named "other"'],
    ['size: sdb://file/db:none', 'sets "db:none"'],
    ['size: sdb://env/', 'the form'],
  ])('says why %s has no value', (settings, words) => {
    expect(
      readMap('db: [a]', withStores(settings), { env: { EMPTY: '' } }).diagnostics,
    ).toMatchObject([
      {
        severity: 'error',
        summary: 'Unresolved sdb value',
        detail: expect.stringContaining(words),
        at: { line: 3 },
      },
    ]);
  });

  test('may fail for a key that is not in use', () => {
    const files = withStores('size: sdb://env/UNSET\n  sudo_password: sdb://env/UNSET');
    expect(problemsOf('db: {a: {size: own, deploy: False}}', files)).toEqual([]);
  });

  test('is refused in a map, unless Salt may look it up on the machine', () => {
    const problemsWith = (keys) => problemsOf(`web: {a: {${keys}}}`, { cloud: STORES });
    expect(problemsWith('metadata: {db-password: "sdb://env/X"}')).toEqual([
      'map.yml:1 error sdb value not looked up',
    ]);
    const login = 'deploy: True, password: hunter22';
    expect(problemsWith(`${login}, minion: {mysql.pass: "sdb://vault/db"}`)).toEqual([
      'map.yml:1 warning sdb value not looked up',
    ]);
  });

  test('is an error for every command when a main setting needs it', () => {
    const diagnostics = load({ cloud: `${STORES}redis_url: sdb://env/UNSET` }).diagnostics('main');
    expect(headlines(diagnostics)).toEqual(['cloud:4 error Unresolved sdb value']);
  });
});

describe('secrets', () => {
  test.each([
    'password',
    'db-passwd',
    'clientSecret',
    'join_token',
    'priv_key',
    'private-key',
    'API_KEY',
    'rawKey',
    'cookie',
    'authorization',
    'license_key',
    'secret_url',
  ])('%s names one', (key) => expect(isSecretName(key)).toBe(true));

  test.each([
    'sshKeys',
    'ssh-keys',
    'ssh_keyfile',
    'pub_key',
    'private_key_file',
    'token_uri',
    'bypass',
  ])('%s does not', (key) => expect(isSecretName(key)).toBe(false));

  test.each([
    ['postgres://app:hunter2@db/app', true],
    ['curl -H "Authorization: Bearer abcdefghijklmnop"', true],
    ['-----BEGIN PRIVATE KEY-----x', true],
    ['http://host:8080/a@b ssh://me@host:22', false],
    ['-----BEGIN PUBLIC KEY-----x', false],
  ])('are known by their shape: %s', (text, isSecret) => {
    const [{ secrets }] = specsOf(`web: {a: {metadata: {note: '${text}'}}}`);
    expect(secrets).toEqual(isSecret ? [{ value: text }] : []);
    expect(toPlain(text) !== text).toBe(isSecret);
  });

  test('from the configuration can be found again by another process, unlike those of a map', () => {
    const pem = '-----BEGIN RSA PRIVATE KEY-----x';
    const env = { DSN: 'from-env' };
    const configuration = load(
      {
        cloud: `${STORES}disks: [{crypt: {rawKey: from-main}}]`,
        'providers/toy.yml': `lab: {driver: toy, project: p, metadata: '{"token": "from-provider", "a": "plain"}'}`,
        'profiles/db.yml': `
base: {extends: web, password: from-deploy-key, metadata: {tls: "${pem}", pin_secret: 1234}}
db: {extends: base, metadata: {dsn: "sdb://env/DSN"}}`,
        'map.yml': 'db: {a: {metadata: {password: from-map}}}',
      },
      { env },
    );
    const [{ secrets }] = configuration.readMap('map.yml').specs;
    const worker = loadDirectory(configuration.directory, { env });
    const resolved = secrets.map(({ value, reference }) => [
      value,
      reference && worker.resolveSecret(reference),
    ]);
    expect(Object.fromEntries(resolved)).toStrictEqual({
      'from-main': 'from-main',
      'from-deploy-key': 'from-deploy-key',
      'from-provider': 'from-provider',
      [pem]: pem,
      1234: '1234',
      'from-env': 'from-env',
      'from-map': undefined,
    });
    const { reference } = secrets.find(({ value }) => value === 'from-env');
    expect(loadDirectory(configuration.directory).resolveSecret(reference)).toBeUndefined();
  });

  test.each([
    ['sdb://file/db:meta', 'from-file'],
    ['sdb://env/META', 'from-literal'],
  ])('are found inside the value of %s', (uri, value) => {
    const configuration = load(withStores(`metadata: ${uri}`), {
      env: { META: '{"dsn": "from-literal"}' },
    });
    const [{ secrets }] = configuration.readProfile('db', ['a']).specs;
    expect(secrets).toEqual([{ value, reference: { sdb: uri, path: ['dsn'] } }]);
    expect(configuration.resolveSecret(secrets[0].reference)).toBe(value);
  });

  test('never appear in a diagnostic, even when the driver quotes one', () => {
    const { diagnostics } = readMap('web: {a: {metadata: {password: hunter2!}}}');
    expect(diagnostics).toMatchObject([{ detail: '[redacted] is too loud.' }]);
  });
});

describe('filter_events', () => {
  test('copies keys of the record into the spec, with their secrets marked and without account keys', () => {
    const cloud = `${STORES}filter_events:
  creating: {keys: [team, provider, project, absent, password, metadata]}
  created: {keys: [name], use_defaults: false}`;
    const metadata = '{"token": "t0ken"}';
    const files = {
      ...withStores(`team: sdb://env/TEAM\n  password: 4711\n  metadata: '${metadata}'`),
      cloud,
    };
    const [{ eventFilters, secrets }] = specsOf('db: [a]', files, { env: { TEAM: 'blue' } });
    expect(eventFilters).toEqual({
      creating: {
        useDefaults: true,
        fields: {
          team: 'blue',
          provider: 'lab:toy',
          password: '4711',
          metadata: { token: 't0ken' },
        },
      },
      created: { useDefaults: false, fields: { name: 'a' } },
    });
    expect(secrets.map(({ value }) => value)).toEqual(['blue', '4711', 't0ken']);
  });

  test('has its faults reported', () => {
    expect(
      problemsOf('web: [a]', { cloud: 'filter_events:\n  creating: [size]\n  deploying: {}' }),
    ).toEqual(['cloud:2 error Wrong type', 'cloud:3 warning Key has no effect']);
  });
});
