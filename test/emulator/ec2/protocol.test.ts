import { paginateDescribeInstances } from '@aws-sdk/client-ec2';
import { expect, onTestFinished, test } from 'vitest';
import { openSharedStore } from '../../../src/emulator/core/shared-store.ts';
import { createEc2Cloud } from '../../../src/emulator/ec2/cloud.ts';
import { control } from '../../../src/emulator/ec2/control.ts';
import {
  ACCOUNT,
  OTHER_ACCOUNT,
  OTHER_KEY,
  roleIn,
} from '../../../src/emulator/ec2/model/options.ts';
import { leap, sleep } from '../../simulation/clock.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { clientsOf, onCloud, outcome, REGION, SETTLED_MS, tagged } from './support.ts';

const namesIn = ({ Reservations }) =>
  Reservations.map(({ Instances }) => Instances[0].Tags[0].Value);
const byName = (...Values) => ({ Filters: [{ Name: 'tag:Name', Values }] });

test('a filter has wildcards, escapes and limits, and text comes back as it was sent', () =>
  onCloud({}, async ({ ec2, seed }) => {
    const odd = '<a&"b">\r\né';
    seed({ instances: ['web', 'web1', 'web*', 'web.10', odd].map((name) => ({ name })) });
    const found = async (...values) =>
      namesIn(await ec2.describeInstances(byName(...values))).sort();
    expect(await found('web*')).toEqual(['web', 'web*', 'web.10', 'web1']);
    expect(await found('web?')).toEqual(['web', 'web*', 'web1']);
    expect(await found('web\\*', 'WEB1', 'w.b*', odd)).toEqual([odd, 'web*']);
    expect(await outcome(found(...Array(201).fill('a')))).toBe('FilterLimitExceeded');
    const unknown = { Filters: [{ Name: 'colour', Values: ['red'] }] };
    expect(await outcome(ec2.describeInstances(unknown))).toBe('InvalidParameterValue');
  }));

test('a listing goes on past empty pages', () =>
  onCloud({ pageSize: 2, unconfirmed: { listOrder: 'varying' } }, async ({ ec2, seed }) => {
    const { instances } = seed({ instances: Array.from('abcdefg', (name) => ({ name })) });
    const pages = [];
    for await (const page of paginateDescribeInstances(
      { client: ec2, pageSize: 5 },
      byName('b', 'f'),
    ))
      pages.push(namesIn(page));
    expect([pages.length, pages.flat().join('')]).toEqual([4, expect.stringMatching(/^(bf|fb)$/)]);
    const both = { InstanceIds: instances, MaxResults: 5 };
    expect(await outcome(ec2.describeInstances(both))).toBe('InvalidParameterCombination');
  }));

test('the key picks the account, the scope picks the region, and a role expires', () =>
  onCloud({}, async ({ cloud, sts, seed }) => {
    seed({ account: OTHER_ACCOUNT, instances: [{ name: 'theirs' }] });
    const list = (keys) =>
      clientsOf(cloud, keys)
        .ec2.describeInstances({})
        .then(namesIn, ({ name }) => name);
    const { Credentials: given } = await sts.assumeRole({
      RoleArn: roleIn(OTHER_ACCOUNT),
      RoleSessionName: 'test',
    });
    const session = { accessKeyId: given.AccessKeyId, sessionToken: given.SessionToken };
    expect((await sts.getCallerIdentity({})).Account).toBe(ACCOUNT);
    expect(await list({})).toEqual([]);
    expect(await list({ accessKeyId: OTHER_KEY })).toEqual(['theirs']);
    expect(await list({ accessKeyId: OTHER_KEY, region: 'us-east-1' })).toEqual([]);
    expect(await list(session)).toEqual(['theirs']);
    expect(await list({ region: 'af-south-1' })).toBe('AuthFailure');
    expect(await list({ accessKeyId: given.AccessKeyId })).toBe('AuthFailure');
    leap(3_600_000);
    expect(await list(session)).toBe('RequestExpired');
  }));

test('a credential can be limited, and the log tells what each call needed', () => {
  const limited = {
    account: ACCOUNT,
    secret: 'secret',
    actions: ['ec2:Run*', 'ec2:CreateTags'],
    regions: [REGION],
  };
  return onCloud({ credentials: { limited } }, async ({ cloud, request }) => {
    const launch = (keys, changes) =>
      outcome(
        clientsOf(cloud, { accessKeyId: 'limited', ...keys }).ec2.runInstances({
          ...request,
          ...changes,
        }),
      );
    const named = tagged('instance', { Name: 'web' });
    expect(await launch({}, named)).toBe('ok');
    expect(await launch({}, { ...named, IamInstanceProfile: { Name: 'web' } })).toBe(
      'UnauthorizedOperation',
    );
    expect(await launch({ region: 'us-east-1' })).toBe('UnauthorizedOperation');
    expect(await launch({ secretAccessKey: 'wrong' })).toBe('AuthFailure');
    expect(cloud.calls().calls[1]).toMatchObject({
      name: 'web',
      iam: ['ec2:RunInstances', 'ec2:CreateTags', 'iam:PassRole'],
      status: 403,
    });
  });
});

test('an emulation assumes what the files name, once, and another process finishes its launch', () => {
  const store = openSharedStore(scratchDirectory());
  onTestFinished(() => store.close());
  async function story({ cloud, ec2, launch }) {
    const seed = {
      region: REGION,
      subnets: [{ id: 'subnet-1234', zone: `${REGION}d` }],
      groups: [{ name: 'office' }],
      images: [{ name: 'base-*', owner: 'self' }],
    };
    const body = JSON.stringify([seed, seed]);
    expect(control(cloud, { method: 'POST', url: '/emulator/ec2/assume', body }).status).toBe(200);
    const { Images } = await ec2.describeImages({
      Owners: ['self'],
      Filters: [{ Name: 'name', Values: ['base-*'] }],
    });
    const { SecurityGroups } = await ec2.describeSecurityGroups({ GroupNames: ['office'] });
    expect([Images.length, SecurityGroups.length]).toEqual([1, 1]);
    await launch({
      ImageId: Images[0].ImageId,
      InstanceType: 'z9x.metal',
      KeyName: 'any',
      SubnetId: 'subnet-1234',
      SecurityGroupIds: [SecurityGroups[0].GroupId],
      PrivateIpAddress: '10.0.0.9',
    });
    await sleep(SETTLED_MS);
    expect(createEc2Cloud({}, store).snapshot().instances).toMatchObject([
      { state: 'running', zone: `${REGION}d`, privateIp: '10.0.0.9' },
    ]);
  }
  return onCloud({ acceptAny: true }, story, store);
});

test('a control route refuses a misspelt option or switch', () => {
  const configure = (options) =>
    control(createEc2Cloud(), {
      method: 'POST',
      url: '/emulator/ec2/configure',
      body: JSON.stringify(options),
    });
  expect(configure({ lag: { stateMs: 5 }, unconfirmed: { throttleStatus: 400 } }).status).toBe(200);
  for (const options of [
    { lag: { ms: 5 } },
    { unconfirmed: { listOrder: 'odd' } },
    { faults: [{ method: 'Run' }] },
  ])
    expect(configure(options).status).toBe(400);
});
