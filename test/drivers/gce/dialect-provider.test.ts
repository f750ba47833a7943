import { join } from 'node:path';
import { expect, test } from 'vitest';
import { configure, messages } from './read-keys.ts';

const EMAIL = 'service_account_email_address';
const KEY = 'service_account_private_key';
const ROBOT = 'robot@demo.iam.gserviceaccount.com';

test.each([{}, { [EMAIL]: '', [KEY]: '' }])(
  '%j means application default credentials',
  (provider) => {
    const configuration = configure({ provider });
    expect(configuration.diagnostics('everything')).toEqual([]);
    expect(configuration.providers[0].connection).toEqual({
      project: 'demo',
      endpoint: 'https://compute.googleapis.com',
    });
  },
);

test('a key that came out null is pointed out', () => {
  const diagnostics = configure({ provider: { [KEY]: null } }).diagnostics('providers');
  expect(messages(diagnostics, 'warning')).toEqual([
    expect.stringContaining('application default'),
  ]);
});

test.each([ROBOT, undefined])(
  'a key file is found from the directory, with the email %s',
  (email) => {
    const { directory, providers } = configure({ provider: { [EMAIL]: email, [KEY]: 'key.json' } });
    expect(providers[0].connection.serviceAccount).toEqual({
      email,
      keyFile: join(directory, 'key.json'),
    });
  },
);

test.each([
  [undefined, 'gce:compute.googleapis.com/demo', 'https://compute.googleapis.com'],
  [
    'HTTPS://Compute.GoogleAPIs.com:443/',
    'gce:compute.googleapis.com/demo',
    'https://compute.googleapis.com',
  ],
  ['https://www.googleapis.com', 'gce:compute.googleapis.com/demo', 'https://www.googleapis.com'],
  ['http://127.0.0.1:8089/', 'gce:127.0.0.1:8089/demo', 'http://127.0.0.1:8089'],
  ['http://[0:0::1]:8089', 'gce:[::1]:8089/demo', 'http://[::1]:8089'],
])('the endpoint %s is the account %s', (api_endpoint, account, endpoint) => {
  const { providers } = configure({ provider: { api_endpoint } });
  expect(providers).toMatchObject([{ account, connection: { endpoint } }]);
});

test.each([
  [{ project: undefined }, 'GCE needs "project"'],
  [{ project: 'My Project' }, 'display name'],
  [{ [EMAIL]: ROBOT }, 'must name its key file'],
  [{ [EMAIL]: 'robot', [KEY]: 'key.pem' }, 'must be an address'],
  [{ [KEY]: 'key.p12' }, 'openssl pkcs12'],
  [{ [KEY]: '-----BEGIN PRIVATE KEY-----\nhunter2' }, 'holds a key itself'],
  [{ api_endpoint: null }, 'must be an origin'],
  [{ api_endpoint: 'sdb://vault/endpoint' }, 'sdb://vault/endpoint'],
  [{ [KEY]: 'sdb://vault/key' }, 'sdb://vault/key'],
  [{ api_endpoint: '' }, 'must be an origin'],
  [{ api_endpoint: 'localhost:8089' }, 'must be an origin'],
  [{ api_endpoint: 'http://127.0.0.1:8089/compute/v1' }, 'must be an origin'],
  [{ api_endpoint: 'http://me:hunter2@127.0.0.1' }, 'must be an origin'],
])('%j is refused, and no secret is repeated', (provider, message) => {
  const configuration = configure({ provider });
  const diagnostics = configuration.diagnostics('providers');
  expect(configuration.providers).toEqual([]);
  expect(messages(diagnostics, 'error')).toEqual([expect.stringContaining(message)]);
  expect(JSON.stringify(diagnostics)).not.toContain('hunter2');
});
