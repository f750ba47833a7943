import { generateKeyPairSync } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { redact, toPlain } from '../../src/events/serializer.ts';

const { privateKey, publicKey } = generateKeyPairSync('ed25519', {
  privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  publicKeyEncoding: { type: 'spki', format: 'pem' },
});

test.each([
  'password',
  'sudo_password',
  'DB_PASSWORD',
  'dbpassword',
  'db-pass',
  'passphrase',
  'priv_key',
  'private_key',
  'privateKey',
  'apiKey',
  'x-api-key',
  'client_secret',
  'token',
  'accessToken',
  'Authorization',
  'credentials',
  'rawKey',
  'rsaEncryptedKey',
])('a field named %s is hidden, also as a pair', (key) => {
  expect(toPlain({ [key]: { any: 'thing' } })).toEqual({ [key]: '[redacted]' });
  expect(toPlain(new Map([[key, 1234]]))).toEqual({ [key]: '[redacted]' });
  expect(toPlain({ value: 'x', key })).toEqual({ key, value: '[redacted]' });
});

test.each([
  'key',
  'ssh-keys',
  'pub_key',
  'ssh_keyfile',
  'token_uri',
  'nextPageToken',
  'password_file',
  'wait_for_passwd_timeout',
  'tokenizer',
  'bypass',
])('a field named %s is shown', (key) => {
  const value = [{ [key]: 'x' }, { key, value: 'x' }];
  expect(toPlain(value)).toEqual(value);
});

test('an unset secret is shown as unset', () => {
  expect(toPlain({ password: null, token: false })).toEqual({ password: null, token: false });
});

test.each([
  [`before ${privateKey}after`, 'before [redacted]\nafter'],
  [`cut ${privateKey.slice(0, 50)}`, 'cut [redacted]'],
  [JSON.stringify({ pem: privateKey }), '{"pem":"[redacted]\\n"}'],
  [publicKey, publicKey],
  ['redis://:hunter2@cache:6379/0', 'redis://:[redacted]@cache:6379/0'],
  ['see https://me:p@ss@host/a@b', 'see https://me:[redacted]@host/a@b'],
  ['http://host:8080/a@b ssh://me@host:22', 'http://host:8080/a@b ssh://me@host:22'],
  ['sent Bearer ya29.abcdefghijklmnop', 'sent Bearer [redacted]'],
])('secrets are recognised by their shape (%#)', (text, expected) => {
  expect(toPlain(text)).toBe(expected);
  expect(toPlain(Buffer.from(text))).toBe(expected);
});

test.each([
  [['correct-horse'], 'xcorrect-horsey', 'x[redacted]y'],
  [['abcdefgh', 'efghijkl'], '<abcdefghijkl>', '<[redacted]>'],
  [['say "when"'], JSON.stringify('say "when"'), '"[redacted]"'],
  [['west'], 'pw=west in europe-west4', 'pw=[redacted] in europe-west4'],
  [['a', ''], 'a machine in europe-west4-a', 'a machine in europe-west4-a'],
  [['a'], 'a', '[redacted]'],
])('with the secrets %j, %j becomes %j', (secrets, text, expected) => {
  expect(toPlain(text, { secrets })).toBe(expected);
});

test('a short secret renames no field', () => {
  expect(toPlain({ name: 'x' }, { secrets: ['name'] })).toEqual({ name: 'x' });
});

test.each(['QQQQQQQQ-QQQQQQQQ', 'db://u:QQQQQQQQQQQQ@host', privateKey])(
  'no part of a secret is left at a cut (%#)',
  (secret) => {
    const text = 'x'.repeat(16_384 - 12) + secret;
    const plain = toPlain(text, { secrets: ['QQQQQQQQ-QQQQQQQQ'] });
    expect(plain).toMatch(/^x+(db:\/\/u:)?\[redacted\]\[truncated\]$/);
  },
);

test('a known secret appears nowhere in the result', () => {
  const places = [
    (text) => ({ note: text }),
    (text) => ({ [text]: 1 }),
    (text) => new Error('failed', { cause: new Error(text) }),
    (text) => new Set([Buffer.from(text)]),
    (text) => new Map([[[text], Object(text)]]),
  ];
  const secrets = fc.stringMatching(/^[A-Za-z0-9+/=$.*]{8,40}$/);
  const property = fc.property(
    secrets,
    fc.string(),
    fc.string(),
    fc.constantFrom(...places),
    (secret, before, after, place) => {
      const value = place(before + secret + after);
      expect(JSON.stringify(toPlain(value, { secrets: [secret] }))).not.toContain(secret);
      expect(JSON.stringify(redact(value, [secret]))).not.toContain(secret);
    },
  );
  fc.assert(property, { seed: 4, numRuns: 1000 });
});

test('redact hides the same, cuts nothing and leaves its input alone', () => {
  const script = '://a:'.repeat(50_000);
  const machine = (password, secret) => ({
    tags: Array(5000).fill('web'),
    items: [
      { key: 'db-password', value: password },
      { key: 'startup-script', value: `${script} ${secret}` },
    ],
  });
  const input = machine('x', 'correct-horse');
  expect(redact(input, ['correct-horse'])).toEqual(machine('[redacted]', '[redacted]'));
  expect(input).toEqual(machine('x', 'correct-horse'));
});
