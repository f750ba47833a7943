import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { hostInMemory } from '../../../src/drivers/conformance/host.ts';
import { Ec2Api } from '../../../src/drivers/ec2/api/ec2-api.ts';
import { inVirtualTime, leap } from '../../simulation/clock.ts';
import { createRandom } from '../../simulation/random.ts';
import { scratchDirectory } from '../../support/scratch.ts';

const KEY = { kind: 'key', id: 'AKIAOWN', secret: 'own-secret' };
const ROLE = 'arn:aws:iam::222222222222:role/deployer';
const MINUTE = 60_000;

beforeEach(() => {
  for (const name of Object.keys(process.env)) {
    if (/^AWS_(?!EC2_METADATA_DISABLED)/.test(name)) vi.stubEnv(name, undefined);
  }
  const home = scratchDirectory({
    credentials: '[ops]\naws_access_key_id = AKIAFILE\naws_secret_access_key = file-secret\n',
  });
  vi.stubEnv('AWS_SHARED_CREDENTIALS_FILE', join(home, 'credentials'));
  vi.stubEnv('AWS_CONFIG_FILE', join(home, 'config'));
});
afterEach(() => void vi.unstubAllEnvs());

/** Stands in for AWS, and notes each call as its action and the key that signed it. */
function account(connection, host = {}) {
  const aws = { calls: [], urls: [], stsAnswer: undefined };
  const transport = async ({ url, body, headers }) => {
    const action = new URLSearchParams(body).get('Action');
    aws.calls.push(`${action} ${/Credential=(\w+)/.exec(headers.authorization)[1]}`);
    aws.urls.push(url);
    const result = {
      GetCallerIdentity: '<Arn>arn:aws:iam::111111111111:user/ops</Arn>',
      AssumeRole: `<Credentials><AccessKeyId>ASIA${aws.calls.length}</AccessKeyId>
        <SecretAccessKey>role-secret</SecretAccessKey><SessionToken>role-token</SessionToken>
        <Expiration>${new Date(Date.now() + 60 * MINUTE).toISOString()}</Expiration></Credentials>`,
    }[action];
    const inner = result ? `<${action}Result>${result}</${action}Result>` : '';
    const [status, text] = (result && aws.stsAnswer) ?? [
      200,
      `<${action}Response>${inner}</${action}Response>`,
    ];
    return { status, reason: '', body: Buffer.from(text) };
  };
  const provider = { alias: 'aws', connection: { region: 'eu-west-1', ...connection } };
  aws.open = () => new Ec2Api({ provider, transport, host: { ...hostInMemory('a'), ...host } });
  return aws;
}

const read = (api) => api.in('eu-west-1').list('DescribeVpcs', {});
const stsError = (status, code) => [
  status,
  `<ErrorResponse><Error><Code>${code}</Code><Message>No.</Message></Error></ErrorResponse>`,
];

/** Serves a role's keys on loopback, to IMDSv2 alone, and points the SDK there. */
async function serveMetadata() {
  const asked = [];
  const server = createServer(({ method, url, headers }, reply) => {
    asked.push(url);
    if (method === 'PUT') return reply.end('session');
    if (headers['x-aws-ec2-metadata-token'] !== 'session') return reply.writeHead(401).end();
    if (url.endsWith('/')) return reply.end('web');
    const Expiration = new Date(Date.now() + 360 * MINUTE).toISOString();
    const keys = { AccessKeyId: 'ASIAHOST', SecretAccessKey: 's', Token: 't', Expiration };
    return reply.end(JSON.stringify(keys));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  vi.stubEnv('AWS_EC2_METADATA_SERVICE_ENDPOINT', `http://127.0.0.1:${server.address().port}`);
  return asked;
}

test("a key names its account once, and the SDK's own settings change no endpoint", async () => {
  vi.stubEnv('AWS_ENDPOINT_URL', 'http://127.0.0.1:9');
  vi.stubEnv('AWS_USE_FIPS_ENDPOINT', 'true');
  const aws = account({ credential: KEY });
  expect(await aws.open().identifyAccount()).toBe('ec2:aws/111111111111');
  expect(await aws.open().identifyAccount()).toBe('ec2:aws/111111111111');
  await read(aws.open());
  expect(aws.urls).toEqual([
    'https://sts.eu-west-1.amazonaws.com/',
    'https://ec2.eu-west-1.amazonaws.com/',
  ]);
});

test('a role is renewed before it ends, and is used to its end while STS is down', () =>
  inVirtualTime(createRandom(1), async () => {
    const aws = account({ credential: KEY, roleArn: ROLE });
    const api = aws.open();
    expect(await api.identifyAccount()).toBe('ec2:aws/222222222222');
    await Promise.all([read(api), read(aws.open())]);
    leap(56 * MINUTE);
    aws.stsAnswer = stsError(503, 'ServiceUnavailable');
    await read(api);
    leap(MINUTE);
    aws.stsAnswer = undefined;
    await read(api);
    expect(aws.calls).toEqual([
      'AssumeRole AKIAOWN',
      'DescribeVpcs ASIA1',
      'DescribeVpcs ASIA1',
      'AssumeRole AKIAOWN',
      'DescribeVpcs ASIA1',
      'AssumeRole AKIAOWN',
      'DescribeVpcs ASIA6',
    ]);
  }));

test('a role that cannot be assumed is named', async () => {
  const aws = account({ credential: KEY, roleArn: ROLE });
  aws.stsAnswer = stsError(403, 'AccessDenied');
  await expect(read(aws.open())).rejects.toMatchObject({
    kind: 'credential',
    message: expect.stringMatching(/"aws" could not assume its `role_arn`.*sts:AssumeRole/),
  });
});

test("the host's role is read through IMDSv2, unless the environment forbids it", async () => {
  const asked = await serveMetadata();
  const aws = account({ credential: { kind: 'instance-role' } });
  await expect(read(aws.open())).rejects.toThrow(
    /use-instance-role-credentials.*AWS_EC2_METADATA_DISABLED/,
  );
  expect(asked).toEqual([]);

  vi.stubEnv('AWS_EC2_METADATA_DISABLED', 'false');
  await read(aws.open());
  await read(aws.open());
  expect(aws.calls).toEqual(['DescribeVpcs ASIAHOST', 'DescribeVpcs ASIAHOST']);
  expect(asked).toHaveLength(3);
});

test("with no key, AWS's usual chain is asked", async () => {
  const aws = account({ credential: { kind: 'default-chain' } });
  await expect(read(aws.open())).rejects.toMatchObject({
    kind: 'credential',
    message: expect.stringMatching(/"aws" has no `id` and `key`.*AWS_PROFILE/),
  });
  vi.stubEnv('AWS_PROFILE', 'ops');
  await read(aws.open());
  expect(aws.calls).toEqual(['DescribeVpcs AKIAFILE']);
});

test.for(['instance-role', 'default-chain'])('an emulation reads no %s', async (kind) => {
  const asked = await serveMetadata();
  vi.stubEnv('AWS_EC2_METADATA_DISABLED', 'false');
  const connection = { credential: { kind }, roleArn: ROLE, regionHost: 'ec2.example' };
  const aws = account(connection, { rehearsal: 'http://127.0.0.1:9' });
  expect(await aws.open().identifyAccount()).toBe('ec2:emulator');
  await read(aws.open());
  expect([asked, aws.calls, aws.urls]).toEqual([
    [],
    ['DescribeVpcs emulator'],
    ['http://127.0.0.1:9/'],
  ]);
});
