/** The SDK against scripted replies, for what no well-behaved EC2 sends. */
import { describe, expect, test } from 'vitest';
import { Unsent } from '../../../src/base/http.ts';
import { hostInMemory } from '../../../src/drivers/conformance/host.ts';
import { Ec2Api } from '../../../src/drivers/ec2/api/ec2-api.ts';
import { codeOf, hasCode } from '../../../src/drivers/ec2/api/failures.ts';
import { inVirtualTime } from '../../simulation/clock.ts';
import { createRandom } from '../../simulation/random.ts';

const connection = {
  region: 'eu-west-1',
  credential: {
    kind: 'key',
    id: 'AKIAEXAMPLE',
    secret: 'a-long-secret',
    sessionToken: 'a-token-1',
  },
  readLagMs: 60_000,
};
const LAUNCH = { MinCount: 1, MaxCount: 1 };

const ok = (inner = '') => [200, `<AnyResponse>${inner}</AnyResponse>`];
const refusal = (status, code, message = 'No.') => [
  status,
  `<Response><Errors><Error><Code>${code}</Code><Message>${message}</Message></Error></Errors></Response>`,
];
const instances = (names, more = '') =>
  ok(
    `<reservationSet><item><instancesSet>${names
      .map(
        (name) =>
          `<item><tagSet><item><key>Name</key><value>${name}</value></item></tagSet></item>`,
      )
      .join('')}</instancesSet></item></reservationSet>${more}`,
  );

/** The last reply is given to every further call. */
function answering(...replies) {
  const sent = [];
  const transport = async ({ body }) => {
    sent.push(new URLSearchParams(body));
    const reply = replies.length > 1 ? replies.shift() : replies[0];
    if (!Array.isArray(reply)) throw reply;
    return { status: reply[0], reason: '', body: Buffer.from(reply[1]) };
  };
  const provider = { alias: 'aws', connection };
  const api = new Ec2Api({ provider, host: hostInMemory('account'), transport });
  return { region: api.in('eu-west-1a'), sent };
}

const writeOf = (repeated = false) => ({ repeated, record: async () => undefined });
const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );
const virtually = (body) => (given) => inVirtualTime(createRandom(1), () => body(given));

describe('a write', () => {
  const late = 'unless late';
  test.for([
    [refusal(500, 'InsufficientInstanceCapacity'), 'no-capacity', true, late],
    [refusal(400, 'VcpuLimitExceeded'), 'quota', true, late],
    [refusal(400, 'TagLimitExceeded'), 'invalid', true, late],
    [refusal(400, 'InvalidSubnetID.NotFound'), 'not-found', true, late],
    [refusal(400, 'InvalidIPAddress.InUse'), 'conflict', true, late],
    [refusal(400, 'SomethingNew'), 'invalid', true, late],
    [refusal(400, 'IncorrectInstanceState'), 'transient', true, false],
    [refusal(401, 'AuthFailure'), 'credential', true, false],
    [refusal(403, 'UnauthorizedOperation'), 'denied', true, false],
    [refusal(400, 'IdempotentParameterMismatch'), 'conflict', false, false],
    [refusal(500, 'InternalError'), 'transient', false, false],
    [refusal(500, 'SomethingNew'), 'transient', false, false],
    [[404, '<html>Not here</html>'], 'invalid', true, late],
    [[502, 'Bad <gateway'], 'transient', false, false],
    [[200, '<html>Log in</html>'], 'transient', false, false],
    [new Unsent('connection refused'), 'transient', true, false],
    [new Error('socket hang up'), 'transient', false, false],
  ])('that meets %s is sent once, and fails as %s', async ([reply, kind, first, resent]) => {
    const { region, sent } = answering(reply);
    const seen = [];
    for (const write of [writeOf(), writeOf(true)]) {
      const error = await failureOf(region.write('RunInstances', LAUNCH, write));
      seen.push(error.kind, error.definite && (error.details.unlessLate ? late : true));
    }
    expect(seen).toEqual([kind, first, kind, resent]);
    expect(sent).toHaveLength(2);
  });

  test(
    'waits out a rate limit and the lag, and is recorded before each send',
    virtually(async () => {
      const missing = refusal(400, 'InvalidInstanceID.NotFound');
      const { region, sent } = answering(refusal(503, 'RequestLimitExceeded'), missing, ok());
      const recorded = [];
      const write = { repeated: false, record: async (it) => recorded.push([it, sent.length]) };
      const retryIf = (error) => hasCode(error, 'InvalidInstanceID.NotFound');
      await region.write('StopInstances', { InstanceIds: ['i-1'] }, write, {
        checkpoint: 'c',
        retryIf,
      });
      expect(recorded).toEqual([0, 1, 2].map((count) => ['c', count]));
    }),
  );

  test('that has had one call accepted does not claim that nothing was sent', async () => {
    const { region } = answering(ok(), new Unsent('connection refused'));
    const write = writeOf();
    await region.write('RunInstances', LAUNCH, write);
    const error = await failureOf(region.write('CreateTags', { Resources: [], Tags: [] }, write));
    expect(error.definite).toBe(false);
  });

  test('quotes no secret that AWS has quoted', async () => {
    const said = 'Bad a-token-1 and c2VjcmV0IHNjcmlwdA==.\nThe string to sign was x';
    const { region } = answering(refusal(403, 'SignatureDoesNotMatch', said));
    const launch = { ...LAUNCH, UserData: 'c2VjcmV0IHNjcmlwdA==' };
    const error = await failureOf(region.write('RunInstances', launch, writeOf()));
    expect(error.message).toBe(
      'Bad [redacted] and [redacted] (SignatureDoesNotMatch). Check `id` and `key` for provider "aws".',
    );
    expect(Object.keys(error.cause)).toEqual(['code']);
  });
});

describe('a read', () => {
  test(
    'follows empty pages, and takes half a reply for no answer',
    virtually(async () => {
      const cut = [200, instances(['a'])[1].slice(0, -20)];
      const pages = [instances([], '<nextToken>2</nextToken>'), cut, instances(['a', 'b'])];
      const { region, sent } = answering(...pages);
      expect(await region.list('DescribeInstances', {})).toHaveLength(2);
      expect(sent.map((one) => one.get('NextToken'))).toEqual([null, '2', '2']);
    }),
  );

  test(
    'is shared among callers, in calls that EC2 takes, with no name as a pattern',
    virtually(async () => {
      const { region, sent } = answering(instances(['web*', 'web1', 'web1']));
      const names = ['web*', ...Array.from({ length: 249 }, (_, index) => `web${index}`)];
      const found = await Promise.all(names.map((name) => region.instances.byName(name)));
      expect(found.slice(0, 3).map(({ length }) => length)).toEqual([1, 0, 2]);
      const values = sent.map((one) => [...one].filter(([key]) => key.includes('.Value.')));
      expect(values.map(({ length }) => length)).toEqual([200, 50]);
      expect(values[0][0][1]).toBe('web\\*');
    }),
  );

  test('is never definite, and says which right it lacks', async () => {
    const { region } = answering(refusal(403, 'UnauthorizedOperation'));
    const error = await failureOf(region.volumes.byId('vol-1'));
    expect([error.definite, codeOf(error)]).toEqual([false, 'UnauthorizedOperation']);
    expect(error.message).toContain('Allow ec2:DescribeVolumes in eu-west-1.');
  });
});
